#include <millrace/engine/state/shard.hpp>

#include <algorithm>
#include <bit>

namespace millrace {

namespace {

/// Memory for each byte of saved entries, at most.
constexpr size_t kExpansion = 5;
constexpr int kFewestSplitBits = 2;
constexpr int kMostSplitBits = 4;
/// A KeyIndex needs these bits of the hash to tell keys apart.
constexpr int kFewestBits = 12;
/// A group notes its changes for the chain, so it must be saved now and then even in a job without checkpoints.
constexpr size_t kMostUnsavedTurns = 4096;

}  // namespace

void DueTimes::include(const DueTimes& other) {
  event_time = std::min(event_time, other.event_time);
  processing_time = std::min(processing_time, other.processing_time);
  hold = std::min(hold, other.hold);
}

void route(const Shards& shards, const Parcel& parcel, Selection rows, FunctionRef<void(Shard&, Selection)> visit) {
  if (shards.size() == 1) {
    visit(*shards[0], rows);
    return;
  }
  std::vector<std::vector<uint32_t>> shares(shards.size());
  for (size_t i = 0; i < rows.size; ++i) {
    const auto after = std::upper_bound(shards.begin(), shards.end(), parcel.keys.hashes[rows[i]],
                                        [](uint32_t hash, const auto& shard) { return hash < shard->first_hash(); });
    shares[after - shards.begin() - 1].push_back(static_cast<uint32_t>(rows[i]));
  }
  for (size_t i = 0; i < shards.size(); ++i) {
    if (!shares[i].empty()) visit(*shards[i], Selection::of(shares[i]));
  }
}

Shard::Shard(const ShardSetting& setting, HashRange hashes)
    : setting_(setting), hashes_(hashes), waiting_(setting.logic, setting.stage.input_type(), *setting.pager.store) {}

KeyGroup& Shard::group() {
  if (!group_) group_ = setting_.logic.make_group();
  return *group_;
}

void Shard::refresh() { deadlines_ = {group_->next_event_time(), group_->next_processing_time(), group_->hold()}; }

DueTimes Shard::deadlines() const {
  DueTimes all = deadlines_;
  if (is_away()) all.hold = std::min({all.hold, all.event_time, waiting_since_, Window::global().max_timestamp()});
  return all;
}

void Shard::take(const Parcel& parcel, Selection rows, const GroupTurn& turn, const Arrival& arrival) {
  is_away() ? defer(parcel, rows, arrival) : group().take(parcel, rows, turn);
}

void Shard::defer(const Parcel& parcel, Selection rows, const Arrival& arrival) {
  waiting_since_ = std::min(waiting_since_, arrival.watermark);
  // The more shards a key group has, the less each keeps in memory.
  const size_t page_size = setting_.pager.page_size >> std::min(kKeyGroupBits - hashes_.bits, kMostSplitBits);
  waiting_.append(parcel, rows, arrival, page_size);
}

void Shard::advance(const GroupTurn& turn) {
  if (is_away() || !group_) return;
  group_->advance(turn);
  ++unsaved_turns_;
  refresh();
  if (turn.step.watermark() == Timestamp::max() || deadlines_.is_due(turn.step)) return;
  if (group_->is_sparse()) {
    rebuild();
  } else if (unsaved_turns_ >= kMostUnsavedTurns && !chain_.segments().empty() && !setting_.stage.is_checkpointed()) {
    save_changes();
    merge_chain();
    chain_.write_out(*setting_.pager.store);
  }
}

bool Shard::is_too_large() const {
  return weight() > setting_.memory.largest_piece() && !is_skewed_ && hashes_.bits >= kFewestBits + kMostSplitBits;
}

Shards Shard::split() {
  save_changes();
  group_.reset();
  chain_.write_out(*setting_.pager.store);
  const size_t largest = setting_.memory.largest_piece();
  const int more = std::clamp(static_cast<int>(std::bit_width(weight() / largest)), kFewestSplitBits, kMostSplitBits);
  Shards parts;
  for (uint32_t i = 0; i < uint32_t{1} << more; ++i) {
    Shard& part =
        *parts.emplace_back(new Shard(setting_, {hashes_.first + (i << (hashes_.bits - more)), hashes_.bits - more}));
    part.chain_ = chain_;
    part.is_evicted_ = !chain_.segments().empty();
    if (part.is_evicted_) part.deadlines_ = deadlines_;
    part.state_weight_ = state_weight_ >> more;
  }
  while (!waiting_.empty()) {
    waiting_.pop_page([&](const Parcel& parcel, Selection rows, const Arrival& arrival) {
      route(parts, parcel, rows, [&](Shard& part, Selection some) {
        part.waiting_since_ = std::min(part.waiting_since_, arrival.watermark);
        part.waiting_.append(parcel, some, arrival, setting_.pager.page_size);
      });
    });
  }
  // The lightest part shows what each has of the keys that are not hot.
  const bool is_enough =
      std::any_of(parts.begin(), parts.end(), [&](const auto& part) { return part->weight() <= largest; });
  for (const auto& part : parts) {
    part->waiting_.flush();
    part->is_skewed_ = is_enough;
  }
  return parts;
}

void Shard::load() {
  if (!std::exchange(is_evicted_, false)) return;
  chain_.restore(group(), hashes_);
  // What the chain still has of other shards goes with the next save.
  if (chain_.is_shared()) ++unsaved_turns_;
  refresh();
}

void Shard::fire_up_to(Timestamp watermark, Timestamp now, const GroupTurn& turn) {
  const Step then = turn.step.as_of(watermark, now);
  do {
    group().advance({turn.context, then, watermark});
    refresh();
  } while (deadlines_.is_due(then));
}

void Shard::catch_up(const GroupTurn& turn) {
  const detail::PagerScope paging(&setting_.pager);
  is_skewed_ = false;
  load();
  std::optional<Arrival> last;
  const auto finish_arrival = [&] {
    if (last) fire_up_to(last->watermark, last->now, turn);
  };
  for (bool is_first = true; !waiting_.empty() && (std::exchange(is_first, false) || !turn.step.is_over());) {
    waiting_.pop_page([&](const Parcel& parcel, Selection rows, const Arrival& arrival) {
      if (arrival != last) {
        finish_arrival();
        fire_up_to(arrival.watermark, arrival.before, turn);
        last = arrival;
      }
      const Step then = turn.step.as_of(arrival.watermark, arrival.now);
      group().take(parcel, rows, {turn.context, then, arrival.watermark});
    });
  }
  finish_arrival();
  if (last) {
    ++unsaved_turns_;
    waiting_since_ = waiting_.empty() ? Timestamp::max() : last->watermark;
  }
  advance(turn);
}

void Shard::save_changes(bool prefers_changes) {
  if (std::exchange(unsaved_turns_, 0) == 0) return;
  chain_.save(*group_, prefers_changes);
  state_weight_ = kExpansion * chain_.size();
}

void Shard::merge_chain() {
  if (std::optional<SavedChain::Merge> merge = chain_.plan_merge()) {
    merge->merge();
    chain_.apply(*merge);
    state_weight_ = kExpansion * chain_.size();
  }
}

void Shard::evict() {
  if (!group_) return;
  const detail::PagerScope paging(&setting_.pager);
  save_changes();
  const bool stays = !group_->empty() && state_weight_ < setting_.memory.smallest_piece() && chain_.pages().empty();
  if (!stays) {
    is_evicted_ = !group_->empty();
    if (!is_evicted_) deadlines_ = {};
    group_.reset();
  }
  merge_chain();
  if (!stays) chain_.write_out(*setting_.pager.store);
}

void Shard::rebuild() {
  if (is_away() || !group_) return;
  const bool restoring = setting_.stage.experiments().restore_state;
  ++unsaved_turns_;
  save_changes(restoring);
  if (restoring) merge_chain();
  group_.reset();
  is_evicted_ = true;
  load();
  if (restoring || setting_.stage.is_checkpointed()) return;
  chain_ = {};
  ++unsaved_turns_;
}

// All varints: the first hash, the bits, three deadlines and `waiting_since_` in milliseconds, the state's weight, and
// the numbers of the chain's segments and pages, which are listed in that order. The waiting rows follow.
void Shard::save(SavedState& state) {
  state.bytes.varint(hashes_.first);
  state.bytes.varint(hashes_.bits);
  for (const Timestamp time : {deadlines_.event_time, deadlines_.processing_time, deadlines_.hold, waiting_since_}) {
    state.bytes.varint(time.millis());
  }
  state.bytes.varint(state_weight_);
  for (const std::vector<SegmentPtr>* list : {&chain_.segments(), &chain_.pages()}) {
    state.bytes.varint(list->size());
    state.segments.insert(state.segments.end(), list->begin(), list->end());
  }
  waiting_.save(state);
}

std::unique_ptr<Shard> Shard::restore(const ShardSetting& setting, Decoder& in, SegmentCursor& segments) {
  const auto first = static_cast<uint32_t>(in.varint());
  const uint64_t bits = in.varint();
  if (bits > kKeyGroupBits) Decoder::fail("a shard is larger than a key group");
  auto shard = std::make_unique<Shard>(setting, HashRange{first, static_cast<int>(bits)});
  DueTimes& deadlines = shard->deadlines_;
  for (Timestamp* time : {&deadlines.event_time, &deadlines.processing_time, &deadlines.hold, &shard->waiting_since_}) {
    *time = Timestamp::from_millis(static_cast<int64_t>(in.varint()));
  }
  shard->state_weight_ = in.varint();
  const std::span<const SegmentPtr> chain = segments.take(in.varint());
  shard->chain_ = SavedChain(chain, segments.take(in.varint()));
  shard->is_evicted_ = !chain.empty();
  if (chain.empty()) deadlines = {};
  shard->waiting_.restore(in, segments);
  return shard;
}

}  // namespace millrace
