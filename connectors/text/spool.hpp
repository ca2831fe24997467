#pragma once

#include <millrace/engine/checkpoint/saved_state.hpp>

#include <deque>
#include <mutex>
#include <optional>

namespace millrace {

/// The output that a server is not yet known to have, in order. Blocks have positions, from 0 in each run. The stage
/// adds them, and releases them once they may be sent; the sender removes them. Any thread may call it.
class Spool {
 public:
  /// Whole records: at most kBlockSize bytes of them, and then one more.
  struct Block {
    /// No other block has it, whichever run or copy of a job made that.
    uint64_t id = 0;
    SegmentPtr records;
  };
  static constexpr size_t kBlockSize = size_t{1} << 20;

  struct Load {
    size_t blocks = 0;
    size_t bytes = 0;
  };

  Spool();

  void add(SegmentPtr records);
  /// Both take the position after the last block that they apply to.
  void release(uint64_t end);
  void remove(uint64_t end);
  /// Removes the block with that id and those before it. Nothing happens if there is none.
  void remove_through(uint64_t id);

  uint64_t begin() const;
  uint64_t end() const;
  /// Nothing unless it is released.
  std::optional<Block> at(uint64_t position) const;
  Load released() const;
  Load held() const;

  /// Saves each block as a segment, and its id in 8 bytes.
  void save(SavedState& state) const;
  /// Those blocks are released.
  void restore(const SavedState& state);

 private:
  mutable std::mutex mutex_;
  std::deque<Block> blocks_;
  uint64_t begin_ = 0;
  uint64_t next_id_;
  Load released_;
  size_t held_bytes_ = 0;
};

}  // namespace millrace
