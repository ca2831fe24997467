#pragma once

#include <millrace/engine/runtime/event_loop.hpp>
#include <millrace/engine/runtime/reject.hpp>

#include <atomic>
#include <cstdio>
#include <mutex>
#include <string>

namespace millrace {

class Logger;

/// Counts a job's rejects, and keeps those that no dead-letter output takes in a file of this run's own under
/// rejects/. docs/bad-records.md has the format. Any thread may call it.
class RejectLog {
 public:
  RejectLog(std::string job_directory, Logger& logger);

  void count(const Reject& reject) { ++(reject.late ? late_ : bad_); }
  /// Throws Error if the record cannot be kept.
  void write(const Reject& reject, Timestamp timestamp);
  /// Hands what has been written to the operating system.
  void flush();
  /// Makes it durable, and reports the total.
  void finish();

  uint64_t bad() const { return bad_; }
  uint64_t late() const { return late_; }

 private:
  void open();
  [[noreturn]] void fail() const;

  std::string path_;
  Logger* logger_;
  std::atomic<uint64_t> bad_ = 0;
  std::atomic<uint64_t> late_ = 0;

  std::mutex mutex_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_{nullptr, std::fclose};
  uint64_t written_ = 0;
  SteadyTime next_warning_;
};

}  // namespace millrace
