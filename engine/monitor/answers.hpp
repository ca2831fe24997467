#pragma once

#include <millrace/engine/monitor/outline.hpp>
#include <millrace/engine/monitor/readings.hpp>

// The two questions that operators ask, answered in words from what a job did in the last seconds.

namespace millrace::monitor {

struct Answer {
  enum class Level : uint8_t { fine, notice, trouble };

  Level level = Level::fine;
  std::string headline;
  /// Sentences.
  std::vector<std::string> details;
  /// What to do, if anything.
  std::string advice;
  /// What it is about: a transform, and perhaps the id of one of its inputs.
  std::optional<TransformId> transform;
  std::optional<uint64_t> input;
};

/// Why windows have not fired: one answer for each cause, the worst first, and at least one.
std::vector<Answer> explain_windows(const Outline& outline, const Interval& interval);
Answer find_bottleneck(const Outline& outline, const Interval& interval);

/// The answer to both, if the job has ended or a step is stuck.
std::optional<Answer> explain_standstill(const Outline& outline, const JobStatus& status);

/// "12.3 MB" or "450 records".
std::string backlog_text(uint64_t backlog, InputStatus::Unit unit);
const char* name_of(JobState state);

}  // namespace millrace::monitor
