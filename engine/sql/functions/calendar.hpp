#pragma once

#include <millrace/engine/sql/expr/expr.hpp>
#include <millrace/windowing/time.hpp>

// The proleptic Gregorian calendar, over days and microseconds since 1970.

namespace millrace::sql {

inline constexpr int64_t kNanosPerMicro = 1000;
/// In microseconds.
inline constexpr int64_t kMillisecond = 1000;
inline constexpr int64_t kSecond = 1000 * kMillisecond;
inline constexpr int64_t kMinute = 60 * kSecond;
inline constexpr int64_t kHour = 60 * kMinute;
inline constexpr int64_t kDay = 24 * kHour;

/// From 0 up to `divisor`, which is positive.
constexpr int64_t floor_mod(int64_t value, int64_t divisor) {
  return (value % divisor) + (value % divisor < 0 ? divisor : 0);
}

struct CivilDay {
  int64_t year = 1970;
  int64_t month = 1;
  int64_t day = 1;

  static CivilDay of(int64_t days);
  /// The first of the month that is so many after January of the year 0.
  static CivilDay of_months(int64_t months) { return {floor_div(months, 12), floor_mod(months, 12) + 1, 1}; }

  /// The day may be past the end of its month.
  int64_t days() const;
  int64_t months() const { return (year * 12) + month - 1; }
  int64_t days_in_month() const { return of_months(months() + 1).days() - of_months(months()).days(); }
};

/// Monday is 1.
constexpr int64_t iso_weekday(int64_t days) { return floor_mod(days + 3, 7) + 1; }

/// Keeps the day of the month, or takes the last if there is none such. Throws BadRecord on overflow.
int64_t add_months(int64_t micros, int64_t months);

/// Those up to `millennium` are lengths of time, and the others only fields.
enum class TimeUnit : uint8_t {
  microsecond,
  millisecond,
  second,
  minute,
  hour,
  day,
  week,
  month,
  quarter,
  year,
  decade,
  century,
  millennium,
  dow,
  isodow,
  doy,
  isoyear,
  epoch,
};

std::optional<TimeUnit> find_unit(std::string_view name);
/// Of an argument that names one, up to `last`. Throws GraphError.
TimeUnit unit_of(const Expr& argument, TimeUnit last = TimeUnit::millennium);
/// The argument as a call holds it.
ExprPtr unit_constant(TimeUnit unit);
/// In microseconds up to a week, and from a month on in months.
int64_t length_of(TimeUnit unit);

/// What EXTRACT gives.
int64_t extract(TimeUnit field, int64_t micros);

}  // namespace millrace::sql
