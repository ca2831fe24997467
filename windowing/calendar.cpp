#include <millrace/windowing/calendar.hpp>

#include <algorithm>
#include <stdexcept>

namespace millrace {
namespace {

int64_t checked_count(int count) {
  constexpr int kMost = 1'000'000;
  if (count < 1 || count > kMost) {
    throw std::invalid_argument("CalendarWindows: the number of days, weeks, months or years must be from 1 to " +
                                std::to_string(kMost) + ", not " + std::to_string(count));
  }
  return count;
}

}  // namespace

int64_t WindowFn::Calendar::boundary_millis(int64_t index) const {
  cctz::civil_day day = origin + index * step;
  if (unit == Unit::months) {
    const cctz::civil_month month = cctz::civil_month(origin) + index * step;
    day = std::min(cctz::civil_day(month) + (origin.day() - 1), cctz::civil_day(month + 1) - 1);
  }
  return Timestamp(cctz::convert(cctz::civil_second(day), zone)).millis();
}

Window WindowFn::Calendar::window_of(Timestamp time) const {
  const std::chrono::sys_time<Duration> instant{Duration(time.millis())};
  const cctz::civil_day day(cctz::convert(std::chrono::floor<std::chrono::seconds>(instant), zone));
  const int64_t units = unit == Unit::days ? day - origin : cctz::civil_month(day) - cctz::civil_month(origin);
  // The local date is only a first guess: clocks have been set back across midnight, and whole days skipped.
  int64_t index = floor_div(units, step);
  while (boundary_millis(index) > time.millis()) --index;
  while (boundary_millis(index + 1) <= time.millis()) ++index;
  return Window::within_global(boundary_millis(index), boundary_millis(index + 1));
}

std::string WindowFn::Calendar::describe() const {
  return "CalendarWindows(" + std::to_string(step) + (unit == Unit::days ? " days" : " months") + " from " +
         cctz::format("%Y-%m-%d", cctz::convert(cctz::civil_second(origin), cctz::utc_time_zone()),
                      cctz::utc_time_zone()) +
         " in " + zone.name() + ")";
}

CalendarWindows::CalendarWindows(const Calendar& calendar) {
  kind_ = Kind::calendar;
  calendar_ = std::make_shared<const Calendar>(calendar);
}

CalendarWindows CalendarWindows::days(int count) {
  return CalendarWindows({.unit = Calendar::Unit::days, .step = checked_count(count)});
}

CalendarWindows CalendarWindows::weeks(int count, std::chrono::weekday first_day) {
  if (!first_day.ok()) throw std::invalid_argument("CalendarWindows: the first day of the week is not a weekday");
  const cctz::civil_day origin = cctz::civil_day(1970, 1, 1) + (first_day - std::chrono::Thursday).count();
  return CalendarWindows({.unit = Calendar::Unit::days, .step = 7 * checked_count(count), .origin = origin});
}

CalendarWindows CalendarWindows::months(int count) {
  return CalendarWindows({.unit = Calendar::Unit::months, .step = checked_count(count)});
}

CalendarWindows CalendarWindows::years(int count) {
  return CalendarWindows({.unit = Calendar::Unit::months, .step = 12 * checked_count(count)});
}

CalendarWindows CalendarWindows::in_zone(const std::string& zone) const {
  Calendar calendar = *calendar_;
  if (!cctz::load_time_zone(zone, &calendar.zone)) {
    throw std::invalid_argument("CalendarWindows: no time zone \"" + zone +
                                "\" in this system's database (package tzdata); names look like \"Europe/Paris\"");
  }
  return CalendarWindows(calendar);
}

CalendarWindows CalendarWindows::starting_on(std::chrono::year_month_day date) const {
  if (!date.ok()) throw std::invalid_argument("CalendarWindows: the starting date does not exist");
  Calendar calendar = *calendar_;
  calendar.origin = cctz::civil_day(1970, 1, 1) + std::chrono::sys_days(date).time_since_epoch().count();
  return CalendarWindows(calendar);
}

}  // namespace millrace
