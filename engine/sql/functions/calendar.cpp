#include <millrace/engine/base/wording.hpp>
#include <millrace/engine/sql/functions/builtin.hpp>
#include <millrace/engine/sql/functions/calendar.hpp>

#include <algorithm>
#include <chrono>

namespace millrace::sql {

namespace {

namespace chrono = std::chrono;

// The calendar repeats after this long, which brings any day within the years that std::chrono knows.
constexpr int64_t kEraYears = 400;
constexpr int64_t kEraDays = 146'097;

constexpr std::array<std::string_view, 18> kUnitNames{
    "MICROSECOND", "MILLISECOND", "SECOND",  "MINUTE",     "HOUR", "DAY",    "WEEK", "MONTH",   "QUARTER",
    "YEAR",        "DECADE",      "CENTURY", "MILLENNIUM", "DOW",  "ISODOW", "DOY",  "ISOYEAR", "EPOCH"};

int64_t day_of_year(int64_t days) { return days - CivilDay{.year = CivilDay::of(days).year}.days() + 1; }

/// A week belongs to the year of its Thursday.
int64_t thursday_of(int64_t days) { return days - iso_weekday(days) + 4; }

int64_t extract_from_day(TimeUnit field, int64_t days) {
  using enum TimeUnit;
  if (field == dow) return (iso_weekday(days) % 7) + 1;
  if (field == isodow) return iso_weekday(days);
  if (field == doy) return day_of_year(days);
  if (field == week) return (day_of_year(thursday_of(days)) + 6) / 7;
  const CivilDay date = CivilDay::of(field == isoyear ? thursday_of(days) : days);
  if (field == day) return date.day;
  if (field == month) return date.month;
  if (field == quarter) return (date.month + 2) / 3;
  if (field == decade) return floor_div(date.year, 10);
  if (field == century || field == millennium) return floor_div(date.year - 1, length_of(field) / 12) + 1;
  return date.year;
}

}  // namespace

CivilDay CivilDay::of(int64_t days) {
  const chrono::year_month_day date{chrono::sys_days(chrono::days(floor_mod(days, kEraDays)))};
  return {static_cast<int>(date.year()) + (floor_div(days, kEraDays) * kEraYears), static_cast<unsigned>(date.month()),
          static_cast<unsigned>(date.day())};
}

int64_t CivilDay::days() const {
  const auto first = chrono::year(static_cast<int>(floor_mod(year, kEraYears))) / static_cast<int>(month) / 1;
  return chrono::sys_days(first).time_since_epoch().count() + (floor_div(year, kEraYears) * kEraDays) + day - 1;
}

int64_t add_months(int64_t micros, int64_t months) {
  constexpr int64_t kMostMonths = 12'000'000;
  const CivilDay date = CivilDay::of(floor_div(micros, kDay));
  CivilDay moved = CivilDay::of_months(date.months() + std::clamp(months, -kMostMonths, kMostMonths));
  moved.day = date.day <= 28 ? date.day : std::min(date.day, moved.days_in_month());
  return checked_add(checked_multiply(moved.days(), kDay, TypeId::timestamp), floor_mod(micros, kDay),
                     TypeId::timestamp);
}

std::optional<TimeUnit> find_unit(std::string_view name) {
  std::string folded = fold_name(name);
  if (folded.starts_with("sqltsi")) folded.erase(0, 6);
  if (folded.ends_with('s')) folded.pop_back();
  if (folded == "dayofweek" || folded == "dayofyear") folded = folded == "dayofweek" ? "dow" : "doy";
  for (size_t i = 0; i < kUnitNames.size(); ++i) {
    if (fold_name(kUnitNames[i]) == folded) return static_cast<TimeUnit>(i);
  }
  return std::nullopt;
}

TimeUnit unit_of(const Expr& argument, TimeUnit last) {
  const bool is_text = is_text_literal(argument) && !argument.value.cell().is_null();
  const auto unit = is_text ? find_unit(argument.value.cell().text()) : std::nullopt;
  if (unit && *unit <= last) return *unit;
  std::string known;
  for (size_t i = 0; i <= static_cast<size_t>(last); ++i) known.append(i > 0 ? ", " : "").append(kUnitNames.at(i));
  throw GraphError(to_string(argument) + " is not one of the units that suit here: " + known);
}

ExprPtr unit_constant(TimeUnit unit) { return text_constant(kUnitNames.at(static_cast<size_t>(unit))); }

int64_t length_of(TimeUnit unit) {
  constexpr std::array<int64_t, 13> kLengths{1, kMillisecond, kSecond, kMinute, kHour, kDay, 7 * kDay, 1,
                                             3, 12,           120,     1200,    12'000};
  return kLengths.at(static_cast<size_t>(unit));
}

int64_t extract(TimeUnit field, int64_t micros) {
  switch (field) {
    case TimeUnit::microsecond:
      return floor_mod(micros, kMinute);
    case TimeUnit::millisecond:
      return floor_mod(micros, kMinute) / kMillisecond;
    case TimeUnit::second:
      return floor_mod(micros, kMinute) / kSecond;
    case TimeUnit::minute:
      return floor_mod(micros, kHour) / kMinute;
    case TimeUnit::hour:
      return floor_mod(micros, kDay) / kHour;
    case TimeUnit::epoch:
      return floor_div(micros, kSecond);
    default:
      return extract_from_day(field, floor_div(micros, kDay));
  }
}

}  // namespace millrace::sql
