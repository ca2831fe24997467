#pragma once

#include <millrace/engine/checkpoint/job_directory.hpp>
#include <millrace/engine/runtime/job_services.hpp>
#include <millrace/engine/runtime/plan.hpp>
#include <millrace/engine/runtime/status.hpp>

#include <atomic>
#include <thread>

namespace millrace {

/// Decides when a job takes a checkpoint, gathers it from the plan's nodes, and writes it on a thread of its own, one
/// at a time. Only the driver's thread calls it.
class Checkpointer {
 public:
  /// Locks the job directory, and restores the plan from the checkpoint that is there, if one is.
  Checkpointer(JobServices& job, Plan& plan);
  Checkpointer(const Checkpointer&) = delete;
  Checkpointer& operator=(const Checkpointer&) = delete;
  ~Checkpointer();

  /// When the next one is due: nothing while one is being written, or if the job has done nothing since.
  std::optional<SteadyTime> deadline() const;
  void note_progress() { has_news_ = true; }

  /// A checkpoint is begin(), save() for each node once it has taken in all that its inputs sent, and submit().
  void begin();
  void save(PlanNode& node, Step::Purpose purpose);
  /// Returns whether it commits any output.
  bool submit();
  /// Until the last one is durable and its output committed, or the job has failed.
  void wait();

  /// Later checkpoints keep the watermarks of now, so that a job that has been drained can go on.
  void note_drain();
  /// The job's input has ended for good, so that the next run starts afresh.
  void forget() { directory_.forget(); }

  /// Adds what concerns the last one that is durable. `status` has the plan's nodes.
  void report_status(JobStatus& status) const;

 private:
  void check_fit(const Manifest& saved) const;
  void restore(const Manifest& saved);
  void write(const Manifest& manifest);
  void note_written(const Manifest& manifest, SteadyTime began, Seconds pause);

  JobServices& job_;
  Plan& plan_;
  JobDirectory directory_;
  Manifest gathered_;
  std::map<const PlanNode*, std::pair<Timestamp, Timestamp>> before_drain_;

  bool has_news_ = true;
  SteadyTime began_;
  SteadyTime next_;
  std::function<void()> wake_;
  std::atomic<bool> writing_ = false;
  std::thread writer_;

  /// Guards the following, which the writer sets.
  mutable std::mutex mutex_;
  CheckpointStatus written_;
  std::map<std::string, uint64_t> written_bytes_;
};

}  // namespace millrace
