#pragma once

#include <millrace/engine/options/quantities.hpp>

#include <atomic>
#include <chrono>
#include <optional>
#include <string>

namespace millrace {

/// The smaller of the machine's memory and the limits of this process's cgroups. The paths are under `root`.
uint64_t available_memory(const std::string& root = "");

/// How a job divides --memoryLimit. It measures the whole process instead of counting what each part holds. Any thread
/// may call it.
class MemoryBudget {
 public:
  MemoryBudget(std::optional<ByteSize> limit, size_t lanes);
  MemoryBudget(const MemoryBudget&) = delete;
  MemoryBudget& operator=(const MemoryBudget&) = delete;
  ~MemoryBudget();

  ByteSize limit() const { return {limit_}; }
  /// Whether the process holds half of the limit. The other half is for what follows, and for arrays as they double.
  /// Cheap: the answer may be a millisecond old.
  bool is_short();
  /// Returns free memory to the system, and tells whether there is then room to grow for a while. Slow.
  bool trim();

  /// For spilled state that is being worked on: in all, and in one piece.
  size_t working_set() const { return scale_ / 4; }
  size_t largest_piece() const { return scale_ / 8; }
  /// State that is smaller than this stays in memory.
  size_t smallest_piece() const { return scale_ / 2048; }
  /// The unit in which values and input go to disk.
  size_t page_size() const;
  /// What one lane may leave in inboxes in one turn.
  size_t backlog_per_lane() const { return backlog_per_lane_; }

  /// A clock that stands still while any stage works through spilled state. Only for the driver's thread.
  std::chrono::steady_clock::time_point rest_clock() const { return std::chrono::steady_clock::now() - sweep_time_; }
  void note_sweeping(std::chrono::steady_clock::duration time) { sweep_time_ += time; }

  /// True only for the first caller.
  bool begins_to_spill() { return !has_spilled_.exchange(true); }
  bool has_spilled() const { return has_spilled_; }
  /// The process's resident memory, less what files back.
  uint64_t measure();

 private:
  uint64_t limit_;
  /// The limit, unless that is too small to be divided.
  size_t scale_;
  size_t backlog_per_lane_;
  int statm_;
  std::chrono::steady_clock::duration sweep_time_{};
  std::atomic<uint64_t> used_ = 0;
  std::atomic<std::chrono::steady_clock::time_point> stale_at_{};
  std::atomic<bool> has_spilled_ = false;
};

}  // namespace millrace
