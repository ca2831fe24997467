#include <millrace/engine/base/random_name.hpp>
#include <millrace/engine/model/runner.hpp>
#include <millrace/engine/portable/channel.hpp>
#include <millrace/engine/portable/flink_rest.hpp>
#include <millrace/engine/portable/followed_job.hpp>
#include <millrace/engine/portable/job_server.hpp>
#include <millrace/engine/portable/monitoring_infos.hpp>
#include <millrace/engine/portable/portable_job.hpp>
#include <millrace/engine/portable/replay.hpp>
#include <millrace/engine/portable/staging.hpp>
#include <millrace/engine/portable/tcp_probe.hpp>
#include <millrace/engine/portable/worker_pool.hpp>

#include <org/apache/beam/model/job_management/v1/beam_artifact_api.grpc.pb.h>
#include <org/apache/beam/model/job_management/v1/beam_job_api.grpc.pb.h>

#include <filesystem>
#include <future>

namespace millrace::portable {
namespace {

namespace jobs = org::apache::beam::model::job_management::v1;
using Clock = std::chrono::steady_clock;
using std::chrono::seconds;

constexpr Duration kPollEvery = seconds(1);
constexpr seconds kTimeToAnswer(5);
constexpr seconds kTimeToStart(120);
/// A job is given up when its server has been silent for this long.
constexpr seconds kLongestSilence(60);

struct Call : grpc::ClientContext {
  explicit Call(seconds patience, const std::stop_token& stop = {}) : on_stop_(stop, [this] { TryCancel(); }) {
    set_deadline(std::chrono::system_clock::now() + patience);
  }

 private:
  std::stop_callback<std::function<void()>> on_stop_;
};

void check(const grpc::Status& status, const std::string& action) {
  if (!status.ok()) throw Error("the job server did not " + action + ": " + cause_in(status.error_message()));
}

std::optional<JobState> ending_of(jobs::JobState::Enum state) {
  if (state == jobs::JobState::DONE || state == jobs::JobState::DRAINED) return JobState::done;
  if (state == jobs::JobState::CANCELLED || state == jobs::JobState::UPDATED) return JobState::cancelled;
  return state == jobs::JobState::FAILED ? std::optional(JobState::failed) : std::nullopt;
}

std::string worker_command() {
  std::filesystem::path program = std::filesystem::read_symlink("/proc/self/exe");
  if (!program_boots_workers()) program.replace_filename("millrace-boot");
  return std::filesystem::exists(program) ? program.string() : "millrace-boot";
}

/// Unique, so that a cluster's job can be found by it, and plain, because runners make paths and headers of it.
std::string submitted_name(std::string name) {
  std::replace_if(
      name.begin(), name.end(), [](unsigned char c) { return c > 'z' || (std::isalnum(c) == 0 && c != '_'); }, '-');
  return name.substr(0, 100) + '-' + random_name(8);
}

grpc::Status stage(const jobs::PrepareJobResponse& prepared, const std::string& endpoint,
                   std::span<const StagedFile> files, const std::stop_token& stop) {
  const auto service = jobs::ArtifactStagingService::NewStub(open_channel(endpoint));
  Call call(std::chrono::hours(1), stop);
  const auto stream = service->ReverseArtifactRetrievalService(&call);
  jobs::ArtifactResponseWrapper response;
  response.set_staging_token(prepared.staging_session_token());
  stream->Write(response);
  for (jobs::ArtifactRequestWrapper request; stream->Read(&request);) {
    response.Clear();
    if (request.has_resolve_artifact()) {
      *response.mutable_resolve_artifact_response()->mutable_replacements() = request.resolve_artifact().artifacts();
    } else {
      beam::ArtifactFilePayload wanted;
      wanted.ParseFromString(request.get_artifact().artifact().type_payload());
      const auto file =
          std::find_if(files.begin(), files.end(), [&](const auto& own) { return own.name == wanted.path(); });
      if (file == files.end()) throw Error("the job server asks for a file that is not the job's: " + wanted.path());
      read_staged(*file, [&](std::string_view bytes) {
        response.mutable_get_artifact_response()->set_data(bytes.data(), bytes.size());
        stream->Write(response);
      });
      // Prism drops the data of the last message.
      response.mutable_get_artifact_response()->clear_data();
      response.set_is_last(true);
    }
    stream->Write(response);
  }
  stream->WritesDone();
  return stream->Finish();
}

/// Logs a job's messages from a thread of its own, and calls `on_change` when its state changes.
class MessageReader {
 public:
  MessageReader(jobs::JobService::Stub& service, const std::string& job, Logger& logger,
                std::function<void()> on_change)
      : report_(std::async(std::launch::async, [&, job, on_change = std::move(on_change)] {
          return read(service, job, logger, on_change);
        })) {}
  ~MessageReader() { call_.TryCancel(); }

  /// Why the job failed. That can come after the state does.
  std::string report() {
    report_.wait_for(kTimeToAnswer);
    call_.TryCancel();
    return report_.get();
  }

 private:
  std::string read(jobs::JobService::Stub& service, const std::string& job, Logger& logger,
                   const std::function<void()>& on_change) {
    jobs::JobMessagesRequest request;
    request.set_job_id(job);
    const auto stream = service.GetMessageStream(&call_, request);
    std::string report;
    for (jobs::JobMessagesResponse response; stream->Read(&response);) {
      if (response.has_state_response()) {
        on_change();
        continue;
      }
      const jobs::JobMessage& message = response.message_response();
      if (message.importance() == jobs::JobMessage::JOB_MESSAGE_ERROR) report = message.message_text();
      const bool is_warning = message.importance() == jobs::JobMessage::JOB_MESSAGE_WARNING;
      logger.write(is_warning ? LogLevel::warn : LogLevel::debug, {}, message.message_text());
    }
    on_change();
    return report;
  }

  grpc::ClientContext call_;
  std::future<std::string> report_;
};

class PortableJob final : public FollowedJob {
 public:
  PortableJob(const Graph& graph, const PipelineOptions& options) : FollowedJob(graph, options), options_(options) {
    if (environment_type(options) != EnvironmentType::loopback) files_ = files_to_stage(graph);
    request_.set_job_name(submitted_name(options.job_name));
    describe(graph);
    if (uses_runner(options, "PortableRunner")) graph_for_any_runner_ = graph;
    if (!options.job_server.empty()) server_.emplace(options);
    endpoint_ = server_ ? server_->endpoint() : options.job_endpoint;
    start();
  }

  ~PortableJob() override { finish(); }

 private:
  /// The constructor calls it, so that run() throws a refusal. The job's thread calls it again if the runner turns out
  /// to be Prism, before anything has been sent.
  void describe(const Graph& graph) {
    *request_.mutable_pipeline() = translate(graph, options_, prepare_workers(graph));
    *request_.mutable_pipeline_options() = beam_options(options_, graph.is_bounded());
    (*request_.mutable_pipeline_options()->mutable_fields())["beam:option:job_name:v1"].set_string_value(
        request_.job_name());
  }

  beam::Environment prepare_workers(const Graph& graph) {
    const EnvironmentType type = environment_type(options_);
    if (type == EnvironmentType::loopback) return pool_.emplace(graph, options_, logger()).environment();
    const std::string& config = options_.environment_config;
    return make_environment(type, config.empty() ? worker_command() : config, files_);
  }

  JobState follow() override {
    // However the job ends, its server and its workers have ended before it says so.
    const auto release = [](PortableJob* job) {
      job->server_.reset();
      job->pool_.reset();
    };
    const std::unique_ptr<PortableJob, decltype(release)> releaser(this);
    return connect() && suit_runner() && submit() ? watch() : JobState::cancelled;
  }

  /// Returns false if the user ends the job first, as do suit_runner() and submit().
  bool connect() {
    const std::shared_ptr<grpc::Channel> channel = open_channel(endpoint_);
    service_ = jobs::JobService::NewStub(channel);
    const auto began = Clock::now();
    seconds patience = server_ ? kTimeToStart : kTimeToAnswer;
    while (!channel->WaitForConnected(std::chrono::system_clock::now() + Duration(100))) {
      if (abandonment().stop_requested()) return false;
      if (server_) server_->check();
      if (Clock::now() <= began + patience) continue;
      // A JVM that has just started, or is busy, can be this slow with a handshake.
      if (patience == kTimeToStart || channel->GetState(false) == GRPC_CHANNEL_TRANSIENT_FAILURE ||
          !accepts_connections(endpoint_)) {
        throw Error("no job server answers at " + endpoint_);
      }
      patience = kTimeToStart;
      logger().write(LogLevel::info, {}, endpoint_ + " has accepted the connection; waiting for it to answer");
    }
    return true;
  }

  /// Prism would lose records of a job that was not made for it. No call tells a server's name, but Prism has words of
  /// its own for a job that it does not know.
  bool suit_runner() {
    if (!graph_for_any_runner_) return true;
    Call call(kTimeToStart, abandonment());
    jobs::GetJobStateRequest question;
    question.set_job_id(request_.job_name());
    jobs::JobStateEvent answer;
    const grpc::Status status = service_->GetState(&call, question, &answer);
    if (abandonment().stop_requested()) return false;
    if (status.error_code() == grpc::StatusCode::UNAVAILABLE ||
        status.error_code() == grpc::StatusCode::DEADLINE_EXCEEDED) {
      check(status, "answer");
    }
    if (status.error_message() == "job with id " + request_.job_name() + " not found") {
      options_.runner = "PrismRunner";
      name_runner(options_.runner, files_);
      describe(*graph_for_any_runner_);
    }
    return true;
  }

  bool submit() {
    const std::stop_token stop = abandonment();
    Call preparing(kTimeToStart, stop);
    jobs::PrepareJobResponse prepared;
    const grpc::Status accepted = service_->Prepare(&preparing, request_, &prepared);
    if (stop.stop_requested()) return false;
    check(accepted, "accept the job");
    const std::string& artifact_endpoint = prepared.artifact_staging_endpoint().url();
    const grpc::Status staged =
        stage(prepared, artifact_endpoint.empty() ? endpoint_ : artifact_endpoint, files_, stop);
    if (stop.stop_requested()) return false;
    check(staged, "take the program's files");

    // This call is seen through, or the job could run without anyone knowing its id.
    Call running(kTimeToStart);
    jobs::RunJobRequest run;
    run.set_preparation_id(prepared.preparation_id());
    jobs::RunJobResponse response;
    check(service_->Run(&running, run, &response), "run the job");
    id_ = response.job_id();
    logger().write(LogLevel::info, {}, "submitted as " + request_.job_name());
    return true;
  }

  JobState watch() {
    MessageReader messages(*service_, id_, logger(), [this] { wake(); });
    Request sent = Request::none;
    auto last_heard = Clock::now();
    for (Request wanted = pause({});; wanted = pause(kPollEvery)) {
      if (wanted > sent && (wanted == Request::cancel ? send_cancel() : send_drain())) sent = wanted;
      jobs::JobStateEvent event;
      const grpc::Status status = ask<jobs::GetJobStateRequest>(&jobs::JobService::Stub::GetState, event);
      if (!status.ok()) {
        if (server_) server_->check();
        if (wanted != Request::cancel && Clock::now() - last_heard < kLongestSilence) continue;
        throw Error("lost the job server at " + endpoint_ +
                    "; the job may still be running: " + cause_in(status.error_message()));
      }
      last_heard = Clock::now();
      update_metrics();
      const std::optional<JobState> ending = ending_of(event.state());
      if (!ending) continue;
      if (ending != JobState::failed) return *ending;
      // To its job server, a job that its cluster has cancelled has failed.
      if (sent == Request::cancel) return JobState::cancelled;
      fail(messages.report());
    }
  }

  template <class Question, class Method, class Answer>
  grpc::Status ask(Method method, Answer& answer) {
    Call call(kLongestSilence / 2);
    Question question;
    question.set_job_id(id_);
    return std::invoke(method, *service_, &call, question, &answer);
  }

  void update_metrics() {
    jobs::GetJobMetricsResponse response;
    if (!ask<jobs::GetJobMetricsRequest>(&jobs::JobService::Stub::GetJobMetrics, response).ok()) return;
    const jobs::MetricResults& metrics = response.metrics();
    set_metrics(metric_results(metrics.committed().empty() ? metrics.attempted() : metrics.committed()));
  }

  /// Returns false if it must be tried again, as does send_drain().
  bool send_cancel() {
    const std::string advice = "; if " + request_.job_name() + " is still running, cancel it in Flink";
    if (!options_.flink_master.empty() && !has_local_master(options_)) {
      try {
        return cancel_flink_job(options_.flink_master, request_.job_name());
      } catch (const std::exception& error) {
        logger().write(LogLevel::warn, {}, error.what() + advice);
      }
    } else if (!server_ && uses_runner(options_, "FlinkRunner") && !pool_) {
      logger().write(LogLevel::warn, {}, "Beam's job server does not pass a cancellation on to Flink" + advice);
    }
    jobs::CancelJobResponse response;
    return ask<jobs::CancelJobRequest>(&jobs::JobService::Stub::Cancel, response).ok();
  }

  bool send_drain() {
    jobs::DrainJobResponse response;
    const grpc::Status status = ask<jobs::DrainJobRequest>(&jobs::JobService::Stub::Drain, response);
    if (status.error_code() != grpc::StatusCode::UNIMPLEMENTED) return status.ok();
    logger().write(LogLevel::warn, {},
                   "this runner cannot drain a job, so it runs on; cancelling it drops its open windows");
    return true;
  }

  PipelineOptions options_;
  /// Only PortableRunner keeps it.
  std::optional<Graph> graph_for_any_runner_;
  std::optional<WorkerPool> pool_;
  std::vector<StagedFile> files_;
  jobs::PrepareJobRequest request_;
  std::optional<JobServer> server_;
  std::string endpoint_;
  std::unique_ptr<jobs::JobService::Stub> service_;
  std::string id_;
};

}  // namespace

std::shared_ptr<Job> start_portable_job(const Graph& graph, const PipelineOptions& options) {
  return std::make_shared<PortableJob>(graph, options);
}

}  // namespace millrace::portable
