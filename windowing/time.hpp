#pragma once

#include <algorithm>
#include <chrono>
#include <compare>
#include <cstdint>
#include <string>

namespace millrace {

using Duration = std::chrono::milliseconds;

/// An instant of event time or processing time: milliseconds since 1970, within Beam's range.
class Timestamp {
 public:
  constexpr Timestamp() = default;
  template <class Unit>
  constexpr Timestamp(std::chrono::sys_time<Unit> time)  // NOLINT(google-explicit-constructor)
      : millis_(std::chrono::floor<Duration>(time).time_since_epoch().count()) {}

  static constexpr Timestamp from_millis(int64_t millis) { return std::chrono::sys_time<Duration>(Duration(millis)); }
  static constexpr Timestamp min() { return from_millis(-kLimit); }
  /// The end of time. A watermark reaches it when its input is complete.
  static constexpr Timestamp max() { return from_millis(kLimit); }

  constexpr int64_t millis() const { return millis_; }
  constexpr auto operator<=>(const Timestamp&) const = default;

  /// Sums stop at min() and max().
  friend constexpr Timestamp operator+(Timestamp time, Duration span) {
    return from_millis(std::clamp(time.millis_ + bounded(span), -kLimit, kLimit));
  }
  friend constexpr Timestamp operator-(Timestamp time, Duration span) { return time + Duration(-bounded(span)); }
  friend constexpr Duration operator-(Timestamp a, Timestamp b) { return Duration(a.millis_ - b.millis_); }

 private:
  static constexpr int64_t kLimit = 9223372036854775;
  static constexpr int64_t bounded(Duration span) { return std::clamp<int64_t>(span.count(), -2 * kLimit, 2 * kLimit); }

  int64_t millis_ = 0;
};

/// ISO 8601 in UTC, as Beam prints it: 2015-05-17T10:05:00.000Z.
std::string to_string(Timestamp time);
/// In the largest unit that is exact: 250ms, 90s, 5min, 2h, 1d.
std::string duration_text(Duration span);

/// Division that rounds down, so that times before 1970 fall on the same grid as those after. `divisor` is positive.
constexpr int64_t floor_div(int64_t value, int64_t divisor) { return value / divisor - (value % divisor < 0 ? 1 : 0); }

}  // namespace millrace

namespace mr = millrace;  // NOLINT(misc-unused-alias-decls)
