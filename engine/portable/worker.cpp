#include <millrace/engine/base/wording.hpp>
#include <millrace/engine/portable/fn_api/processor.hpp>
#include <millrace/engine/portable/parts/limits.hpp>
#include <millrace/engine/portable/worker.hpp>

#include <deque>
#include <list>
#include <thread>

namespace millrace::portable {

namespace {

/// Of bundles that the runner has not committed yet. A finalizer only tells a source how far the job has got.
constexpr size_t kMostFinalizable = 1024;

/// Short names for metrics, whose meaning the runner asks for once. Any thread may call it.
class ShortIds {
 public:
  /// With `avoids_new_ids`, no two calls give a user's metric the same id until the runner is sure to know it.
  template <class Response>
  void abbreviate(Response& response, bool avoids_new_ids = false) {
    const std::lock_guard lock(mutex_);
    const auto now = std::chrono::steady_clock::now();
    for (auto info : response.monitoring_infos()) {
      std::string payload = std::move(*info.mutable_payload());
      info.clear_payload();
      std::map<std::string, std::string> identity(info.labels().begin(), info.labels().end());
      identity[""] = info.urn();
      const std::string unused = std::to_string(infos_.size());
      const auto [found, is_new] = ids_.try_emplace(std::move(identity), Id{unused, now + kTimeToAsk});
      const bool is_avoided = avoids_new_ids && now < found->second.known_by && info.urn().starts_with(kUserMetric);
      const std::string& id = is_avoided ? unused : found->second.text;
      if (is_new || is_avoided) infos_[id] = std::move(info);
      (*response.mutable_monitoring_data())[id] = std::move(payload);
    }
  }

  void explain(const fn::MonitoringInfosMetadataRequest& request, fn::MonitoringInfosMetadataResponse& response) {
    const std::lock_guard lock(mutex_);
    for (const std::string& id : request.monitoring_info_id())
      (*response.mutable_monitoring_info())[id] = infos_.at(id);
  }

 private:
  /// A runner asks about an id as soon as it sees it, but does not say when it has taken in the answer.
  static constexpr std::chrono::minutes kTimeToAsk{1};

  struct Id {
    std::string text;
    std::chrono::steady_clock::time_point known_by;
  };

  std::mutex mutex_;
  std::map<std::map<std::string, std::string>, Id> ids_;
  std::map<std::string, MonitoringInfos::value_type> infos_;
};

PipelineOptions with_log_sink(PipelineOptions options, LogSink sink) {
  if (sink) options.log_sink = std::move(sink);
  return options;
}

class Worker {
 public:
  Worker(const Graph& graph, const PipelineOptions& options, Connections& connections)
      : lowered_(lower(graph, options)),
        connections_(connections),
        options_(with_log_sink(options, connections_.log_sink())),
        workshop_{graph, lowered_, options_, connections_, cache_} {}

  void run(const std::stop_token& stop, const std::function<void()>& on_hang_up) {
    const std::stop_callback on_stop(stop, [this] { connections_.hang_up(); });
    // Bundles block, and the runner decides how many there are, so each instruction has a thread.
    std::list<std::shared_future<void>> running;
    std::shared_future<void> last_finalization;
    for (fn::InstructionRequest request; connections_.next_instruction(request);) {
      std::erase_if(running,
                    [](const auto& one) { return one.wait_for(std::chrono::seconds(0)) == std::future_status::ready; });
      if (request.has_process_bundle()) {
        const std::lock_guard lock(mutex_);
        bundles_[request.instruction_id()] = {std::make_shared<Questions>()};
      }
      // Flink asks for many finalizations at once, and a source must hear of its latest position last.
      auto earlier = request.has_finalize_bundle() ? last_finalization : std::shared_future<void>();
      running.emplace_back(std::async(std::launch::async, [this, request, earlier = std::move(earlier)]() mutable {
        if (earlier.valid()) std::exchange(earlier, {}).wait();
        answer(request);
      }));
      if (request.has_finalize_bundle()) last_finalization = running.back();
    }
    connections_.hang_up();
    if (on_hang_up) on_hang_up();
    const std::lock_guard lock(mutex_);
    for (const auto& [instruction, bundle] : bundles_) {
      if (bundle.processor != nullptr) bundle.processor->cancel();
    }
  }

 private:
  struct Running {
    std::shared_ptr<Questions> questions;
    Processor* processor = nullptr;
  };

  void answer(const fn::InstructionRequest& request) {
    fn::InstructionResponse response;
    try {
      carry_out(request, response);
    } catch (const std::exception& error) {
      response.Clear();
      response.set_error(printable(error.what()));
    }
    response.set_instruction_id(request.instruction_id());
    connections_.answer(response);
  }

  void carry_out(const fn::InstructionRequest& request, fn::InstructionResponse& response) {
    switch (request.request_case()) {
      case fn::InstructionRequest::kProcessBundle:
        *response.mutable_process_bundle() = process(request.instruction_id(), request.process_bundle());
        return short_ids_.abbreviate(*response.mutable_process_bundle(),
                                     RunnerLimits(options_).loses_counts_of_new_metrics());
      case fn::InstructionRequest::kProcessBundleProgress:
        *response.mutable_process_bundle_progress()->mutable_monitoring_infos() =
            questions_for(request.process_bundle_progress().instruction_id())->progress();
        return short_ids_.abbreviate(*response.mutable_process_bundle_progress());
      case fn::InstructionRequest::kProcessBundleSplit:
        *response.mutable_process_bundle_split() =
            questions_for(request.process_bundle_split().instruction_id())->split(request.process_bundle_split());
        return;
      case fn::InstructionRequest::kFinalizeBundle:
        response.mutable_finalize_bundle();
        return finalize(request.finalize_bundle().instruction_id());
      case fn::InstructionRequest::kMonitoringInfos:
        return short_ids_.explain(request.monitoring_infos(), *response.mutable_monitoring_infos());
      case fn::InstructionRequest::kRegister:
        // Descriptors are fetched when they are needed.
        response.mutable_register_();
        return;
      default:
        throw Error("this worker does not know that instruction");
    }
  }

  /// A bundle that has ended has nothing to say.
  std::shared_ptr<Questions> questions_for(const std::string& instruction) {
    const std::lock_guard lock(mutex_);
    if (const auto found = bundles_.find(instruction); found != bundles_.end()) return found->second.questions;
    auto closed = std::make_shared<Questions>();
    closed->close();
    return closed;
  }

  fn::ProcessBundleResponse process(const std::string& instruction, const fn::ProcessBundleRequest& request) {
    const std::string& stage = request.process_bundle_descriptor_id();
    const std::shared_ptr<Questions> questions = questions_for(instruction);
    std::unique_ptr<Processor> processor;
    const auto end = [&] {
      questions->close();
      const std::lock_guard lock(mutex_);
      bundles_.erase(instruction);
    };
    BundleResult result;
    try {
      processor = processor_for(stage);
      {
        const std::lock_guard lock(mutex_);
        bundles_[instruction].processor = processor.get();
      }
      result = processor->process(instruction, *questions);
    } catch (...) {
      connections_.discard(instruction);
      end();
      throw;
    }
    end();

    const std::lock_guard lock(mutex_);
    idle_[stage].push_back(std::move(processor));
    result.response.set_requires_finalization(!result.finalizers.empty());
    if (!result.finalizers.empty()) finalizable_.emplace_back(instruction, std::move(result.finalizers));
    if (finalizable_.size() > kMostFinalizable) finalizable_.pop_front();
    return std::move(result.response);
  }

  std::unique_ptr<Processor> processor_for(const std::string& stage) {
    std::unique_lock lock(mutex_);
    if (std::vector<std::unique_ptr<Processor>>& idle = idle_[stage]; !idle.empty()) {
      std::unique_ptr<Processor> last = std::move(idle.back());
      idle.pop_back();
      return last;
    }
    lock.unlock();
    return Processor::make(connections_.fetch_descriptor(stage), workshop_);
  }

  void finalize(const std::string& instruction) {
    std::unique_lock lock(mutex_);
    const auto found = std::ranges::find(finalizable_, instruction, &Finalizable::first);
    if (found == finalizable_.end()) return;
    const std::vector<std::function<void()>> finalizers = std::move(found->second);
    finalizable_.erase(found);
    lock.unlock();
    for (const auto& finalizer : finalizers) finalizer();
  }

  Lowered lowered_;
  Connections& connections_;
  PipelineOptions options_;
  WorkerCache cache_;
  Workshop workshop_;
  ShortIds short_ids_;

  std::mutex mutex_;
  std::map<std::string, Running> bundles_;
  /// By descriptor.
  std::map<std::string, std::vector<std::unique_ptr<Processor>>> idle_;
  using Finalizable = std::pair<std::string, std::vector<std::function<void()>>>;
  std::deque<Finalizable> finalizable_;
};

}  // namespace

void serve(const Graph& graph, const PipelineOptions& options, const WorkerAddress& address,
           const std::stop_token& stop, const std::function<void()>& on_hang_up) {
  const std::unique_ptr<Connections> connections =
      Connections::open(address.id, address.control_endpoint, address.logging_endpoint);
  serve(graph, options, *connections, stop, on_hang_up);
}

void serve(const Graph& graph, const PipelineOptions& options, Connections& connections, const std::stop_token& stop,
           const std::function<void()>& on_hang_up) {
  Worker(graph, options, connections).run(stop, on_hang_up);
}

}  // namespace millrace::portable
