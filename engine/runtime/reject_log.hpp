#pragma once

#include <millrace/engine/checkpoint/saved_state.hpp>
#include <millrace/engine/runtime/event_loop.hpp>
#include <millrace/engine/runtime/reject.hpp>

#include <atomic>
#include <mutex>
#include <string>

namespace millrace {

class FileSystem;
class Logger;
class RejectTally;

/// Counts a job's rejects, and keeps those that no dead-letter output takes in a file of this run's own under
/// rejects/. docs/bad-records.md has the format. Any thread may count, write and flush; the rest is for the driver's.
class RejectLog {
 public:
  /// While it lives, what its thread writes goes to a function instead. That is for a thread that works through
  /// checkpoints, whose rejects belong in the same one as the results beside them.
  class Diversion {
   public:
    using Take = std::function<void(const Reject&, Timestamp)>;
    explicit Diversion(Take take);
    Diversion(const Diversion&) = delete;
    Diversion& operator=(const Diversion&) = delete;
    ~Diversion();

   private:
    Take take_;
  };

  RejectLog(FileSystem& files, const std::string& job_directory, Logger& logger);

  void count(const Reject& reject);
  const RejectTally& tally() const { return *tally_; }
  /// Holds the record in memory, and returns how many bytes it then holds.
  size_t write(const Reject& reject, Timestamp timestamp);
  /// For output that is refused after its checkpoint: makes the record durable now, in the file `name`.jsonl of its
  /// own, so that twice is as once. Throws Error if it cannot.
  void write_alone(const Reject& reject, const std::string& name);

  /// Whether a transform has shown, in this run or an earlier one, that it accepts its input. Driver's thread only.
  std::atomic<bool>& fit_of(const std::string& transform) { return fits_[transform]; }

  /// Without checkpoints: appends what it holds to the file. Throws Error if it cannot.
  void flush();
  /// Makes the file durable, and reports the total.
  void finish();

  /// With checkpoints: what it holds goes into the checkpoint, and into the file once that is durable.
  void save(SavedState& state);
  void restore(const SavedState& state);
  /// Moves what it holds to disk, until the next checkpoint. Any thread may call it.
  void set_aside(SegmentStore& store);

  uint64_t bad() const { return bad_; }
  uint64_t late() const { return late_; }

 private:
  /// With the mutex held: counts one more, and says so now and then.
  void warn(const Reject& reject, const std::string& file);
  /// Writes `bytes` at `offset`, in place of what is there, or without one at the end.
  void put(const std::string& name, std::optional<uint64_t> offset, std::string_view bytes) const;
  void commit(const std::string& name, uint64_t offset, const std::vector<SegmentPtr>& segments) const;

  FileSystem* files_;
  std::string folder_;
  std::string name_;
  Logger* logger_;
  std::atomic<uint64_t> bad_ = 0;
  std::atomic<uint64_t> late_ = 0;
  std::shared_ptr<RejectTally> tally_;

  std::map<std::string, std::atomic<bool>> fits_;

  std::mutex mutex_;
  std::vector<SegmentPtr> set_aside_;
  Encoder held_;
  uint64_t written_ = 0;
  bool has_written_alone_ = false;
  bool is_unsynced_ = false;
  SteadyTime next_warning_;
};

}  // namespace millrace
