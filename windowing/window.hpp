#pragma once

#include <millrace/windowing/time.hpp>

#include <string>

namespace millrace {

/// The half-open span of event time [start, end). The default is the global window.
struct Window {
  Timestamp start = Timestamp::min();
  Timestamp end = Timestamp::max() - std::chrono::days(1) + Duration(1);

  static constexpr Window global() { return {}; }
  /// The part of the span between two counts of milliseconds that lies inside the global window.
  static constexpr Window within_global(int64_t from, int64_t to) {
    return {std::max(Timestamp::from_millis(from), global().start), std::min(Timestamp::from_millis(to), global().end)};
  }
  constexpr bool is_global() const { return *this == global(); }
  /// The window's last instant. It closes when the watermark is past this.
  constexpr Timestamp max_timestamp() const { return Timestamp::from_millis(end.millis() - 1); }
  /// Windows that only touch do not overlap.
  constexpr bool overlaps(Window other) const { return start < other.end && other.start < end; }
  /// The smallest window that holds both.
  constexpr Window span(Window other) const { return {std::min(start, other.start), std::max(end, other.end)}; }

  constexpr bool operator==(const Window&) const = default;
  /// Windows sort in the order in which they close.
  constexpr std::strong_ordering operator<=>(const Window& other) const {
    return end != other.end ? end <=> other.end : start <=> other.start;
  }
};

/// "[start, end)" or "GlobalWindow".
inline std::string to_string(const Window& window) {
  return window.is_global() ? "GlobalWindow" : "[" + to_string(window.start) + ", " + to_string(window.end) + ")";
}

}  // namespace millrace
