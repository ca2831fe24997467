#pragma once

#include <millrace/engine/runtime/status.hpp>

// What follows from one JobStatus, or from two.

namespace millrace::monitor {

/// A step that takes longer is stuck.
inline constexpr Seconds kLongStep(2);

/// False for the start and the end of time, which say nothing of event time.
bool is_instant(Timestamp time);
bool has_finished(const NodeStatus& node);
/// Of one of the job's nodes.
const NodeStatus& node_of(const JobStatus& status, TransformId transform);
/// How far its output watermark is behind the clock, if it has one.
std::optional<Seconds> lag_of(const NodeStatus& node, const JobStatus& status);

/// Of a whole job.
struct Totals {
  explicit Totals(const JobStatus& status);

  /// By sources, less those that only say what another is to read.
  uint64_t records_read = 0;
  uint64_t backlog_bytes = 0;
  uint64_t backlog_records = 0;
  uint64_t entries = 0;
  uint64_t rejected = 0;
  Seconds busy{};
  /// Of the watermark that is furthest behind, where watermarks begin.
  std::optional<Seconds> lag;
};

/// What one node did between two statuses.
struct Pace {
  /// Per second.
  double received = 0;
  double sent = 0;
  /// Shares: of all lanes' time, and of the time.
  double busy = 0;
  double full = 0;
};

/// Two statuses of one job, which it borrows.
struct Interval {
  const JobStatus& earlier;
  const JobStatus& later;

  Seconds length() const { return later.elapsed - earlier.elapsed; }
  /// 0 if no time has passed.
  double per_second(double change) const;
  /// Of later.nodes[index].
  Pace pace(size_t index) const;
  /// The share of all lanes' time that `busy` is.
  double share(Seconds busy) const;
};

}  // namespace millrace::monitor
