#include <millrace/engine/base/progress.hpp>
#include <millrace/engine/monitor/answers.hpp>
#include <millrace/engine/monitor/figures.hpp>
#include <millrace/engine/monitor/status_line.hpp>

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

namespace millrace::monitor {

namespace {

using Parts = std::vector<std::string>;

constexpr std::chrono::seconds kLongWork(1);
constexpr size_t kUpdatesPerLine = 3;
constexpr size_t kLinesAveraged = 10;
constexpr Duration kPatience(60);

/// Whether the job writes to the terminal other than through the screen, or the user types input there.
bool terminal_is_taken(const JobStatus& status) {
  const auto prints = [](const NodeStatus& node) { return node.prints; };
  const auto reads = [](const NodeStatus& node) {
    return std::any_of(node.stage.inputs.begin(), node.stage.inputs.end(),
                       [](const InputStatus& input) { return input.name == kStandardInputName; });
  };
  const auto& nodes = status.nodes;
  return (isatty(STDOUT_FILENO) != 0 && std::any_of(nodes.begin(), nodes.end(), prints)) ||
         (isatty(STDIN_FILENO) != 0 && std::any_of(nodes.begin(), nodes.end(), reads));
}

bool can_be_seen() {
  // What reads the pipe may write to the same terminal.
  struct stat output{};
  const bool is_piped = fstat(STDOUT_FILENO, &output) == 0 && (S_ISFIFO(output.st_mode) || S_ISSOCK(output.st_mode));
  return !is_piped && Screen::can_redraw(STDERR_FILENO);
}

bool is_in_background() {
  const pid_t foreground = tcgetpgrp(STDERR_FILENO);
  return foreground > 0 && foreground != getpgrp();
}

std::string bar_of(const Progress& progress, Seconds elapsed) {
  constexpr int kWidth = 24;
  const double share = std::min(static_cast<double>(progress.done) / static_cast<double>(progress.expected), 1.0);
  std::string bar = fmt::format("[{:<{}}] {}% read", std::string(static_cast<size_t>(share * kWidth), '#'), kWidth,
                                static_cast<int>(100 * share));
  if (share == 0 || share == 1) return bar;
  return bar + ", " + rough_span(std::chrono::ceil<std::chrono::seconds>(elapsed * ((1 - share) / share))) + " left";
}

std::string line_of(const Interval& interval, const Progress& progress) {
  const JobStatus& status = interval.later;
  const Totals totals(status);
  Parts parts;
  if (status.is_bounded && progress.expected > 0) {
    parts.push_back(bar_of(progress, status.elapsed));
  } else {
    parts.push_back("running for " + rough_span(std::chrono::floor<std::chrono::seconds>(status.elapsed)));
  }
  if (status.stall && status.stall->duration >= kLongStep)
    return parts[0] + " | in one step for " + rough_span(status.stall->duration);
  const auto read = static_cast<double>(totals.records_read - Totals(interval.earlier).records_read);
  parts.push_back(counted(totals.records_read, "record"));
  if (interval.length() > Seconds()) parts.back() += ", " + rough_count(interval.per_second(read)) + "/s";
  if (totals.rejected > 0) parts.push_back(rough_count(static_cast<double>(totals.rejected)) + " rejected");
  if (!status.is_bounded) {
    if (totals.lag) parts.push_back("watermark " + rough_span(*totals.lag) + " behind");
    if (totals.backlog_bytes > 0)
      parts.push_back("backlog " + backlog_text(totals.backlog_bytes, InputStatus::Unit::bytes));
    if (totals.backlog_records > 0)
      parts.push_back("backlog " + backlog_text(totals.backlog_records, InputStatus::Unit::records));
  }
  return fmt::to_string(fmt::join(parts, " | "));
}

}  // namespace

StatusLine::StatusLine(Screen& screen, const PipelineResult& job, const Logger& logger)
    : screen_(screen), job_(job), is_shown_(logger.enabled(LogLevel::info) && can_be_seen()) {}

bool StatusLine::has_run_long() const { return std::chrono::steady_clock::now() - began_ >= kLongWork; }

void StatusLine::update() {
  if (!is_shown_ || !has_run_long() || updates_++ % kUpdatesPerLine != 0) return;
  const std::shared_ptr<const JobStatus> status = job_.status(kPatience);
  if (!status) return;
  if (is_in_background()) return screen_.forget_status();
  if (terminal_is_taken(*status)) return erase();
  recent_.push_back(status);
  if (recent_.size() > kLinesAveraged) recent_.pop_front();
  screen_.set_status(line_of({*recent_.front(), *status}, Progress::of(job_.metrics())));
}

void StatusLine::summarise() {
  erase();
  if (!is_shown_ || is_in_background()) return;
  const Seconds elapsed = std::chrono::steady_clock::now() - began_;
  Parts parts;
  if (const std::shared_ptr<const JobStatus> status = job_.status()) {
    const uint64_t records = Totals(*status).records_read;
    parts.push_back(counted(records, "record") + " read");
    if (const int64_t bytes = Progress::of(job_.metrics()).expected; bytes > 0 && status->state == JobState::done)
      parts.back() += " from " + rough_size(static_cast<double>(bytes));
    if (has_run_long()) parts.push_back(rough_count(static_cast<double>(records) / elapsed.count()) + "/s");
  }
  const RejectCounts rejects = job_.rejects();
  if (rejects.bad > 0) parts.push_back(fmt::format("{} bad", rejects.bad));
  if (rejects.late > 0) parts.push_back(fmt::format("{} late", rejects.late));
  const std::string line =
      fmt::format("{} {} {}{}{}\n", name_of(job_.state()), job_.state() == JobState::done ? "in" : "after",
                  rough_span(elapsed), parts.empty() ? "" : ": ", fmt::join(parts, ", "));
  screen_.above([&] { std::fputs(line.c_str(), stderr); });
}

}  // namespace millrace::monitor
