#include <millrace/engine/monitor/figures.hpp>

#include <fmt/core.h>

#include <array>
#include <cmath>

namespace millrace::monitor {

namespace {

std::string scaled(double value, std::string_view gap) {
  constexpr std::array kPrefixes{"", "k", "M", "G", "T", "P", "E"};
  size_t power = 0;
  for (; value >= 999.5 && power + 1 < kPrefixes.size(); ++power) value /= 1000;
  return fmt::format("{:.3g}{}{}", power == 0 ? std::round(10 * value) / 10 : value, gap, kPrefixes[power]);
}

}  // namespace

std::string rough_count(double count) { return scaled(count, ""); }

std::string rough_size(double bytes) { return scaled(std::round(bytes), " ") + 'B'; }

std::string rough_span(Seconds span) {
  const double seconds = std::max(span.count(), 0.0);
  if (seconds < 0.9995) return fmt::format("{:.0f}ms", 1000 * seconds);
  if (seconds < 9.95) return fmt::format("{:.2g}s", seconds);
  const int64_t whole = std::llround(seconds);
  const auto pair = [](int64_t count, int64_t ratio, const char* large, const char* small) {
    return fmt::format("{}{}", count / ratio, large) +
           (count % ratio == 0 ? "" : fmt::format(" {}{}", count % ratio, small));
  };
  if (whole < 60) return fmt::format("{}s", whole);
  if (whole < 3600) return pair(whole, 60, "min", "s");
  return whole < 86'400 ? pair(whole / 60, 60, "h", "min") : pair(whole / 3600, 24, "d", "h");
}

std::string clock_text(Timestamp time, Timestamp now) {
  std::string text = to_string(time);
  const size_t date = text.find('T');
  const bool is_today = to_string(now).starts_with(text.substr(0, date));
  text[date] = ' ';
  if (is_today) text.erase(0, date + 1);
  text.resize(text.size() - (text.ends_with(".000Z") ? 5 : 1));
  return text + " UTC";
}

std::string counted(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", rough_count(static_cast<double>(count)), noun, count == 1 ? "" : "s");
}

std::string percent(double share) { return fmt::format("{:.0f}%", 100 * std::clamp(share, 0.0, 1.0)); }

}  // namespace millrace::monitor
