#include <millrace/engine/runtime/in_hand.hpp>
#include <millrace/engine/runtime/job_services.hpp>
#include <millrace/engine/runtime/joints.hpp>
#include <millrace/engine/runtime/plan.hpp>
#include <millrace/engine/runtime/window_use.hpp>

#include <xxhash.h>

#include <algorithm>
#include <set>

namespace millrace {

namespace {

/// No task runs under it.
constexpr SplitId kSilentSplit = UINT64_MAX;

void collect_upstream(const PlanInput& input, std::set<PlanNode*>& found) {
  for (PlanNode* producer : input.producers) {
    if (!found.insert(producer).second) continue;
    for (const PlanInput& further : producer->inputs) collect_upstream(further, found);
  }
}

std::set<PlanNode*> upstream_of(const PlanNode& node, bool side_inputs) {
  std::set<PlanNode*> found;
  for (const PlanInput& input : node.inputs) {
    if (input.is_side_input == side_inputs) collect_upstream(input, found);
  }
  return found;
}

/// The nodes that must keep running while `waiter` waits for a side input: all that feed one, and what is downstream
/// of those, which could stop them by being full. A side input that waits for `waiter` anyway does not count.
std::set<PlanNode*> needed_by_side_inputs(std::deque<PlanNode>& nodes, PlanNode& waiter) {
  std::set<PlanNode*> needed;
  for (const PlanNode& node : nodes) {
    std::set<PlanNode*> side = upstream_of(node, true);
    if (!side.contains(&waiter)) needed.merge(side);
  }
  for (PlanNode& node : nodes) {
    for (const PlanInput& input : node.inputs) {
      for (PlanNode* producer : input.producers) {
        if (needed.contains(producer)) needed.insert(&node);
      }
    }
  }
  return needed;
}

std::vector<PlanNode*> feeders_of(std::deque<PlanNode>& nodes, PlanNode& node) {
  std::set<PlanNode*> needed;
  if (!node.transform->side_inputs.empty()) needed = needed_by_side_inputs(nodes, node);
  std::set<PlanNode*> main = upstream_of(node, false);
  std::erase_if(main,
                [&](PlanNode* feeder) { return !feeder->implementation().make_stage || needed.contains(feeder); });
  return {main.begin(), main.end()};
}

void decide_window_assignment(PlanNode& node, const std::vector<bool>& unassigned) {
  const WindowUse use = node.implementation().windows;
  const std::vector<CollectionId>& main = node.transform->inputs;
  const bool all_unassigned =
      !main.empty() && std::all_of(main.begin(), main.end(), [&](auto id) { return unassigned[id]; });
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    PlanInput& input = node.inputs[i];
    if (!unassigned[input.collection->id]) continue;
    // An element in several windows is that many elements to a new WindowFn.
    input.needs_assigning =
        input.is_side_input || use == WindowUse::needs ||
        (use == WindowUse::ignores ? !all_unassigned : !input.collection->windowing.window_fn.assigns_one_window());
    input.arrives_unassigned = !input.needs_assigning;
  }
  node.output_is_unassigned =
      use == WindowUse::replaces || (all_unassigned && leaves_windows_unassigned(*node.transform));
}

}  // namespace

Timestamp PlanInput::watermark() const {
  Timestamp earliest = Timestamp::max();
  for (const PlanNode* producer : producers) earliest = std::min(earliest, producer->output_watermark);
  return earliest;
}

void PlanNode::list_upstream_splits(std::vector<SplitStatus>& splits) const {
  for (const PlanInput& input : inputs) {
    if (input.is_side_input) continue;
    for (const PlanNode* producer : input.producers) {
      if (producer->output_watermark == Timestamp::max()) continue;
      if (producer->bounded) {
        // Finite input comes in any order, so it holds the watermark until it is complete.
        splits.emplace_back(kSilentSplit);
      } else if (!producer->stage) {
        producer->list_upstream_splits(splits);
      } else {
        const size_t first = splits.size();
        if (!producer->stage->list_splits(splits)) splits.emplace_back(producer->own_split);
        // A source that gets no turn cannot know that it is still caught up.
        for (size_t i = first; producer->paused && i < splits.size(); ++i) splits[i].quiet_since.reset();
      }
    }
  }
}

Plan::Plan(const Graph& graph, JobServices& job) {
  for (size_t lane = 0; lane < job.pool.size(); ++lane) lanes_.push_back({.index = lane});
  choose_nodes(graph, job.options, job.experiments);
  for (PlanNode& node : nodes_) {
    if (node.implementation().make_stage) node.feeders = feeders_of(nodes_, node);
    if (const auto& rule = node.implementation().event_time; rule && rule->max_delay) {
      for (PlanNode* earlier : upstream_of(node, false)) earlier->precedes_event_time = true;
    }
  }
  wire(graph, job);
}

void Plan::choose_nodes(const Graph& graph, const PipelineOptions& options, const Experiments& experiments) {
  std::vector<std::vector<PlanNode*>> producers(graph.collections.size());
  std::vector<bool> unassigned(graph.collections.size());
  // A composite with an implementation of its own runs in place of its parts.
  std::vector<bool> covered(graph.transforms.size());
  for (const TransformNode& transform : graph.transforms) {
    const bool is_covered = transform.parent && covered[*transform.parent];
    const bool runs =
        !is_covered && transform.implementation && (transform.children.empty() || !experiments.no_fast_paths);
    covered[transform.id] = is_covered || runs;
    if (!runs) continue;

    PlanNode& node = nodes_.emplace_back();
    node.transform = &transform;
    for (const CollectionId id : transform.inputs) node.inputs.push_back({&graph.collections[id], producers[id]});
    for (const CollectionId id : transform.side_inputs)
      node.inputs.push_back({&graph.collections[id], producers[id], true});
    const auto is_bounded = [&](CollectionId id) { return graph.collections[id].bounded; };
    node.bounded = std::all_of(transform.inputs.begin(), transform.inputs.end(), is_bounded) &&
                   std::all_of(transform.outputs.begin(), transform.outputs.end(), is_bounded);
    decide_window_assignment(node, unassigned);
    if (const auto& rule = node.implementation().event_time; rule && !node.bounded)
      node.event_time.emplace(*rule, options.idle_timeout);

    for (const CollectionId id : transform.outputs) {
      producers[id].push_back(&node);
      unassigned[id] = node.output_is_unassigned;
    }
    if (transform.dead_letters) producers[*transform.dead_letters].push_back(&node);
  }
}

void Plan::wire(const Graph& graph, JobServices& job) {
  const size_t batch_size = job.experiments.batch_size;
  const auto own = [&](std::unique_ptr<Receiver> joint) { return joints_.emplace_back(std::move(joint)).get(); };
  // Per lane and collection. Consumers come after producers, so walking backwards finds them made.
  std::vector consumers(lanes_.size(), std::vector<std::vector<Receiver*>>(graph.collections.size()));

  for (auto node = nodes_.rbegin(); node != nodes_.rend(); ++node) {
    const TransformNode& transform = *node->transform;
    for (Lane& lane : lanes_) {
      const auto outlet_for = [&](CollectionId id) {
        const ElementType& type = *graph.collections[id].type;
        const std::vector<Receiver*>& all = consumers[lane.index][id];
        Receiver* next = all.size() == 1 ? all[0] : own(make_fan_out(all));
        if (job.experiments.force_coders) next = own(make_coder_check(type, *next));
        return Outlet(type, batch_size, *next);
      };
      NodeContext::Wiring wiring{
          .name = transform.name, .watermark = &node->input_watermark, .output_watermark = &node->output_watermark};
      if (!node->inputs.empty()) wiring.input_type = node->inputs[0].collection->type.get();
      for (const CollectionId id : transform.outputs) wiring.outputs.push_back(outlet_for(id));
      if (transform.dead_letters) wiring.dead_letters = outlet_for(*transform.dead_letters);
      node->contexts.push_back(std::make_unique<NodeContext>(job, lane, std::move(wiring)));
    }

    if (node->implementation().make_stage) {
      // The same in every run, and unlike the ids that are counted out.
      node->own_split = XXH3_64bits(transform.name.data(), transform.name.size()) | (SplitId{1} << 63);
      node->stage = node->implementation().make_stage(node->stage_context.emplace(job, *node));
    }
    for (Lane& lane : lanes_) {
      NodeContext& context = *node->contexts[lane.index];
      if (!node->stage) node->operators.push_back(node->implementation().make_operator(context));
      for (size_t i = 0; i < node->inputs.size(); ++i) {
        if (node->stage) {
          // Upstream ones come first, so that an inlet may still push when its task ends.
          node->operators.push_back(node->stage->make_inlet(context, i));
          lane.inlets.insert(lane.inlets.begin(), node->operators.back().get());
        }
        const CollectionNode& collection = *node->inputs[i].collection;
        Receiver* receiver = node->operators.back().get();
        if (node->inputs[i].needs_assigning) {
          receiver = own(make_window_assigner(context, collection.windowing.window_fn, *collection.type, *receiver));
        }
        auto& all = consumers[lane.index][collection.id];
        all.insert(all.begin(), receiver);
      }
    }
  }
}

void run_guarded(NodeContext& context, FunctionRef<void()> work) noexcept {
  const UserScope scope(context.user());
  const InHand in_hand(context.lane(), &context);
  try {
    try {
      work();
    } catch (...) {
      context.fail();
    }
  } catch (const Unwind&) {  // NOLINT(bugprone-empty-catch): the reason is on record.
  }
}

}  // namespace millrace
