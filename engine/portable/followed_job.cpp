#include <millrace/engine/base/error.hpp>
#include <millrace/engine/portable/followed_job.hpp>
#include <millrace/engine/portable/monitoring_infos.hpp>

#include <algorithm>

namespace millrace::portable {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

std::string_view first_line(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
  return text.substr(0, text.find_first_of("\r\n"));
}

/// What follows `lead` and then `end`, as the message follows "instruction 7" and ": ".
std::optional<std::string_view> after(std::string_view text, std::string_view lead, std::string_view end) {
  const size_t start = text.find(lead);
  const size_t stop = start == kNowhere ? kNowhere : text.find(end, start + lead.size());
  if (stop == kNowhere) return std::nullopt;
  return first_line(text.substr(stop + end.size()));
}

std::string_view without_class_names(std::string_view line) {
  for (size_t colon = 0; (colon = line.find(": ")) != kNowhere; line.remove_prefix(colon + 2)) {
    const std::string_view name = line.substr(0, colon);
    if (!name.ends_with("Exception") || name.find('.') == kNowhere || name.find(' ') != kNowhere) break;
  }
  return line;
}

}  // namespace

std::string cause_in(std::string_view report) {
  // How Java's runners and Prism pass on what a worker said.
  if (const auto said = after(report, "SDK harness for instruction ", ": ")) return std::string(*said);
  if (const auto said = after(report, "bundle inst", " failed:")) return std::string(*said);
  constexpr std::string_view kCause = "\nCaused by: ";
  if (const size_t root = report.rfind(kCause); root != kNowhere) report.remove_prefix(root + kCause.size());
  return std::string(without_class_names(first_line(report)));
}

FollowedJob::FollowedJob(const Graph& graph, const PipelineOptions& options)
    : is_bounded_(graph.is_bounded()), logger_(options.log_level, options.log_sink) {
  for (const TransformNode& transform : graph.transforms) transforms_.push_back(transform.name);
}

void FollowedJob::start() {
  const std::lock_guard lock(mutex_);
  thread_ = std::thread([this] { run(); });
}

void FollowedJob::finish() {
  if (!thread_.joinable()) return;
  cancel();
  JobOutcome::release(thread_);
}

void FollowedJob::run() {
  JobState outcome = JobState::failed;
  std::exception_ptr failure;
  try {
    outcome = follow();
  } catch (...) {
    failure = std::current_exception();
  }
  outcome_.announce(outcome, failure);
}

void FollowedJob::drain() {
  if (!is_bounded_) ask(Request::drain);
}

void FollowedJob::ask(Request request) {
  abandonment_.request_stop();
  const std::lock_guard lock(mutex_);
  if (request <= request_) return;
  request_ = request;
  is_woken_ = true;
  changed_.notify_all();
}

void FollowedJob::wake() {
  const std::lock_guard lock(mutex_);
  is_woken_ = true;
  changed_.notify_all();
}

FollowedJob::Request FollowedJob::pause(Duration timeout) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, timeout, [&] { return is_woken_; });
  is_woken_ = false;
  return request_;
}

void FollowedJob::set_metrics(MetricResults metrics) {
  const std::lock_guard lock(mutex_);
  metrics_ = std::move(metrics);
}

MetricResults FollowedJob::metrics() const {
  const std::lock_guard lock(mutex_);
  return metrics_;
}

RejectCounts FollowedJob::rejects() const {
  const MetricFilter filter{.name_space = std::string(kRejectsNamespace)};
  const std::lock_guard lock(mutex_);
  return {static_cast<uint64_t>(metrics_.counter("bad", filter)),
          static_cast<uint64_t>(metrics_.counter("late", filter))};
}

void FollowedJob::fail(std::string_view report) const {
  const std::string cause = cause_in(report);
  for (const std::string& name : transforms_) {
    if (!cause.starts_with(name + ": ")) continue;
    try {
      throw Error(cause.substr(name.size() + 2));
    } catch (const Error& nested) {
      throw JobError(name, nested.what());
    }
  }
  throw Error(cause.empty() ? "the job failed, and its runner did not say why" : cause);
}

}  // namespace millrace::portable
