#pragma once

#include <millrace/windowing/time.hpp>

#include <string>

namespace millrace {

/// The half-open span of event time [start, end). The default is the global window.
struct Window {
  Timestamp start = Timestamp::min();
  Timestamp end = Timestamp::max() - std::chrono::days(1) + Duration(1);

  static constexpr Window global() { return {}; }
  constexpr bool is_global() const { return *this == global(); }
  /// The window's last instant. It closes when the watermark is past this.
  constexpr Timestamp max_timestamp() const { return Timestamp::from_millis(end.millis() - 1); }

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
