#include <millrace/engine/schema/scalar_text.hpp>
#include <millrace/engine/schema/try_parse.hpp>
#include <millrace/engine/sql/functions/decimal.hpp>

namespace millrace::sql {

namespace {

__extension__ using Magnitude = unsigned __int128;

Magnitude magnitude_of(Int128 value) { return static_cast<Magnitude>(value < 0 ? -value : value); }

struct Division {
  Magnitude quotient;
  Magnitude rest;
};

Division divide(Magnitude dividend, Magnitude divisor) {
  const bool is_short = (dividend | divisor) >> 64 == 0;
  const Magnitude quotient =
      is_short ? static_cast<uint64_t>(dividend) / static_cast<uint64_t>(divisor) : dividend / divisor;
  return {quotient, dividend - (quotient * divisor)};
}

Int128 round_quotient(Division division, Magnitude divisor, bool is_negative, Rounding rounding) {
  const bool goes_out = rounding == Rounding::nearest
                            ? division.rest >= divisor - division.rest
                            : division.rest != 0 && rounding == (is_negative ? Rounding::down : Rounding::up);
  const auto result = static_cast<Int128>(division.quotient + (goes_out ? 1 : 0));
  return is_negative ? -result : result;
}

/// One step of long division. Ten times the rest may not fit, so it is added up.
void append_digit(Division& division, Magnitude divisor) {
  const Magnitude rest = division.rest;
  division = {division.quotient * 10, 0};
  for (int i = 0; i < 10; ++i) {
    division.rest += rest;
    if (division.rest >= divisor) division = {division.quotient + 1, division.rest - divisor};
  }
}

}  // namespace

std::optional<Int128> shift_digits(Int128 value, int64_t places, Rounding rounding) {
  if (places == 0 || value == 0) return value;
  if (places > Decimal::kMaxDigits) return std::nullopt;
  if (places > 0) return multiply_digits(value, power_of_ten(places));
  // Any divisor above twice the greatest value gives the same.
  const Magnitude divisor = places < -Decimal::kMaxDigits ? ~Magnitude{0} : magnitude_of(power_of_ten(-places));
  return round_quotient(divide(magnitude_of(value), divisor), divisor, value < 0, rounding);
}

std::optional<Int128> divide_digits(Int128 dividend, int places, Int128 divisor) {
  const auto shifted = shift_digits(dividend, places);
  Division division = divide(magnitude_of(shifted.value_or(dividend)), magnitude_of(divisor));
  for (int i = 0; !shifted && i < places; ++i) {
    if (!fits_digits(static_cast<Int128>(division.quotient), Decimal::kMaxDigits - 1)) return std::nullopt;
    append_digit(division, magnitude_of(divisor));
  }
  const Int128 result =
      round_quotient(division, magnitude_of(divisor), (dividend < 0) != (divisor < 0), Rounding::nearest);
  return fits_digits(result, Decimal::kMaxDigits) ? std::optional(result) : std::nullopt;
}

double decimal_to_real(Int128 digits, int scale) {
  // Both are exact as doubles, so their quotient is rounded once.
  if (magnitude_of(digits) >> 53 == 0 && scale <= 18) {
    return static_cast<double>(static_cast<int64_t>(digits)) /
           static_cast<double>(static_cast<int64_t>(power_of_ten(scale)));
  }
  return *try_parse_real(to_string(Decimal{digits, scale}));
}

}  // namespace millrace::sql
