#include <millrace/engine/monitor/answers.hpp>
#include <millrace/engine/monitor/figures.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <numeric>

namespace millrace::monitor {

namespace {

using Level = Answer::Level;

/// Fewer samples than this gives say nothing.
constexpr Seconds kLeastSampled(0.5);
/// Of the time: for a stage to be full, for all lanes to be busy, and for one to be.
constexpr double kMostlyFull = 0.5;
constexpr double kMostlyBusy = 0.7;
constexpr double kOneBusy = 0.8;
/// Lanes that get less of a processor than this while they are busy are waiting.
constexpr double kComputing = 0.25;

class Search {
 public:
  Search(const Outline& outline, const Interval& interval)
      : outline_(outline), interval_(interval), status_(interval.later), before_(interval.earlier), after_(status_) {
    for (size_t i = 0; i < status_.nodes.size(); ++i) paces_.push_back(interval.pace(i));
    ranking_.resize(paces_.size());
    std::iota(ranking_.begin(), ranking_.end(), 0);
    std::stable_sort(ranking_.begin(), ranking_.end(),
                     [&](size_t a, size_t b) { return paces_[a].busy > paces_[b].busy; });
    load_ = interval.share(after_.busy - before_.busy);
    busy_lanes_ = load_ * static_cast<double>(status_.lanes);
  }

  Answer answer() const {
    const bool is_saturated = load_ >= kMostlyBusy || (busy_lanes_ >= kOneBusy && !has_caught_up());
    // A stage is also full while it feeds slow transforms, whose time then shows.
    if (is_saturated) return blame_busiest();
    for (size_t i = paces_.size(); i-- > 0;) {
      if (paces_[i].full >= kMostlyFull) return blame_full(i);
    }
    Answer answer{.headline = "None: the job is waiting for input.", .details = {load_sentence()}};
    if (load_ >= 0.01) answer.details.push_back(fmt::format("{} takes the most.", name(ranking_[0])));
    return answer;
  }

 private:
  const std::string& name(size_t index) const { return outline_.name(status_.nodes[index].transform); }

  bool has_caught_up() const {
    const auto is_quiet = [](const InputStatus& input) { return input.quiet_for.has_value(); };
    return std::all_of(status_.nodes.begin(), status_.nodes.end(), [&](const NodeStatus& node) {
      if (has_finished(node)) return true;
      return !node.is_bounded && std::all_of(node.stage.inputs.begin(), node.stage.inputs.end(), is_quiet);
    });
  }

  std::string load_sentence() const {
    return fmt::format("Its {} {} busy {} of the time.", counted(status_.lanes, "thread"),
                       status_.lanes == 1 ? "is" : "are", percent(load_));
  }

  Answer blame_busiest() const {
    const size_t top = ranking_[0];
    Answer answer{
        .level = Level::notice,
        .headline = fmt::format("{} takes {} of the job's time.", name(top), percent(paces_[top].busy / load_)),
        .details = {load_sentence()},
        .transform = status_.nodes[top].transform};
    if (ranking_.size() > 1 && paces_[ranking_[1]].busy >= 0.1 * load_) {
      answer.details.push_back(
          fmt::format("Next is {}, with {}.", name(ranking_[1]), percent(paces_[ranking_[1]].busy / load_)));
    }
    add_backlog(answer);
    const double cores = interval_.per_second((status_.process_cpu - interval_.earlier.process_cpu).count());
    if (cores < kComputing * busy_lanes_) {
      answer.details.push_back(
          fmt::format("The process uses only {:.2f} cores, so that time is mostly waiting.", cores));
      answer.advice =
          "If it calls a service, declare it blocking, so that many calls run at once. Otherwise the disk, the reader "
          "of its output or other processes slow it down.";
    } else if (load_ < kMostlyBusy) {
      answer.advice =
          "More threads will not help until the work divides: look for a single input or a very frequent key.";
    } else {
      answer.advice = "Make it cheaper, give it fewer records, or give the job more cores.";
    }
    return answer;
  }

  Answer blame_full(size_t index) const {
    const NodeStatus& node = status_.nodes[index];
    Answer answer{
        .level = Level::notice,
        .headline = fmt::format("{} holds its input back {} of the time.", name(index), percent(paces_[index].full)),
        .details = {load_sentence()},
        .advice =
            "Speed up what it waits for: the server, disk or reader behind it. A blocking function "
            "can also be given more threads.",
        .transform = node.transform};
    if (!node.stage.hold_reason.empty()) answer.details.push_back(fmt::format("It {}.", node.stage.hold_reason));
    for (const TransformId side : node.side_producers) {
      if (!has_finished(node_of(status_, side)))
        answer.advice = fmt::format("See why its side input, from {}, is not ready.", outline_.name(side));
    }
    add_backlog(answer);
    return answer;
  }

  void add_backlog(Answer& answer) const {
    const auto add = [&](uint64_t before, uint64_t after, InputStatus::Unit unit) {
      if (after == 0 || status_.is_bounded) return;
      const double change = interval_.per_second(static_cast<double>(after) - static_cast<double>(before));
      std::string trend = change > 0 ? ", and growing" : "";
      if (change < 0) trend = ", and will be gone in " + rough_span(Seconds(static_cast<double>(after) / -change));
      answer.details.push_back(fmt::format("The backlog is {}{}.", backlog_text(after, unit), trend));
      if (change > 0) answer.level = Level::trouble;
    };
    add(before_.backlog_bytes, after_.backlog_bytes, InputStatus::Unit::bytes);
    add(before_.backlog_records, after_.backlog_records, InputStatus::Unit::records);
    if (status_.has_spilled) answer.details.emplace_back("State has spilled to disk; --memoryLimit sets when it does.");
  }

  const Outline& outline_;
  const Interval& interval_;
  const JobStatus& status_;
  Totals before_;
  Totals after_;
  std::vector<Pace> paces_;
  /// Indexes of nodes, the busiest first.
  std::vector<size_t> ranking_;
  double load_ = 0;
  double busy_lanes_ = 0;
};

}  // namespace

const char* name_of(JobState state) {
  constexpr std::array kNames{"running", "done", "failed", "cancelled", "stopped"};
  return kNames.at(static_cast<size_t>(state));
}

std::string backlog_text(uint64_t backlog, InputStatus::Unit unit) {
  return unit == InputStatus::Unit::bytes ? rough_size(static_cast<double>(backlog)) : counted(backlog, "record");
}

std::optional<Answer> explain_standstill(const Outline& outline, const JobStatus& status) {
  if (status.state != JobState::running) {
    return Answer{.level = status.state == JobState::failed ? Level::trouble : Level::fine,
                  .headline = fmt::format("The job has ended: {}.", name_of(status.state))};
  }
  if (!status.stall || status.stall->duration < kLongStep) return std::nullopt;
  const std::string span = rough_span(status.stall->duration);
  Answer answer{.level = Level::trouble,
                .details = {"Nothing else moves meanwhile, and the figures here stand still."}};
  if (status.stall->transforms.empty()) {
    answer.headline = fmt::format("The job has been waiting for {} outside its transforms.", span);
    answer.advice =
        "It is probably reading or writing a checkpoint. Look at the job directory's disk, and at the sinks.";
    return answer;
  }
  std::vector<std::string_view> names;
  names.reserve(status.stall->transforms.size());
  for (const TransformId transform : status.stall->transforms) names.emplace_back(outline.name(transform));
  answer.headline =
      fmt::format("The job has been in one step for {}, and is now in {}.", span, fmt::join(names, " and "));
  answer.advice = "If it calls a service, declare it blocking. If it reads or writes, look at the other end.";
  answer.transform = status.stall->transforms[0];
  return answer;
}

Answer find_bottleneck(const Outline& outline, const Interval& interval) {
  if (std::optional<Answer> answer = explain_standstill(outline, interval.later)) return std::move(*answer);
  if (interval.later.sampled - interval.earlier.sampled < kLeastSampled) return {.headline = "Measuring."};
  return Search(outline, interval).answer();
}

}  // namespace millrace::monitor
