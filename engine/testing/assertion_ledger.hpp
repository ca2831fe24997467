#pragma once

#include <millrace/engine/base/error.hpp>

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace millrace {

class MetricResults;

/// An assertion that failed or never ran.
class AssertionError : public Error {
 public:
  using Error::Error;
};

/// The assertions of one TestPipeline. The thread that builds the pipeline calls it.
class AssertionLedger {
 public:
  /// Returns what a job's task calls once the assertion written at `place` has passed.
  std::function<void()> add(std::string place, bool is_distributed);
  /// Learns which have passed in other processes.
  void read(const MetricResults& metrics);
  /// Forgets which have passed.
  void reset();
  /// Throws an AssertionError that names those which have not passed, and says `why`.
  void require_all_passed(const std::string& why) const;

 private:
  struct Entry {
    std::string place;
    std::shared_ptr<std::atomic<bool>> passed;
  };
  std::vector<Entry> entries_;
};

}  // namespace millrace
