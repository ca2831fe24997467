#pragma once

#include <millrace/engine/model/pipeline_result.hpp>

#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

namespace millrace {

/// How a job that runs on a thread of its own has ended, for its Job to pass on. Any thread may call it.
class JobOutcome {
 public:
  /// As in PipelineResult.
  JobState state() const;
  JobState wait(std::optional<Duration> timeout);
  void on_finish(const FinishHandler& handler);

  /// The last thing that the job's thread does, since a handler may destroy the job.
  void announce(JobState state, const std::exception_ptr& failure);
  /// For the job's destructor: waits for that thread, unless this is it.
  static void release(std::thread& thread);

 private:
  mutable std::mutex mutex_;
  std::condition_variable ended_;
  JobState state_ = JobState::running;
  std::exception_ptr failure_;
  std::vector<FinishHandler> handlers_;
};

}  // namespace millrace
