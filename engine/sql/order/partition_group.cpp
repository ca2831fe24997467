#include <millrace/engine/sql/order/partition_group.hpp>

#include <algorithm>
#include <numeric>

namespace millrace::sql::ordering {

namespace {

/// Timers between two looks at the clock.
constexpr size_t kStride = 256;
constexpr size_t kPrefetchDistance = 8;
constexpr size_t kCacheLine = 64;

size_t list_room(size_t rows) { return rows > 1 ? RowPool::room_for(std::bit_ceil(rows) * sizeof(PackedRow)) : 0; }

void prefetch_row(const char* at) {
  __builtin_prefetch(at);
  __builtin_prefetch(at + kCacheLine);
  __builtin_prefetch(at + (2 * kCacheLine));
}

}  // namespace

void PartitionGroup::take(const Parcel& parcel, Selection rows, const GroupTurn& turn) {
  if (spec_.kept == 0) return;
  const std::string_view* const elements = parcel.elements.values<std::string>();
  for (size_t i = 0; i < rows.size; ++i) __builtin_prefetch(elements + rows[i]);
  ids_.resize(rows.size);
  state_.index.insert(parcel.keys, rows, ids_.data());
  state_.partitions.resize(state_.index.id_limit());
  for (const uint32_t id : ids_) __builtin_prefetch(&state_.partitions[id]);
  const auto prefetch = [&](size_t i) {
    prefetch_row(elements[rows[i]].data());
    if (const char* const held = state_.partitions[ids_[i]].place.data()) prefetch_row(held);
  };
  for (size_t i = 0; i < std::min(kPrefetchDistance, rows.size); ++i) prefetch(i);

  for (size_t i = 0; i < rows.size; ++i) {
    if (i + kPrefetchDistance < rows.size) prefetch(i + kPrefetchDistance);
    const char* const after_key = elements[rows[i]].data() + partition_of(elements[rows[i]]).size();
    const PackedRow row(after_key + 1);
    Partition& partition = state_.partitions[ids_[i]];
    if (spec_.ttl) {
      note_input(ids_[i], turn.step.now());
      state_.changed.mark(ids_[i]);
    }
    if (spec_.kept == 1 && partition.latest != 0) {
      PackedRow& best = arrivals_[partition.latest - 1].row;
      if (!beats(row, best)) continue;
      state_.pool.release(best);
      best = state_.pool.copy(row);
      continue;
    }
    if (partition.size == spec_.kept && !beats(row, partition.rows().back())) continue;
    if (partition.latest == 0) touched_.emplace_back(ids_[i], parcel.elements.timestamps[rows[i]]);
    arrivals_.push_back({state_.pool.copy(row), partition.latest, *after_key != 0 ? -1 : 1});
    partition.latest = static_cast<uint32_t>(arrivals_.size());
  }
}

void PartitionGroup::note_input(uint32_t id, Timestamp now) {
  if (id >= state_.last_inputs.size()) state_.last_inputs.resize(id + 1);
  state_.last_inputs[id] = now;
  if (!state_.expiries.contains(id)) state_.expiries.set(id, now + *spec_.ttl);
}

void PartitionGroup::advance(const GroupTurn& turn) {
  Outlet& out = turn.context.output();
  out.stamp(turn.context.output_watermark(), Window::global(), {});
  for (const auto& [id, timestamp] : touched_) {
    edit_.timestamp = timestamp;
    apply_arrivals(id);
    if (!edit_.places.empty()) on_edit(edit_, out);
    after_change(id);
  }
  touched_.clear();
  arrivals_.clear();
  fire_timers(turn);
  out.flush();
  for (const PackedRow row : garbage_) state_.pool.release(row);
  garbage_.clear();
  if (turn.step.watermark() > Window::global().max_timestamp() && state_.timers.empty()) state_ = {};
}

void PartitionGroup::fire_timers(const GroupTurn& turn) {
  Outlet& out = turn.context.output();
  const auto may_go_on = [&](size_t fired) { return fired % kStride != 0 || !turn.step.is_over(); };
  std::optional<Timestamp> stamped;
  for (size_t fired = 1; state_.timers.earliest() < turn.step.watermark() && may_go_on(fired); ++fired) {
    if (stamped != state_.timers.earliest()) out.stamp(stamped.emplace(state_.timers.earliest()), Window::global(), {});
    const uint32_t id = state_.timers.pop();
    on_timer(id, turn.step.watermark(), out);
    after_change(id);
  }
  for (size_t fired = 1; state_.expiries.earliest() < turn.step.now() && may_go_on(fired); ++fired) {
    const uint32_t id = state_.expiries.pop();
    const Timestamp expiry = (owes_output(id) ? turn.step.now() : state_.last_inputs[id]) + *spec_.ttl;
    expiry < turn.step.now() ? erase(id) : state_.expiries.set(id, expiry);
  }
}

Timestamp PartitionGroup::next_event_time() const {
  return empty() ? Timestamp::max() : std::min(state_.timers.earliest(), Window::global().max_timestamp());
}

int PartitionGroup::compare_rows(PackedRow a, PackedRow b) const {
  const int order = compare_keys(a.key(), b.key());
  if (order != 0 || !spec_.packing.has_weights) return order;
  // A stored row may have results after the cells that it came with.
  return std::memcmp(a.cells().data(), b.cells().data(), std::min(a.cells().size(), b.cells().size()));
}

void PartitionGroup::sort_arrivals(Partition& partition) {
  sorted_.clear();
  for (uint32_t at = std::exchange(partition.latest, 0); at != 0; at = arrivals_[at - 1].previous)
    sorted_.push_back(arrivals_[at - 1]);
  if (sorted_.size() == 1) return;
  // `previous` grows with the time of arrival.
  std::sort(sorted_.begin(), sorted_.end(), [&](const Arrival& a, const Arrival& b) {
    const int order = compare_rows(a.row, b.row);
    if (order != 0) return order < 0;
    return spec_.newest_first ? a.previous > b.previous : a.previous < b.previous;
  });
}

void PartitionGroup::apply_arrivals(uint32_t id) {
  Partition& partition = state_.partitions[id];
  sort_arrivals(partition);
  const PackedRows old = partition.rows();
  edit_.id = id;
  edit_.gone.clear();
  edit_.places.clear();
  merged_.clear();
  auto passed = old.subspan(settled(id)).begin();
  for (size_t next = 0; next < sorted_.size();) {
    // Rows that are the same in every cell count together.
    const size_t first = next;
    const PackedRow row = sorted_[first].row;
    int64_t net = sorted_[next++].weight;
    while (spec_.packing.has_weights && next < sorted_.size() && compare_rows(row, sorted_[next].row) == 0)
      net += sorted_[next++].weight;
    const size_t added = first + std::max<int64_t>(net, 0);
    for (size_t i = added; i < next; ++i) garbage_.push_back(sorted_[i].row);

    const auto place = std::partition_point(
        passed, old.end(), [&](PackedRow held) { return compare_rows(row, held) >= (spec_.newest_first ? 1 : 0); });
    auto stays = place;
    for (; net < 0 && stays != passed && compare_rows(row, stays[-1]) == 0; ++net) edit_.gone.push_back(*--stays);
    if (added == first && stays == place) continue;
    if (edit_.places.empty()) {
      edit_.first = stays - old.begin();
    } else {
      merged_.insert(merged_.end(), passed, stays);
    }
    if (added == first) edit_.places.push_back(edit_.first + merged_.size());
    for (size_t i = first; i < added; ++i) {
      edit_.places.push_back(edit_.first + merged_.size());
      merged_.push_back(sorted_[i].row);
    }
    passed = place;
  }
  if (edit_.places.empty()) return;

  merged_.insert(merged_.end(), passed, old.end());
  for (; edit_.first + merged_.size() > spec_.kept; merged_.pop_back()) garbage_.push_back(merged_.back());
  garbage_.insert(garbage_.end(), edit_.gone.begin(), edit_.gone.end());
  edit_.before.assign(old.begin() + static_cast<ptrdiff_t>(edit_.first), old.end());
  set_rows(partition, edit_.first, merged_);
}

void PartitionGroup::set_rows(Partition& partition, size_t first, PackedRows rows) {
  const size_t size = first + rows.size();
  if (size > UINT32_MAX) throw Error("a partition has more than 4,294,967,295 rows");
  Partition old = partition;
  partition.size = static_cast<uint32_t>(size);
  if (list_room(size) != list_room(old.size)) {
    partition.place = PackedRow(size > 1 ? state_.pool.allocate(list_room(size)) : nullptr);
    std::copy_n(old.rows().begin(), first, partition.rows().begin());
    if (old.size > 1) state_.pool.release(old.place.data(), list_room(old.size));
  }
  std::copy(rows.begin(), rows.end(), partition.rows().subspan(first).begin());
}

void PartitionGroup::drop_first(uint32_t id, size_t count) {
  const PackedRows rows = rows_of(id);
  garbage_.insert(garbage_.end(), rows.begin(), rows.first(count).end());
  merged_.assign(rows.subspan(count).begin(), rows.end());
  set_rows(state_.partitions[id], 0, merged_);
}

void PartitionGroup::after_change(uint32_t id) {
  size_of(id) == 0 && !state_.timers.contains(id) ? erase(id) : state_.changed.mark(id);
}

void PartitionGroup::erase(uint32_t id) {
  on_erase(id);
  drop_first(id, size_of(id));
  state_.timers.erase(id);
  state_.expiries.erase(id);
  state_.changed.forget(id, state_.index.key(id));
  state_.index.erase(id);
}

void PartitionGroup::save(EntryWriter& out) {
  // A guess from how much the rows have grown, which spares the segment its doublings.
  const size_t held = state_.pool.in_use();
  const size_t saved = std::exchange(state_.saved_bytes, held);
  const size_t grown = out.is_whole() ? held : held - std::min(held, saved);
  size_t room = grown + (grown / 4);
  state_.changed.save(
      out, state_.index,
      [&](uint32_t id, Encoder& value) {
        const size_t start = value.size();
        value.extend(std::exchange(room, 0));
        value.truncate(start);
        // The usual case, no timer, takes one byte.
        value.varint(Timestamp::max().millis() - static_cast<uint64_t>(state_.timers.time_of(id).millis()));
        value.varint(state_.expiries.contains(id) ? state_.last_inputs[id].millis() : 0);
        value.varint(size_of(id));
        for (const PackedRow row : rows_of(id)) value.raw(row.bytes());
        save_more(id, value);
      },
      [&](uint32_t id) { prefetch_row(state_.partitions[id].place.data()); });
}

void PartitionGroup::load(const EntryReader& in) {
  in.for_each([&](std::string_view /*scope*/, const Key& key, uint32_t hash, Decoder& value) {
    const uint32_t id = state_.index.insert(key, hash);
    state_.partitions.resize(state_.index.id_limit());
    set_timer(id, Timestamp::from_millis(static_cast<int64_t>(Timestamp::max().millis() - value.varint())));
    const Timestamp last_input = Timestamp::from_millis(static_cast<int64_t>(value.varint()));
    if (spec_.ttl) note_input(id, last_input);
    merged_.clear();
    for (uint64_t left = value.varint(); left > 0; --left) merged_.push_back(state_.pool.copy(PackedRow::read(value)));
    set_rows(state_.partitions[id], 0, merged_);
    load_more(id, value);
    state_.changed.mark_restored(id);
  });
  state_.saved_bytes = state_.pool.in_use();
}

ChangeList::ChangeList(const Columns& cells, std::vector<size_t> shown, std::vector<size_t> key)
    : cells_(cells), codec_(cells), shown_(std::move(shown)), key_(std::move(key)), records_(cells.size()) {}

void ChangeList::pair_by_key() {
  const size_t width = cells_.size();
  records_.resize(std::max(records_.size(), changes_.size() * width));
  arena_.clear();
  for (size_t i = 0; i < changes_.size(); ++i) changes_[i].row.unpack(codec_, &records_[i * width], arena_);
  std::vector<size_t> order(changes_.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](size_t a, size_t b) {
    for (const size_t part : key_) {
      const size_t at = shown_[part];
      const int sign = compare(cells_[at].type, records_[(a * width) + at], records_[(b * width) + at]);
      if (sign != 0) return sign < 0;
    }
    return changes_[a].weight < changes_[b].weight;
  });
  const std::vector<Change> given = changes_;
  std::transform(order.begin(), order.end(), changes_.begin(), [&](size_t i) { return given[i]; });
}

void ChangeList::emit(Outlet& out) {
  if (!key_.empty() && changes_.size() > 2) pair_by_key();
  const size_t width = shown_.size() + 1;
  for (size_t next = 0; next < changes_.size();) {
    // A pair stays in one batch.
    const size_t count = next + 1 < changes_.size() && changes_[next].weight < changes_[next + 1].weight ? 2 : 1;
    auto* record = static_cast<Cell*>(out.untyped_room_for(count));
    for (const size_t end = next + count; next < end; ++next, record += width) {
      changes_[next].row.unpack(codec_, records_.data(), out.arena());
      for (size_t i = 0; i < shown_.size(); ++i) record[i] = records_[shown_[i]];
      record[shown_.size()] = Cell::of_integer(changes_[next].weight);
    }
    out.added(count);
  }
  changes_.clear();
}

}  // namespace millrace::sql::ordering
