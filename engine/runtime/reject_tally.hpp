#pragma once

#include <millrace/engine/runtime/status.hpp>

#include <mutex>

namespace millrace {

struct Reject;

/// Counts rejects by transform and kind, and keeps the last few of each. Any thread may call it.
class RejectTally {
 public:
  void add(const Reject& reject);
  std::vector<RejectStatus> read() const;

 private:
  mutable std::mutex mutex_;
  std::vector<RejectStatus> groups_;
};

}  // namespace millrace
