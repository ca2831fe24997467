#pragma once

#include <millrace/engine/model/pipeline_result.hpp>
#include <millrace/engine/runtime/checkpointer.hpp>
#include <millrace/engine/runtime/job_services.hpp>
#include <millrace/engine/runtime/plan.hpp>

namespace millrace {

/// Runs a plan in steps, on the thread that calls run(). A step visits the nodes in topological order: each learns its
/// input watermark, and each stage takes its turn. Between steps no operator is running.
class Driver {
 public:
  Driver(const Graph& graph, JobServices& job) : job_(job), plan_(graph, job) {}

  /// Returns how the job ended.
  JobState run() noexcept;
  /// These two are for handlers of the job's event loop. stop() is for a job that takes checkpoints.
  void drain();
  void stop() { stop_requested_ = true; }
  /// For such a handler too, or with `is_running` false before or after run(). StatusBoard adds the rest.
  JobStatus status(bool is_running);
  Plan& plan() { return plan_; }

  // The parts of run(), for a host that pushes input itself and takes no checkpoints. They throw Unwind once the job is
  // stopping.
  void start() { for_each_stage(&Stage::start); }
  void step();
  /// Sleeps until there is work, or until `latest`. Returns true if there was no need to.
  bool await_next_step(Timestamp step_began, std::optional<SteadyTime> latest = std::nullopt);
  bool all_are_finished();
  void end_bundles();
  void finish();
  /// In place of finish().
  void abort() noexcept;

 private:
  JobState run_to_the_end();
  /// Returns whether it commits output.
  bool take_checkpoint(Step::Purpose purpose);
  void take_last_checkpoint();
  void visit(PlanNode& node, Step::Purpose purpose);
  void end_bundles_if_due(PlanNode& node, bool at_once);
  Timestamp event_time_watermark(PlanNode& node);
  /// Pauses the feeders of full stages. True if that frees a stage, which is then owed a turn.
  bool apply_back_pressure();
  /// Abandons the stages that feed only sated ones. True if there are new ones, which are then owed a turn.
  bool abandon_unwanted();
  void for_each_stage(void (Stage::*action)());
  void teardown();
  /// Runs `work` in the node's name, and unwinds if the job is stopping afterwards.
  void attempt(PlanNode& node, FunctionRef<void()> work);

  JobServices& job_;
  Plan plan_;
  std::unique_ptr<Checkpointer> checkpointer_;
  std::vector<SplitStatus> splits_;
  std::vector<EventTimes> observed_;
  size_t sated_ = 0;
  bool draining_ = false;
  bool stop_requested_ = false;
  bool torn_down_ = false;
};

}  // namespace millrace
