#pragma once

#include <millrace/engine/sql/aggregate/aggregator.hpp>

namespace millrace::sql::ordering {

/// An aggregate of a frame that moves over numbered rows. Moving it forward takes constant time for each row, on
/// average.
class SlidingFrame {
 public:
  enum class Feeding : uint8_t {
    add,
    take_back,
    /// The last row goes into accumulator `id`, the one before it into the next, and so on.
    spread,
  };
  /// Gives the aggregator the rows from `first` up to `end`. None is before the frame that was asked for last.
  using Feed = FunctionRef<void(Aggregator&, size_t first, size_t end, uint32_t id, Feeding)>;

  SlidingFrame(const AggregateCall& call, bool start_moves);
  /// Another for the same call, at no frame.
  SlidingFrame fresh() const;
  /// Rows will be numbered anew.
  void restart() { first_ = middle_ = end_ = 0; }
  Cell result(size_t first, size_t end, Feed feed, StringArena& arena);

 private:
  SlidingFrame() = default;
  void restack(size_t first, size_t end, Feed feed);

  /// Without accumulators.
  std::shared_ptr<const Aggregator> prototype_;
  std::unique_ptr<Aggregator> aggregator_;
  bool retracts_ = false;
  size_t first_ = 0;
  size_t middle_ = 0;
  size_t end_ = 0;
};

}  // namespace millrace::sql::ordering
