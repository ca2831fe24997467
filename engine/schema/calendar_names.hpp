#pragma once

#include <array>
#include <string_view>

namespace millrace {

inline constexpr std::array<std::string_view, 12> kMonthNames{"january",   "february", "march",    "april",
                                                              "may",       "june",     "july",     "august",
                                                              "september", "october",  "november", "december"};
inline constexpr std::array<std::string_view, 7> kWeekdayNames{"monday", "tuesday",  "wednesday", "thursday",
                                                               "friday", "saturday", "sunday"};

}  // namespace millrace
