#pragma once

#include <millrace/engine/monitor/screen.hpp>
#include <millrace/engine/runtime/status.hpp>

#include <deque>

namespace millrace::monitor {

/// What a terminal shows of one job: a progress bar for finite input, a status line for endless input, and a summary.
/// It shows nothing unless standard error is a terminal and standard output no pipe. One thread calls it.
class StatusLine {
 public:
  /// How often to call update().
  static constexpr Duration kRefreshEvery{100};

  /// It borrows the first two. The log must go through the screen, and the line counts as its level `info`.
  StatusLine(Screen& screen, const PipelineResult& job, const Logger& logger);
  StatusLine(const StatusLine&) = delete;
  StatusLine& operator=(const StatusLine&) = delete;
  ~StatusLine() { erase(); }

  bool is_shown() const { return is_shown_; }
  void update();
  void erase() { screen_.set_status({}); }
  /// Shorter work has no line.
  bool has_run_long() const;
  /// Once the job has ended: prints how, and what it read.
  void summarise();

 private:
  Screen& screen_;
  const PipelineResult& job_;
  const bool is_shown_;
  const std::chrono::steady_clock::time_point began_ = std::chrono::steady_clock::now();
  size_t updates_ = 0;
  /// Of the last seconds, oldest first.
  std::deque<std::shared_ptr<const JobStatus>> recent_;
};

}  // namespace millrace::monitor
