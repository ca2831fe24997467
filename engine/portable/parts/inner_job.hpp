#pragma once

#include <millrace/engine/portable/parts/bundle.hpp>
#include <millrace/engine/runtime/driver.hpp>

namespace millrace::portable {

/// A plan of one lane whose steps its owner takes. It is how a worker runs the embedded engine's chains and stages.
class HostedJob {
 public:
  /// The graph has all of the program's collections, since whether one is endless decides what becomes of bad records.
  HostedJob(Graph graph, PipelineOptions options);
  HostedJob(const HostedJob&) = delete;
  HostedJob& operator=(const HostedJob&) = delete;
  ~HostedJob();

  JobServices& services() { return services_; }
  Driver& driver() { return driver_; }
  std::deque<PlanNode>& nodes() { return driver_.plan().nodes(); }

  /// Runs `work` as a task of a node. Throws Unwind once the job is stopping.
  void run_task(PlanNode& node, FunctionRef<void(NodeContext&)> work);
  void finish();
  /// Makes its rejects durable, and gives what its metrics have gained since the last call.
  std::vector<MetricResult> settle();

 private:
  Graph graph_;
  JobServices services_;
  Driver driver_;
  MetricResults settled_;
  bool is_finished_ = false;
};

/// Some transforms of a program's graph, to be run inside one part.
struct Excerpt {
  /// All of the program's.
  std::shared_ptr<const std::vector<CollectionNode>> collections;
  /// In order. Each has an implementation.
  std::vector<TransformNode> transforms;
  /// What the part pushes in, and what become its outputs.
  std::vector<CollectionId> inputs;
  std::vector<CollectionId> outputs;
};

/// An excerpt that runs inside a part's operator. Its failure is the bundle's.
class InnerJob {
 public:
  InnerJob(const Excerpt& excerpt, Bundle& bundle, NodeContext& host);

  /// Its results go there from now on.
  void attach(Bundle& bundle, NodeContext& host);
  JobServices& services() { return job_.services(); }
  PlanNode& node(size_t transform) { return job_.nodes()[1 + transform]; }
  /// Of each output, in their order.
  Timestamp output_watermark(size_t output);

  void start();
  void push(size_t input, const Batch& batch);
  /// Runs `work` as a task of one of the excerpt's transforms.
  void run_task(size_t transform, FunctionRef<void(NodeContext&)> work);
  void close_inputs() { inputs_are_closed_ = true; }
  /// As PipelineResult::drain() does.
  void drain();
  /// Takes a step, after waiting for something to do until `latest` at most. Returns false if it had to wait.
  bool step(SteadyTime latest);
  /// Takes steps until no stage has anything to do at once, or is full.
  void catch_up();
  bool has_ended() { return job_.driver().all_are_finished(); }
  /// Closes the inputs, runs it to its end and commits.
  void finish();
  /// Before the host's bundle ends, for one that goes on.
  void end_bundle();

 private:
  Graph graph_of(const Excerpt& excerpt);
  void guarded(FunctionRef<void()> work);

  Bundle* bundle_;
  NodeContext* host_;
  bool inputs_are_closed_ = false;
  size_t first_output_;
  Timestamp step_began_ = Timestamp::min();
  HostedJob job_;
};

}  // namespace millrace::portable
