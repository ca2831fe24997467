#include <millrace/windowing/strategy.hpp>

namespace millrace {

bool WindowingStrategy::has_single_panes() const {
  const bool at_the_end = trigger == Trigger() || trigger == AfterWatermark::past_end_of_window();
  const bool expires_at_the_end = allowed_lateness == Duration(0) || window_fn.kind() == WindowFn::Kind::global;
  return at_the_end && expires_at_the_end;
}

bool WindowingStrategy::fires_once() const {
  return has_single_panes() && !needs_merging() && timestamp_combiner == TimestampCombiner::end_of_window;
}

WindowingStrategy WindowingStrategy::after_grouping() const {
  WindowingStrategy result = *this;
  result.trigger = trigger.continuation();
  result.already_merged = window_fn.is_merging();
  return result;
}

std::optional<std::string> WindowingStrategy::why_not_groupable(bool bounded) const {
  if (!bounded && window_fn.kind() == WindowFn::Kind::global && trigger == Trigger()) {
    return "an endless collection in the global window would never be emitted; apply WindowInto first, with windows "
           "that end or with a trigger";
  }
  const bool finishes_at_expiry = trigger.kind() == Trigger::Kind::after_watermark && allowed_lateness == Duration(0);
  if (trigger.may_finish() && !finishes_at_expiry && !allows_unsafe_trigger) {
    return "the trigger " + to_string(trigger) +
           " can finish before its window expires, which would shut out every later element; wrap it in "
           "Repeatedly::forever, or use AfterWatermark with late firings";
  }
  return std::nullopt;
}

std::optional<std::string> WindowingStrategy::why_not_flattenable_with(const WindowingStrategy& other) const {
  if (window_fn != other.window_fn) {
    return "the inputs have different windows: " + to_string(window_fn) + " and " + to_string(other.window_fn);
  }
  if (trigger != other.trigger) {
    return "the inputs have different triggers: " + to_string(trigger) + " and " + to_string(other.trigger);
  }
  return std::nullopt;
}

std::string to_string(const WindowingStrategy& strategy) {
  std::string text = to_string(strategy.window_fn);
  if (strategy.already_merged) text += ", already merged";
  if (strategy.trigger != Trigger()) text += ", triggering " + to_string(strategy.trigger);
  if (strategy.allowed_lateness != Duration(0)) text += ", lateness " + duration_text(strategy.allowed_lateness);
  if (strategy.accumulation_mode == AccumulationMode::accumulating) text += ", accumulating";
  if (strategy.timestamp_combiner == TimestampCombiner::earliest) text += ", earliest timestamp";
  if (strategy.timestamp_combiner == TimestampCombiner::latest) text += ", latest timestamp";
  if (strategy.closing_behavior == ClosingBehavior::fire_always) text += ", empty last panes";
  if (strategy.on_time_behavior == OnTimeBehavior::fire_if_non_empty) text += ", no empty on-time panes";
  return text;
}

}  // namespace millrace
