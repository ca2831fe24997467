#include <millrace/engine/base/error.hpp>
#include <millrace/engine/base/wording.hpp>
#include <millrace/engine/options/quantities.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <limits>
#include <optional>
#include <span>

namespace millrace {
namespace {

using Wide = __int128_t;

struct Scale {
  std::string_view symbol;
  int64_t size;
};

constexpr int64_t kSecond = 1'000'000'000;

// Largest first. Of two equal units, the first is printed.
constexpr std::array<Scale, 8> kTimeUnits{{{"d", 86'400 * kSecond},
                                           {"h", 3'600 * kSecond},
                                           {"m", 60 * kSecond},
                                           {"min", 60 * kSecond},
                                           {"s", kSecond},
                                           {"ms", 1'000'000},
                                           {"us", 1'000},
                                           {"ns", 1}}};
constexpr std::array<Scale, 10> kSizeUnits{{{"TiB", int64_t{1} << 40},
                                            {"TB", 1'000'000'000'000},
                                            {"GiB", 1 << 30},
                                            {"GB", 1'000'000'000},
                                            {"MiB", 1 << 20},
                                            {"MB", 1'000'000},
                                            {"KiB", 1 << 10},
                                            {"KB", 1'000},
                                            {"B", 1},
                                            {"", 1}}};

[[noreturn]] void refuse(std::string_view text, std::string_view cause) {
  throw OptionError(fmt::format("\"{}\" {}", printable(text), cause));
}

/// Removes and returns the start of `text`, up to `end`.
std::string_view take(std::string_view& text, size_t end) {
  const std::string_view head = text.substr(0, end);
  text.remove_prefix(head.size());
  return head;
}

/// Takes one number and its unit from `text`. Gives nothing if there is none, or it is not whole in the smallest unit.
std::optional<Wide> take_term(std::string_view& text, std::span<const Scale> units) {
  constexpr size_t kMaxDigits = 22;  // Times the largest unit, this leaves room in 128 bits.
  constexpr std::string_view kDigits = "0123456789";
  const std::string_view whole = take(text, text.find_first_not_of(kDigits));
  std::string_view fraction;
  if (text.starts_with('.')) fraction = take(text, text.find_first_not_of(kDigits, 1)).substr(1);
  take(text, text.find_first_not_of(' '));
  const std::string symbol(take(text, text.find_first_of("0123456789._- ")));
  take(text, text.find_first_not_of(' '));

  const auto unit = std::find_if(units.begin(), units.end(),
                                 [&](const Scale& scale) { return fold_name(scale.symbol) == fold_name(symbol); });
  const std::string digits = std::string(whole).append(fraction);
  if (digits.empty() || digits.size() > kMaxDigits || unit == units.end()) return std::nullopt;
  Wide amount = 0;
  for (const char digit : digits) amount = amount * 10 + (digit - '0');
  amount *= unit->size;
  for (size_t i = 0; i < fraction.size(); ++i, amount /= 10) {
    if (amount % 10 != 0) return std::nullopt;
  }
  return amount;
}

std::string format_in(Wide amount, std::span<const Scale> units) {
  const auto unit =
      std::find_if(units.begin(), units.end(), [&](const Scale& scale) { return amount % scale.size == 0; });
  return amount == 0 ? "0" : fmt::format("{}{}", amount / unit->size, unit->symbol);
}

}  // namespace

ByteSize parse_size(std::string_view text) {
  std::string_view rest = text;
  const std::optional<Wide> bytes = take_term(rest, kSizeUnits);
  if (!bytes || !rest.empty()) refuse(text, "is not a whole number of bytes, such as 4096, 128MiB or 2GB");
  if (*bytes > std::numeric_limits<uint64_t>::max()) refuse(text, "is too large");
  return {static_cast<uint64_t>(*bytes)};
}

std::string to_string(ByteSize size) { return format_in(size.bytes, kSizeUnits); }

int64_t parse_duration(std::string_view text, std::chrono::nanoseconds tick) {
  if (text == "0") return 0;
  std::string_view rest = text;
  Wide nanos = 0;
  do {
    const std::optional<Wide> term = take_term(rest, kTimeUnits);
    if (!term) refuse(text, "is not a duration, such as 100ms, 5s, 1h30m or 2d");
    nanos += *term;
    if (nanos / tick.count() > std::numeric_limits<int64_t>::max()) refuse(text, "is too long");
  } while (!rest.empty());
  if (nanos % tick.count() != 0) refuse(text, "is not a multiple of " + format_duration(1, tick));
  return static_cast<int64_t>(nanos / tick.count());
}

std::string format_duration(int64_t count, std::chrono::nanoseconds tick) {
  return format_in(Wide{count} * tick.count(), kTimeUnits);
}

}  // namespace millrace
