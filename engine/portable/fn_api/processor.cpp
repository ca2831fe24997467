#include <millrace/engine/portable/fn_api/names.hpp>
#include <millrace/engine/portable/fn_api/processor.hpp>
#include <millrace/engine/portable/fn_api/stage_graph.hpp>
#include <millrace/engine/portable/fn_api/state_client.hpp>
#include <millrace/engine/portable/fn_api/wire.hpp>
#include <millrace/engine/portable/parts/inner_job.hpp>
#include <millrace/engine/portable/parts/limits.hpp>
#include <millrace/engine/portable/parts/reading.hpp>

#include <algorithm>

namespace millrace::portable {

namespace {

using namespace std::chrono_literals;

constexpr size_t kBytesPerMessage = size_t{512} << 10;
constexpr size_t kRowsPerBatch = 1024;
constexpr size_t kBytesPerBatch = size_t{1} << 20;
constexpr auto kProgressInterval = 50ms;

/// One of a bundle's streams of elements or timers, in either direction.
struct Port {
  size_t link = 0;
  /// Empty for elements.
  std::string timer_family;
  /// What is to be sent, or what has come and is not yet a whole value.
  Encoder out;
  std::string unread;
  /// Decoding is not tried again before there is this much.
  size_t needed = 0;
  bool has_ended = false;
};

void add_count(const char* urn, const char* label, const std::string& of, int64_t count, MonitoringInfos& out) {
  auto& info = *out.Add();
  info.set_urn(urn);
  info.set_type("beam:metrics:sum_int64:v1");
  (*info.mutable_labels())[label] = of;
  Encoder payload;
  payload.varint(count);
  info.set_payload(std::string(payload.view()));
}

class StageProcessor final : public Processor {
 public:
  StageProcessor(const fn::ProcessBundleDescriptor& descriptor, const Workshop& workshop)
      : workshop_(workshop),
        state_endpoint_(descriptor.state_api_service_descriptor().url()),
        stage_(build_stage(descriptor, workshop.program, workshop.lowered,
                           {[this](size_t link) -> Bundle& { return views_.emplace_back(*this, link); },
                            [this](size_t link, const CollectionNode& input) { return make_sink(link, input); }})),
        data_(workshop.connections.data(stage_.links[0].endpoint)),
        coder_(stage_.graph.collections[stage_.graph.transforms[0].outputs[0]]) {
    ports_in_.push_back(&ports_.emplace_back());
    for (size_t link = 0; link < stage_.links.size(); ++link) {
      const Part* const part = stage_.links[link].part;
      if (part == nullptr) continue;
      one_by_one_ |= part->kind == Part::Kind::splittable;
      if (part->kind != Part::Kind::stateful) continue;
      has_state_ = true;
      for (const Clock clock : {Clock::event, Clock::processing}) {
        ports_in_.push_back(ports_out_.emplace_back(&ports_.emplace_back(Port{link, timer_family(clock)})));
      }
    }
    job_.emplace(stage_.graph, workshop.options);
  }

  BundleResult process(const std::string& instruction, Questions& questions) override {
    Run run{instruction, questions};
    run_ = &run;
    try {
      receive_all();
      job_->driver().end_bundles();
      if (run.state) run.state->await_writes();
      for (Port* port : ports_out_) send(*port, true);
      report(job_->settle());
    } catch (...) {
      if (const std::exception_ptr failure = job_->services().failure()) std::rethrow_exception(failure);
      if (job_->services().is_stopping()) throw Error("the worker is stopping");
      throw;
    }
    data_.forget(instruction);
    // Once all is read, the index is that of the element after the last.
    *run.result.response.mutable_monitoring_infos() = progress(std::min(run.position.begun, run.position.end));
    for (PlanNode& node : job_->nodes()) node.input_watermark = node.output_watermark = Timestamp::min();
    sent_before_ = sent_now();
    return std::move(run.result);
  }

  void cancel() override { job_->services().cancel(); }

 private:
  /// The bundle in hand.
  struct Run {
    const std::string& instruction;
    Questions& questions;
    BundleResult result;
    std::optional<StateClient> state;
    std::vector<MetricResult> metrics;
    InputPosition position;
    Timestamp watermark = Timestamp::max();
    /// No later than the watermark, or than any element that has come in.
    Timestamp hold = Timestamp::max();
    SteadyTime next_progress;
    /// While a split is being answered, residuals go there.
    fn::ProcessBundleSplitResponse* split = nullptr;
  };

  /// The processor as one link sees it.
  class View final : public Bundle {
   public:
    View(StageProcessor& processor, size_t link) : p_(processor), link_(link) {}

    JobServices& job() override { return p_.job_->services(); }
    WorkerCache& cache() override { return p_.workshop_.cache; }
    void report(std::vector<MetricResult> metrics) override { p_.report(std::move(metrics)); }
    void look_up(Splittable* reading) override { p_.look_up(reading); }

    std::string read_side_input(size_t index, const Window& window) override {
      const CollectionNode& side = p_.stage_.graph.collections[link().part->side_inputs[index]];
      return p_.state().read_side_input(link().id, index, encode_window(side, window));
    }
    std::vector<std::string> read_state(std::span<const std::string_view> keys) override {
      return p_.state().read_state(link().id, keys);
    }
    void write_state(std::string_view key, std::string_view state, bool replaces) override {
      p_.state().write_state(link().id, key, state, replaces);
    }
    void set_timer(std::string_view key, Clock clock, std::string_view tag,
                   std::optional<TimerSetting> setting) override {
      Port& port = p_.port_of(link().id, timer_family(clock));
      encode_timer(key, tag, setting, port.out);
      p_.send_if_full(port);
    }
    void take_timers(std::function<void(std::string_view, Clock, Timestamp)> take) override {
      p_.timer_takers_[link_] = std::move(take);
    }

    void leave(const Batch& residual, Timestamp watermark) override { p_.leave(link_, residual, watermark); }
    void when_committed(std::function<void()> action) override {
      p_.run_->result.finalizers.push_back(std::move(action));
    }
    void hold_watermark(Timestamp watermark) override {
      Run& run = *p_.run_;
      if (watermark >= run.watermark) return;
      run.watermark = watermark;
      run.hold = std::min(run.hold, watermark);
      for (PlanNode& node : p_.job_->nodes()) node.input_watermark = node.output_watermark = watermark;
    }
    Timestamp input_hold() const override { return p_.run_->hold; }

   private:
    const StageGraph::Link& link() const { return p_.stage_.links[link_]; }

    StageProcessor& p_;
    size_t link_;
  };

  class Sink final : public Operator {
   public:
    Sink(NodeContext& context, StageProcessor& processor, Port& port, const CollectionNode& input)
        : Operator(context), processor_(processor), port_(port), coder_(input) {}

   private:
    void process(const Batch& batch) override {
      for (size_t row = 0; row < batch.size; ++row) {
        coder_.encode(batch, row, port_.out);
        processor_.send_if_full(port_);
      }
    }

    StageProcessor& processor_;
    Port& port_;
    WireCoder coder_;
  };

  Implementation make_sink(size_t link, const CollectionNode& input) {
    Port* const port = ports_out_.emplace_back(&ports_.emplace_back(Port{link}));
    return {.make_operator = [this, port, input](NodeContext& context) {
      return std::make_unique<Sink>(context, *this, *port, input);
    }};
  }

  // Input.

  Port& port_of(const std::string& transform, std::string_view family) {
    for (Port* port : ports_in_) {
      if (port->timer_family == family && stage_.links[port->link].id == transform) return *port;
    }
    throw Error("the runner sends input to " + transform + ", which takes none");
  }

  void receive_all() {
    for (Port* port : ports_in_) port->has_ended = false;
    while (!std::ranges::all_of(ports_in_, &Port::has_ended)) {
      look_up(nullptr);
      std::optional<Delivery> delivery = data_.receive(run_->instruction, kProgressInterval);
      if (!delivery) continue;
      Port& port = port_of(delivery->transform, delivery->timer_family);
      port.has_ended = delivery->is_last;
      port.unread = port.unread.empty() ? std::move(delivery->bytes) : std::move(port.unread) + delivery->bytes;
      if (port.unread.size() >= port.needed || port.has_ended) take(port);
    }
  }

  /// A value may span deliveries.
  void take(Port& port) {
    Decoder in(port.unread);
    size_t pushed_at = in.remaining();
    while (in.remaining() > 0) {
      if (port.timer_family.empty() && run_->position.begun >= run_->position.end) in.raw(in.remaining());
      if (in.remaining() == 0 || !decode_one(port, in)) break;
      if (!one_by_one_ && coder_.decoded() < kRowsPerBatch && pushed_at - in.remaining() < kBytesPerBatch) continue;
      push_decoded();
      pushed_at = in.remaining();
    }
    push_decoded();
    port.needed = 2 * in.remaining();
    port.unread.erase(0, port.unread.size() - in.remaining());
  }

  bool decode_one(const Port& port, Decoder& in) {
    Decoder rest = in;
    try {
      if (port.timer_family.empty()) {
        coder_.decode(rest);
        ++run_->position.begun;
      } else if (const FiredWireTimer timer = decode_timer(rest); timer.time) {
        const Clock clock = port.timer_family == timer_family(Clock::event) ? Clock::event : Clock::processing;
        timer_takers_.at(port.link)(timer.key, clock, *timer.time);
      }
    } catch (const DecodeError&) {
      if (port.has_ended) throw;
      return false;
    }
    in = rest;
    return true;
  }

  void push_decoded() {
    if (coder_.decoded() == 0) return;
    const Batch batch = coder_.batch();
    for (size_t row = 0; !one_by_one_ && row < batch.size; ++row)
      run_->hold = std::min(run_->hold, batch.timestamps[row]);
    job_->run_task(job_->nodes()[0], [&](NodeContext& context) { context.output().send(batch); });
    coder_.clear();
    look_up(nullptr);
  }

  StateClient& state() {
    if (!run_->state) run_->state.emplace(workshop_.connections.state(state_endpoint_), run_->instruction);
    return *run_->state;
  }

  // Output.

  void send_if_full(Port& port) {
    if (port.out.size() >= kBytesPerMessage) send(port, false);
  }

  void send(Port& port, bool is_last) {
    fn::Elements elements;
    const auto add = [&](std::string_view bytes, bool ends) {
      const auto address = [&](auto& part) {
        part.set_instruction_id(run_->instruction);
        part.set_transform_id(stage_.links[port.link].id);
        part.set_is_last(ends);
      };
      if (port.timer_family.empty()) {
        auto& data = *elements.add_data();
        address(data);
        set_bytes(bytes, data);
      } else {
        auto& timers = *elements.add_timers();
        address(timers);
        timers.set_timer_family_id(port.timer_family);
        timers.set_timers(bytes.data(), bytes.size());
      }
    };
    if (port.out.size() > 0) add(port.out.view(), false);
    if (is_last) add({}, true);
    port.out.clear();
    data_.send(elements);
  }

  void leave(size_t link, const Batch& residual, Timestamp watermark) {
    const Part& part = *stage_.links[link].part;
    WireCoder coder(stage_.graph.collections[stage_.graph.transforms[link].inputs[0]]);
    const auto describe = [&](const Batch& element, fn::BundleApplication& application) {
      application.set_transform_id(stage_.links[link].id);
      application.set_input_id(kMainInput);
      Encoder bytes;
      coder.encode(element, 0, bytes);
      application.set_element(std::string(bytes.view()));
      using IsBounded = org::apache::beam::model::pipeline::v1::IsBounded;
      application.set_is_bounded(part.reading->source->splits_are_finite ? IsBounded::BOUNDED : IsBounded::UNBOUNDED);
    };
    auto& delayed =
        run_->split != nullptr ? *run_->split->add_residual_roots() : *run_->result.response.add_residual_roots();
    describe(residual, *delayed.mutable_application());
    // A watermark that is left out should be the earliest, which is outside the range of protobuf's timestamps.
    const bool is_stated =
        watermark > Timestamp::min() || RunnerLimits(workshop_.options).takes_watermark_from_one_bundle();
    for (size_t i = 0; is_stated && i < part.outputs.size(); ++i) {
      auto& time = (*delayed.mutable_application()->mutable_output_watermarks())[output_name(i)];
      const auto seconds = std::chrono::floor<std::chrono::seconds>(Duration(watermark.millis()));
      time.set_seconds(seconds.count());
      time.set_nanos(static_cast<int32_t>(std::chrono::nanoseconds(Duration(watermark.millis()) - seconds).count()));
    }
    if (run_->split == nullptr) return;
    const SizedRestricted unknown{};
    Batch primary = residual;
    primary.slots = &unknown;
    describe(primary, *run_->split->add_primary_roots());
  }

  // The runner's questions.

  void look_up(Splittable* reading) {
    if (job_->services().is_stopping()) throw Unwind();
    run_->position.fraction_left = reading != nullptr ? reading->fraction_left() : 0;
    run_->questions.answer_split([&](const auto& request, auto& response) { split(request, response, reading); });
    if (const SteadyTime now = std::chrono::steady_clock::now(); now >= run_->next_progress) {
      run_->next_progress = now + kProgressInterval;
      run_->questions.publish(progress(run_->position.begun - 1));
    }
  }

  void split(const fn::ProcessBundleSplitRequest& request, fn::ProcessBundleSplitResponse& response,
             Splittable* reading) {
    const auto desired = request.desired_splits().find(stage_.links[0].id);
    // A key's state belongs to one bundle at a time.
    if (has_state_ || desired == request.desired_splits().end()) return;
    run_->split = &response;
    const auto channel =
        split_input(desired->second, run_->position, [&](double kept) { return reading->split(kept); });
    run_->split = nullptr;
    if (!channel) return;
    run_->position.end = channel->first_residual_element();
    (*response.add_channel_splits() = *channel).set_transform_id(stage_.links[0].id);
  }

  void report(std::vector<MetricResult> metrics) { std::ranges::move(metrics, std::back_inserter(run_->metrics)); }

  /// By the runner's id of each collection.
  std::map<std::string, uint64_t> sent_now() {
    std::map<std::string, uint64_t> sent;
    for (size_t link = 0; link < stage_.links.size(); ++link) {
      const std::span<Outlet> outlets = job_->nodes()[link].contexts[0]->outputs();
      for (size_t i = 0; i < outlets.size(); ++i) sent[stage_.links[link].outputs[i]] += outlets[i].sent();
    }
    sent.erase("");
    return sent;
  }

  MonitoringInfos progress(int64_t index) {
    MonitoringInfos infos;
    add_count("beam:metric:data_channel:read_index:v1", "PTRANSFORM", stage_.links[0].id, index, infos);
    for (const auto& [collection, sent] : sent_now()) {
      add_count("beam:metric:element_count:v1", "PCOLLECTION", collection, sent - sent_before_[collection], infos);
    }
    const MetricResults metrics(run_->metrics);
    for (const MetricResult& metric : metrics.all()) add_monitoring_info(metric, metric.transform, infos);
    return infos;
  }

  const Workshop& workshop_;
  std::string state_endpoint_;
  std::deque<View> views_;
  std::deque<Port> ports_;
  std::vector<Port*> ports_in_;
  std::vector<Port*> ports_out_;
  std::map<size_t, std::function<void(std::string_view, Clock, Timestamp)>> timer_takers_;
  StageGraph stage_;
  DataStream& data_;
  WireCoder coder_;
  /// Each of its elements may be much work, and may be split.
  bool one_by_one_ = false;
  bool has_state_ = false;
  std::map<std::string, uint64_t> sent_before_;
  Run* run_ = nullptr;
  std::optional<HostedJob> job_;
};

}  // namespace

std::unique_ptr<Processor> Processor::make(const fn::ProcessBundleDescriptor& descriptor, const Workshop& workshop) {
  return std::make_unique<StageProcessor>(descriptor, workshop);
}

}  // namespace millrace::portable
