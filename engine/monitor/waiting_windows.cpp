#include <millrace/engine/monitor/answers.hpp>
#include <millrace/engine/monitor/figures.hpp>
#include <millrace/engine/monitor/screen.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <set>

namespace millrace::monitor {

namespace {

using Level = Answer::Level;

/// An input that has been caught up for less is merely between two records.
constexpr Seconds kSilence(3);
constexpr const char* kOwnWatermark =
    "The source makes its own watermark, so only it can move that while an input is quiet; --idleTimeout does not.";

/// Follows one node's watermark upstream, to what keeps it from passing that node's next window.
class Trace {
 public:
  Trace(const Outline& outline, const Interval& interval, const NodeStatus& waiter)
      : outline_(outline), interval_(interval), status_(interval.later), due_(waiter.next_timer + Duration(1)) {
    const Timestamp watermark = waiter.input_watermark;
    answer_.details.push_back(fmt::format("{} fires next when its watermark reaches {}. {}", name(waiter), when(due_),
                                          !is_instant(watermark) ? "It has none yet."
                                          : watermark < due_
                                              ? fmt::format("It is {} short of that.", rough_span(due_ - watermark))
                                              : "It has."));
    if (waiter.is_paused) {
      blame_pause(waiter);
    } else if (watermark >= due_) {
      conclude(Level::notice, waiter, name(waiter) + " is firing the windows that are due.");
    } else {
      for (const NodeStatus* node = &slowest_producer(waiter); !explain(*node);) node = &slowest_producer(*node);
    }
  }

  const Answer& answer() const { return answer_; }

 private:
  const std::string& name(const NodeStatus& node) const { return outline_.name(node.transform); }
  std::string when(Timestamp time) const { return clock_text(time, status_.now); }

  void conclude(Level level, const NodeStatus& node, std::string headline, std::string advice = {}) {
    answer_.level = level;
    answer_.transform = node.transform;
    answer_.headline = std::move(headline);
    answer_.advice = std::move(advice);
  }

  const NodeStatus& slowest_producer(const NodeStatus& node) const {
    const auto is_slower = [&](TransformId a, TransformId b) {
      return node_of(status_, a).output_watermark < node_of(status_, b).output_watermark;
    };
    return node_of(status_, *std::min_element(node.producers.begin(), node.producers.end(), is_slower));
  }

  std::vector<const NodeStatus*> upstream_of(const NodeStatus& node) const {
    std::set<TransformId> wanted{node.transform};
    std::vector<const NodeStatus*> found;
    for (auto other = status_.nodes.rbegin(); other != status_.nodes.rend(); ++other) {
      if (!wanted.contains(other->transform)) continue;
      wanted.insert(other->producers.begin(), other->producers.end());
      found.push_back(&*other);
    }
    return found;
  }

  /// False if the cause lies further upstream.
  bool explain(const NodeStatus& node) {
    if (node.is_paused) {
      blame_pause(node);
    } else if (node.is_bounded) {
      blame_finite(node);
    } else if (node.event_time) {
      explain_event_time(node, *node.event_time);
    } else if (node.input_watermark < due_ && !node.producers.empty()) {
      return false;
    } else if (node.stage.inputs.empty()) {
      blame_hold(node);
    } else {
      const auto is_earlier = [](const InputStatus& a, const InputStatus& b) { return a.event_time < b.event_time; };
      blame_input(node, node, *std::min_element(node.stage.inputs.begin(), node.stage.inputs.end(), is_earlier));
    }
    return true;
  }

  void blame_pause(const NodeStatus& node) {
    conclude(Level::notice, node, name(node) + " is paused, because a transform downstream is full.",
             "See the bottleneck.");
  }

  void blame_finite(const NodeStatus& node) {
    conclude(Level::notice, node, fmt::format("The finite input from {} is not complete yet.", name(node)));
    answer_.details.emplace_back("Finite input may come in any order, so it holds every window open until it ends.");
  }

  void blame_hold(const NodeStatus& node) {
    std::string reason = node.stage.hold_reason;
    if (reason.empty())
      reason = node.is_source ? "may still deliver earlier records" : "has earlier results still to give";
    conclude(Level::notice, node, fmt::format("{} holds the watermark back: it {}.", name(node), reason));
    if (is_instant(node.hold)) answer_.details.push_back(fmt::format("Its hold is at {}.", when(node.hold)));
    for (const TransformId side : node.side_producers) {
      if (!has_finished(node_of(status_, side)))
        answer_.advice = fmt::format("See why its side input, from {}, is not ready.", outline_.name(side));
    }
  }

  void explain_event_time(const NodeStatus& node, const NodeStatus::EventTime& rule) {
    if (rule.follows_clock) {
      const Timestamp then = due_ + rule.max_delay.value_or(Duration());
      return conclude(Level::fine, node,
                      fmt::format("Nothing is stuck: the watermark follows the clock, and gets there in {}.",
                                  rough_span(then - status_.now)));
    }
    if (rule.deciding_source) {
      const NodeStatus& source = node_of(status_, *rule.deciding_source);
      const auto input = std::find_if(source.stage.inputs.begin(), source.stage.inputs.end(),
                                      [&](const InputStatus& other) { return other.id == rule.deciding_input; });
      if (input != source.stage.inputs.end()) return blame_input(node, source, *input);
      return blame_input(node, source, {.name = name(source), .event_time = node.output_watermark + *rule.max_delay});
    }
    for (const NodeStatus* other : upstream_of(node)) {
      if (other->is_bounded && !has_finished(*other)) return blame_finite(*other);
      if (other != &node && !other->stage.hold_reason.empty()) return blame_hold(*other);
    }
    conclude(Level::notice, node, fmt::format("{} has seen no record that is late enough.", name(node)));
  }

  /// `clock` makes the watermark, and goes by that input of `source`.
  void blame_input(const NodeStatus& clock, const NodeStatus& source, const InputStatus& input) {
    const Duration delay = clock.event_time ? *clock.event_time->max_delay : Duration();
    const Timestamp needed = due_ + delay;
    const std::string input_name = show(input.name).text;
    const bool has_backlog = input.backlog.value_or(0) > 0;
    const bool is_silent = input.quiet_for && *input.quiet_for >= kSilence;
    const bool is_moving =
        !is_silent && node_of(interval_.earlier, clock.transform).output_watermark < clock.output_watermark;
    answer_.input = input.id;
    answer_.details.push_back(fmt::format(
        "{} {}, and must reach {}{}.", input_name,
        is_instant(input.event_time) ? "has reached " + when(input.event_time) : "has given no event time yet",
        when(needed), delay > Duration() ? ", since records may be " + duration_text(delay) + " out of order" : ""));
    if (has_backlog)
      answer_.details.push_back(fmt::format("It has {} unread.", backlog_text(*input.backlog, input.unit)));

    const InputStatus* ahead = furthest_input(clock);
    const bool holds_others = ahead != nullptr && ahead != &input && ahead->event_time >= needed;
    if (holds_others) {
      answer_.details.push_back(fmt::format("{} is at {} already.", show(ahead->name).text, when(ahead->event_time)));
    }
    if (source.is_paused) {
      blame_pause(source);
    } else if (holds_others && (has_backlog || is_moving)) {
      conclude(
          Level::notice, source, input_name + " is behind the other inputs, and holds the watermark back.",
          has_backlog ? "The window fires when it has been read that far." : "Look at its writer, and at its clock.");
    } else if (holds_others) {
      blame_stalled(clock, source, input);
    } else if (has_backlog || is_moving) {
      conclude(Level::fine, source, "Nothing is stuck: event time has not got there yet.");
      answer_.input.reset();
    } else {
      conclude(Level::notice, source, "No input has a record that is late enough.",
               clock.event_time ? idle_advice() : kOwnWatermark);
    }
  }

  void blame_stalled(const NodeStatus& clock, const NodeStatus& source, const InputStatus& input) {
    const std::string input_name = show(input.name).text;
    if (!input.quiet_for) {
      return conclude(Level::trouble, source, input_name + " has stalled, and holds the watermark back.",
                      "It is not known to be caught up, so it is waited for. Look for a server that does not answer, "
                      "or a transaction that is left open.");
    }
    std::string advice = "Look at its writer.";
    if (clock.event_time) {
      advice += fmt::format(" An input that has been quiet for {} is left out, and the window then fires.",
                            duration_text(clock.event_time->idle_after));
    } else {
      advice += std::string(" ") + kOwnWatermark;
    }
    conclude(Level::trouble, source,
             fmt::format("{} has been quiet for {}, and holds the watermark back.", input_name,
                         rough_span(*input.quiet_for)),
             advice);
  }

  std::string idle_advice() const {
    if (!status_.idle_timeout) return "With --idleTimeout, the clock closes windows once all input is quiet.";
    return fmt::format("The clock takes over once all input has been quiet for {}.",
                       duration_text(*status_.idle_timeout));
  }

  const InputStatus* furthest_input(const NodeStatus& clock) const {
    const InputStatus* furthest = nullptr;
    for (const NodeStatus* node : upstream_of(clock)) {
      for (const InputStatus& input : node->stage.inputs) {
        if (is_instant(input.event_time) && (furthest == nullptr || input.event_time > furthest->event_time))
          furthest = &input;
      }
    }
    return furthest;
  }

  const Outline& outline_;
  const Interval& interval_;
  const JobStatus& status_;
  Timestamp due_;
  Answer answer_;
};

Answer nothing_waits(const JobStatus& status) {
  if (status.is_bounded) {
    return {.headline = "The input is finite, so windows fire when all of it has been read."};
  }
  Answer answer{.headline = "No window is waiting."};
  if (Totals(status).records_read == 0) answer.details.emplace_back("No record has been read yet.");
  for (const RejectStatus& group : status.rejects) {
    answer.level = Level::notice;
    answer.details.push_back(fmt::format("{} has rejected {} as {}.", show(group.transform).text,
                                         counted(group.count, "record"), group.late ? "late" : "bad"));
  }
  return answer;
}

}  // namespace

std::vector<Answer> explain_windows(const Outline& outline, const Interval& interval) {
  if (std::optional<Answer> answer = explain_standstill(outline, interval.later)) return {std::move(*answer)};
  std::vector<Answer> answers;
  for (const NodeStatus& node : interval.later.nodes) {
    if (node.is_bounded || node.producers.empty() || has_finished(node) || !is_instant(node.next_timer)) continue;
    const Trace trace(outline, interval, node);
    const auto has_same_cause = [&](const Answer& other) { return other.headline == trace.answer().headline; };
    if (std::none_of(answers.begin(), answers.end(), has_same_cause)) answers.push_back(trace.answer());
  }
  if (answers.empty()) return {nothing_waits(interval.later)};
  std::stable_sort(answers.begin(), answers.end(), [](const Answer& a, const Answer& b) { return a.level > b.level; });
  return answers;
}

}  // namespace millrace::monitor
