#pragma once

#include <millrace/engine/monitor/answers.hpp>

#include <deque>

// What the dashboard's endpoints say. docs/monitoring.md describes both forms.

namespace millrace::monitor {

/// A job's figures over one second, for the plots.
struct Point {
  Seconds elapsed{};
  double records_per_second = 0;
  double busy = 0;
  Totals totals;
  uint64_t resident_bytes = 0;
};

/// It borrows its parts.
struct Report {
  const std::string& job_name;
  const Outline& outline;
  /// The last seconds.
  Interval interval;
  const MetricResults& metrics;
  const std::deque<Point>& history;
};

std::string as_json(const Report& report);
/// In Prometheus' text format.
std::string as_metrics(const Report& report);

}  // namespace millrace::monitor
