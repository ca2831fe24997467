#pragma once

#include <cstdint>

namespace millrace {

/// Which firing of its window an element came from. The default is that of elements that were never grouped.
struct PaneInfo {
  enum class Timing : uint8_t { early, on_time, late, unknown };

  Timing timing = Timing::unknown;
  bool is_first = true;
  bool is_last = true;
  int64_t index = 0;
  /// Counts the panes that are not early; -1 for an early one.
  int64_t on_time_index = 0;

  /// The pane of a window that fires exactly once.
  static constexpr PaneInfo only() { return {.timing = Timing::on_time}; }
  constexpr bool operator==(const PaneInfo&) const = default;
};

}  // namespace millrace
