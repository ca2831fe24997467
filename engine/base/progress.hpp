#pragma once

#include <millrace/engine/base/metrics.hpp>

namespace millrace {

/// How far a job has got with its finite input, in bytes. Sources report it from their tasks, and it travels as two
/// counters in the namespace "millrace".
struct Progress {
  int64_t expected = 0;
  int64_t done = 0;

  static void expect(uint64_t bytes);
  static void advance(uint64_t bytes);
  static Progress of(const MetricResults& metrics);
};

}  // namespace millrace
