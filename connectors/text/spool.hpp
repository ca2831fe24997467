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
  /// Blocks beyond this wait on disk.
  static constexpr size_t kBytesInMemory = size_t{8} << 20;
  /// This much output should not wait for the checkpoint's interval.
  static constexpr size_t kBytesPerCheckpoint = size_t{32} << 20;

  struct Load {
    size_t blocks = 0;
    size_t bytes = 0;
  };
  /// With this much for the sender to do, a job should wait for it.
  static constexpr Load kMostUnsent{1024, size_t{64} << 20};

  Spool();

  void add(Encoder records, SegmentStore& disk);
  /// Both take the position after the last block that they apply to.
  void release(uint64_t end);
  void remove(uint64_t end);

  // A *marker* is the id of the last block that the server has committed, or 0 if it knows of none.

  /// Removes that block and those before it, if it is here.
  void remove_through(uint64_t marker);
  /// By the blocks that have been removed. Nothing until one has, or remove_through() has been called.
  std::optional<uint64_t> marker() const;
  /// False if another copy of the job has moved the server's marker, or the server has gone back to an earlier one.
  bool agrees_with(uint64_t marker) const;

  uint64_t begin() const;
  uint64_t end() const;
  /// Nothing unless it is released.
  std::optional<Block> at(uint64_t position) const;
  Load released() const;
  Load held() const;

  /// Saves each block as a segment, and its id in 8 bytes. Ask for marker() after this, so that a block which leaves
  /// meanwhile is not missed.
  void save(SavedState& state) const;
  /// Those blocks are released. Returns the bytes that follow their ids.
  Decoder restore(const SavedState& state);

 private:
  // With the mutex held.
  void drop_until(uint64_t end);
  std::optional<uint64_t> position_of_released(uint64_t id) const;

  mutable std::mutex mutex_;
  std::deque<Block> blocks_;
  uint64_t begin_ = 0;
  uint64_t next_id_;
  std::optional<uint64_t> marker_;
  Load released_;
  size_t held_bytes_ = 0;
};

}  // namespace millrace
