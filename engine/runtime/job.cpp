#include <millrace/engine/runtime/driver.hpp>
#include <millrace/engine/runtime/job.hpp>
#include <millrace/engine/runtime/status_board.hpp>

#include <condition_variable>
#include <thread>

namespace millrace {

namespace {

class EmbeddedJob final : public Job {
 public:
  EmbeddedJob(Graph graph, const PipelineOptions& options)
      : graph_(std::move(graph)),
        services_(options, graph_),
        driver_(std::in_place, graph_, services_),
        board_(services_, *driver_),
        wake_(services_.loop.make_waker([] {})),
        drain_(services_.loop.make_waker([this] { driver_->drain(); })),
        stop_(services_.loop.make_waker([this] { driver_->stop(); })),
        thread_([this] { run(); }) {}

  ~EmbeddedJob() override {
    cancel();
    // A finish handler may drop the last handle.
    if (thread_.get_id() == std::this_thread::get_id()) {
      thread_.detach();
    } else {
      thread_.join();
    }
  }

  JobState state() const override {
    const std::lock_guard lock(mutex_);
    return state_;
  }

  JobState wait(std::optional<Duration> timeout) override {
    std::unique_lock lock(mutex_);
    const auto has_ended = [&] { return state_ != JobState::running; };
    if (timeout) {
      ended_.wait_for(lock, std::min<Duration>(*timeout, std::chrono::years(100)), has_ended);
    } else {
      ended_.wait(lock, has_ended);
    }
    if (state_ == JobState::failed) std::rethrow_exception(services_.failure());
    return state_;
  }

  void on_finish(const FinishHandler& handler) override {
    std::unique_lock lock(mutex_);
    const JobState state = state_;
    if (state == JobState::running) {
      finish_handlers_.push_back(handler);
      return;
    }
    lock.unlock();
    handler(state, failure_if(state));
  }

  void cancel() override {
    services_.stop();
    wake_();
  }
  void drain() override { drain_(); }
  void stop() override {
    if (services_.checkpointed) {
      stop_();
    } else if (services_.bounded) {
      cancel();
    } else {
      drain();
    }
  }

  MetricResults metrics() const override { return services_.metrics.snapshot(); }
  RejectCounts rejects() const override { return {services_.rejects.bad(), services_.rejects.late()}; }
  std::shared_ptr<const JobStatus> status(Duration patience) const override { return board_.ask(patience); }

 private:
  void run() {
    const JobState outcome = driver_->run();
    board_.close(outcome);
    driver_.reset();
    const std::exception_ptr failure = failure_if(outcome);
    std::unique_lock lock(mutex_);
    state_ = outcome;
    ended_.notify_all();
    const std::vector<FinishHandler> handlers = std::move(finish_handlers_);
    lock.unlock();
    // From here on this object may be gone.
    for (const FinishHandler& handler : handlers) handler(outcome, failure);
  }

  std::exception_ptr failure_if(JobState state) const {
    return state == JobState::failed ? services_.failure() : nullptr;
  }

  Graph graph_;
  JobServices services_;
  std::optional<Driver> driver_;
  mutable StatusBoard board_;
  std::function<void()> wake_;
  std::function<void()> drain_;
  std::function<void()> stop_;

  mutable std::mutex mutex_;
  std::condition_variable ended_;
  JobState state_ = JobState::running;
  std::vector<FinishHandler> finish_handlers_;
  std::thread thread_;
};

}  // namespace

std::shared_ptr<Job> start_embedded_job(Graph graph, const PipelineOptions& options) {
  return std::make_shared<EmbeddedJob>(std::move(graph), options);
}

}  // namespace millrace
