#include <millrace/engine/runtime/outlet.hpp>

#include <algorithm>
#include <functional>
#include <utility>

namespace millrace {

namespace {

constexpr size_t kSlotBytesPerBatch = size_t{128} << 10;
/// However small batches are, a row may make this many values and still be taken back whole.
constexpr size_t kRetractableValues = 64;

template <class T>
MetaColumn<T> column_of(const std::vector<T>& values) {
  const bool uniform = std::adjacent_find(values.begin(), values.end(), std::not_equal_to<>()) == values.end();
  return uniform ? MetaColumn<T>(values.front()) : MetaColumn<T>::of(values.data());
}

template <class T>
void keep_last(std::vector<T>& values) {
  values.erase(values.begin(), values.end() - 1);
}

}  // namespace

Outlet::Outlet(const ElementType& type, size_t batch_size, Receiver& next)
    : enough_(static_cast<uint32_t>(std::min(batch_size, std::max<size_t>(16, kSlotBytesPerBatch / type.slot_size())))),
      type_(&type),
      slot_size_(type.slot_size()),
      next_(&next),
      batch_size_(enough_),
      column_(type.make_column()) {}

void Outlet::reserve(size_t count) {
  const size_t usual = batch_size_ + std::max<size_t>(batch_size_, kRetractableValues);
  capacity_ = std::max({capacity_, count, usual});
  slots_ = column_->reserve(capacity_);
  limit_ = static_cast<uint32_t>(usual);
}

void Outlet::make_room() {
  if (size_ > 0) flush_part_of_row();
  reserve(0);
}

void* Outlet::make_room_for(size_t count) {
  if (size_ >= limit_) make_room();
  if (size_ + count > capacity_) reserve(size_ + count);
  return static_cast<char*>(slots_) + (size_ * slot_size_);
}

std::string_view Outlet::copy(std::string_view text) { return arena().store(text); }

void Outlet::begin(const Batch& input, size_t first) {
  flush();
  if (ends_.size() <= input.size - first) ends_.resize(input.size - first + 1);
  next_end_ = ends_.data();
  input_ = &input;
  first_row_ = first;
  first_row_was_cut_ = false;
}

void Outlet::added_rows(size_t count, std::span<const uint32_t> ends) {
  next_end_ =
      std::transform(ends.begin(), ends.end(), next_end_, [first = size_](uint32_t end) { return first + end; });
  added(count);
  if (size_ >= enough_) flush_part_of_row();
}

bool Outlet::retract_row() {
  const uint32_t start = rows_ended() == 0 ? 0 : next_end_[-1];
  for (size_t i = start; i < std::min<size_t>(size_, own_timestamps_.size()); ++i) own_timestamps_[i] = kInherit;
  size_ = start;
  return rows_ended() > 0 || !first_row_was_cut_;
}

void Outlet::stamp(Timestamp timestamp, const Window& window, const PaneInfo& pane) {
  if (input_ != nullptr || size_ >= enough_) flush();
  if (stamps_.timestamps.empty()) {
    if (ends_.size() <= batch_size_) ends_.resize(batch_size_ + 1);
    next_end_ = ends_.data();
  } else if (size_ == (rows_ended() == 0 ? 0 : next_end_[-1])) {
    stamps_.timestamps.back() = timestamp;
    stamps_.windows.back() = window;
    stamps_.panes.back() = pane;
    return;
  } else {
    *next_end_++ = size_;
  }
  stamps_.timestamps.push_back(timestamp);
  stamps_.windows.push_back(window);
  stamps_.panes.push_back(pane);
}

void Outlet::flush() {
  push_runs();
  input_ = nullptr;
  borrowable_ = {};
  stamps_.timestamps.clear();
  stamps_.windows.clear();
  stamps_.panes.clear();
}

void Outlet::flush_rows() {
  push_runs();
  first_row_was_cut_ = false;
}

void Outlet::flush_part_of_row() {
  const bool was_cut = rows_ended() == 0 || size_ > next_end_[-1];
  push_runs();
  first_row_was_cut_ = was_cut;
  if (input_ != nullptr) return;
  keep_last(stamps_.timestamps);
  keep_last(stamps_.windows);
  keep_last(stamps_.panes);
}

void Outlet::push_runs() {
  const std::span<const uint32_t> ends(ends_.data(), rows_ended());
  const size_t first = first_row_;
  first_row_ += ends.size();
  next_end_ = ends_.data();
  if (size_ == 0) return;

  Batch batch;
  if (input_ != nullptr) {
    batch.timestamps = input_->timestamps.from(first);
    batch.windows = input_->windows.from(first);
    batch.panes = input_->panes.from(first);
    ends_[ends.size()] = size_;  // The row in hand.
    batch.lineage = {.parent = input_, .first = first, .ends = {ends.data(), ends.size() + 1}};
  } else {
    batch.timestamps = column_of(stamps_.timestamps);
    batch.windows = column_of(stamps_.windows);
    batch.panes = column_of(stamps_.panes);
  }

  if (!batch.timestamps.is_uniform() || !batch.windows.is_uniform() || !batch.panes.is_uniform()) {
    // Each value's run is the number of runs that ended at or before it.
    run_of_value_.assign(size_ + 1, 0);
    for (size_t run = 0; run < ends.size(); ++run) run_of_value_[ends[run]] = static_cast<uint32_t>(run + 1);
    uint32_t run = 0;
    for (uint32_t& marked : run_of_value_) marked = run = std::max(run, marked);
    inherit(batch, batch, {run_of_value_.data(), size_});
  }
  push_values(batch);
}

void Outlet::inherit(Batch& batch, const Batch& from, Selection rows) {
  timestamps_.append(0, from.timestamps, rows);
  windows_.append(0, from.windows, rows);
  panes_.append(0, from.panes, rows);
  batch.timestamps = timestamps_.column();
  batch.windows = windows_.column();
  batch.panes = panes_.column();
}

void Outlet::push_values(Batch batch) {
  batch.slots = slots_;
  batch.size = std::exchange(size_, 0);
  const bool has_own_timestamps = std::exchange(has_own_timestamps_, false);
  if (has_own_timestamps) {
    own_timestamps_.resize(capacity_, kInherit);
    for (size_t i = 0; i < batch.size; ++i) {
      if (own_timestamps_[i] == kInherit) own_timestamps_[i] = batch.timestamps[i];
    }
    batch.timestamps = MetaColumn<Timestamp>::of(own_timestamps_.data());
  }
  sent_ += batch.size;
  next_->push(batch);
  if (has_own_timestamps) std::fill_n(own_timestamps_.begin(), batch.size, kInherit);
  arena_.clear();
  enough_ = batch_size_;
}

void Outlet::send(const Batch& batch) {
  if (size_ > 0) flush_part_of_row();
  if (batch.size == 0) return;
  sent_ += batch.size;
  next_->push(batch);
}

void Outlet::send_mapped(const Batch& input, size_t first) {
  borrowable_ = {};
  if (size_ == 0) return;
  push_values({.timestamps = input.timestamps.from(first),
               .windows = input.windows.from(first),
               .panes = input.panes.from(first),
               .lineage = {.parent = &input, .first = first}});
}

void Outlet::send_mapped(const Batch& input, Selection rows) {
  if (rows.list == nullptr || size_ == 0) return send_mapped(input, 0);
  borrowable_ = {};
  Batch batch{.lineage = {.parent = &input, .rows = rows.list}};
  inherit(batch, input, rows);
  push_values(batch);
}

Batch Outlet::select(const Batch& input, Selection rows) {
  if (rows.size == 0) return {};
  if (rows.size > capacity_) reserve(rows.size);
  column_->assign(0, input, rows, nullptr);
  Batch batch{.slots = slots_, .size = rows.size, .lineage = {.parent = &input, .rows = rows.list}};
  inherit(batch, input, rows);
  return batch;
}

}  // namespace millrace
