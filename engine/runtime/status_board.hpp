#pragma once

#include <millrace/engine/runtime/event_loop.hpp>
#include <millrace/engine/runtime/status.hpp>

#include <condition_variable>
#include <mutex>
#include <thread>
#include <unordered_map>

namespace millrace {

class Driver;
class JobServices;
class NodeContext;
struct Lane;

/// Hands a job's status from the driver's thread to any other. From the first question on, a thread of its own notes a
/// hundred times a second which transform each lane has in hand. A job that is never asked pays nothing.
class StatusBoard {
 public:
  /// Before the driver runs.
  StatusBoard(JobServices& job, Driver& driver);

  /// See PipelineResult::status().
  std::shared_ptr<const JobStatus> ask(Duration patience);
  /// On the driver's thread, when the driver has returned and before it is destroyed.
  void close(JobState outcome);

 private:
  void post(JobStatus status);
  void sample();
  /// With the mutex held: the index of each node that a lane is in.
  std::vector<size_t> nodes_in_hand() const;
  /// With the mutex held: sets what is known without the driver.
  void refresh(JobStatus& status) const;

  JobServices& job_;
  Driver& driver_;
  const SteadyTime began_ = std::chrono::steady_clock::now();
  const std::function<void()> request_;

  std::mutex mutex_;
  std::condition_variable posted_;
  std::condition_variable closed_;
  std::shared_ptr<const JobStatus> latest_;
  /// Of the question that the driver has yet to answer.
  std::optional<SteadyTime> asked_at_;

  std::vector<Lane*> lanes_;
  std::unordered_map<const NodeContext*, size_t> node_of_;
  std::vector<Seconds> busy_;
  Seconds sampled_{};
  std::thread sampler_;
};

}  // namespace millrace
