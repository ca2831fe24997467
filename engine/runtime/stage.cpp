#include <millrace/engine/base/interruption.hpp>
#include <millrace/engine/runtime/in_hand.hpp>
#include <millrace/engine/runtime/job_services.hpp>
#include <millrace/engine/runtime/plan.hpp>
#include <millrace/engine/runtime/stage.hpp>

namespace millrace {

namespace {
/// A turn ends at a barrier, where lanes wait for the slowest. A finite job has no latency to care for, so it has
/// fewer.
constexpr std::chrono::milliseconds kEndlessTurn(4);
constexpr std::chrono::milliseconds kFiniteTurn(50);
/// Nor has a stage that is far behind, so its turns double, this many times, for as long as it stays busy.
constexpr size_t kMostDoublings = 3;
constexpr size_t kBusyTurnsPerDoubling = 4;
}  // namespace

const PipelineOptions& StageContext::options() const { return job_->options; }
const Experiments& StageContext::experiments() const { return job_->experiments; }
EventLoop& StageContext::loop() const { return job_->loop; }
size_t StageContext::lanes() const { return job_->pool.size(); }
NodeContext& StageContext::on_lane(size_t lane) const { return *node_->contexts[lane]; }
const ElementType& StageContext::input_type(size_t input) const { return *node_->inputs[input].collection->type; }
const WindowingStrategy& StageContext::input_windowing(size_t input) const {
  return node_->inputs[input].collection->windowing;
}
bool StageContext::input_windows_are_assigned() const { return !node_->inputs[0].arrives_unassigned; }
bool StageContext::output_is_bounded() const { return node_->bounded; }
SplitId StageContext::own_split() const { return node_->own_split; }
SplitId StageContext::new_split_id() const { return job_->new_split_id(); }
void StageContext::list_upstream_splits(std::vector<SplitStatus>& splits) const { node_->list_upstream_splits(splits); }
void StageContext::set_clock(Timestamp time) const { job_->set_clock(time); }

bool StageContext::is_checkpointed() const { return job_->checkpointed; }
bool StageContext::has_resumed() const { return job_->has_resumed(); }
const std::string& StageContext::job_id() const { return job_->id(); }
SegmentStore& StageContext::segments() const { return job_->segments; }
const std::vector<std::string>& StageContext::output_prefixes() const { return job_->output_prefixes; }

StateSignature StageContext::input_signature() const {
  StateSignature signature;
  for (size_t i = 0; i < node_->inputs.size(); ++i) {
    const std::string input = i == 0 ? "" : " of input " + std::to_string(i + 1);
    signature["element type" + input] = to_string(input_type(i).coder());
    signature["windowing" + input] = to_string(input_windowing(i));
  }
  return signature;
}

Step::Step(JobServices& job, PlanNode& node, Purpose purpose)
    : job_(&job),
      node_(&node),
      purpose_(purpose),
      watermark_(node.input_watermark),
      now_(job.now()),
      deadline_(std::chrono::steady_clock::now()) {
  const int stretch = 1 << std::min(node.busy_turns / kBusyTurnsPerDoubling, kMostDoublings);
  if (purpose == Purpose::work) deadline_ += job.bounded ? kFiniteTurn : stretch * kEndlessTurn;
  job.backlog.store(0, std::memory_order_relaxed);
}

Step Step::as_of(Timestamp watermark, Timestamp now) const {
  Step earlier = *this;
  earlier.watermark_ = watermark;
  earlier.now_ = now;
  return earlier;
}

Timestamp Step::side_watermark(size_t side_input) const {
  return node_->inputs[node_->transform->inputs.size() + side_input].watermark();
}

bool Step::is_over() const {
  return job_->is_stopping() ||
         job_->backlog.load(std::memory_order_relaxed) >= job_->memory.backlog_per_lane() * job_->pool.size() ||
         std::chrono::steady_clock::now() >= deadline_;
}

void Step::on_lanes(bool parallel, FunctionRef<void(NodeContext&)> loop) {
  const auto on_lane = [&](size_t lane) {
    const InterruptibleScope scope(job_->interruption());
    NodeContext& context = *node_->contexts[lane];
    run_guarded(context, [&] { loop(context); });
  };
  if (parallel) {
    const InHand waiting(node_->contexts[0]->lane(), nullptr);
    job_->pool.run(on_lane);
  } else {
    on_lane(0);
  }
  if (job_->is_stopping()) throw Unwind();
}

void Step::for_each(size_t count, bool parallel, FunctionRef<void(NodeContext&, size_t)> task) {
  if (count == 0) return;
  const Ticket first = job_->take_tickets(count);
  std::atomic<size_t> next = 0;
  on_lanes(parallel && count > 1, [&](NodeContext& context) {
    for (size_t index = 0; !job_->is_stopping() && (index = next.fetch_add(1, std::memory_order_relaxed)) < count;) {
      run_task(context, first + index, node_->own_split, [&] { task(context, index); });
    }
  });
}

Ticket Step::take_ticket() { return job_->take_tickets(1); }

void Step::run_task(NodeContext& context, Ticket ticket, SplitId split, FunctionRef<void()> task) {
  Lane& lane = context.lane();
  lane.ticket = ticket;
  lane.split = split;
  task();
  context.flush();
  for (Operator* inlet : lane.inlets) {
    const InHand in_hand(lane, &inlet->context());
    try {
      inlet->end_task();
    } catch (...) {
      inlet->context().fail();
    }
  }
}

}  // namespace millrace
