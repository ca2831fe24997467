#include <millrace/engine/base/interruption.hpp>
#include <millrace/engine/model/job_outcome.hpp>
#include <millrace/engine/runtime/driver.hpp>
#include <millrace/engine/runtime/job.hpp>
#include <millrace/engine/runtime/status_board.hpp>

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
    JobOutcome::release(thread_);
  }

  JobState state() const override { return outcome_.state(); }
  JobState wait(std::optional<Duration> timeout) override { return outcome_.wait(timeout); }
  void on_finish(const FinishHandler& handler) override { outcome_.on_finish(handler); }

  void cancel() override {
    services_.cancel();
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
    const JobState outcome = drive();
    outcome_.announce(outcome, outcome == JobState::failed ? services_.failure() : nullptr);
  }

  JobState drive() {
    const InterruptibleScope scope(services_.interruption());
    const JobState outcome = driver_->run();
    board_.close(outcome);
    driver_.reset();
    return outcome;
  }

  Graph graph_;
  JobServices services_;
  std::optional<Driver> driver_;
  mutable StatusBoard board_;
  std::function<void()> wake_;
  std::function<void()> drain_;
  std::function<void()> stop_;
  JobOutcome outcome_;
  std::thread thread_;
};

}  // namespace

std::shared_ptr<Job> start_embedded_job(Graph graph, const PipelineOptions& options) {
  return std::make_shared<EmbeddedJob>(std::move(graph), options);
}

}  // namespace millrace
