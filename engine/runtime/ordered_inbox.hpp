#pragma once

#include <millrace/engine/runtime/stage.hpp>

#include <deque>
#include <memory>
#include <vector>

namespace millrace {

/// Copies of a stage's input, queued in the order in which it was read. The stage's inlets fill it, and the stage's own
/// calls do everything else.
class OrderedInbox {
 public:
  /// Some elements of one task. It stays where it is until it is popped.
  struct Chunk {
    explicit Chunk(const ElementType& type) : elements(type) {}

    ElementBuffer elements;
    Ticket ticket = 0;
    SplitId split = kNoSplit;
    /// The stage's input watermark when they came.
    Timestamp watermark;
  };

  /// Each element counts as `weight` bytes of backlog besides its own, so that a slow stage is given few at a time.
  explicit OrderedInbox(const StageContext& stage, size_t weight = 0);

  std::unique_ptr<Operator> make_inlet(NodeContext& context);
  /// Queues what the inlets hold. It reports each new chunk, in order.
  void collect(FunctionRef<void(const Chunk&)> on_chunk);
  void collect() {
    collect([](const Chunk& /*chunk*/) {});
  }

  bool empty() const { return queue_.empty(); }
  size_t chunks() const { return queue_.size(); }
  size_t elements() const { return elements_; }
  const Chunk& operator[](size_t index) const { return *queue_[index]; }
  void pop_front();

  /// For a stage that passes the elements on: its Stage::hold(), with which no watermark overtakes an element.
  Timestamp hold() const { return empty() ? Timestamp::max() : queue_.front()->watermark; }
  /// Its Stage::list_splits(). It must run each chunk's tasks under that chunk's split.
  void list_splits(std::vector<SplitStatus>& splits) const;

  /// Saves the queue, less the first `passed` elements of its first chunk: one segment, with each chunk's split as a
  /// varint, its watermark and its elements.
  void save(size_t passed, SavedState& state) const;
  /// Call collect() after it.
  void restore(const SavedState& state);

 private:
  class Inlet;
  struct alignas(64) PerLane {
    std::vector<std::unique_ptr<Chunk>> filled;
    std::vector<std::unique_ptr<Chunk>> spare;
    /// Chunks that it has taken and not been given back.
    size_t taken = 0;
  };

  Chunk& add_chunk(PerLane& lane);

  const StageContext& stage_;
  size_t weight_;
  std::vector<PerLane> lanes_;
  std::deque<std::unique_ptr<Chunk>> queue_;
  size_t elements_ = 0;
};

}  // namespace millrace
