#pragma once

// What a host would have: places for results, and an executor that runs only when it is told to.

#include <millrace/engine/embed/deliver.hpp>
#include <millrace/engine/embed/push_input.hpp>
#include <millrace/engine/model/pipeline.hpp>

#include "support/memory_files.hpp"

#include <condition_variable>
#include <mutex>
#include <numeric>

namespace host {

using Numbers = std::vector<int64_t>;

inline Numbers numbers(int64_t from, int64_t to) {
  Numbers all(to - from);
  std::iota(all.begin(), all.end(), from);
  return all;
}

/// Values that any thread adds.
template <class T>
class Tray {
 public:
  void add(T value) {
    const std::lock_guard lock(mutex_);
    values_.push_back(std::move(value));
    grown_.notify_all();
  }
  /// Waits until there are that many, and returns all.
  std::vector<T> at_least(size_t count) {
    std::unique_lock lock(mutex_);
    grown_.wait(lock, [&] { return values_.size() >= count; });
    return values_;
  }
  std::vector<T> values() { return at_least(0); }
  auto sink() {
    return mr::Deliver([this](const T& value) { add(value); });
  }

 private:
  std::mutex mutex_;
  std::condition_variable grown_;
  std::vector<T> values_;
};

/// Adds the push's error to `outcomes`, or "ok".
inline mr::PushHandler note_in(Tray<std::string>& outcomes) {
  return [&outcomes](const std::exception_ptr& error) {
    try {
      if (error) std::rethrow_exception(error);
      outcomes.add("ok");
    } catch (const mr::PushError& cause) {
      outcomes.add(cause.what());
    }
  };
}

class ManualExecutor {
 public:
  mr::Executor executor() {
    return [this](std::function<void()> task) { tasks_.add(std::move(task)); };
  }
  void await_task() { tasks_.at_least(done_ + 1); }
  void run_one() {
    tasks_.at_least(done_ + 1)[done_]();
    ++done_;
  }

 private:
  Tray<std::function<void()>> tasks_;
  size_t done_ = 0;
};

/// Checkpoints in memory.
inline mr::PipelineOptions durable(std::shared_ptr<support::MemoryFiles> files = nullptr,
                                   mr::Duration interval = std::chrono::milliseconds(1)) {
  return {.threads = 2,
          .checkpoint_dir = "job",
          .checkpoint_interval = interval,
          .log_level = mr::LogLevel::off,
          .file_system = files ? std::move(files) : std::make_shared<support::MemoryFiles>()};
}

inline void drain(const mr::PipelineResult& job) {
  job.drain();
  job.wait_until_finish();
}

}  // namespace host
