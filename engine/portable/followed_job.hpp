#pragma once

#include <millrace/engine/model/graph.hpp>
#include <millrace/engine/model/job_outcome.hpp>
#include <millrace/engine/options/pipeline_options.hpp>

#include <condition_variable>
#include <mutex>
#include <stop_token>
#include <thread>

namespace millrace::portable {

/// A job that runs elsewhere, and is followed from a thread of its own. The last class to derive from it calls start()
/// at the end of its constructor, and finish() at the start of its destructor.
class FollowedJob : public Job {
 public:
  JobState state() const final { return outcome_.state(); }
  JobState wait(std::optional<Duration> timeout) final { return outcome_.wait(timeout); }
  void on_finish(const FinishHandler& handler) final { outcome_.on_finish(handler); }
  void cancel() final { ask(Request::cancel); }
  void drain() final;
  void stop() final { ask(is_bounded_ ? Request::cancel : Request::drain); }
  MetricResults metrics() const final;
  RejectCounts rejects() const final;

 protected:
  /// A later one overrides an earlier one.
  enum class Request : uint8_t { none, drain, cancel };

  FollowedJob(const Graph& graph, const PipelineOptions& options);

  void start();
  /// Cancels the job if it is running, and waits for follow() to return.
  void finish();

  /// Runs on the job's thread until the job has ended. Returns how, or throws why it failed.
  virtual JobState follow() = 0;

  /// For follow(). Sleeps until the user asks for something new, wake() is called or the time is up. Returns the most
  /// that has been asked for so far.
  Request pause(Duration timeout);
  /// Any thread may call these.
  void wake();
  /// Stops with the first request. That ends a job which is not yet submitted, since it has nothing to drain.
  std::stop_token abandonment() const { return abandonment_.get_token(); }
  void set_metrics(MetricResults metrics);
  Logger& logger() { return logger_; }

  /// Throws the cause in a runner's `report`: as a JobError, if it names one of the graph's transforms.
  [[noreturn]] void fail(std::string_view report) const;

 private:
  void ask(Request request);
  void run();

  bool is_bounded_;
  std::vector<std::string> transforms_;
  Logger logger_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  Request request_ = Request::none;
  bool is_woken_ = false;
  std::stop_source abandonment_;
  MetricResults metrics_;
  JobOutcome outcome_;
  std::thread thread_;
};

/// The one line that says what went wrong, out of a runner's report, which may be a Java stack trace.
std::string cause_in(std::string_view report);

}  // namespace millrace::portable
