#pragma once

#include <array>
#include <chrono>
#include <compare>
#include <cstdint>
#include <string>

namespace millrace {

/// Binary data, where a std::string would mean text.
struct Bytes {
  std::string data;

  auto operator<=>(const Bytes&) const = default;
};

/// The exact number unscaled / 10^scale, of at most 38 digits. As with Java's BigDecimal, 1.5 and 1.50 are different
/// values, and so different keys.
struct Decimal {
  static constexpr int kMaxDigits = 38;

  __extension__ __int128 unscaled = 0;
  int32_t scale = 0;

  bool operator==(const Decimal&) const = default;
};

/// `exponent` is from 0 to Decimal::kMaxDigits.
inline decltype(Decimal::unscaled) power_of_ten(int64_t exponent) {
  static constexpr auto kPowers = [] {
    std::array<decltype(Decimal::unscaled), Decimal::kMaxDigits + 1> powers{1};
    for (size_t i = 1; i < powers.size(); ++i) powers[i] = powers[i - 1] * 10;
    return powers;
  }();
  return kPowers[exponent];
}

/// A day of the calendar, in no time zone.
using Date = std::chrono::sys_days;

/// A time on the clock, in no time zone.
struct TimeOfDay {
  std::chrono::nanoseconds since_midnight{};

  auto operator<=>(const TimeOfDay&) const = default;
};

/// An instant as a Row holds it.
using Instant = std::chrono::sys_time<std::chrono::microseconds>;

}  // namespace millrace
