#pragma once

#include <cstdint>

namespace millrace {

/// What a field holds.
enum class Kind : uint8_t {
  boolean,
  int8,
  int16,
  int32,
  int64,
  uint64,
  float32,
  float64,
  string,
  bytes,
  decimal,
  date,
  time,
  timestamp,
  array,
  map,
  row,
};

constexpr bool is_scalar(Kind kind) { return kind < Kind::array; }
constexpr bool is_integer(Kind kind) { return kind >= Kind::int8 && kind <= Kind::uint64; }

constexpr bool is_number(Kind kind) { return (kind >= Kind::int8 && kind <= Kind::float64) || kind == Kind::decimal; }

/// How many digits of a second a timestamp field keeps when it is encoded.
enum class TimePrecision : uint8_t { millis, micros, nanos };

}  // namespace millrace
