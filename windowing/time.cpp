#include <millrace/windowing/time.hpp>

#include <array>
#include <cstdio>
#include <ctime>
#include <utility>

namespace millrace {

std::string to_string(Timestamp time) {
  const Duration since_epoch(time.millis());
  const auto seconds = std::chrono::floor<std::chrono::seconds>(since_epoch);
  const std::time_t whole = seconds.count();
  std::tm utc{};
  gmtime_r(&whole, &utc);
  std::array<char, 96> text{};
  const int size = std::snprintf(text.data(), text.size(), "%04d-%02d-%02dT%02d:%02d:%02d.%03dZ", utc.tm_year + 1900,
                                 utc.tm_mon + 1, utc.tm_mday, utc.tm_hour, utc.tm_min, utc.tm_sec,
                                 static_cast<int>((since_epoch - seconds).count()));
  return {text.data(), static_cast<size_t>(size)};
}

std::string duration_text(Duration span) {
  constexpr std::array<std::pair<int64_t, const char*>, 4> kUnits{
      {{86'400'000, "d"}, {3'600'000, "h"}, {60'000, "min"}, {1000, "s"}}};
  for (const auto& [millis, name] : kUnits) {
    if (span.count() != 0 && span.count() % millis == 0) return std::to_string(span.count() / millis) + name;
  }
  return std::to_string(span.count()) + "ms";
}

}  // namespace millrace
