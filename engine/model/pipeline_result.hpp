#pragma once

#include <millrace/engine/base/error.hpp>
#include <millrace/engine/base/metrics.hpp>
#include <millrace/windowing/time.hpp>

#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <string>

namespace millrace {

struct JobStatus;

enum class JobState : uint8_t { running, done, failed, cancelled, stopped };

/// Records that went to a dead-letter output or to rejects/.
struct RejectCounts {
  uint64_t bad = 0;
  uint64_t late = 0;
};

/// Learns how a job ended, and why if it failed.
using FinishHandler = std::function<void(JobState, std::exception_ptr)>;

/// A started pipeline, as a runner provides it. See PipelineResult.
class Job {
 public:
  Job() = default;
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  virtual ~Job() = default;

  virtual JobState state() const = 0;
  virtual JobState wait(std::optional<Duration> timeout) = 0;
  virtual void on_finish(const FinishHandler& /*handler*/) {
    throw Error("this runner does not announce the end of a job; call wait_until_finish()");
  }
  virtual void cancel() = 0;
  virtual void drain() = 0;
  virtual void stop() = 0;
  virtual MetricResults metrics() const = 0;
  virtual RejectCounts rejects() const = 0;
  virtual std::shared_ptr<const JobStatus> status(Duration /*patience*/) const { return nullptr; }
  virtual std::string dashboard_url() const { return {}; }
};

/// A handle on a started pipeline, which any thread may use. It does not need the Pipeline. When its last copy goes, a
/// job that is still running is cancelled and waited for.
class [[nodiscard]] PipelineResult {
 public:
  explicit PipelineResult(std::shared_ptr<Job> job) : job_(std::move(job)) {}

  JobState state() const { return job_->state(); }
  /// Returns `done`, `cancelled` or `stopped`, or `running` after the timeout. If the job failed, throws why: usually a
  /// JobError.
  JobState wait_until_finish(std::optional<Duration> timeout = std::nullopt) const { return job_->wait(timeout); }
  /// Calls `handler` once: on the job's thread when it has ended, or on this one if it has already. The handler may use
  /// this result or drop it, and must not throw.
  void on_finish(const FinishHandler& handler) const { job_->on_finish(handler); }
  /// Asks the job to stop soon, and to discard the output that it has not committed.
  void cancel() const { job_->cancel(); }
  /// Asks endless sources to end, so that open windows close and the job finishes.
  void drain() const { job_->drain(); }
  /// Asks the job to end soon and lose nothing. One that takes checkpoints takes one and stops, and the next run
  /// carries on. Another is drained if it is endless, and cancelled if it is finite.
  void stop() const { job_->stop(); }

  MetricResults metrics() const { return job_->metrics(); }
  RejectCounts rejects() const { return job_->rejects(); }
  /// What the job is doing, as of the end of the step in hand: see runtime/status.hpp. If that step outlasts
  /// `patience`, the answer is the last one, and says where the job is stuck. Null on a distributed runner.
  std::shared_ptr<const JobStatus> status(Duration patience = std::chrono::seconds(1)) const {
    return job_->status(patience);
  }
  /// Where the page of PipelineOptions::ui is served, or empty.
  std::string dashboard_url() const { return job_->dashboard_url(); }

 private:
  std::shared_ptr<Job> job_;
};

}  // namespace millrace
