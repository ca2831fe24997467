#include <millrace/engine/base/error.hpp>
#include <millrace/engine/base/random_name.hpp>
#include <millrace/engine/portable/sha256.hpp>
#include <millrace/engine/portable/worker.hpp>
#include <millrace/engine/portable/worker_pool.hpp>

#include <grpcpp/server_builder.h>
#include <org/apache/beam/model/fn_execution/v1/beam_fn_api.grpc.pb.h>

#include <atomic>
#include <mutex>
#include <thread>

namespace millrace::portable {

namespace fn = org::apache::beam::model::fn_execution::v1;

namespace {

constexpr const char* kTokenParameter = "millrace_token";
constexpr size_t kTokenDigits = 32;

/// Tokens are compared by this, so that the time it takes says nothing about them.
std::string digest_of(std::string_view token) {
  Sha256 digest;
  digest.add(token);
  return digest.finish();
}

}  // namespace

class WorkerPool::Service final : public fn::BeamFnExternalWorkerPool::Service {
 public:
  Service(Graph graph, PipelineOptions options, Logger& logger)
      : graph_(std::move(graph)), options_(std::move(options)), logger_(logger) {
    grpc::ServerBuilder builder;
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    builder.AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port_);
    builder.RegisterService(this);
    server_ = builder.BuildAndStart();
    if (!server_) throw Error("cannot listen on 127.0.0.1 for the runner's requests for workers");
  }

  ~Service() override {
    server_->Shutdown(std::chrono::system_clock::now());
    for (auto& [key, worker] : workers_) worker.thread.request_stop();
  }

  int port() const { return port_; }
  const std::string& token() const { return token_; }

  grpc::Status StartWorker(grpc::ServerContext* /*context*/, const fn::StartWorkerRequest* request,
                           fn::StartWorkerResponse* /*response*/) override {
    const auto given = request->params().find(kTokenParameter);
    if (given == request->params().end() || digest_of(given->second) != digest_of(token_)) {
      return {grpc::StatusCode::PERMISSION_DENIED,
              "a request for a LOOPBACK worker must have the params of the job's environment; with a runner that does "
              "not pass them on, use --environmentType=PROCESS"};
    }
    const WorkerAddress address{request->worker_id(), request->control_endpoint().url(),
                                request->logging_endpoint().url()};
    const std::lock_guard lock(mutex_);
    std::erase_if(workers_, [](const auto& entry) { return entry.second.has_ended.load(); });
    const auto [place, is_new] = workers_.try_emplace({address.id, address.control_endpoint});
    if (!is_new) return grpc::Status::OK;
    Worker& worker = place->second;
    worker.thread = std::jthread([this, address, &worker](const std::stop_token& stop) {
      try {
        serve(graph_, options_, address, stop);
      } catch (const std::exception& error) {
        if (!stop.stop_requested()) logger_.write(LogLevel::warn, {}, "worker " + address.id + ": " + error.what());
      }
      worker.has_ended = true;
    });
    return grpc::Status::OK;
  }

  /// The request has only an id, which two of Flink's TaskManagers may both use. The right worker ends anyway, because
  /// its runner hangs up.
  grpc::Status StopWorker(grpc::ServerContext* /*context*/, const fn::StopWorkerRequest* /*request*/,
                          fn::StopWorkerResponse* /*response*/) override {
    return grpc::Status::OK;
  }

 private:
  struct Worker {
    std::atomic<bool> has_ended = false;
    std::jthread thread;
  };

  Graph graph_;
  PipelineOptions options_;
  Logger& logger_;
  const std::string token_ = random_name(kTokenDigits);
  std::mutex mutex_;
  /// By id and control endpoint.
  std::map<std::pair<std::string, std::string>, Worker> workers_;
  int port_ = 0;
  std::unique_ptr<grpc::Server> server_;
};

WorkerPool::WorkerPool(const Graph& graph, const PipelineOptions& options, Logger& logger)
    : service_(std::make_unique<Service>(graph, options, logger)) {}

WorkerPool::~WorkerPool() = default;

beam::Environment WorkerPool::environment() const {
  beam::ExternalPayload payload;
  payload.mutable_endpoint()->set_url("127.0.0.1:" + std::to_string(service_->port()));
  (*payload.mutable_params())[kTokenParameter] = service_->token();
  beam::Environment environment;
  environment.set_urn("beam:env:external:v1");
  environment.set_payload(payload.SerializeAsString());
  return environment;
}

}  // namespace millrace::portable
