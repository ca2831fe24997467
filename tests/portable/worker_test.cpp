// Whole workers without gRPC, for what no runner that we can start does on demand.

#include <millrace/engine/coders/urns.hpp>
#include <millrace/engine/millrace.hpp>
#include <millrace/engine/portable/fn_api/names.hpp>
#include <millrace/engine/portable/fn_api/streams.hpp>
#include <millrace/engine/portable/fn_api/wire.hpp>
#include <millrace/engine/portable/parts/lowering.hpp>
#include <millrace/engine/portable/parts/reading.hpp>
#include <millrace/engine/portable/worker.hpp>
#include <millrace/engine/transforms/splittable.hpp>

#include <doctest/doctest.h>

#include <condition_variable>
#include <deque>
#include <latch>
#include <set>
#include <thread>

using namespace std::chrono_literals;
using namespace millrace::portable;

namespace {

using Lines = std::vector<std::string>;

/// The steps of a pipeline that only reads strings, as one stage: from its Impulse, or from what a bundle has left.
class StageMaker {
 public:
  StageMaker(const Lowered& lowered, const std::string& name) {
    const bool begins = name == "begin";
    add_port("beam:runner:source:v1", *(begins ? mr::element_type<mr::Bytes>() : mr::element_type<SizedRestricted>()));
    for (const Part& part : lowered.parts) {
      if (begins && part.id.ends_with("#Split")) add_step(mr::urn::kParDo, part);
      if (part.kind != Part::Kind::splittable) continue;
      if (begins) add_step("beam:transform:sdf_pair_with_restriction:v1", part);
      if (begins) add_step("beam:transform:sdf_split_and_size_restrictions:v1", part);
      if (name == "drain") add_step("beam:transform:sdf_truncate_sized_restrictions:v1", part);
      add_step("beam:transform:sdf_process_sized_element_and_restrictions:v1", part);
    }
    add_port("beam:runner:sink:v1", *mr::element_type<std::string>()).clear_outputs();
  }

  fn::ProcessBundleDescriptor stage;

 private:
  using Transform = org::apache::beam::model::pipeline::v1::PTransform;

  /// Its id is its number, and so is its output's.
  Transform& add(std::string_view urn, const std::string& payload) {
    const size_t number = stage.transforms().size();
    Transform& transform = (*stage.mutable_transforms())[std::to_string(number)];
    transform.mutable_spec()->set_urn(std::string(urn));
    transform.mutable_spec()->set_payload(payload);
    if (number > 0) (*transform.mutable_inputs())[kMainInput] = std::to_string(number - 1);
    (*transform.mutable_outputs())[output_name(0)] = std::to_string(number);
    return transform;
  }

  void add_step(std::string_view urn, const Part& part) {
    org::apache::beam::model::pipeline::v1::ParDoPayload payload;
    payload.mutable_do_fn()->set_payload(part.id);
    add(urn, payload.SerializeAsString());
  }

  Transform& add_port(std::string_view urn, const mr::ElementType& type) {
    fn::RemoteGrpcPort port;
    port.set_coder_id(
        add_coder({mr::coder_urn::kWindowedValue, "", {wire_coder(type), {mr::coder_urn::kGlobalWindow}}}));
    return add(urn, port.SerializeAsString());
  }

  std::string add_coder(const mr::CoderSpec& spec) {
    org::apache::beam::model::pipeline::v1::Coder coder;
    coder.mutable_spec()->set_urn(spec.urn);
    for (const mr::CoderSpec& component : spec.components) coder.add_component_coder_ids(add_coder(component));
    (*stage.mutable_coders())[to_string(spec)] = coder;
    return to_string(spec);
  }
};

/// A runner with one worker, which lives as long as it does.
class Runner final : private Connections, private DataStream {
 public:
  struct Result {
    std::string instruction;
    Lines lines;
    /// The elements that the bundle has given back.
    std::string residual;
    /// The short ids of its metrics.
    std::set<std::string> metrics;
  };

  explicit Runner(const mr::Graph& graph, std::string name = "PortableRunner")
      : options_{.runner = std::move(name)},
        lowered_(lower(graph, options_)),
        worker_([this, &graph](const std::stop_token& stop) { serve(graph, options_, *this, stop); }) {}

  Result begin() {
    const mr::Bytes impulse;
    mr::Encoder bytes;
    WireCoder({.type = mr::element_type<mr::Bytes>()}).encode({.slots = &impulse, .size = 1}, 0, bytes);
    return process("begin", std::string(bytes.view()));
  }
  Result resume(const Result& before) { return process("resume", before.residual); }
  Result drain(const Result& before) { return process("drain", before.residual); }

  /// These do not wait for the answer, and return the instruction's id.
  std::string finalize(const Result& bundle) {
    fn::InstructionRequest request;
    request.mutable_finalize_bundle()->set_instruction_id(bundle.instruction);
    return instruct(request);
  }
  std::string ask_for_progress(const std::string& bundle) {
    fn::InstructionRequest request;
    request.mutable_process_bundle_progress()->set_instruction_id(bundle);
    return instruct(request);
  }

  fn::InstructionResponse await(const std::string& instruction) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return responses_.contains(instruction); });
    CHECK(responses_[instruction].error() == "");
    return responses_[instruction];
  }

 private:
  std::string instruct(fn::InstructionRequest request, std::string input = {}) {
    const std::lock_guard lock(mutex_);
    request.set_instruction_id(std::to_string(++instructions_));
    inputs_[request.instruction_id()] = std::move(input);
    requests_.push_back(request);
    changed_.notify_all();
    return request.instruction_id();
  }

  Result process(const std::string& stage, std::string input) {
    fn::InstructionRequest request;
    request.mutable_process_bundle()->set_process_bundle_descriptor_id(stage);
    Result result{instruct(request, std::move(input))};
    await(ask_for_progress(result.instruction));
    const fn::InstructionResponse response = await(result.instruction);
    for (const auto& root : response.process_bundle().residual_roots()) result.residual += root.application().element();
    for (const auto& [id, payload] : response.process_bundle().monitoring_data()) result.metrics.insert(id);
    const std::lock_guard lock(mutex_);
    WireCoder coder({.type = mr::element_type<std::string>()});
    for (mr::Decoder in(outputs_[result.instruction]); in.remaining() > 0; coder.clear()) {
      coder.decode(in);
      result.lines.emplace_back(coder.batch().values<std::string>()[0]);
    }
    return result;
  }

  bool next_instruction(fn::InstructionRequest& request) override {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return has_hung_up_ || !requests_.empty(); });
    if (has_hung_up_) return false;
    request = requests_.front();
    requests_.pop_front();
    return true;
  }
  void answer(const fn::InstructionResponse& response) override {
    const std::lock_guard lock(mutex_);
    responses_[response.instruction_id()] = response;
    changed_.notify_all();
  }
  void hang_up() override {
    const std::lock_guard lock(mutex_);
    has_hung_up_ = true;
    changed_.notify_all();
  }
  std::optional<Delivery> receive(const std::string& instruction, std::chrono::milliseconds /*patience*/) override {
    const std::lock_guard lock(mutex_);
    return Delivery{.transform = "0", .bytes = inputs_[instruction], .is_last = true};
  }
  void send(const fn::Elements& elements) override {
    const std::lock_guard lock(mutex_);
    for (const auto& part : elements.data()) outputs_[part.instruction_id()] += bytes_of(part);
  }
  fn::ProcessBundleDescriptor fetch_descriptor(const std::string& id) override {
    return StageMaker(lowered_, id).stage;
  }
  DataStream& data(const std::string& /*endpoint*/) override { return *this; }
  StateStream& state(const std::string& /*endpoint*/) override { throw mr::Error("this runner keeps no state"); }
  mr::LogSink log_sink() override { return {}; }
  void discard(const std::string& /*instruction*/) override {}
  void forget(const std::string& /*instruction*/) override {}

  const mr::PipelineOptions options_;
  const Lowered lowered_;
  std::mutex mutex_;
  std::condition_variable changed_;
  int instructions_ = 0;
  std::deque<fn::InstructionRequest> requests_;
  std::map<std::string, fn::InstructionResponse> responses_;
  std::map<std::string, std::string> inputs_;
  std::map<std::string, std::string> outputs_;
  bool has_hung_up_ = false;
  std::jthread worker_;
};

/// Gives the numbers below `*available`.
template <int64_t End>
struct Poll {
  static constexpr int64_t kEnd = End;
  const std::atomic<int64_t>* available;

  static mr::OffsetRange initial_restriction(const mr::Bytes& /*impulse*/) { return {0, End}; }
  mr::ProcessContinuation process(const mr::Bytes& /*impulse*/, mr::Claims<mr::OffsetRangeTracker>& claims,
                                  mr::Output<std::string>& out) const {
    const int64_t next = claims.restriction().from;
    if (next < *available) {
      if (!claims.try_claim(next)) return mr::ProcessContinuation::stop();
      out(std::to_string(next));
      mr::Counter("numbers").inc();
    }
    return mr::ProcessContinuation::resume_after(1ms);
  }
};

struct PollTwoMore : Poll<mr::OffsetRange::kEndless> {
  static std::optional<mr::OffsetRange> truncate(const mr::Bytes& /*impulse*/, const mr::OffsetRange& rest) {
    return mr::OffsetRange{rest.from, rest.from + 2};
  }
};

/// What a drain reads once 0 has been read and 99 more have come. It is the same on a worker that is new to the read.
template <class Fn>
Lines drained() {
  std::atomic<int64_t> available = 1;
  mr::Pipeline p;
  p | mr::Impulse() | mr::SplittableParDo(Fn{Poll<Fn::kEnd>{&available}});
  Runner runner(p.graph());
  Runner::Result last = runner.begin();
  while (last.lines.empty() && !last.residual.empty()) last = runner.resume(last);
  REQUIRE(last.lines == Lines{"0"});
  available = 100;
  const Runner::Result rest = runner.drain(last);
  CHECK(rest.residual.empty());
  CHECK(Runner(p.graph()).drain(last).lines == rest.lines);
  return rest.lines;
}

/// Has nothing to read. Each time that its position is committed, it tells the number of that position.
class Acknowledging final : public mr::Source {
 public:
  explicit Acknowledging(std::function<void(int)> tell) : tell_(std::move(tell)) {}

  std::vector<std::unique_ptr<mr::Split>> make_splits(const mr::Batch& /*input*/, size_t /*row*/) const override {
    std::vector<std::unique_ptr<mr::Split>> splits;
    splits.push_back(std::make_unique<Quiet>(tell_));
    return splits;
  }
  std::unique_ptr<mr::Split> restore(mr::Decoder& /*in*/) const override { return std::make_unique<Quiet>(tell_); }

 private:
  struct Quiet final : mr::Split {
    explicit Quiet(const std::function<void(int)>& to) : tell(to) {}
    mr::ReadResult read(mr::Turn& turn) override {
      turn.wait_for(1h);
      return mr::ReadResult::waiting;
    }
    bool save(mr::Encoder& /*out*/) const override { return true; }
    std::function<void()> take_acknowledgement() override {
      return [&to = tell, position = ++positions] { to(position); };
    }

    const std::function<void(int)>& tell;
    int positions = 0;
  };

  std::function<void(int)> tell_;
};

}  // namespace

TEST_CASE("a runner's drain reads what the embedded engine's does") {
  CHECK(drained<Poll<mr::OffsetRange::kEndless>>() == Lines{});
  CHECK(drained<Poll<4>>() == Lines{"1", "2", "3"});
  CHECK(drained<PollTwoMore>() == Lines{"1", "2"});
}

TEST_CASE("Prism gets a new metric under another id from each bundle, since it would count only one of them") {
  const auto ids_that_change = [](const std::string& name) {
    const std::atomic<int64_t> available = INT64_MAX;
    mr::Pipeline p;
    p | mr::Impulse() | mr::SplittableParDo(Poll<mr::OffsetRange::kEndless>{&available});
    Runner runner(p.graph(), name);
    const auto read_on = [&](Runner::Result last) {
      do last = runner.resume(last);
      while (last.lines.empty());
      return last;
    };
    const Runner::Result first = read_on(runner.begin());
    return std::ranges::count_if(read_on(first).metrics, [&](const auto& id) { return !first.metrics.contains(id); });
  };
  CHECK(ids_that_change("PrismRunner") == 1);
  CHECK(ids_that_change("DataflowRunner") == 0);
}

TEST_CASE("a source hears only of committed positions, and in the order of their bundles") {
  std::latch may_go_on(1);
  std::mutex mutex;
  std::vector<int> told;
  const auto tell = [&](int position) {
    if (position == 1) may_go_on.wait();
    const std::lock_guard lock(mutex);
    told.push_back(position);
  };
  mr::Pipeline p;
  p | mr::Read<std::string>({.source = std::make_shared<Acknowledging>(tell), .kind = mr::SourceKind::endless});
  Runner runner(p.graph());
  const Runner::Result first = runner.begin();
  const Runner::Result second = runner.resume(first);
  const std::array finalizations{runner.finalize(first), runner.finalize(second)};
  // A slow finalization holds up no bundle.
  runner.resume(second);
  may_go_on.count_down();
  for (const std::string& instruction : finalizations) runner.await(instruction);
  CHECK(told == std::vector{1, 2});
}
