#include <millrace/windowing/trigger.hpp>

#include <algorithm>
#include <stdexcept>

namespace millrace {
namespace {

using Kind = Trigger::Kind;

std::string call(const std::string& name, const std::vector<Trigger>& arguments) {
  std::string text;
  for (const Trigger& argument : arguments) text += (text.empty() ? "" : ", ") + to_string(argument);
  return name + "(" + text + ")";
}

std::string watermark_text(const std::vector<Trigger>& phases) {
  std::string text = "AfterWatermark::past_end_of_window()";
  if (!phases.empty() && (phases[0].kind() != Kind::never || phases.size() == 1)) {
    text += call(".with_early_firings", {phases[0]});
  }
  return phases.size() == 2 ? text + call(".with_late_firings", {phases[1]}) : text;
}

std::string processing_time_text(const std::vector<Trigger::TimeStep>& steps) {
  std::string text = "AfterProcessingTime::past_first_element_in_pane()";
  for (const Trigger::TimeStep& step : steps) {
    text += step.kind == Trigger::TimeStep::Kind::delay ? ".plus_delay_of(" : ".aligned_to(";
    text += duration_text(step.amount) + (step.offset == Timestamp() ? "" : ", " + to_string(step.offset)) + ")";
  }
  return text;
}

}  // namespace

Trigger::Trigger(Kind kind, std::vector<Trigger> children) : kind_(kind), children_(std::move(children)) {
  if (children_.empty() && (kind == Kind::after_first || kind == Kind::after_all || kind == Kind::after_each)) {
    throw std::invalid_argument(to_string(*this) + " needs at least one trigger");
  }
}

Trigger Trigger::continuation() const {
  if (kind_ == Kind::after_count) return AfterPane::element_count_at_least(1);
  if (kind_ == Kind::after_processing_time) return {Kind::after_synchronized_processing_time, {}};
  Trigger result = *this;
  for (Trigger& child : result.children_) child = child.continuation();
  if (kind_ == Kind::after_each) return Repeatedly::forever(AfterFirst::of(result.children_));
  return kind_ == Kind::or_finally ? Repeatedly::forever(result) : result;
}

bool Trigger::may_finish() const {
  const auto finishes = [](const Trigger& child) { return child.may_finish(); };
  switch (kind_) {
    case Kind::default_trigger:
    case Kind::repeatedly:
    case Kind::never:
    case Kind::always:
      return false;
    case Kind::after_watermark:
      return children_.size() < 2;
    case Kind::after_each:
      return std::all_of(children_.begin(), children_.end(), finishes);
    default:
      return true;
  }
}

AfterWatermark AfterWatermark::with_early_firings(Trigger early) const {
  std::vector<Trigger> phases = children();
  phases.resize(std::max<size_t>(phases.size(), 1));
  phases[0] = std::move(early);
  return AfterWatermark(std::move(phases));
}

AfterWatermark AfterWatermark::with_late_firings(Trigger late) const {
  return AfterWatermark({children().empty() ? Never::ever() : children()[0], std::move(late)});
}

AfterProcessingTime AfterProcessingTime::then(TimeStep step) const {
  AfterProcessingTime result = *this;
  result.time_steps_.push_back(step);
  return result;
}

AfterProcessingTime AfterProcessingTime::plus_delay_of(Duration delay) const {
  if (delay < Duration(0)) {
    throw std::invalid_argument("the delay of a trigger cannot be negative: " + duration_text(delay));
  }
  return then({.kind = TimeStep::Kind::delay, .amount = delay});
}

AfterProcessingTime AfterProcessingTime::aligned_to(Duration period, Timestamp offset) const {
  if (period <= Duration(0)) {
    throw std::invalid_argument("a trigger can only be aligned to a positive period, not " + duration_text(period));
  }
  return then({.kind = TimeStep::Kind::align, .amount = period, .offset = offset});
}

Trigger AfterPane::element_count_at_least(int64_t count) {
  if (count < 1) {
    throw std::invalid_argument("the element count of a trigger must be at least 1, not " + std::to_string(count));
  }
  Trigger result(Kind::after_count, {});
  result.count_ = count;
  return result;
}

std::string to_string(const Trigger& trigger) {
  const std::vector<Trigger>& children = trigger.children();
  switch (trigger.kind()) {
    case Kind::after_watermark:
      return watermark_text(children);
    case Kind::after_count:
      return "AfterPane::element_count_at_least(" + std::to_string(trigger.count()) + ")";
    case Kind::after_processing_time:
      return processing_time_text(trigger.time_steps());
    case Kind::after_synchronized_processing_time:
      return "AfterSynchronizedProcessingTime";
    case Kind::repeatedly:
      return call("Repeatedly::forever", children);
    case Kind::after_first:
      return call("AfterFirst::of", children);
    case Kind::after_all:
      return call("AfterAll::of", children);
    case Kind::after_each:
      return call("AfterEach::in_order", children);
    case Kind::or_finally:
      return to_string(children[0]) + call(".or_finally", {children[1]});
    case Kind::never:
      return "Never::ever()";
    case Kind::always:
      return "Always::fire()";
    case Kind::default_trigger:
      break;
  }
  return "DefaultTrigger";
}

}  // namespace millrace
