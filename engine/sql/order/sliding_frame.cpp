#include <millrace/engine/sql/order/sliding_frame.hpp>

// A queue of two stacks. One accumulator has the rows from `middle_` to `end_`. Each row from `first_` to `middle_` has
// its own, with itself and the rest up to `middle_`. An aggregator that retracts needs only the one.

namespace millrace::sql::ordering {

namespace {

constexpr uint32_t kNewest = 0;
constexpr uint32_t kBoth = 1;
constexpr uint32_t kOlder = 2;

Selection one(const uint32_t& id) { return {&id, 1}; }

}  // namespace

SlidingFrame::SlidingFrame(const AggregateCall& call, bool start_moves) {
  // Merging costs as much as the accumulators hold.
  retracts_ = start_moves && (call.is_distinct || call.function->keeps_values) && !call.function->needs_order;
  prototype_ = make_aggregator(call, retracts_ ? Retraction::possible : Retraction::never);
}

SlidingFrame SlidingFrame::fresh() const {
  SlidingFrame other;
  other.prototype_ = prototype_;
  other.retracts_ = retracts_;
  return other;
}

Cell SlidingFrame::result(size_t first, size_t end, Feed feed, StringArena& arena) {
  if (!aggregator_) (aggregator_ = prototype_->clone())->grow(kOlder);
  Aggregator& aggregator = *aggregator_;
  if (first >= end_ || first < first_ || end < end_) {
    aggregator.reset(one(kNewest));
    first_ = middle_ = end_ = first;
  } else if (first > middle_ && retracts_) {
    feed(aggregator, middle_, first, kNewest, Feeding::take_back);
    first_ = middle_ = first;
  } else if (first > middle_) {
    restack(first, end, feed);
  }
  if (end_ < end) feed(aggregator, end_, end, kNewest, Feeding::add);
  end_ = end;
  if (first < middle_) {
    const auto older = static_cast<uint32_t>(kOlder + (middle_ - 1 - first));
    aggregator.reset(one(kBoth));
    aggregator.merge(aggregator, one(older), &kBoth);
    aggregator.merge(aggregator, one(kNewest), &kBoth);
  }
  Cell cell{};
  aggregator.results(one(first < middle_ ? kBoth : kNewest), &cell, 1, arena);
  return cell;
}

void SlidingFrame::restack(size_t first, size_t end, Feed feed) {
  Aggregator& aggregator = *aggregator_;
  const size_t count = kOlder + (end - first);
  aggregator.grow(count);
  aggregator.reset(Selection::all(count));
  feed(aggregator, first, end, kOlder, Feeding::spread);
  for (uint32_t later = kOlder, id = kOlder + 1; id < count; later = id++)
    aggregator.merge(aggregator, one(later), &id);
  first_ = first;
  middle_ = end_ = end;
}

}  // namespace millrace::sql::ordering
