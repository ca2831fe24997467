#include <millrace/engine/base/error.hpp>
#include <millrace/engine/base/wording.hpp>
#include <millrace/engine/model/runner.hpp>
#include <millrace/engine/monitor/dashboard.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

namespace millrace {
namespace {

std::vector<RunnerType>& runner_types() {
  static std::vector<RunnerType> types{{.name = "DirectRunner", .start = monitor::start_watched_job}};
  return types;
}

const RunnerType& runner_of(const PipelineOptions& options) {
  std::vector<std::string> names;
  for (const RunnerType& type : runner_types()) {
    if (uses_runner(options, type.name)) return type;
    names.emplace_back(type.name);
  }
  for (const std::string_view name :
       {"PortableRunner", "FlinkRunner", "SparkRunner", "PrismRunner", "DataflowRunner"}) {
    if (!uses_runner(options, name)) continue;
    throw OptionError(fmt::format("--runner: this program was built without {}; link it with millrace::{}", name,
                                  name == "DataflowRunner" ? "dataflow" : "portable"));
  }
  std::sort(names.begin(), names.end());
  throw OptionError(fmt::format("--runner: there is no runner \"{}\"; this program has {}", printable(options.runner),
                                fmt::join(names, ", ")));
}

/// In a worker, a job that the submitting process has run already.
class SkippedJob final : public Job {
 public:
  JobState state() const override { return JobState::done; }
  JobState wait(std::optional<Duration> /*timeout*/) override { return JobState::done; }
  void on_finish(const FinishHandler& handler) override { handler(JobState::done, nullptr); }
  void cancel() override {}
  void drain() override {}
  void stop() override {}
  MetricResults metrics() const override { return {}; }
  RejectCounts rejects() const override { return {}; }
};

}  // namespace

void register_runner(RunnerType type) { runner_types().push_back(type); }

bool uses_runner(const PipelineOptions& options, std::string_view name) {
  const std::string given = fold_name(options.runner);
  return given == fold_name(name) || given + "runner" == fold_name(name);
}

void validate_runner(const PipelineOptions& options) {
  if (const RunnerType& type = runner_of(options); type.validate != nullptr) type.validate(options);
}

std::shared_ptr<Job> start_job(const Graph& graph, const PipelineOptions& options) {
  ProgramReplay* replay = ProgramReplay::instance();
  if (replay != nullptr && !replay->admit(graph, options)) return std::make_shared<SkippedJob>();
  if (options.ui && is_distributed(options) && !is_worker()) {
    Logger(options.log_level, options.log_sink)
        .write(LogLevel::warn, {},
               "--ui serves nothing: " + options.runner + " has its own page, which shows this job");
  }
  return runner_of(options).start(graph, options);
}

ProgramReplay*& ProgramReplay::instance() {
  static ProgramReplay* replay = nullptr;
  return replay;
}

std::optional<int> boot_worker(std::span<const char* const> arguments) {
  ProgramReplay* replay = ProgramReplay::instance();
  return replay != nullptr ? replay->boot(arguments) : std::nullopt;
}

bool is_worker() { return ProgramReplay::instance() != nullptr && ProgramReplay::instance()->is_worker(); }

std::string remember(const std::string& question, FunctionRef<std::string()> ask) {
  ProgramReplay* replay = ProgramReplay::instance();
  return replay != nullptr ? replay->remember(question, ask) : ask();
}

std::string remember_variable(const std::string& name) {
  return remember("$" + name, [&] {
    const char* value = std::getenv(name.c_str());
    return std::string(value == nullptr ? "" : value);
  });
}

}  // namespace millrace
