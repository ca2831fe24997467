#include <millrace/engine/millrace.hpp>
#include <millrace/engine/portable/channel.hpp>
#include <millrace/engine/transforms/generate_sequence.hpp>

#include <doctest/doctest.h>
#include <grpcpp/server_builder.h>
#include <org/apache/beam/model/fn_execution/v1/beam_fn_api.grpc.pb.h>
#include <org/apache/beam/model/job_management/v1/beam_artifact_api.grpc.pb.h>
#include <org/apache/beam/model/job_management/v1/beam_job_api.grpc.pb.h>

#include <future>

namespace {

namespace beam = org::apache::beam::model::pipeline::v1;
namespace fn = org::apache::beam::model::fn_execution::v1;
namespace jobs = org::apache::beam::model::job_management::v1;

constexpr std::chrono::seconds kPatience(60);

/// Accepts one job, and never asks for its files. It would run none.
class StuckServer {
 public:
  StuckServer() {
    grpc::ServerBuilder builder;
    builder.AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port_);
    builder.RegisterService(&jobs_).RegisterService(&staging_).RegisterService(&control_);
    server_ = builder.BuildAndStart();
  }
  StuckServer(const StuckServer&) = delete;
  StuckServer& operator=(const StuckServer&) = delete;
  ~StuckServer() { server_->Shutdown(std::chrono::system_clock::now()); }

  std::string endpoint() const { return "127.0.0.1:" + std::to_string(port_); }
  mr::PipelineOptions options() const { return {.runner = "PortableRunner", .job_endpoint = endpoint()}; }

  /// Returns how the job's workers start.
  beam::Environment await_staging() {
    staging_.begun.get_future().wait();
    return jobs_.pipeline.get_future().get().components().environments().begin()->second;
  }
  /// The id of the first that connects.
  std::string await_worker() { return control_.first.get_future().get(); }

 private:
  struct Jobs final : jobs::JobService::Service {
    grpc::Status Prepare(grpc::ServerContext* /*context*/, const jobs::PrepareJobRequest* request,
                         jobs::PrepareJobResponse* /*response*/) override {
      pipeline.set_value(request->pipeline());
      return grpc::Status::OK;
    }
    std::promise<beam::Pipeline> pipeline;
  };

  struct Staging final : jobs::ArtifactStagingService::Service {
    grpc::Status ReverseArtifactRetrievalService(
        grpc::ServerContext* /*context*/,
        grpc::ServerReaderWriter<jobs::ArtifactRequestWrapper, jobs::ArtifactResponseWrapper>* stream) override {
      begun.set_value();
      for (jobs::ArtifactResponseWrapper response; stream->Read(&response);) response.Clear();
      return grpc::Status::OK;
    }
    std::promise<void> begun;
  };

  struct Workers final : fn::BeamFnControl::Service {
    grpc::Status Control(
        grpc::ServerContext* context,
        grpc::ServerReaderWriter<fn::InstructionRequest, fn::InstructionResponse>* /*stream*/) override {
      const grpc::string_ref id = context->client_metadata().find("worker_id")->second;
      if (!has_one.exchange(true)) first.set_value({id.data(), id.size()});
      return grpc::Status::OK;
    }
    std::atomic<bool> has_one = false;
    std::promise<std::string> first;
  };

  Jobs jobs_;
  Staging staging_;
  Workers control_;
  int port_ = 0;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace

TEST_CASE("a job that is cancelled or stopped while it is staged ends at once") {
  for (const auto end : {&mr::PipelineResult::cancel, &mr::PipelineResult::stop}) {
    // The server goes first, so that a job which still waits for it does not hang the test.
    std::optional<mr::PipelineResult> job;
    StuckServer server;
    mr::Pipeline p(server.options());
    p | mr::GenerateSequence::from(0);
    job = p.run();
    server.await_staging();
    (*job.*end)();
    CHECK(job->wait_until_finish(kPatience) == mr::JobState::cancelled);
  }
}

TEST_CASE("the LOOPBACK pool starts workers only for those who know the job's environment") {
  StuckServer server;
  mr::Pipeline p(server.options());
  p | mr::GenerateSequence::from(0);
  const mr::PipelineResult job = p.run();
  beam::ExternalPayload environment;
  REQUIRE(environment.ParseFromString(server.await_staging().payload()));
  const auto pool = fn::BeamFnExternalWorkerPool::NewStub(mr::portable::open_channel(environment.endpoint().url()));

  const auto start = [&](const std::string& id, const google::protobuf::Map<std::string, std::string>& params) {
    fn::StartWorkerRequest request;
    request.set_worker_id(id);
    request.mutable_control_endpoint()->set_url(server.endpoint());
    *request.mutable_params() = params;
    grpc::ClientContext call;
    fn::StartWorkerResponse response;
    return pool->StartWorker(&call, request, &response).error_code();
  };
  CHECK(start("without", {}) == grpc::StatusCode::PERMISSION_DENIED);
  auto wrong = environment.params();
  for (auto& [name, value] : wrong) value.pop_back();
  CHECK(start("wrong", wrong) == grpc::StatusCode::PERMISSION_DENIED);
  REQUIRE(start("right", environment.params()) == grpc::StatusCode::OK);
  CHECK(server.await_worker() == "right");
  job.cancel();
  CHECK(job.wait_until_finish() == mr::JobState::cancelled);
}
