#include <millrace/engine/runtime/job_services.hpp>
#include <millrace/engine/runtime/late.hpp>
#include <millrace/engine/runtime/weighing.hpp>
#include <millrace/engine/state/exchange.hpp>

#include <algorithm>
#include <numeric>

namespace millrace {

namespace {

constexpr size_t kParcelRows = 32768;
/// Combining is judged each time it has made this many entries. It pays if it took in a quarter more elements.
constexpr size_t kJudgeEvery = size_t{1} << 18;
constexpr size_t kBypassRows = 64 * kJudgeEvery;
constexpr size_t kMostHeld = size_t{1} << 21;
/// What a table costs, in entries.
constexpr size_t kTableCost = 16;
/// A table of up to kFewKeys keys that has taken kSettledRows elements without a new one gets kSpread times the room.
constexpr size_t kFewKeys = 1024;
constexpr size_t kSettledRows = 16384;
constexpr size_t kSpread = 8;
constexpr size_t kBytesPerKey = sizeof(Key) + (2 * sizeof(uint32_t));
constexpr size_t kBytesPerHeld = 128;
constexpr size_t kSampleEvery = 512;

static_assert(kKeyGroups == 64, "sets of groups are 64-bit masks");

PerGroup starts_of(const PerGroup& sizes) {
  PerGroup starts;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  std::exclusive_scan(sizes.begin(), sizes.end(), starts.begin(), uint32_t{0});
  return starts;
}

/// Lists the rows by key group, each group's in their order, and returns how many each has.
PerGroup sort_by_group(const uint32_t* hashes, size_t size, LargeVector<uint32_t>& sorted) {
  PerGroup sizes{};
  for (size_t row = 0; row < size; ++row) ++sizes[key_group_of(hashes[row])];
  PerGroup next = starts_of(sizes);
  sorted.resize(size);
  uint32_t* rows = sorted.data();
  for (size_t row = 0; row < size; ++row) rows[next[key_group_of(hashes[row])]++] = static_cast<uint32_t>(row);
  return sizes;
}

}  // namespace

Exchange::Exchange(const StageContext& stage, size_t lane, const KeyedLogic& logic)
    : context_(stage.on_lane(lane)),
      type_(stage.input_type()),
      logic_(logic),
      memory_(stage.job().memory),
      store_(stage.segments()),
      timely_elements_(type_) {}

void Exchange::push(const Batch& batch) {
  const Selection timely = reject_late(batch);
  if (timely.size == 0) return;
  if (timely.size < batch.size) {
    timely_elements_.clear();
    timely_elements_.append(batch, timely);
  }
  const Batch& taken = timely.size < batch.size ? timely_elements_.batch() : batch;
  if (logic_.precombine && bypass_ == 0) {
    logic_.precombines_sessions ? combine_sessions(taken) : combine(taken);
    combined_in_ += taken.size;
    if (combined_out_ >= kJudgeEvery) judge_combining();
    if (held_ * kBytesPerHeld > memory_.backlog_per_lane() && memory_.is_short()) release_combined(Timestamp::max());
  } else {
    bypass_ -= std::min(bypass_, taken.size);
    pack(taken);
  }
  if (task_bytes_ > 2 * memory_.backlog_per_lane() && task_ == context_.lane().ticket && memory_.is_short()) spill();
}

Selection Exchange::reject_late(const Batch& batch) {
  const Timestamp watermark = context_.watermark();
  if (watermark == Timestamp::min()) return Selection::all(batch.size);
  if (batch.windows.is_uniform() && logic_.expiry(batch.windows[0]) >= watermark) return Selection::all(batch.size);
  timely_.clear();
  for (size_t row = 0; row < batch.size; ++row) {
    const Window& window = batch.windows[row];
    const bool timely = window.end > watermark || logic_.expiry(window) >= watermark || reject_expired(batch, row);
    if (timely) timely_.push_back(static_cast<uint32_t>(row));
  }
  return Selection::of(timely_);
}

bool Exchange::reject_expired(const Batch& batch, size_t row) {
  const Timestamp watermark = context_.watermark();
  windows_.clear();
  if (logic_.sliced) {
    logic_.sliced->assign(batch.timestamps[row], windows_);
  } else {
    windows_.push_back(batch.windows[row]);
  }
  for (const Window& window : windows_) {
    if (window.end > watermark) return true;
    context_.reject_late(batch, row, why_late(window, watermark));
  }
  return false;
}

void Exchange::combine(const Batch& batch) {
  if (logic_.read_keys != nullptr) {
    keys_.clear();
    logic_.read_keys(batch, keys_);
    ids_.resize(batch.size);
  }
  splitter_.split(batch.windows, Selection::all(batch.size), [&](const Window& window, Selection rows) {
    WindowTable& table = table_for(tables_, window, *logic_.precombine);
    const size_t before = table.index.size();
    if (logic_.read_keys != nullptr) {
      table.insert(keys_.span(), rows, ids_.data());
      table.accumulators->add(batch, rows, ids_.data());
    } else {
      const Key unit = Key::of({});
      table.accumulators->grow(1);
      table.accumulators->add_to(table.index.insert(unit, unit.hash()), batch, rows);
    }
    const size_t made = table.index.size() - before + (before == 0 ? kTableCost : 0);
    held_ += made;
    combined_out_ += made;
    spread_if_settled(table.index, rows.size, made);
  });
}

void Exchange::combine_sessions(const Batch& batch) {
  if (!sessions_) sessions_ = std::make_unique<SessionCombiner>(*logic_.precombine);
  keys_.clear();
  logic_.add_keys(batch, keys_);
  combined_out_ += sessions_->add(batch, keys_.span());
  held_ = sessions_->open_count();
  if (sessions_->finished_count() >= kParcelRows / 4) release_finished_sessions();
}

// Nearly all its keys then sit in their home slot, where they are found fastest.
void Exchange::spread_if_settled(KeyIndex& index, size_t rows, size_t made) {
  settled_ = made == 0 ? settled_ + rows : 0;
  if (settled_ < kSettledRows || index.size() > kFewKeys) return;
  settled_ = 0;
  index.reserve(kSpread * index.size());
}

void Exchange::judge_combining() {
  const bool pays = 4 * std::exchange(combined_in_, 0) >= 5 * std::exchange(combined_out_, 0);
  if (!pays) bypass_ = kBypassRows;
  if (!pays || held_ >= kMostHeld) release_combined(Timestamp::max());
}

Timestamp Exchange::earliest_combined() const {
  if (sessions_) return sessions_->earliest_start();
  return tables_.empty() ? Timestamp::max() : tables_.begin()->first.max_timestamp();
}

size_t Exchange::combined_entries() const { return held_ - (tables_.size() * kTableCost); }

void Exchange::release_combined(Timestamp watermark) {
  if (sessions_ && sessions_->earliest_start() < watermark) {
    sessions_->finish_all();
    release_finished_sessions();
    sessions_.reset();
    held_ = 0;
  }
  while (earliest_combined() < watermark) {
    auto node = tables_.extract(tables_.begin());
    Combined& combined = *combined_.emplace_back(new Combined{.table = std::move(node.mapped())});
    const size_t size = combined.table.index.size();
    held_ -= size + kTableCost;
    combined.parcel = {.keys = combined.table.index.keys(),
                       .elements = {.size = size, .timestamps = node.key().max_timestamp(), .windows = node.key()},
                       .partials = combined.table.accumulators.get()};
    release(combined);
  }
}

void Exchange::release_finished_sessions() {
  Combined& combined = *combined_.emplace_back(new Combined{.sessions = sessions_->take_finished()});
  combined.parcel = combined.sessions->parcel();
  release(combined);
}

void Exchange::release(Combined& combined) {
  const size_t size = combined.parcel.elements.size;
  const PerGroup sizes = sort_by_group(combined.parcel.keys.hashes, size, combined.rows_by_group);
  address(combined.parcel, sizes, combined.rows_by_group.data());
  add_backlog((size + kTableCost) * kBytesPerKey);
}

void Exchange::Contents::add_keys(KeySpan from, std::span<const uint32_t> rows) {
  const size_t first = keys.size();
  keys.resize(first + rows.size());
  hashes.resize(first + rows.size());
  const std::span<Key> added(keys.data() + first, rows.size());
  uint32_t* added_hashes = hashes.data() + first;
  uint64_t marks = 0;
  for (size_t i = 0; i < rows.size(); ++i) {
    added[i] = from.keys[rows[i]];
    added_hashes[i] = from.hashes[rows[i]];
    marks |= from.keys[rows[i]].high;
  }
  if (marks < Key::kLongMark) return;
  for (Key& key : added) {
    if (key.is_long()) key = Key::of(long_keys.store(key.bytes()));
  }
}

void Exchange::Contents::clear() {
  elements.clear();
  keys.clear();
  hashes.clear();
  long_keys.clear();
  runs.clear();
}

void Exchange::pack(const Batch& batch) {
  if (sealed_ == contents_.size()) contents_.push_back(std::make_unique<Contents>(type_));
  Contents& open = *contents_[sealed_];
  keys_.clear();
  logic_.add_keys(batch, keys_);
  const PerGroup sizes = sort_by_group(keys_.span().hashes, batch.size, ids_);
  for (uint32_t group = 0; group < kKeyGroups; ++group) {
    if (sizes[group] > 0) open.runs.push_back({group, sizes[group]});
  }
  open.add_keys(keys_.span(), ids_);
  open.elements.append(batch, Selection::of(ids_));
  if (rows_to_sample_ < batch.size) {
    bytes_per_row_ = weigh_middle_row(type_, batch, Selection::all(batch.size));
    rows_to_sample_ = kSampleEvery;
  } else {
    rows_to_sample_ -= batch.size;
  }
  if (open.elements.size() >= kParcelRows || open_bytes(open) >= memory_.backlog_per_lane()) end_task();
}

size_t Exchange::open_bytes(const Contents& open) const {
  const size_t rows = open.elements.size();
  return std::max(open.elements.bytes(), rows * bytes_per_row_) + (rows * kBytesPerKey);
}

void Exchange::add_backlog(size_t bytes) {
  if (std::exchange(task_, context_.lane().ticket) != context_.lane().ticket) task_bytes_ = 0;
  task_bytes_ += bytes;
  context_.add_backlog(bytes);
}

void Exchange::end_task() {
  if (sealed_ == contents_.size() || contents_[sealed_]->elements.size() == 0) return;
  Contents& full = *contents_[sealed_++];
  full.parcel = {.keys = {full.keys.data(), full.hashes.data()}, .elements = full.elements.batch()};
  PerGroup sizes{};
  for (const Run run : full.runs) sizes[run.group] += run.size;
  PerGroup next = starts_of(sizes);
  full.rows_by_group.resize(full.elements.size());
  uint32_t first = 0;
  for (const Run run : full.runs) {
    uint32_t* rows = full.rows_by_group.data() + next[run.group];
    std::iota(rows, rows + run.size, first);
    next[run.group] += run.size;
    first += run.size;
  }
  address(full.parcel, sizes, full.rows_by_group.data());
  add_backlog(open_bytes(full));
}

void Exchange::address(const Parcel& parcel, const PerGroup& sizes, const uint32_t* rows_by_group) {
  for (size_t group = 0; group < kKeyGroups; ++group) {
    if (sizes[group] == 0) continue;
    deliveries_[group].push_back({context_.lane().ticket, &parcel, {rows_by_group, sizes[group]}});
    addressed_ |= uint64_t{1} << group;
    rows_by_group += sizes[group];
    waiting_rows_ += sizes[group];
  }
}

void Exchange::spill() {
  end_task();
  for (std::vector<Delivery>& deliveries : deliveries_) {
    size_t kept = 0;
    for (const Delivery delivery : deliveries) {
      if (delivery.spilled != nullptr) {
        ++kept;
        continue;
      }
      if (kept == 0 || deliveries[kept - 1].ticket != delivery.ticket) {
        RowLog* log = spilled_.emplace_back(std::make_unique<RowLog>(logic_, type_, store_)).get();
        deliveries[kept++] = {.ticket = delivery.ticket, .spilled = log};
      }
      deliveries[kept - 1].spilled->append(*delivery.parcel, delivery.rows, {}, memory_.page_size());
    }
    deliveries.resize(kept);
    for (const Delivery& delivery : deliveries) delivery.spilled->flush();
  }
  clear_parcels();
}

void Exchange::recycle_parcels() {
  for (; addressed_ != 0; addressed_ &= addressed_ - 1) deliveries_[std::countr_zero(addressed_)].clear();
  clear_parcels();
  spilled_.clear();
  waiting_rows_ = 0;
}

void Exchange::clear_parcels() {
  // Keep what a step like the last would need.
  if (sealed_ > 0) contents_.resize(std::min(contents_.size(), 2 * sealed_));
  for (size_t i = 0; i < sealed_; ++i) contents_[i]->clear();
  sealed_ = 0;
  combined_.clear();
  task_bytes_ = 0;
}

}  // namespace millrace
