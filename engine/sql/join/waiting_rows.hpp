#pragma once

#include <millrace/engine/runtime/stage.hpp>
#include <millrace/engine/state/row_log.hpp>

#include <deque>

namespace millrace::sql {

/// The main input of a stage that cannot take it yet, in order, and on disk while memory is short. Lanes call add() and
/// end_task() for themselves; the driver's thread calls the rest in the stage's turn.
class WaitingRows {
 public:
  explicit WaitingRows(const StageContext& stage) : stage_(stage), lanes_(stage.lanes()) {}

  void add(const Batch& batch, NodeContext& context);
  void end_task(NodeContext& context);

  /// Takes over what the lanes have added. The others see only that.
  void collect();
  bool empty() const { return chunks_.empty(); }
  /// The earliest watermark under which any came, or max().
  Timestamp hold() const;
  void list_splits(std::vector<SplitStatus>& splits) const;
  /// Gives some of them, until the step is over, in tasks of the splits that they came from.
  void release(Step& step, FunctionRef<void(NodeContext&, const Batch&)> take);

  /// The number of chunks, then each one's split and watermark, as varints. Each is a segment of batches.
  void save(SavedState& state) const;
  void restore(Decoder& in, SegmentCursor& segments);

 private:
  struct Chunk {
    Ticket ticket = 0;
    SplitId split = kNoSplit;
    Timestamp earliest = Timestamp::max();
    SegmentPtr batches;
  };
  struct OfLane {
    Encoder open;
    Timestamp earliest = Timestamp::max();
    std::vector<Chunk> chunks;
  };

  const StageContext& stage_;
  std::vector<OfLane> lanes_;
  std::deque<Chunk> chunks_;
};

}  // namespace millrace::sql
