#pragma once

#include <millrace/engine/base/log.hpp>
#include <millrace/engine/base/metrics.hpp>
#include <millrace/engine/model/graph.hpp>
#include <millrace/engine/options/pipeline_options.hpp>
#include <millrace/engine/runtime/experiments.hpp>
#include <millrace/engine/runtime/lane_pool.hpp>
#include <millrace/engine/runtime/memory_budget.hpp>
#include <millrace/engine/runtime/node_context.hpp>
#include <millrace/engine/runtime/reject_log.hpp>

#include <atomic>
#include <exception>
#include <mutex>
#include <stop_token>

namespace millrace {

/// What all the parts of one running job share.
class JobServices {
 public:
  JobServices(PipelineOptions chosen, const Graph& graph);

  /// Random. It is the same after a restart, and new at a fresh start.
  const std::string& id() const { return id_; }
  bool has_resumed() const { return has_resumed_; }
  void resume(std::string id, SplitId next_split);

  Timestamp now() const;
  /// Replaces the wall clock by one that stands at `time`. Between tasks only.
  void set_clock(Timestamp time) { manual_time_ = time; }
  bool has_wall_clock() const { return !manual_time_; }

  /// Stops the job. The first error is the one that the caller gets.
  void fail(std::exception_ptr error);
  void cancel();
  bool is_stopping() const { return stopping_.load(std::memory_order_relaxed); }
  /// Stops at cancel(), but not when the job fails.
  const std::stop_token& interruption() const { return interruption_; }
  std::exception_ptr failure() const;

  /// The first of `count` new tickets.
  Ticket take_tickets(size_t count) { return next_ticket_.fetch_add(count, std::memory_order_relaxed); }
  SplitId new_split_id() { return next_split_.fetch_add(1, std::memory_order_relaxed); }
  SplitId next_split_id() const { return next_split_; }
  Ticket next_ticket() const { return next_ticket_; }

  const PipelineOptions options;
  const Experiments experiments;
  /// Whether all of the job's input is finite.
  const bool bounded;
  const bool checkpointed;
  const std::shared_ptr<FileSystem> files;
  const std::vector<std::string> output_prefixes;
  const StateSignature learned;
  Logger logger;
  SegmentStore segments;
  MetricRegistry metrics;
  RejectLog rejects;
  EventLoop loop;
  LanePool pool;
  MemoryBudget memory;
  std::atomic<bool> wants_checkpoint = false;
  /// Bytes that the running stage has left in inboxes and sinks.
  alignas(64) std::atomic<size_t> backlog = 0;

 private:
  std::atomic<Ticket> next_ticket_ = 1;
  std::atomic<SplitId> next_split_ = kNoSplit + 1;
  alignas(64) std::atomic<bool> stopping_ = false;
  std::stop_source interrupter_;
  const std::stop_token interruption_ = interrupter_.get_token();
  std::string id_;
  bool has_resumed_ = false;
  std::optional<Timestamp> manual_time_;
  mutable std::mutex mutex_;
  std::exception_ptr failure_;
};

}  // namespace millrace
