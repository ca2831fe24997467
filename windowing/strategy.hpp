#pragma once

#include <millrace/windowing/time.hpp>
#include <millrace/windowing/trigger.hpp>
#include <millrace/windowing/window.hpp>
#include <millrace/windowing/window_fn.hpp>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>

namespace millrace {

/// Whether a pane holds only what is new since the last one, or everything so far.
enum class AccumulationMode : uint8_t { discarding, accumulating };
/// The timestamp of a pane: the last instant of its window, or the earliest or latest of its new elements.
enum class TimestampCombiner : uint8_t { end_of_window, earliest, latest };
/// Whether a window's last pane is emitted even if it has nothing new.
enum class ClosingBehavior : uint8_t { fire_if_non_empty, fire_always };
/// Whether a window's on-time pane is emitted even if it has nothing new.
enum class OnTimeBehavior : uint8_t { fire_always, fire_if_non_empty };

/// How a collection is cut into windows, and when a grouping emits them. The defaults are Beam's.
struct WindowingStrategy {
  WindowFn window_fn;
  Trigger trigger;
  Duration allowed_lateness{};
  AccumulationMode accumulation_mode = AccumulationMode::discarding;
  TimestampCombiner timestamp_combiner = TimestampCombiner::end_of_window;
  ClosingBehavior closing_behavior = ClosingBehavior::fire_if_non_empty;
  OnTimeBehavior on_time_behavior = OnTimeBehavior::fire_always;
  /// A grouping has merged these windows, so the next one leaves them as they are.
  bool already_merged = false;
  /// A grouping accepts a trigger that can finish early. Elements that come after that are rejected.
  bool allows_unsafe_trigger = false;
  /// Whether the user chose these, here or upstream. Some triggers may not be used with the defaults.
  bool lateness_specified = false;
  bool accumulation_mode_specified = false;

  /// Once the watermark is past this, the window takes no more elements and its state is dropped.
  Timestamp expiry(Window window) const {
    return std::min(window.max_timestamp() + allowed_lateness, Window::global().max_timestamp());
  }

  bool needs_merging() const { return window_fn.is_merging() && !already_merged; }

  /// Whether each key and window gives exactly one pane, PaneInfo::only(), as soon as the watermark is past its end.
  bool has_single_panes() const;
  /// Whether, on top of that, the pane is stamped with the window's last instant and no windows merge.
  bool fires_once() const;

  /// The strategy of a grouping's output.
  WindowingStrategy after_grouping() const;

  /// Each gives the text of an error, or nothing if the strategy is fit for the purpose.
  std::optional<std::string> why_not_groupable(bool bounded) const;
  std::optional<std::string> why_not_flattenable_with(const WindowingStrategy& other) const;
};

/// Stable, and complete in everything that affects results.
std::string to_string(const WindowingStrategy& strategy);

}  // namespace millrace
