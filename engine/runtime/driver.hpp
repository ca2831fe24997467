#pragma once

#include <millrace/engine/runtime/job_services.hpp>
#include <millrace/engine/runtime/plan.hpp>

namespace millrace {

/// Runs a plan in steps, on the thread that calls run(). A step visits the nodes in topological order: each learns its
/// input watermark, and each stage takes its turn. Between steps no operator is running.
class Driver {
 public:
  Driver(const Graph& graph, JobServices& job) : job_(job), plan_(graph, job) {}

  /// Returns true once all output is committed, or false if the job was stopped: job.failure() says whether by an
  /// error.
  bool run() noexcept;
  /// Ends the endless sources. Call it from a handler of the job's event loop.
  void drain();

 private:
  void run_to_the_end();
  void visit(PlanNode& node);
  void end_bundles_if_due(PlanNode& node, bool watermark_moves);
  Timestamp event_time_watermark(PlanNode& node);
  /// Pauses the feeders of full stages. True if that frees a stage, which is then owed a turn.
  bool apply_back_pressure();
  void await_next_step(Timestamp step_began);
  void for_each_stage(void (Stage::*action)());
  void teardown();
  /// Runs `work` in the node's name, and unwinds if the job is stopping afterwards.
  void attempt(PlanNode& node, FunctionRef<void()> work);

  JobServices& job_;
  Plan plan_;
  std::vector<SplitId> splits_;
  bool torn_down_ = false;
};

}  // namespace millrace
