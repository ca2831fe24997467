#include <millrace/connectors/dataflow/service.hpp>
#include <millrace/connectors/dataflow/upload.hpp>
#include <millrace/engine/files/schemes.hpp>
#include <millrace/engine/model/runner.hpp>
#include <millrace/engine/portable/followed_job.hpp>

#include <algorithm>
#include <utility>

// DataflowRunner. docs/dataflow.md says what becomes of a job in each case.

namespace millrace::dataflow {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr Duration kShortestPause = 50ms;
constexpr Duration kLongestPause = 5s;
constexpr Duration kMetricsInterval = 30s;
/// The message that says why a job failed can come this long after its state.
constexpr Duration kPatienceForCause = 50s;
constexpr int kRoundsToCreate = 10;
constexpr int kRoundsToCancel = 2;

/// What a worker said, if `message` passes that on. The service puts a status such as "generic::unknown: " before it.
std::optional<std::string> said_by_worker(const std::string& message) {
  const size_t end = message.find(": ", message.find("generic::"));
  return end == std::string::npos ? std::nullopt : std::optional(message.substr(end + 2));
}

std::optional<JobState> ending_of(std::string_view state) {
  if (state == "DONE" || state == "DRAINED") return JobState::done;
  if (state == "CANCELLED" || state == "UPDATED") return JobState::cancelled;
  return state == "FAILED" ? std::optional(JobState::failed) : std::nullopt;
}

/// Credentials cannot be renewed without a network either, so only a refusal is final.
bool may_pass(const Error& error) {
  if (const auto* answer = dynamic_cast<const ServiceError*>(&error)) return answer->is_transient();
  return dynamic_cast<const cloud::CredentialsRefused*>(&error) == nullptr;
}

class DataflowJob final : public portable::FollowedJob {
 public:
  DataflowJob(const Graph& graph, const PipelineOptions& options)
      : FollowedJob(graph, options),
        settings_(Settings::read(options)),
        submission_(Submission::prepare(graph, options, settings_)),
        service_(settings_) {
    start();
  }
  ~DataflowJob() override { finish(); }

 private:
  JobState follow() override {
    if (!submit()) return JobState::cancelled;
    log(LogLevel::info,
        fmt::format("Dataflow job {0}: https://console.cloud.google.com/dataflow/jobs/{1}/{0}?project={2}",
                    service_.id(), settings_.region, settings_.project));
    if (settings_.detaches) {
      log(LogLevel::info, "the job is left running. " + advice());
      return JobState::done;
    }
    const JobState ending = watch();
    remove_secrets();
    update_metrics();
    if (ending == JobState::failed) fail(wait_for_cause());
    return ending;
  }

  /// Returns false if the user ends the job before it exists.
  bool submit() {
    const auto is_abandoned = [this] { return pause(0ms) != Request::none; };
    try {
      const size_t copied = upload(*store_, submission_.files, is_abandoned);
      if (!is_abandoned()) {
        log(LogLevel::info, fmt::format("staged {} files in {}, where {} more were already", copied,
                                        settings_.staging_location, submission_.files.size() - copied));
        create();
        return true;
      }
    } catch (...) {
      // A job that was created unseen cannot start a worker without them.
      remove_secrets();
      throw;
    }
    remove_secrets();
    return false;
  }

  void create() {
    for (int round = 1;; ++round) {
      try {
        return service_.create(submission_);
      } catch (const ServiceError& error) {
        if (!error.is_transient()) throw;
        if (round == 1) log(LogLevel::warn, fmt::format("{}; trying again", error.what()));
        if (round < kRoundsToCreate && pause(round * 1s) == Request::none) continue;
        throw Error(fmt::format("{}. If a job named {} was created nevertheless, it cannot start; cancel it",
                                error.what(), submission_.name));
      }
    }
  }

  /// Returns when the job has ended. It outlasts a lost connection of any length, unless the user wants out.
  JobState watch() {
    Request request = Request::none;
    int failures = 0;
    for (Duration interval = kShortestPause;; interval = std::min(2 * interval, kLongestPause)) {
      try {
        if (const std::optional<JobState> ending = poll(request)) return *ending;
        if (std::exchange(failures, 0) > 0) log(LogLevel::info, "in touch with Dataflow again");
      } catch (const Error& error) {
        // A new job can be unknown for a moment.
        const auto* answer = dynamic_cast<const ServiceError*>(&error);
        const bool is_new = state_.empty() && interval < kLongestPause;
        const bool is_awaited = is_new && answer != nullptr && answer->status() == 404;
        ++failures;
        if ((!is_awaited && !may_pass(error)) || (request == Request::cancel && failures >= kRoundsToCancel)) {
          throw Error(fmt::format("{}. The job may still be running. {}", error.what(), advice()));
        }
        if (failures == 1)
          log(LogLevel::warn, fmt::format("{}; the job carries on, and so does the asking", error.what()));
      }
      if (const Request latest = pause(interval); std::exchange(request, latest) != latest) {
        interval = kShortestPause;
        failures = std::min(failures, 1);
      }
    }
  }

  std::optional<JobState> poll(Request request) {
    const std::string state = service_.state();
    if (std::exchange(state_, state) != state) log(LogLevel::info, "the job's state is " + state);
    const std::optional<JobState> ending = ending_of(state);
    if (!ending && request > granted_) pass_on(request);
    read_messages();
    if (!ending && state == "RUNNING" && Clock::now() >= metrics_due_) update_metrics();
    return ending;
  }

  void pass_on(Request request) {
    if (request == Request::drain && state_ != "RUNNING") return;
    try {
      service_.request_state(request == Request::drain ? "DRAINING" : "CANCELLED");
      granted_ = request;
    } catch (const ServiceError& error) {
      // A job that is just starting or ending cannot change its state.
      if (error.status() != 400 && error.status() != 409) throw;
      if (std::exchange(refused_, request) != request)
        log(LogLevel::warn, fmt::format("{}; trying again", error.what()));
    }
  }

  /// A failure does not change how the job ends. Returns whether it is worth asking again.
  bool read_messages() {
    try {
      service_.read_messages([this](const JobMessage& message) { take(message); });
      lacks_messages_ = false;
      return true;
    } catch (const Error& error) {
      if (!std::exchange(lacks_messages_, true))
        log(LogLevel::warn, fmt::format("could not read the job's messages: {}", error.what()));
      return may_pass(error);
    }
  }

  void take(const JobMessage& message) {
    // The service tries work again after an error.
    log(std::min(message.importance, LogLevel::warn), message.text);
    if (message.importance != LogLevel::error) return;
    last_error_ = message.text;
    if (std::optional<std::string> said = said_by_worker(message.text)) worker_error_ = std::move(*said);
  }

  std::string wait_for_cause() {
    const Clock::time_point deadline = Clock::now() + kPatienceForCause;
    for (Duration interval = kShortestPause; last_error_.empty() && Clock::now() < deadline;) {
      if (pause(interval) != Request::none || !read_messages()) break;
      interval = std::min(2 * interval, kLongestPause);
    }
    return worker_error_.empty() ? last_error_ : worker_error_;
  }

  void update_metrics() {
    metrics_due_ = Clock::now() + kMetricsInterval;
    attempt("read the job's metrics", [this] { set_metrics(service_.metrics()); });
  }

  void remove_secrets() {
    for (const portable::StagedFile& file : submission_.files) {
      if (file.is_secret)
        attempt("remove the file of the job's arguments and secrets", [&] { store_->remove(file.url); });
    }
  }

  /// For what does not change how the job ends.
  void attempt(std::string_view what, FunctionRef<void()> action) {
    try {
      action();
    } catch (const Error& error) {
      log(LogLevel::warn, fmt::format("could not {}: {}", what, error.what()));
    }
  }

  std::string advice() const {
    const auto secret = std::find_if(submission_.files.begin(), submission_.files.end(),
                                     [](const portable::StagedFile& file) { return file.is_secret; });
    return fmt::format(
        "`gcloud dataflow jobs cancel {} --project={} --region={}` ends it. After its end, remove {}, which holds its "
        "arguments and secrets",
        service_.id(), settings_.project, settings_.region, secret->url);
  }

  void log(LogLevel level, std::string_view text) { logger().write(level, {}, text); }

  const Settings settings_;
  const Submission submission_;
  const std::shared_ptr<FileSystem> store_ = any_file_system();
  Service service_;
  std::string state_;
  /// The most that the service has agreed to, and the last that it has refused.
  Request granted_ = Request::none;
  Request refused_ = Request::none;
  bool lacks_messages_ = false;
  std::string last_error_;
  std::string worker_error_;
  Clock::time_point metrics_due_;
};

bool register_dataflow() {
  register_runner({.name = "DataflowRunner",
                   .validate = [](const PipelineOptions& options) { Settings::read(options); },
                   .start = [](const Graph& graph, const PipelineOptions& options) -> std::shared_ptr<Job> {
                     return std::make_shared<DataflowJob>(graph, options);
                   }});
  return true;
}

}  // namespace
}  // namespace millrace::dataflow

extern "C" {
extern const bool millrace_dataflow_is_registered;
const bool millrace_dataflow_is_registered = millrace::dataflow::register_dataflow();
}
