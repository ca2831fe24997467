#pragma once

#include <cstdint>
#include <string_view>

namespace millrace::sql::syntax {

/// What an INTERVAL counts.
struct Unit {
  std::string_view name;
  bool counts_months;
  /// In months or microseconds.
  int64_t size;
};

/// Those that TO may join stand together, from the largest to the smallest.
inline constexpr Unit kUnits[] = {
    {"YEAR", true, 12},
    {"MONTH", true, 1},
    {"DAY", false, 86'400'000'000},
    {"HOUR", false, 3'600'000'000},
    {"MINUTE", false, 60'000'000},
    {"SECOND", false, 1'000'000},
    {"QUARTER", true, 3},
    {"WEEK", false, 604'800'000'000},
    {"MILLISECOND", false, 1'000},
    {"MICROSECOND", false, 1},
};

/// `word` is in upper case, and may be a plural. Null if it is no unit.
constexpr const Unit* find_unit(std::string_view word) {
  if (word.ends_with('S')) word.remove_suffix(1);
  for (const Unit& unit : kUnits) {
    if (unit.name == word) return &unit;
  }
  return nullptr;
}

}  // namespace millrace::sql::syntax
