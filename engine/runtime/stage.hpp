#pragma once

#include <millrace/engine/base/function_ref.hpp>
#include <millrace/engine/checkpoint/saved_state.hpp>
#include <millrace/engine/runtime/event_loop.hpp>
#include <millrace/engine/runtime/experiments.hpp>
#include <millrace/engine/runtime/operator.hpp>

#include <memory>
#include <optional>
#include <vector>

namespace millrace {

struct PipelineOptions;
struct PlanNode;
struct StageStatus;
struct WindowingStrategy;

/// A split that may still deliver.
struct SplitStatus {
  SplitStatus(SplitId split, std::optional<SteadyTime> quiet = std::nullopt)  // NOLINT(google-explicit-constructor)
      : id(split), quiet_since(quiet) {}

  SplitId id;
  /// Set while it is known to be caught up: when it was first found so, since its last record.
  std::optional<SteadyTime> quiet_since;
};

/// A stage's view of its job and of its place in it. It outlives the stage.
class StageContext {
 public:
  StageContext(JobServices& job, PlanNode& node) : job_(&job), node_(&node) {}

  /// For a stage that makes contexts of its own.
  JobServices& job() const { return *job_; }
  const PipelineOptions& options() const;
  const Experiments& experiments() const;
  EventLoop& loop() const;
  size_t lanes() const;
  NodeContext& on_lane(size_t lane) const;

  /// Whether the job takes checkpoints. A sink then commits its output with them, and only with them.
  bool is_checkpointed() const;
  /// From restore() or start() on: whether this run continues a checkpoint, and an id that changes only when one does
  /// not.
  bool has_resumed() const;
  const std::string& job_id() const;
  SegmentStore& segments() const;
  /// The job directory and every transform's Implementation::output_prefixes.
  const std::vector<std::string>& output_prefixes() const;

  /// Inputs are numbered from the main ones on through the side inputs.
  const ElementType& input_type(size_t input = 0) const;
  const WindowingStrategy& input_windowing(size_t input = 0) const;
  /// False only for a stage that ignores windows, and then each element's are those that the WindowFn gives it.
  bool input_windows_are_assigned() const;
  bool output_is_bounded() const;
  /// The windowing and the coders of all inputs: the signature of a stage that saves its input elements.
  StateSignature input_signature() const;

  /// The id under which the stage's own tasks run.
  SplitId own_split() const;
  SplitId new_split_id() const;
  /// Appends the splits that feed the main input, for a stage that passes their elements on in their own tasks.
  void list_upstream_splits(std::vector<SplitStatus>& splits) const;
  /// Drives the job's processing time by hand from now on. Between tasks only.
  void set_clock(Timestamp time) const;

 private:
  JobServices* job_;
  PlanNode* node_;
};

/// One stage's turn in a step. Nothing upstream of the stage runs meanwhile.
class Step {
 public:
  enum class Purpose : uint8_t { work, checkpoint, last_checkpoint };
  Step(JobServices& job, PlanNode& node, Purpose purpose = Purpose::work);

  /// save() follows this turn, which is over from the start: sources read nothing, and others only empty their inlets.
  bool is_checkpoint() const { return purpose_ != Purpose::work; }
  /// The job stops or ends after this checkpoint, so a sink should not hold output back for more.
  bool is_last_checkpoint() const { return purpose_ == Purpose::last_checkpoint; }

  /// No element of the main input before this is still to come. On finite input it is min() until it is max().
  Timestamp watermark() const { return watermark_; }
  Timestamp side_watermark(size_t side_input) const;
  Timestamp now() const { return now_; }
  /// This turn with earlier clocks, for work that was put off.
  Step as_of(Timestamp watermark, Timestamp now) const;

  /// True once the turn has had its share of time, or what is downstream has enough to do. Any lane may ask.
  bool is_over() const;

  /// Runs `count` tasks, numbered in that order. With `parallel` they are spread over the lanes, which costs some
  /// microseconds; otherwise the driver's thread runs them. Outlets are flushed after each.
  void for_each(size_t count, bool parallel, FunctionRef<void(NodeContext&, size_t)> task);
  /// Calls `loop` once on each lane (on one, without `parallel`). It makes its own tasks with run_task().
  void on_lanes(bool parallel, FunctionRef<void(NodeContext&)> loop);
  Ticket take_ticket();
  static void run_task(NodeContext& context, Ticket ticket, SplitId split, FunctionRef<void()> task);

 private:
  JobServices* job_;
  PlanNode* node_;
  Purpose purpose_;
  Timestamp watermark_;
  Timestamp now_;
  SteadyTime deadline_;
};

/// When a stage needs its next turn, besides when input arrives or its watermark moves.
struct Agenda {
  /// At once.
  bool busy = false;
  /// It can take no more input, so the stages that feed it get no turn.
  bool full = false;
  /// It will ignore all further input, so sources that feed nothing else may end.
  bool sated = false;
  /// When the watermark, or the processing-time clock, is past this.
  Timestamp event_time = Timestamp::max();
  Timestamp processing_time = Timestamp::max();
  std::optional<SteadyTime> alarm;
};

/// Where chains end and begin: a source, a keyed stage or a sink. One instance serves all lanes. Only the driver's
/// thread calls it, and never while its inlets run. Whatever it throws fails the job in the transform's name.
class Stage {
 public:
  Stage() = default;
  Stage(const Stage&) = delete;
  Stage& operator=(const Stage&) = delete;
  virtual ~Stage() = default;

  /// The end of an upstream chain on one lane. It may push to the stage's outputs, and is destroyed before the stage.
  /// Every stage that has inputs overrides this.
  virtual std::unique_ptr<Operator> make_inlet(NodeContext& /*context*/, size_t /*input*/) { return nullptr; }
  /// Before any record is read: the place to find out that the stage cannot work.
  virtual void start() {}
  /// Takes what the inlets hold, and does what is due until step.is_over(). Called in every step, so it must be quick
  /// when there is nothing to do.
  virtual void run(Step& step) = 0;

  /// The earliest timestamp that it may still emit for input it already has. The output watermark stays at or before
  /// it, and the job ends when every stage's has reached max().
  virtual Timestamp hold() const { return Timestamp::max(); }
  virtual Agenda agenda() const { return {}; }
  /// Appends the splits whose event times, taken together, say how far its output has got. By default it is one.
  virtual bool list_splits(std::vector<SplitStatus>& /*splits*/) const { return false; }
  /// For the dashboard, about once a second: fills in what applies of runtime/status.hpp. It must not wait.
  virtual void report_status(StageStatus& /*status*/) const {}

  /// Saves all that a new instance would need to go on from here. The job is paused meanwhile, so do what is slow in
  /// the state's functions. It is also called after the stage has finished.
  virtual void save(Step& step, SavedState& state) = 0;
  /// Before start(), if the checkpoint has a stage of this name and signature. The watermarks are restored already. The
  /// thread count may have changed.
  virtual void restore(Step& /*step*/, const SavedState& /*state*/) {}
  /// The transform's payload is added as "settings", unless this has that.
  virtual StateSignature signature() const { return {}; }

  /// The job is to finish with the input that it has: endless sources end. If it takes checkpoints, the last one
  /// lets a later run go on from where the sources ended, under the watermarks of before the drain.
  virtual void drain() {}
  /// Nothing downstream wants more of its output: see Agenda::sated. A source ends at once, finite or not.
  virtual void abandon() {}
  /// When all input is done, every stage prepares, and only then does each commit. Do what can fail in prepare().
  /// A job that takes checkpoints takes its last between the two.
  virtual void prepare() {}
  virtual void commit() {}
  /// The job failed, was cancelled or was stopped, perhaps before start() or after commit(). Removes what is not
  /// committed, except what a checkpoint may refer to.
  virtual void abort() noexcept {}
};

}  // namespace millrace
