#include <millrace/engine/portable/monitoring_infos.hpp>
#include <millrace/engine/portable/parts/inner_job.hpp>

#include <algorithm>

namespace millrace::portable {

namespace {

/// A hosted job wakes this often, to see whether its bundle is still wanted.
constexpr std::chrono::milliseconds kLongestSleep(50);

/// The runner takes the checkpoints, and runs as many bundles at once as it sees fit.
PipelineOptions for_one_bundle(PipelineOptions options) {
  options.threads = 1;
  options.checkpoint_interval.reset();
  std::erase(options.experiments, "no_fast_paths");
  std::erase(options.experiments, "restore_state");
  options.experiments.emplace_back("scratch_directory");
  return options;
}

bool is_same_metric(const MetricResult& a, const MetricResult& b) {
  return a.transform == b.transform && a.name_space == b.name_space && a.name == b.name && a.kind == b.kind;
}

/// False if nothing is new.
bool subtract(MetricResult& metric, const MetricResult& before) {
  if (metric.kind == MetricKind::gauge) return metric.set_at != before.set_at;
  metric.value -= before.value;
  metric.distribution.count -= before.distribution.count;
  metric.distribution.sum -= before.distribution.sum;
  return metric.value != 0 || metric.distribution.count != 0;
}

/// Stands for what is upstream of an excerpt.
class Feed final : public Stage {
 public:
  explicit Feed(const bool& is_closed) : is_closed_(is_closed) {}

  void run(Step& /*step*/) override {}
  Timestamp hold() const override { return is_closed_ ? Timestamp::max() : Timestamp::min(); }
  void save(Step& /*step*/, SavedState& /*state*/) override {}

 private:
  const bool& is_closed_;
};

class Forward final : public Operator {
 public:
  Forward(NodeContext& context, NodeContext*& host, size_t output) : Operator(context), host_(host), output_(output) {}

 private:
  void process(const Batch& batch) override {
    try {
      host_->output(output_).send(batch);
    } catch (const Unwind&) {
      // The host's job has the reason. This one must stop too, or it would go on to its next batch.
      throw Error("its bundle has ended");
    }
  }

  NodeContext*& host_;
  size_t output_;
};

}  // namespace

HostedJob::HostedJob(Graph graph, PipelineOptions options)
    : graph_(std::move(graph)), services_(for_one_bundle(std::move(options)), graph_), driver_(graph_, services_) {}

HostedJob::~HostedJob() {
  if (!is_finished_) driver_.abort();
}

void HostedJob::run_task(PlanNode& node, FunctionRef<void(NodeContext&)> work) {
  NodeContext& context = *node.contexts[0];
  run_guarded(context,
              [&] { Step::run_task(context, services_.take_tickets(1), node.own_split, [&] { work(context); }); });
  if (services_.is_stopping()) throw Unwind();
}

void HostedJob::finish() {
  driver_.finish();
  is_finished_ = true;
}

std::vector<MetricResult> HostedJob::settle() {
  services_.rejects.flush();
  services_.rejects.finish();
  std::vector<MetricResult> totals = services_.metrics.snapshot().all();
  const auto count_rejects = [&](const char* name, uint64_t count) {
    if (count == 0) return;
    totals.push_back({graph_.transforms[1].name, std::string(kRejectsNamespace), name, MetricKind::counter,
                      static_cast<int64_t>(count)});
  };
  count_rejects("bad", services_.rejects.bad());
  count_rejects("late", services_.rejects.late());

  std::vector<MetricResult> gained;
  for (MetricResult metric : totals) {
    const auto before =
        std::ranges::find_if(settled_.all(), [&](const auto& old) { return is_same_metric(old, metric); });
    if (before == settled_.all().end() || subtract(metric, *before)) gained.push_back(std::move(metric));
  }
  settled_ = MetricResults(std::move(totals));
  return gained;
}

InnerJob::InnerJob(const Excerpt& excerpt, Bundle& bundle, NodeContext& host)
    : bundle_(&bundle),
      host_(&host),
      first_output_(1 + excerpt.transforms.size()),
      job_(graph_of(excerpt), bundle.job().options) {}

Graph InnerJob::graph_of(const Excerpt& excerpt) {
  Graph graph{.collections = *excerpt.collections};
  const auto add = [&](TransformNode node, Implementation implementation) {
    node.id = static_cast<TransformId>(graph.transforms.size());
    node.parent.reset();
    node.children.clear();
    implementation.is_durable_sink = false;
    node.implementation = std::make_shared<const Implementation>(std::move(implementation));
    graph.transforms.push_back(std::move(node));
  };
  const std::string& name = excerpt.transforms.back().name;
  add({.name = name, .outputs = excerpt.inputs},
      {.make_stage = [this](const StageContext& /*context*/) { return std::make_unique<Feed>(inputs_are_closed_); }});
  for (const TransformNode& transform : excerpt.transforms) add(transform, *transform.implementation);
  for (size_t i = 0; i < excerpt.outputs.size(); ++i) {
    add({.name = name, .inputs = {excerpt.outputs[i]}},
        {.make_operator = [this, i](NodeContext& context) { return std::make_unique<Forward>(context, host_, i); }});
  }
  return graph;
}

void InnerJob::attach(Bundle& bundle, NodeContext& host) {
  bundle_ = &bundle;
  host_ = &host;
}

Timestamp InnerJob::output_watermark(size_t output) { return job_.nodes()[first_output_ + output].output_watermark; }

void InnerJob::guarded(FunctionRef<void()> work) {
  try {
    work();
  } catch (const Unwind&) {
    if (!bundle_->job().is_stopping()) bundle_->job().fail(services().failure());
  }
  if (bundle_->job().is_stopping()) throw Unwind();
}

void InnerJob::start() {
  guarded([&] { job_.driver().start(); });
}

void InnerJob::push(size_t input, const Batch& batch) {
  guarded([&] { job_.run_task(job_.nodes()[0], [&](NodeContext& context) { context.output(input).send(batch); }); });
}

void InnerJob::run_task(size_t transform, FunctionRef<void(NodeContext&)> work) {
  guarded([&] { job_.run_task(node(transform), work); });
}

void InnerJob::drain() {
  guarded([&] { job_.driver().drain(); });
}

bool InnerJob::step(SteadyTime latest) {
  bool was_busy = false;
  guarded([&] {
    was_busy = job_.driver().await_next_step(step_began_, latest);
    step_began_ = services().now();
    job_.driver().step();
  });
  return was_busy;
}

void InnerJob::catch_up() {
  const auto is_behind = [](const PlanNode& node) {
    return node.output_watermark < Timestamp::max() && (node.agenda.busy || node.agenda.full);
  };
  step(std::chrono::steady_clock::now());
  while (std::ranges::any_of(job_.nodes(), is_behind)) {
    bundle_->look_up();
    step(std::chrono::steady_clock::now() + kLongestSleep);
  }
}

void InnerJob::finish() {
  close_inputs();
  step(std::chrono::steady_clock::now());
  while (!has_ended()) {
    bundle_->look_up();
    step(std::chrono::steady_clock::now() + kLongestSleep);
  }
  guarded([&] { job_.finish(); });
  bundle_->report(job_.settle());
}

void InnerJob::end_bundle() {
  guarded([&] { job_.driver().end_bundles(); });
  bundle_->report(job_.settle());
}

}  // namespace millrace::portable
