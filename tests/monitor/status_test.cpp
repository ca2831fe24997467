#include <millrace/engine/model/runner.hpp>
#include <millrace/engine/monitor/figures.hpp>
#include <millrace/engine/monitor/graph_export.hpp>
#include <millrace/engine/monitor/report.hpp>
#include <millrace/engine/runtime/job.hpp>
#include <millrace/engine/transforms/blocking.hpp>
#include <millrace/engine/transforms/generate_sequence.hpp>

#include "kit/helpers.hpp"
#include "support/collect.hpp"

#include <doctest/doctest.h>

#include <thread>

using namespace std::chrono_literals;
using mr::monitor::Answer;
using Level = Answer::Level;
using Status = std::shared_ptr<const mr::JobStatus>;

namespace {

/// An input that delivers some times, in minutes, and then waits.
struct Script {
  std::string name;
  std::vector<int64_t> minutes;
  std::optional<uint64_t> backlog;
  /// Otherwise it is not known to be caught up.
  bool is_quiet = true;
};

class Reader final : public mr::Split {
 public:
  explicit Reader(Script script) : script_(std::move(script)) {}

  void start(const mr::StageContext& stage) override { part_ = stage.new_split_id(); }
  mr::ReadResult read(mr::Turn& turn) override {
    turn.emit_as(part_);
    for (const int64_t minute : std::exchange(script_.minutes, {})) turn.output().add<int64_t>() = minute;
    return mr::ReadResult::waiting;
  }
  bool list_parts(std::vector<mr::SplitStatus>& parts) const override {
    parts.emplace_back(part_, script_.is_quiet ? std::optional(began_) : std::nullopt);
    return true;
  }
  void report_status(std::vector<mr::InputStatus>& inputs) const override {
    inputs.push_back({.name = script_.name, .backlog = script_.backlog, .id = part_});
  }

 private:
  Script script_;
  mr::SplitId part_ = mr::kNoSplit;
  mr::SteadyTime began_ = std::chrono::steady_clock::now();
};

struct Scripts final : mr::Source {
  explicit Scripts(std::vector<Script> all) : scripts(std::move(all)) {}
  std::vector<std::unique_ptr<mr::Split>> make_splits(const mr::Batch& /*input*/, size_t /*row*/) const override {
    std::vector<std::unique_ptr<mr::Split>> splits;
    splits.reserve(scripts.size());
    for (const Script& script : scripts) splits.push_back(std::make_unique<Reader>(script));
    return splits;
  }
  std::vector<Script> scripts;
};

mr::PCollection<int64_t> read_times(mr::Pipeline& p, std::vector<Script> scripts, mr::Duration delay = 1min) {
  const mr::Read<int64_t> read(
      {std::make_shared<Scripts>(std::move(scripts)), mr::SourceKind::endless_without_event_time});
  return p | mr::named("Read", read) |
         mr::WithTimestamps([](int64_t minute) { return at(std::chrono::minutes(minute)); }).with_max_delay(delay);
}

support::Collected<mr::KV<int64_t, int64_t>> count_in_windows(const mr::PCollection<int64_t>& times) {
  return support::collect(times | mr::WindowInto(mr::FixedWindows::of(5min)) |
                          mr::named("Count", mr::Count::per_element()));
}

mr::PCollection<int64_t> apply(const mr::PCollection<int64_t>& input, const std::string& name,
                               const std::function<void(int64_t)>& action, int blocking = 0) {
  const auto map = mr::Map([action](int64_t value) {
    action(value);
    return value;
  });
  return blocking > 0 ? input | mr::named(name, mr::blocking(map, blocking)) : input | mr::named(name, map);
}

/// A job under observation.
struct Watched {
  explicit Watched(const mr::Pipeline& pipeline) : outline(pipeline.graph()), job(pipeline.run()) {}

  Status until(const std::function<bool(const mr::JobStatus&)>& condition) const {
    const auto deadline = std::chrono::steady_clock::now() + 1min;
    for (;; job.wait_until_finish(5ms)) {
      Status status = job.status(20ms);
      if (condition(*status)) return status;
      REQUIRE(std::chrono::steady_clock::now() < deadline);
    }
  }
  Status after_reading(uint64_t records) const {
    return until(
        [&](const auto& status) { return !status.stall && mr::monitor::Totals(status).records_read == records; });
  }
  const mr::NodeStatus& node(const mr::JobStatus& status, std::string_view name) const {
    const auto found = std::find_if(status.nodes.begin(), status.nodes.end(),
                                    [&](const auto& other) { return outline.name(other.transform) == name; });
    REQUIRE(found != status.nodes.end());
    return *found;
  }
  Answer why(const Status& status) const { return mr::monitor::explain_windows(outline, {*status, *status}).front(); }
  /// Shares are estimates, which a hiccup of the machine upsets until they are taken over enough time.
  Answer await_bottleneck(const Status& from, std::string_view headline_start) const {
    Answer answer;
    until([&](const auto& now) {
      answer = mr::monitor::find_bottleneck(outline, {*from, now});
      return answer.headline.starts_with(headline_start);
    });
    return answer;
  }

  mr::monitor::Outline outline;
  mr::PipelineResult job;
};

bool says(const Answer& answer, std::string_view text) {
  return std::any_of(answer.details.begin(), answer.details.end(),
                     [&](const std::string& detail) { return detail.find(text) != std::string::npos; });
}

/// Lets what waits for it go on when the test ends, however it ends.
struct Release {
  Tally& gate;
  ~Release() { gate.add(); }
};

}  // namespace

TEST_CASE("a status counts elements, state and inputs, and the last one outlives the job") {
  mr::Pipeline p({.threads = 2});
  count_in_windows(read_times(p, {{"a", {1, 2, 2}, 70}, {"b", {3}, 5}}));
  const Watched watched(p);
  const Status status = watched.after_reading(4);
  const mr::NodeStatus& read = watched.node(*status, "Read");
  REQUIRE(read.stage.inputs.size() == 2);
  CHECK(read.stage.inputs[0].name == "a");
  CHECK(read.stage.inputs[0].event_time == at(2min));
  CHECK(read.stage.inputs[1].event_time == at(3min));
  CHECK(read.backlog_bytes == 75);
  const mr::NodeStatus& count = watched.node(*status, "Count");
  CHECK(count.received == 4);
  CHECK(count.sent == 0);
  CHECK(count.stage.entries == 3);
  CHECK(count.input_watermark == at(1min));
  CHECK(count.next_timer == at(5min - 1ms));
  CHECK(!status->checkpoints);

  watched.job.drain();
  watched.job.wait_until_finish();
  CHECK(watched.job.status()->state == mr::JobState::done);
  CHECK(watched.node(*watched.job.status(), "Count").sent == 3);
}

TEST_CASE("the input that holds the watermark is named, with the reason") {
  const auto answer_for = [](Script slow) {
    mr::Pipeline p;
    const size_t records = slow.minutes.size() + 2;
    count_in_windows(read_times(p, {{"fast", {1, 9}}, std::move(slow)}));
    const Watched watched(p);
    return watched.why(watched.after_reading(records));
  };
  const Answer quiet = answer_for({"slow", {2}});
  CHECK(quiet.headline.starts_with("slow has been quiet for"));
  CHECK(quiet.level == Level::trouble);
  CHECK(says(quiet, "Count fires next when its watermark reaches 1970-01-01 00:05:00 UTC. It is 4min short"));
  CHECK(says(quiet, "must reach 1970-01-01 00:06:00 UTC"));
  CHECK(says(quiet, "fast is at 1970-01-01 00:09:00 UTC"));
  CHECK(quiet.advice.find("quiet for 1min is left out") != std::string::npos);

  const Answer unread = answer_for({"slow", {2}, 2'500'000, false});
  CHECK(unread.headline.starts_with("slow is behind the other inputs"));
  CHECK(says(unread, "2.5 MB unread"));

  const Answer cut_off = answer_for({"slow", {}, std::nullopt, false});
  CHECK(cut_off.headline.starts_with("slow has stalled"));
  CHECK(says(cut_off, "slow has given no event time yet"));
}

TEST_CASE("an idle input is not blamed, and the advice is then --idleTimeout") {
  mr::Pipeline p;
  const auto counts = count_in_windows(read_times(p, {{"fast", {1, 9}}, {"slow", {2}}}, 0s));
  const Watched watched(p);
  const Status status = watched.until([&](const auto& now) { return watched.node(now, "Count").sent == 2; });
  CHECK(counts.values().size() == 2);
  CHECK(watched.node(*status, "Read").stage.inputs.at(1).is_idle);
  const Answer answer = watched.why(status);
  CHECK(answer.headline == "No input has a record that is late enough.");
  CHECK(says(answer, "fast has reached 1970-01-01 00:09:00 UTC, and must reach 1970-01-01 00:10:00 UTC."));
  CHECK(answer.advice.find("--idleTimeout") != std::string::npos);
}

TEST_CASE("of many inputs, the one that decides stays listed") {
  std::vector<Script> scripts(500, {"other", {9}, 10});
  scripts.push_back({"last", {1}});
  mr::Pipeline p;
  count_in_windows(read_times(p, scripts));
  const Watched watched(p);
  const Status status = watched.after_reading(501);
  CHECK(watched.node(*status, "Read").input_count == 501);
  CHECK(watched.node(*status, "Read").stage.inputs.size() == 200);
  CHECK(watched.node(*status, "Read").backlog_bytes == 5000);
  CHECK(watched.why(status).headline.starts_with("last has been quiet"));
}

TEST_CASE("a stage's hold is named") {
  Tally gate;
  mr::Pipeline p;
  const auto wait_at_2 = [&](int64_t minute) {
    if (minute == 2) gate.await(1);
  };
  const auto times = read_times(p, {{"only", {1, 2, 9}}});
  count_in_windows(apply(times, "LookUp", wait_at_2, 1));
  const Watched watched(p);
  const Release release{gate};
  const Answer answer =
      watched.why(watched.until([&](const auto& now) { return watched.node(now, "Count").received > 0; }));
  CHECK(answer.headline == "LookUp holds the watermark back: it has blocking calls that have not returned.");
}

TEST_CASE("a window that follows the clock is not stuck") {
  mr::Pipeline p;
  p | mr::GenerateSequence::from(0).with_rate(1, 1h) | mr::WithArrivalTime() |
      mr::WindowInto(mr::FixedWindows::of(std::chrono::days(100'000))) | mr::Count::per_element();
  const Watched watched(p);
  const Answer answer = watched.why(watched.after_reading(1));
  CHECK(answer.level == Level::fine);
  CHECK(answer.headline.starts_with("Nothing is stuck: the watermark follows the clock"));
  CHECK(watched.await_bottleneck(watched.job.status(), "None").headline == "None: the job is waiting for input.");
}

TEST_CASE("a stuck step delays no answer, and is found inside its chain") {
  Tally gate;
  Tally arrivals;
  mr::Pipeline p({.threads = 1});
  const auto hang = [&](int64_t /*value*/) {
    arrivals.add();
    gate.await(1);
  };
  const auto nothing = [](int64_t /*value*/) {};
  apply(apply(apply(read_times(p, {{"only", {1}}}), "Before", nothing), "Hang", hang), "After", nothing);
  const Watched watched(p);
  const Release release{gate};
  arrivals.await(1);
  mr::JobStatus status = *watched.job.status(1ms);
  REQUIRE(status.stall);
  CHECK(status.stall->transforms == std::vector{watched.node(status, "Hang").transform});
  CHECK(!mr::monitor::explain_standstill(watched.outline, status));
  status.stall->duration = 75s;
  CHECK(mr::monitor::find_bottleneck(watched.outline, {status, status}).headline ==
        "The job has been in one step for 1min 15s, and is now in Hang.");
}

TEST_CASE("the slow link of a fused chain is the bottleneck") {
  mr::Pipeline p({.threads = 1, .experiments = {"batch_size=10"}});
  const auto nothing = [](int64_t /*value*/) {};
  const auto rarely_sleep = [](int64_t value) {
    if (value % 10 == 0) std::this_thread::sleep_for(1ms);
  };
  apply(apply(apply(p | mr::GenerateSequence::from(0), "Before", nothing), "Slow", rarely_sleep), "After", nothing);
  const Watched watched(p);
  const Answer answer = watched.await_bottleneck(watched.job.status(), "Slow takes");
  CHECK(answer.advice.find("declare it blocking") != std::string::npos);
}

TEST_CASE("a stage that is full is the bottleneck") {
  Tally gate;
  mr::Pipeline p;
  apply(p | mr::GenerateSequence::from(0), "LookUp", [&](int64_t /*value*/) { gate.await(1); }, 2);
  const Watched watched(p);
  const Release release{gate};
  const Status full = watched.until([&](const auto& now) { return watched.node(now, "GenerateSequence").is_paused; });
  CHECK(watched.await_bottleneck(full, "LookUp holds its input back 100% of the time.").level == Level::notice);
}

TEST_CASE("rejects are counted by transform, with the last reasons, and so are checkpoints") {
  mr::Pipeline p({.checkpoint_interval = 1ms,
                  .log_level = mr::LogLevel::off,
                  .file_system = std::make_shared<support::MemoryFiles>()});
  const auto refuse = [](int64_t value) {
    if (value < 8) throw mr::BadRecord(std::to_string(value) + std::string(1000, '!'));
  };
  count_in_windows(apply(read_times(p, {{"only", {1, 2, 3, 4, 5, 6, 7, 8}}}), "Check", refuse));
  const Watched watched(p);
  const Status status = watched.until([&](const auto& now) { return watched.node(now, "Count").saved_bytes > 0; });
  CHECK(status->checkpoints->count > 0);
  CHECK(status->checkpoints->bytes > watched.node(*status, "Count").saved_bytes);
  REQUIRE(status->rejects.size() == 1);
  const mr::RejectStatus& rejects = status->rejects[0];
  CHECK(rejects.transform == "Check");
  CHECK(rejects.count == 7);
  REQUIRE(rejects.latest.size() == 5);
  CHECK(rejects.latest.front().record == "3");
  CHECK(rejects.latest.back().reason == "7" + std::string(299, '!') + "...");
}

TEST_CASE("two pipelines in one process each have a dashboard, for as long as their results live") {
  const auto url_of = [](const std::string& address) {
    mr::PipelineOptions options{.log_level = mr::LogLevel::off};
    options.ui = address;
    mr::Pipeline p(options);
    p | mr::Create<int64_t>({1});
    return p.run().dashboard_url();
  };
  mr::PipelineOptions options{.log_level = mr::LogLevel::off};
  options.ui = "";
  mr::Pipeline p(options);
  read_times(p, {{"only", {1}}});
  std::optional job = p.run();
  const std::string url = job->dashboard_url();
  const std::string dot = mr::export_graph(p.graph(), mr::GraphFormat::dot);
  const std::shared_ptr<const mr::JobStatus> status = job->status();
  CHECK(url.starts_with("http://127.0.0.1:"));
  CHECK(dot.starts_with("digraph"));
  CHECK(status->state == mr::JobState::running);
  CHECK(url_of("") != url);

  const std::string any = url_of("0");
  const std::string address = any.substr(7, any.size() - 8);
  options.ui = address;
  mr::Pipeline fixed(options);
  read_times(fixed, {});
  job = fixed.run();
  CHECK_THROWS_WITH_AS(url_of(address), doctest::Contains("in use"), mr::OptionError);
  job.reset();
  CHECK(url_of(address) == any);
}

TEST_CASE("with another runner, --ui says that it has its own page") {
  mr::register_runner(
      {.name = "OtherRunner", .start = [](const mr::Graph& graph, const mr::PipelineOptions& /*options*/) {
         return mr::start_embedded_job(graph, {});
       }});
  std::string log;
  const mr::Pipeline p(
      {.runner = "OtherRunner", .log_sink = [&](const mr::LogRecord& record) { log = record.message; }, .ui = ""});
  CHECK(p.run().dashboard_url().empty());
  CHECK(log.find("OtherRunner has its own page") != std::string::npos);
}

TEST_CASE("a graph is exported with its composites, and names stay text") {
  struct Both {
    mr::PCollection<int64_t> expand(const mr::PCollection<int64_t>& input) const {
      return apply(apply(input, "One", {}), "a\"]<b>\\\n%%", {});
    }
  };
  mr::Pipeline p;
  p | mr::named("Numbers", mr::GenerateSequence::from(0)) | mr::named("Both", Both());
  const std::vector boxes = mr::monitor::Outline(p.graph()).boxes();
  REQUIRE(boxes.size() == 4);
  const auto with_ids = [&](const char* text) {
    return fmt::format(fmt::runtime(text), boxes[0].id, boxes[1].id, boxes[2].id, boxes[3].id);
  };
  CHECK(mr::export_graph(p.graph(), mr::GraphFormat::dot) == with_ids(R"(digraph pipeline {{
  node [shape=box, style=rounded];
  t{0} [label="Numbers"];
  subgraph cluster_{1} {{ label="Both"; labeljust=l;
    t{2} [label="One"];
    t{3} [label="a\"]<b>\\\\n%%"];
  }}
  t{0} -> t{2};
  t{2} -> t{3};
}}
)"));
  CHECK(mr::export_graph(p.graph(), mr::GraphFormat::mermaid) == with_ids(R"text(flowchart TD
  t{0}("Numbers")
  subgraph t{1} ["Both"]
    t{2}("One")
    t{3}("a#34;#93;#60;b#62;#92;#92;n#37;#37;")
  end
  t{0} --> t{2}
  t{2} --> t{3}
)text"));
}

TEST_CASE("every kind of metric has a Prometheus series, and no series comes twice") {
  mr::Pipeline p;
  apply(p | mr::Create<int64_t>({2, 5}), "Note", [](int64_t value) {
    mr::Counter("a\n").inc();
    mr::Counter("a\\n").inc();
    mr::Gauge("shop", "\"\xff").set(7);
    mr::Distribution("sizes").update(value);
  });
  const Watched watched(p);
  watched.job.wait_until_finish();
  const Status status = watched.job.status();
  const std::string text =
      mr::monitor::as_metrics({"job", watched.outline, {*status, *status}, watched.job.metrics(), {}});
  for (const char* line : {R"(millrace_user_total{transform="Note",group="",name="a\\n"} 4)",
                           R"(millrace_user_value{transform="Note",group="shop",name="\"\\xff"} 7)",
                           R"(millrace_user_distribution_sum{transform="Note",group="",name="sizes"} 7)",
                           R"(millrace_user_distribution_max{transform="Note",group="",name="sizes"} 5)",
                           R"(millrace_job_info{name="job",state="done"} 1)", "millrace_job_records_read_total 2"}) {
    CHECK_MESSAGE(text.find('\n' + std::string(line) + '\n') != std::string::npos, text);
  }
}

TEST_CASE("figures are rounded for reading") {
  using namespace mr::monitor;
  CHECK(rough_count(999) == "999");
  CHECK(rough_count(999.6) == "1k");
  CHECK(rough_count(12'345'678) == "12.3M");
  CHECK(rough_size(0) == "0 B");
  CHECK(rough_span(mr::Seconds(0.9996)) == "1s");
  CHECK(rough_span(mr::Seconds(59.7)) == "1min");
  CHECK(rough_span(26h) == "1d 2h");
  CHECK(clock_text(at(1500ms), at(24h)) == "1970-01-01 00:00:01.500 UTC");
  CHECK(clock_text(at(1s), at(23h)) == "00:00:01 UTC");
}
