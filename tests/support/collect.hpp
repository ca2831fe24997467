#pragma once

#include <millrace/engine/millrace.hpp>

#include "support/memory_files.hpp"

#include <algorithm>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

namespace support {

/// Gathers the elements of a PCollection in this process: `auto got = collect(words); run(p); CHECK(got.sorted() ==
/// ...)`.
template <class T>
class Collected {
 public:
  void add(const T& value) const {
    const std::lock_guard lock(shared_->mutex);
    shared_->values.push_back(value);
  }
  /// In the order in which they came.
  std::vector<T> values() const {
    const std::lock_guard lock(shared_->mutex);
    return shared_->values;
  }
  std::vector<T> sorted() const {
    std::vector<T> all = values();
    std::sort(all.begin(), all.end());
    return all;
  }

 private:
  struct Shared {
    std::mutex mutex;
    std::vector<T> values;
  };
  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
};

template <class T>
Collected<T> collect(const mr::PCollection<T>& input) {
  Collected<T> collected;
  input | mr::ParDo([collected](const T& value) { collected.add(value); });
  return collected;
}

/// To its end, however often it stops at a checkpoint on the way.
inline void run(const mr::Pipeline& pipeline) {
  while (pipeline.run().wait_until_finish() == mr::JobState::stopped) {
  }
}

/// The job stops after that many steps, and the next run restores it from a checkpoint in memory.
inline mr::PipelineOptions with_restarts(mr::PipelineOptions options = {}, int steps = 1) {
  options.checkpoint_interval = std::chrono::hours(1);
  options.log_level = mr::LogLevel::error;
  options.experiments.push_back("stop_after_steps=" + std::to_string(steps));
  options.file_system = std::make_shared<MemoryFiles>();
  return options;
}

/// Options under all of which a pipeline must give the same result.
inline std::vector<mr::PipelineOptions> hard_ways() {
  return {{.threads = 1},
          {.threads = 2},
          {.threads = 8, .experiments = {"batch_size=3"}},
          {.threads = 2, .experiments = {"force_coders", "restore_state", "batch_size=1"}},
          {.threads = 2, .experiments = {"force_coders", "no_fast_paths"}}};
}

}  // namespace support
