#pragma once

#include <millrace/engine/base/user_context.hpp>
#include <millrace/engine/runtime/outlet.hpp>

#include <atomic>
#include <optional>
#include <utility>
#include <vector>

namespace millrace {

class JobServices;
class NodeContext;
class Operator;
struct Reject;

/// Thrown through chains and user code once the job is stopping. It is no std::exception, so that it is not mistaken
/// for an error; swallowing it changes nothing, since the reason is on record.
struct Unwind {};

/// Numbers the tasks of a job in the order in which their input was read.
using Ticket = uint64_t;
/// Names a split, or a stage that has none, among all of a job's.
using SplitId = uint64_t;
inline constexpr SplitId kNoSplit = 0;

/// What one batch says about the progress of its split's event time: see summarise_event_times().
struct EventTimes {
  Ticket ticket = 0;
  SplitId split = kNoSplit;
  Timestamp now;
  /// Of the records that are not in the future; min() if there are none.
  Timestamp first = Timestamp::min();
  Timestamp last = Timestamp::min();
  /// The latest time that is no lone jump, whatever came before the batch.
  Timestamp proven = Timestamp::min();
  size_t in_future = 0;
};

/// One of a job's `threads` copies of every chain. One thread at a time runs a task on it.
struct alignas(64) Lane {
  size_t index = 0;
  /// Of the task in hand.
  Ticket ticket = 0;
  SplitId split = kNoSplit;
  /// Of the last batch that fed a watermark on this lane, so that a source can tell which of its parts is ahead.
  Timestamp event_time = Timestamp::min();
  /// The ends of its chains.
  std::vector<Operator*> inlets;
  /// The transform that it is working for, if any. Another thread samples it: see runtime/in_hand.hpp.
  const NodeContext* in_hand = nullptr;
};

/// What one transform has on one lane: its outputs, and its ways to report trouble.
class NodeContext {
 public:
  struct Wiring {
    std::string_view name;
    const ElementType* input_type = nullptr;
    std::vector<Outlet> outputs;
    std::optional<Outlet> dead_letters;
    /// The node's, which change only between tasks.
    const Timestamp* watermark = nullptr;
    const Timestamp* output_watermark = nullptr;
  };
  NodeContext(JobServices& job, Lane& lane, Wiring wiring);

  Outlet& output(size_t index = 0) { return wiring_.outputs[index]; }
  std::span<Outlet> outputs() { return wiring_.outputs; }
  /// Null unless it has a dead-letter output.
  Outlet* dead_letters() { return wiring_.dead_letters ? &*wiring_.dead_letters : nullptr; }
  void flush();

  Lane& lane() const { return *lane_; }
  const UserContext& user() const { return user_; }
  /// The input watermark as the last step left it. A window that it has expired takes no more elements.
  Timestamp watermark() const { return *wiring_.watermark; }
  Timestamp output_watermark() const { return *wiring_.output_watermark; }
  /// Processing time.
  Timestamp now() const;

  /// Counts memory that now waits in an inbox or a sink. The step ends early when there is enough.
  void add_backlog(size_t bytes);
  /// Asks for the next checkpoint not to wait for its interval, for what holds memory or output back until then.
  void request_checkpoint();
  /// Feeds the watermark of a transform with an EventTimeRule.
  void observe_event_times(std::span<const Timestamp> times, Timestamp earliest, Timestamp latest, Duration max_delay);
  std::vector<EventTimes>& observed_event_times() { return observed_; }

  /// Counts an input batch. Throws if the job is stopping, which unwinds the chain.
  void admit(const Batch& batch);
  /// The elements that it has admitted.
  uint64_t received() const { return received_; }
  /// The batches that were admitted have been processed.
  void dismiss() { note_fit(received_); }

  /// Call in a catch block: fails the job in this transform's name.
  [[noreturn]] void fail();
  /// Call in a catch block, for an exception that user code threw on one row: rejects the row, or fails the job naming
  /// its origin. A row that has had effects which cannot be undone always fails it. `seen` counts the lane's rows so
  /// far, for a transform that runs rows which another lane admitted.
  void recover(const Batch& batch, size_t row, bool undone = true, std::optional<uint64_t> seen = std::nullopt);
  /// Treats bytes that a source could not turn into an element as a bad record.
  void reject_record(std::string place, std::string_view record, std::string reason);
  /// Keeps a row that came too late for its window.
  void reject_late(const Batch& batch, size_t row, std::string reason);

 private:
  Reject describe(const Batch& batch, size_t row, std::string reason) const;
  void reject_bad(const Reject& reject, Timestamp timestamp, uint64_t seen);
  /// Once enough of `seen` records were not bad, the input is taken to be what the transform expects.
  void note_fit(uint64_t seen);
  void deliver(const Reject& reject, Timestamp timestamp);
  [[noreturn]] void fail_with(const std::string& cause);

  JobServices* job_;
  Lane* lane_;
  Wiring wiring_;
  std::atomic<bool>* fits_;
  UserContext user_;
  uint64_t received_ = 0;
  uint64_t bad_ = 0;
  std::vector<EventTimes> observed_;
  uint64_t in_future_ = 0;
};

}  // namespace millrace
