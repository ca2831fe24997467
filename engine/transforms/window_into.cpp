#include <millrace/engine/transforms/flatten.hpp>
#include <millrace/engine/transforms/window_into.hpp>

namespace millrace {

namespace {

void check_settings(const WindowingStrategy& strategy, const GraphBuilder& builder) {
  const bool is_global = strategy.window_fn.kind() == WindowFn::Kind::global;
  const bool has_trigger = strategy.trigger != Trigger();
  if (has_trigger && !is_global && !strategy.lateness_specified) {
    builder.refuse("the trigger " + to_string(strategy.trigger) +
                   " needs to know how long windows stay open; add .with_allowed_lateness(...), which may be 0s");
  }
  const bool takes_late_data = !is_global && strategy.allowed_lateness > Duration(0);
  if ((has_trigger || takes_late_data) && !strategy.accumulation_mode_specified) {
    builder.refuse(
        "with a trigger or an allowed lateness a window can fire more than once; add .discarding_fired_panes() or "
        ".accumulating_fired_panes()");
  }
}

}  // namespace

template <class Setting, class Value>
WindowInto WindowInto::with(Setting WindowInto::* setting, Value value) const {
  WindowInto changed = *this;
  changed.*setting = std::move(value);
  return changed;
}

WindowInto WindowInto::triggering(Trigger trigger) const { return with(&WindowInto::trigger_, std::move(trigger)); }
WindowInto WindowInto::with_allowed_lateness(Duration lateness) const { return with(&WindowInto::lateness_, lateness); }
WindowInto WindowInto::discarding_fired_panes() const { return with(&WindowInto::mode_, AccumulationMode::discarding); }
WindowInto WindowInto::accumulating_fired_panes() const {
  return with(&WindowInto::mode_, AccumulationMode::accumulating);
}
WindowInto WindowInto::with_timestamp_combiner(TimestampCombiner combiner) const {
  return with(&WindowInto::timestamp_combiner_, combiner);
}
WindowInto WindowInto::with_closing_behavior(ClosingBehavior behavior) const {
  return with(&WindowInto::closing_behavior_, behavior);
}
WindowInto WindowInto::with_on_time_behavior(OnTimeBehavior behavior) const {
  return with(&WindowInto::on_time_behavior_, behavior);
}
WindowInto WindowInto::allowing_unsafe_trigger() const { return with(&WindowInto::allows_unsafe_trigger_, true); }

WindowingStrategy WindowInto::applied_to(WindowingStrategy strategy) const {
  if (window_fn_) {
    strategy.window_fn = *window_fn_;
    strategy.already_merged = false;
  }
  if (trigger_) {
    strategy.trigger = *trigger_;
    strategy.allows_unsafe_trigger = false;
  }
  strategy.allows_unsafe_trigger |= allows_unsafe_trigger_;
  strategy.allowed_lateness = std::max(strategy.allowed_lateness, lateness_.value_or(Duration(0)));
  strategy.lateness_specified |= lateness_.has_value();
  strategy.accumulation_mode = mode_.value_or(strategy.accumulation_mode);
  strategy.accumulation_mode_specified |= mode_.has_value();
  strategy.timestamp_combiner = timestamp_combiner_.value_or(strategy.timestamp_combiner);
  strategy.closing_behavior = closing_behavior_.value_or(strategy.closing_behavior);
  strategy.on_time_behavior = on_time_behavior_.value_or(strategy.on_time_behavior);
  return strategy;
}

AnyCollection WindowInto::define(const AnyCollection& input) const {
  GraphBuilder& builder = input.builder();
  CollectionNode output = input.node();
  output.windowing = applied_to(output.windowing);
  if (!output.has_event_time && output.windowing.window_fn.kind() != WindowFn::Kind::global) {
    builder.refuse(
        "this endless input has no event time, so no window would close; apply WithTimestamps or WithArrivalTime "
        "first");
  }
  if (lateness_ && *lateness_ < Duration(0)) {
    builder.refuse("the allowed lateness cannot be negative: " + duration_text(*lateness_));
  }
  check_settings(output.windowing, builder);
  std::string payload = to_string(output.windowing);
  const CollectionId id = builder.add_collection(std::move(output));
  builder.define({.urn = urn::kWindowInto,
                  .payload = std::move(payload),
                  .inputs = {input.id()},
                  .outputs = {id},
                  .implementation = detail::pass_through(window_fn_ ? WindowUse::replaces : WindowUse::ignores)});
  return {builder, id};
}

}  // namespace millrace
