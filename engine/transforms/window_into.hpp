#pragma once

#include <millrace/engine/model/pcollection.hpp>

#include <optional>

namespace millrace {

/// Puts each element into the windows that its timestamp falls in. Groupings downstream then work per window.
/// Every setting that it does not name is inherited from its input.
class WindowInto {
 public:
  /// Keeps the input's windows, and changes only how they fire.
  WindowInto() = default;
  explicit WindowInto(WindowFn window_fn) : window_fn_(std::move(window_fn)) {}

  /// Needs an accumulation mode and, outside the global window, an allowed lateness.
  WindowInto triggering(Trigger trigger) const;
  /// How long after its end a window takes elements; above zero it needs an accumulation mode. The input's lateness
  /// counts instead if that is larger.
  WindowInto with_allowed_lateness(Duration lateness) const;
  /// Each pane holds what came since the last one.
  WindowInto discarding_fired_panes() const;
  /// Each pane holds all that the window has had.
  WindowInto accumulating_fired_panes() const;
  WindowInto with_timestamp_combiner(TimestampCombiner combiner) const;
  WindowInto with_closing_behavior(ClosingBehavior behavior) const;
  WindowInto with_on_time_behavior(OnTimeBehavior behavior) const;
  /// Lets groupings accept a trigger that can finish before its window expires. Later elements are rejected as late.
  WindowInto allowing_unsafe_trigger() const;

  template <class T>
  PCollection<T> expand(const PCollection<T>& input) const {
    return PCollection<T>(define(input));
  }
  AnyCollection expand(const AnyCollection& input) const { return define(input); }

 private:
  template <class Setting, class Value>
  WindowInto with(Setting WindowInto::* setting, Value value) const;
  WindowingStrategy applied_to(WindowingStrategy strategy) const;
  AnyCollection define(const AnyCollection& input) const;

  std::optional<WindowFn> window_fn_;
  std::optional<Trigger> trigger_;
  std::optional<Duration> lateness_;
  std::optional<AccumulationMode> mode_;
  std::optional<TimestampCombiner> timestamp_combiner_;
  std::optional<ClosingBehavior> closing_behavior_;
  std::optional<OnTimeBehavior> on_time_behavior_;
  bool allows_unsafe_trigger_ = false;
};

}  // namespace millrace
