#pragma once

#include <millrace/engine/schema/kind.hpp>

#include <cstdint>
#include <optional>

namespace millrace {

/// An instant with the range and the precision of every timestamp type, to convert between them and text.
struct Moment {
  static constexpr int64_t kNanosPerSecond = 1'000'000'000;

  int64_t seconds = 0;
  /// From 0 to 999,999,999.
  int64_t nanos = 0;

  /// `count` ticks after 1970, each `tick` nanoseconds long. Throws Error if the seconds overflow.
  static Moment from_ticks(int64_t count, int64_t tick);
  Moment floor(TimePrecision precision) const {
    return {seconds, precision == TimePrecision::millis   ? nanos - nanos % 1'000'000
                     : precision == TimePrecision::micros ? nanos - nanos % 1000
                                                          : nanos};
  }
  /// Rounds down. Empty on overflow.
  std::optional<int64_t> ticks(int64_t tick) const;
};

}  // namespace millrace
