#include <millrace/engine/runtime/job_services.hpp>
#include <millrace/engine/runtime/plan_status.hpp>

#include <algorithm>
#include <tuple>
#include <unordered_map>

namespace millrace {

namespace {

constexpr size_t kMostInputsListed = 200;

NodeStatus outside_view(const PlanNode& node, SteadyTime now) {
  NodeStatus status{.transform = node.transform->id,
                    .is_stage = node.stage != nullptr,
                    .is_bounded = node.bounded,
                    .full = node.full_time + (now - node.full_since.value_or(now)),
                    .input_watermark = node.input_watermark,
                    .output_watermark = node.output_watermark,
                    .next_timer = node.agenda.event_time,
                    .is_paused = node.paused};
  status.is_source =
      node.stage && (node.inputs.empty() ? node.transform->urn != urn::kImpulse : reads_splits(*node.stage));
  const std::vector<std::string>& outputs = node.implementation().output_prefixes;
  status.prints = std::find(outputs.begin(), outputs.end(), kStandardOutputPath) != outputs.end();
  for (const PlanInput& input : node.inputs) {
    for (const PlanNode* producer : input.producers)
      (input.is_side_input ? status.side_producers : status.producers).push_back(producer->transform->id);
  }
  for (const auto& context : node.contexts) {
    status.received += context->received();
    for (const Outlet& outlet : context->outputs()) status.sent += outlet.sent();
  }
  return status;
}

class Survey {
 public:
  Survey(JobServices& job, SteadyTime now) : job_(job), now_(now) {}

  void ask_stage(const PlanNode& node, NodeStatus& status) {
    status.hold = node.stage->hold();
    node.stage->report_status(status.stage);
    if (status.is_source) places_[node.own_split] = {status.transform, nullptr};
    for (InputStatus& input : status.stage.inputs) {
      if (input.id == kNoSplit) input.id = node.own_split;
      places_[input.id] = {status.transform, &input};
    }
    if (status.stage.inputs.empty() || node.bounded) return;
    splits_.clear();
    node.stage->list_splits(splits_);
    for (const SplitStatus& split : splits_) {
      Place& place = places_.try_emplace(split.id, Place{status.transform, nullptr}).first->second;
      if (place.input != nullptr && split.quiet_since) place.input->quiet_for = now_ - *split.quiet_since;
    }
  }

  /// After the stages upstream.
  void ask_tracker(PlanNode& node, NodeStatus& status) {
    EventTimeTracker& tracker = *node.event_time;
    NodeStatus::EventTime& rule = status.event_time.emplace(NodeStatus::EventTime{});
    rule.max_delay = node.implementation().event_time->max_delay;
    rule.follows_clock = tracker.clock_lag().has_value();
    if (!rule.max_delay) return;
    rule.idle_after = tracker.idle_after();
    splits_.clear();
    node.list_upstream_splits(splits_);
    const EventTimeTracker::Clocks clocks{job_.now(), job_.has_wall_clock() ? std::optional(now_) : std::nullopt};
    for (const SplitStatus& split : splits_) {
      const auto place = places_.find(split.id);
      if (place == places_.end()) continue;
      if (split.id == tracker.deciding_split()) {
        rule.deciding_source = place->second.source;
        rule.deciding_input = split.id;
        deciding_.push_back(split.id);
      }
      if (InputStatus* input = place->second.input) {
        input->event_time = tracker.latest_of(split.id);
        input->is_idle = tracker.is_idle(split, splits_.size(), clocks);
      }
    }
  }

  /// After all the rest.
  void shorten_inputs(NodeStatus& status) const {
    std::vector<InputStatus>& inputs = status.stage.inputs;
    status.input_count = inputs.size();
    for (const InputStatus& input : inputs) {
      (input.unit == InputStatus::Unit::bytes ? status.backlog_bytes : status.backlog_records) +=
          input.backlog.value_or(0);
    }
    if (inputs.size() <= kMostInputsListed) return;
    const auto urgency = [&](const InputStatus& input) {
      const bool decides = std::find(deciding_.begin(), deciding_.end(), input.id) != deciding_.end();
      return std::tuple(decides, input.backlog.value_or(0), !input.is_idle, -input.event_time.millis());
    };
    std::partial_sort(inputs.begin(), inputs.begin() + kMostInputsListed, inputs.end(),
                      [&](const InputStatus& a, const InputStatus& b) { return urgency(a) > urgency(b); });
    inputs.resize(kMostInputsListed);
    inputs.shrink_to_fit();
  }

 private:
  struct Place {
    TransformId source = 0;
    InputStatus* input = nullptr;
  };

  JobServices& job_;
  SteadyTime now_;
  std::unordered_map<SplitId, Place> places_;
  std::vector<SplitStatus> splits_;
  std::vector<SplitId> deciding_;
};

}  // namespace

std::vector<NodeStatus> status_of(Plan& plan, JobServices& job, bool is_running) {
  const SteadyTime now = std::chrono::steady_clock::now();
  std::vector<NodeStatus> all;
  all.reserve(plan.nodes().size());
  Survey survey(job, now);
  for (PlanNode& node : plan.nodes()) {
    NodeStatus& status = all.emplace_back(outside_view(node, now));
    if (!is_running || node.output_watermark == Timestamp::max()) continue;
    run_guarded(*node.contexts[0], [&] {
      if (node.stage) survey.ask_stage(node, status);
      if (node.event_time) survey.ask_tracker(node, status);
    });
  }
  for (NodeStatus& status : all) survey.shorten_inputs(status);
  return all;
}

}  // namespace millrace
