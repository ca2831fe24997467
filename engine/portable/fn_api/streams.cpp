#include <millrace/engine/base/error.hpp>
#include <millrace/engine/portable/channel.hpp>
#include <millrace/engine/portable/fn_api/streams.hpp>

#include <google/protobuf/util/time_util.h>
#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>
#include <org/apache/beam/model/fn_execution/v1/beam_fn_api.grpc.pb.h>

#include <condition_variable>
#include <deque>
#include <map>
#include <set>
#include <thread>

namespace millrace::portable {

namespace {

/// With this much waiting for one bundle, no more is read for any.
constexpr size_t kMostQueuedBytes = size_t{16} << 20;

/// A call that goes on in both directions. One thread reads, and any may write.
template <class Service, class Out, class In>
class Call {
 public:
  using Stream = grpc::ClientReaderWriter<Out, In>;
  using Begin = std::unique_ptr<Stream> (Service::Stub::*)(grpc::ClientContext*);

  Call(const std::string& worker_id, const std::string& endpoint, Begin begin)
      : stub_(Service::NewStub(open_channel(endpoint))) {
    context_.AddMetadata("worker_id", worker_id);
    stream_ = (*stub_.*begin)(&context_);
  }
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call() {
    cancel();
    stream_->Finish();
  }

  typename Service::Stub& stub() { return *stub_; }
  bool read(In& message) { return stream_->Read(&message); }
  bool write(const Out& message) {
    const std::lock_guard lock(mutex_);
    return !is_closed_ && stream_->Write(message);
  }
  /// A runner logs an error unless it has been told first that no more will come.
  void cancel() {
    if (const std::unique_lock lock(mutex_, std::try_to_lock); lock && !std::exchange(is_closed_, true))
      stream_->WritesDone();
    context_.TryCancel();
  }

 private:
  std::unique_ptr<typename Service::Stub> stub_;
  grpc::ClientContext context_;
  std::unique_ptr<Stream> stream_;
  std::mutex mutex_;
  bool is_closed_ = false;
};

[[noreturn]] void report_end(const char* stream) {
  throw Error(std::string("the runner has closed its ") + stream + " stream");
}

class GrpcData final : public DataStream {
 public:
  GrpcData(const std::string& worker_id, const std::string& endpoint)
      : call_(worker_id, endpoint, &fn::BeamFnData::Stub::Data), reader_([this] { read_all(); }) {}
  ~GrpcData() override { hang_up(); }

  std::optional<Delivery> receive(const std::string& instruction, std::chrono::milliseconds patience) override {
    std::unique_lock lock(mutex_);
    Queue& queue = queues_[instruction];
    changed_.wait_for(lock, patience, [&] { return has_ended_ || !queue.deliveries.empty(); });
    if (queue.deliveries.empty() && has_ended_) report_end("data");
    if (queue.deliveries.empty()) return std::nullopt;
    Delivery first = std::move(queue.deliveries.front());
    queue.deliveries.pop_front();
    queue.bytes -= first.bytes.size();
    changed_.notify_all();
    return first;
  }

  void forget(const std::string& instruction) override {
    const std::lock_guard lock(mutex_);
    queues_.erase(instruction);
  }

  void discard(const std::string& instruction) {
    const std::lock_guard lock(mutex_);
    queues_.erase(instruction);
    failed_.insert(instruction);
    changed_.notify_all();
  }

  void send(const fn::Elements& elements) override {
    if (!call_.write(elements)) report_end("data");
  }

  void hang_up() {
    call_.cancel();
    const std::lock_guard lock(mutex_);
    has_ended_ = true;
    changed_.notify_all();
  }

 private:
  struct Queue {
    std::deque<Delivery> deliveries;
    size_t bytes = 0;
  };

  void read_all() {
    for (fn::Elements elements; call_.read(elements);) {
      for (const auto& data : elements.data()) {
        deliver(data.instruction_id(), {data.transform_id(), "", bytes_of(data), data.is_last()});
      }
      for (auto& timers : *elements.mutable_timers()) {
        deliver(timers.instruction_id(), {timers.transform_id(), timers.timer_family_id(),
                                          std::move(*timers.mutable_timers()), timers.is_last()});
      }
    }
    hang_up();
  }

  void deliver(const std::string& instruction, Delivery delivery) {
    std::unique_lock lock(mutex_);
    const auto is_unwanted = [&] { return has_ended_ || failed_.contains(instruction); };
    changed_.wait(lock, [&] { return is_unwanted() || queues_[instruction].bytes < kMostQueuedBytes; });
    if (is_unwanted()) return;
    Queue& queue = queues_[instruction];
    queue.bytes += delivery.bytes.size();
    queue.deliveries.push_back(std::move(delivery));
    changed_.notify_all();
  }

  Call<fn::BeamFnData, fn::Elements, fn::Elements> call_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<std::string, Queue> queues_;
  std::set<std::string> failed_;
  bool has_ended_ = false;
  std::jthread reader_;
};

class GrpcState final : public StateStream {
 public:
  GrpcState(const std::string& worker_id, const std::string& endpoint)
      : call_(worker_id, endpoint, &fn::BeamFnState::Stub::State), reader_([this] { read_all(); }) {}
  ~GrpcState() override { hang_up(); }

  std::future<fn::StateResponse> send(fn::StateRequest request) override {
    std::unique_lock lock(mutex_);
    if (has_ended_) report_end("state");
    request.set_id(std::to_string(++sent_));
    std::future<fn::StateResponse> response = awaited_[request.id()].get_future();
    lock.unlock();
    if (!call_.write(request)) report_end("state");
    return response;
  }

  void hang_up() { call_.cancel(); }

 private:
  void read_all() {
    for (fn::StateResponse response; call_.read(response);) {
      const std::lock_guard lock(mutex_);
      if (auto node = awaited_.extract(response.id())) node.mapped().set_value(std::move(response));
    }
    fn::StateResponse none;
    none.set_error("the runner has closed its state stream");
    const std::lock_guard lock(mutex_);
    has_ended_ = true;
    for (auto& [id, promise] : awaited_) promise.set_value(none);
  }

  Call<fn::BeamFnState, fn::StateRequest, fn::StateResponse> call_;
  std::mutex mutex_;
  std::map<std::string, std::promise<fn::StateResponse>> awaited_;
  uint64_t sent_ = 0;
  bool has_ended_ = false;
  std::jthread reader_;
};

class GrpcConnections final : public Connections {
 public:
  GrpcConnections(const std::string& worker_id, const std::string& control_endpoint,
                  const std::string& logging_endpoint)
      : worker_id_(worker_id), control_(worker_id, control_endpoint, &fn::BeamFnControl::Stub::Control) {
    if (!logging_endpoint.empty()) logging_.emplace(worker_id, logging_endpoint, &fn::BeamFnLogging::Stub::Logging);
  }

  bool next_instruction(fn::InstructionRequest& request) override { return control_.read(request); }
  void answer(const fn::InstructionResponse& response) override { control_.write(response); }

  fn::ProcessBundleDescriptor fetch_descriptor(const std::string& id) override {
    grpc::ClientContext context;
    context.AddMetadata("worker_id", worker_id_);
    context.set_deadline(std::chrono::system_clock::now() + std::chrono::minutes(1));
    fn::GetProcessBundleDescriptorRequest request;
    request.set_process_bundle_descriptor_id(id);
    fn::ProcessBundleDescriptor descriptor;
    const grpc::Status status = control_.stub().GetProcessBundleDescriptor(&context, request, &descriptor);
    if (!status.ok()) throw Error("the runner does not say what its stage " + id + " is: " + status.error_message());
    return descriptor;
  }

  DataStream& data(const std::string& endpoint) override {
    GrpcData& stream = stream_to(endpoint, data_);
    const std::lock_guard lock(mutex_);
    for (const std::string& instruction : failed_) stream.discard(instruction);
    return stream;
  }

  void discard(const std::string& instruction) override {
    const std::lock_guard lock(mutex_);
    failed_.push_back(instruction);
    for (auto& [endpoint, stream] : data_) stream.discard(instruction);
  }

  StateStream& state(const std::string& endpoint) override { return stream_to(endpoint, state_); }

  LogSink log_sink() override {
    if (!logging_) return {};
    return [this](const LogRecord& record) {
      using Severity = fn::LogEntry::Severity;
      constexpr std::array kSeverities{Severity::DEBUG, Severity::INFO, Severity::WARN, Severity::ERROR};
      fn::LogEntry::List list;
      fn::LogEntry& entry = *list.add_log_entries();
      entry.set_severity(kSeverities.at(static_cast<size_t>(record.level)));
      *entry.mutable_timestamp() = google::protobuf::util::TimeUtil::GetCurrentTime();
      entry.set_transform_id(std::string(record.transform));
      entry.set_log_location(record.transform.empty() ? "millrace" : std::string(record.transform));
      entry.set_message(std::string(record.message));
      logging_->write(list);
    };
  }

  void hang_up() override {
    const std::lock_guard lock(mutex_);
    has_hung_up_ = true;
    control_.cancel();
    if (logging_) logging_->cancel();
    for (auto& [endpoint, stream] : data_) stream.hang_up();
    for (auto& [endpoint, stream] : state_) stream.hang_up();
  }

 private:
  template <class Stream>
  Stream& stream_to(const std::string& endpoint, std::map<std::string, Stream>& streams) {
    const std::lock_guard lock(mutex_);
    if (has_hung_up_) report_end("control");
    return streams.try_emplace(endpoint, worker_id_, endpoint).first->second;
  }

  std::string worker_id_;
  Call<fn::BeamFnControl, fn::InstructionResponse, fn::InstructionRequest> control_;
  std::optional<Call<fn::BeamFnLogging, fn::LogEntry::List, fn::LogControl>> logging_;
  std::mutex mutex_;
  std::map<std::string, GrpcData> data_;
  std::map<std::string, GrpcState> state_;
  std::vector<std::string> failed_;
  bool has_hung_up_ = false;
};

const google::protobuf::FieldDescriptor* data_field() {
  return fn::Elements::Data::descriptor()->FindFieldByNumber(fn::Elements::Data::kDataFieldNumber);
}

}  // namespace

std::string bytes_of(const fn::Elements::Data& data) {
  return fn::Elements::Data::GetReflection()->GetString(data, data_field());
}

void set_bytes(std::string_view bytes, fn::Elements::Data& data) {
  fn::Elements::Data::GetReflection()->SetString(&data, data_field(), std::string(bytes));
}

std::unique_ptr<Connections> Connections::open(const std::string& worker_id, const std::string& control_endpoint,
                                               const std::string& logging_endpoint) {
  return std::make_unique<GrpcConnections>(worker_id, control_endpoint, logging_endpoint);
}

}  // namespace millrace::portable
