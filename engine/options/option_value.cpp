#include <millrace/engine/base/error.hpp>
#include <millrace/engine/base/wording.hpp>
#include <millrace/engine/options/option_value.hpp>

#include <fmt/format.h>

#include <charconv>
#include <cmath>

namespace millrace {
namespace {

template <std::floating_point T>
T parse_number(std::string_view text) {
  T value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || std::isnan(value)) {
    throw OptionError(fmt::format("\"{}\" is not a number, such as 0.25 or 1e6", printable(text)));
  }
  return value;
}

}  // namespace

__int128_t detail::parse_integer(std::string_view text, __int128_t min, __int128_t max) {
  const bool negative = text.starts_with('-');
  const std::string_view digits = text.substr(negative || text.starts_with('+') ? 1 : 0);
  uint64_t magnitude = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), magnitude);
  if (error == std::errc::invalid_argument || end != digits.data() + digits.size()) {
    throw OptionError(fmt::format("\"{}\" is not a whole number", printable(text)));
  }
  const __int128_t value = negative ? -__int128_t{magnitude} : __int128_t{magnitude};
  if (error != std::errc() || value < min || value > max) {
    throw OptionError(fmt::format("{} is not from {} to {}", text, min, max));
  }
  return value;
}

size_t detail::parse_choice(std::string_view text, std::span<const char* const> choices) {
  for (size_t i = 0; i < choices.size(); ++i) {
    if (text == choices[i]) return i;
  }
  for (size_t i = 0; i < choices.size(); ++i) {
    if (fold_name(text) == fold_name(choices[i])) return i;
  }
  throw OptionError(fmt::format("\"{}\" is not one of {}{}", printable(text), fmt::join(choices, ", "),
                                did_you_mean(text, std::vector<std::string>(choices.begin(), choices.end()))));
}

std::string detail::join_choices(std::span<const char* const> choices) {
  return fmt::format("{}", fmt::join(choices, "|"));
}

bool OptionValue<bool>::parse(std::string_view text) {
  constexpr std::array kChoices{"false", "true", "no", "yes", "0", "1"};
  return detail::parse_choice(text, kChoices) % 2 == 1;
}

char OptionValue<char>::parse(std::string_view text) {
  if (text == "\\t") return '\t';
  if (text.size() != 1) throw OptionError(fmt::format("\"{}\" is not one ASCII character", printable(text)));
  return text.front();
}

double OptionValue<double>::parse(std::string_view text) { return parse_number<double>(text); }
std::string OptionValue<double>::format(double value) { return fmt::format("{}", value); }

float OptionValue<float>::parse(std::string_view text) { return parse_number<float>(text); }
std::string OptionValue<float>::format(float value) { return fmt::format("{}", value); }

}  // namespace millrace
