#pragma once

#include <millrace/engine/model/graph.hpp>
#include <millrace/engine/runtime/event_time.hpp>
#include <millrace/engine/runtime/implementation.hpp>

#include <deque>
#include <memory>
#include <vector>

namespace millrace {

/// A bundle that no watermark ends is ended this long after it began.
inline constexpr std::chrono::milliseconds kBundleLinger(100);

struct PlanInput {
  const CollectionNode* collection = nullptr;
  /// Several for a dead-letter output.
  std::vector<PlanNode*> producers;
  bool is_side_input = false;
  bool needs_assigning = false;
  bool arrives_unassigned = false;

  Timestamp watermark() const;
};

/// A transform as the embedded runtime runs it.
struct PlanNode {
  const TransformNode* transform = nullptr;
  std::vector<PlanInput> inputs;
  bool bounded = true;
  bool output_is_unassigned = false;
  /// Event time is set downstream, where the watermark moves on without regard to what a bundle holds here.
  bool precedes_event_time = false;

  // Destroyed in the reverse of this order.
  std::vector<std::unique_ptr<NodeContext>> contexts;
  std::optional<StageContext> stage_context;
  std::unique_ptr<Stage> stage;
  /// Every lane's operator, or every lane's inlets.
  std::vector<std::unique_ptr<Operator>> operators;

  SplitId own_split = kNoSplit;
  /// The stages that get no turn while this one is full.
  std::vector<PlanNode*> feeders;
  std::optional<EventTimeTracker> event_time;

  Timestamp input_watermark = Timestamp::min();
  Timestamp output_watermark = Timestamp::min();
  std::optional<SteadyTime> bundle_deadline;
  Agenda agenda;
  /// The turns in a row, up to the last, that left it with more to do.
  size_t busy_turns = 0;
  bool paused = false;
  bool was_paused = false;
  /// Since when it has been full, and for how long it was before.
  std::optional<SteadyTime> full_since;
  SteadyTime::duration full_time{};

  const Implementation& implementation() const { return *transform->implementation; }
  void list_upstream_splits(std::vector<SplitStatus>& splits) const;
};

/// A graph made runnable: the nodes that have an implementation, in topological order, with one copy of every chain
/// for each lane.
class Plan {
 public:
  Plan(const Graph& graph, JobServices& job);

  std::deque<PlanNode>& nodes() { return nodes_; }

 private:
  void choose_nodes(const Graph& graph, const PipelineOptions& options, const Experiments& experiments);
  void wire(const Graph& graph, JobServices& job);

  std::deque<Lane> lanes_;
  std::deque<PlanNode> nodes_;
  std::vector<std::unique_ptr<Receiver>> joints_;
};

/// Runs `work` as the context's transform. What it throws fails the job, and goes no further.
void run_guarded(NodeContext& context, FunctionRef<void()> work) noexcept;

}  // namespace millrace
