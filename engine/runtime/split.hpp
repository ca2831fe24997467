#pragma once

#include <millrace/engine/runtime/implementation.hpp>

#include <functional>
#include <memory>
#include <vector>

namespace millrace {

class SplitStage;
struct InputStatus;

enum class ReadResult : uint8_t {
  /// Call again.
  more,
  /// Nothing to read now. The split has said on its Turn what to wait for.
  waiting,
  done,
};

/// One call of Split::read: one task, on one lane.
class Turn {
 public:
  /// Lets another lane start the split's next read. Call it when the position has moved past all that this read will
  /// emit; from then on touch only what is constant or thread-safe, and return `more`. Order is kept regardless.
  void pass();

  /// Stamped with the timestamp, window and pane of the element that the split was made from.
  Outlet& output() const { return context_->output(); }
  /// Values that the split holds itself, stamped likewise, for output().send().
  Batch batch_of(const void* slots, size_t size) const {
    Batch batch = stamp_;
    batch.slots = slots;
    batch.size = size;
    return batch;
  }
  NodeContext& context() const { return *context_; }
  /// The lane's buffer for this source, as the lane's last read left it.
  Encoder& scratch() const { return *scratch_; }
  size_t lanes() const { return lanes_; }
  /// Before emitting, for a split that has parts: the one that this read's records belong to.
  void emit_as(SplitId part) const { context_->lane().split = part; }
  /// Whether the job takes checkpoints.
  bool is_checkpointed() const;

  /// What to wait for: whichever comes first. A read may also come sooner.
  void wait_readable(int fd) { descriptors_.push_back(fd); }
  void wait_for(std::chrono::nanoseconds delay) { alarm_ = std::chrono::steady_clock::now() + delay; }
  /// A function with which any thread can end a wait, at any time.
  std::function<void()> waker() const;

 private:
  friend class SplitStage;
  Turn() = default;

  SplitStage* stage_ = nullptr;
  NodeContext* context_ = nullptr;
  Encoder* scratch_ = nullptr;
  Batch stamp_;
  size_t lanes_ = 1;
  SplitId split_ = kNoSplit;
  bool passed_ = false;
  std::vector<int> descriptors_;
  std::optional<SteadyTime> alarm_;
};

/// A part of a source that is read in order, with a position and a watermark: a splittable DoFn's restriction and its
/// tracker. One read() runs at a time, up to its pass(); the other calls come between steps.
class Split {
 public:
  Split() = default;
  Split(const Split&) = delete;
  Split& operator=(const Split&) = delete;
  virtual ~Split() = default;

  /// Once, when it has been made or restored, and before the checkpoint that first holds it. The stage outlives it.
  virtual void start(const StageContext& /*stage*/) {}
  /// Emits the next millisecond or so of records. It should not block.
  virtual ReadResult read(Turn& turn) = 0;
  /// No record before this is still to come. Asked only of endless sources.
  virtual Timestamp watermark() const { return Timestamp::min(); }
  /// For a split that reads inputs which come and go, each with event times of its own: appends those that may still
  /// deliver, under ids from StageContext::new_split_id(), which it saves. By default the split is its only part.
  virtual bool list_parts(std::vector<SplitStatus>& /*parts*/) const { return false; }
  /// For the dashboard, about once a second: appends its name and backlog (runtime/status.hpp), or those of each of its
  /// parts. It must not wait.
  virtual void report_status(std::vector<InputStatus>& /*inputs*/) const {}
  /// The job is draining. An endless split returns true to be read until it says `done`, or false to end now.
  virtual bool drain() { return false; }
  /// Writes the position for Source::restore(), or returns false if the input cannot be read again: a restart then
  /// makes the split anew. It is also called on one that a drain has ended, for a later run to go on from there.
  virtual bool save(Encoder& /*out*/) const { return false; }
  /// With each save(): what makes the input durable up to the saved position, if anything. It runs on another thread
  /// before the checkpoint is written, and may outlive the split.
  virtual std::function<void()> take_sync() { return {}; }
  /// Likewise, what tells the input that the saved position is durable. It runs after the checkpoint is written, unless
  /// a crash comes first, and must not wait: sinks commit after it.
  virtual std::function<void()> take_acknowledgement() { return {}; }

  // Only distributed runners call the rest. There a split travels as what save() wrote, or else as the element that it
  // was made from. One whose save() says no after it has started is read to its end in one bundle.

  /// Before start(): the splits that are to take its place, so that about `workers` can read at once. None keeps it.
  virtual std::vector<std::unique_ptr<Split>> divide(size_t /*workers*/) { return {}; }
  /// The work that is left, in bytes if that is known.
  virtual double remaining() const { return 1; }
  /// Between reads: keeps that fraction of what is left, and gives the rest away if it can.
  virtual std::unique_ptr<Split> split_off(double /*fraction*/) { return nullptr; }
};

/// Makes splits out of its input elements. Lanes call it concurrently.
class Source {
 public:
  Source() = default;
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  virtual ~Source() = default;

  /// Finite splits are read first to last, so open nothing costly before the first read.
  virtual std::vector<std::unique_ptr<Split>> make_splits(const Batch& input, size_t row) const = 0;
  /// Called only with what a Split::save() of this source wrote.
  virtual std::unique_ptr<Split> restore(Decoder& /*in*/) const { return nullptr; }
};

/// The stage that reads a source.
Implementation read_splits(std::shared_ptr<const Source> source, bool splits_are_finite);

}  // namespace millrace
