#pragma once

#include <millrace/windowing/window_fn.hpp>

#include <cctz/civil_time.h>
#include <cctz/time_zone.h>

#include <cstdint>
#include <string>

namespace millrace {

/// The boundaries of CalendarWindows: the start of day `origin`, and of every `step` units before and after it.
/// Private to windowing/.
class WindowFn::Calendar {
 public:
  enum class Unit : uint8_t { days, months };

  Unit unit = Unit::days;
  int64_t step = 1;
  cctz::civil_day origin;
  cctz::time_zone zone = cctz::utc_time_zone();

  Window window_of(Timestamp time) const;
  std::string describe() const;

 private:
  int64_t boundary_millis(int64_t index) const;
};

}  // namespace millrace
