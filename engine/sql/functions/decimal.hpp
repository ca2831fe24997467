#pragma once

#include <millrace/engine/schema/scalars.hpp>
#include <millrace/engine/sql/data/type.hpp>

#include <optional>

// Exact arithmetic on the digits of decimals, which number at most 38.

namespace millrace::sql {

/// `nearest` takes a half away from zero.
enum class Rounding : uint8_t { nearest, toward_zero, down, up };

/// The digits of an integer or a decimal.
inline Int128 digits_of(Cell cell, bool is_integer) { return is_integer ? cell.integer() : cell.wide(); }
inline bool fits_64_bits(Int128 value) { return value == static_cast<int64_t>(value); }
inline bool fits_digits(Int128 value, int digits) {
  return value < power_of_ten(digits) && value > -power_of_ten(digits);
}

/// Each of these is empty if the result has more than 38 digits.
inline std::optional<Int128> multiply_digits(Int128 a, Int128 b) {
  if (fits_64_bits(a) && fits_64_bits(b)) [[likely]]
    return Int128{static_cast<int64_t>(a)} * static_cast<int64_t>(b);
  if (__builtin_mul_overflow(a, b, &a) || !fits_digits(a, Decimal::kMaxDigits)) return std::nullopt;
  return a;
}
/// value * 10^places.
std::optional<Int128> shift_digits(Int128 value, int64_t places, Rounding rounding = Rounding::nearest);
/// dividend * 10^places / divisor, to the nearest. `places` is not negative, and `divisor` is not 0.
std::optional<Int128> divide_digits(Int128 dividend, int places, Int128 divisor);

/// The nearest double.
double decimal_to_real(Int128 digits, int scale);

}  // namespace millrace::sql
