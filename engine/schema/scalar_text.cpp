#include <millrace/engine/base/wording.hpp>
#include <millrace/engine/schema/infinity.hpp>
#include <millrace/engine/schema/scalar_text.hpp>
#include <millrace/engine/schema/try_parse.hpp>

#include <boost/beast/core/detail/base64.hpp>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>

namespace millrace {
namespace {

namespace base64 = boost::beast::detail::base64;
using Wide = decltype(Decimal::unscaled);

constexpr size_t kLongestNumber = 32;
constexpr size_t kLongestQuote = 60;

template <class Number>
void write_number(Number number, Encoder& out) {
  char* const at = out.extend(kLongestNumber);
  out.truncate(out.size() - kLongestNumber +
               static_cast<size_t>(std::to_chars(at, at + kLongestNumber, number).ptr - at));
}

template <class Real>
void write_real(Real number, Encoder& out) {
  if (std::isfinite(number)) return write_number(number, out);
  out.raw(std::isnan(number) ? "NaN" : number > 0 ? "Infinity" : "-Infinity");
}

void write_decimal(const Decimal& number, Encoder& out) {
  constexpr int kDigitsInWord = 18;
  if (number.scale < 0 || number.scale > kDigitsInWord || number.unscaled > INT64_MAX || number.unscaled < -INT64_MAX)
    return out.raw(to_string(number));
  const auto digits = static_cast<uint64_t>(std::abs(static_cast<int64_t>(number.unscaled)));
  const auto unit = static_cast<uint64_t>(power_of_ten(number.scale));
  if (number.unscaled < 0) out.byte('-');
  write_number(digits / unit, out);
  if (number.scale == 0) return;
  // A 1 in front keeps the fraction's leading zeros, and then gives way to the point.
  write_number(unit + (digits % unit), out);
  *(out.extend(0) - number.scale - 1) = '.';
}

void write_bytes(const Layout& layout, const void* content, Encoder& out) {
  if (layout.show) return layout.show(content, out);
  Encoder scratch;
  const std::string_view bytes = layout.load_bytes(content, scratch);
  if (layout.to_bytes) return write_hex(bytes, out);
  base64::encode(out.extend(base64::encoded_size(bytes.size())), bytes.data(), bytes.size());
}

void read_bytes(const Layout& layout, std::string_view text, void* content) {
  if (layout.from_bytes) throw Error("a type that has only a Coder cannot be read from text; give it a TextForm");
  std::string bytes(text.size(), '\0');
  const auto [written, read] = base64::decode(bytes.data(), text.data(), text.size());
  if (read % 4 == 1 || text.find_first_not_of('=', read) != std::string_view::npos) refuse_text(text, "is not base64");
  layout.store_bytes({bytes.data(), written}, content);
}

template <class Number>
std::errc parse_whole(std::string_view text, Number& number) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return end == text.end() ? error : std::errc::invalid_argument;
}

[[noreturn]] void refuse_range(const Layout& layout, std::string_view text) {
  if (layout.type.kind == Kind::uint64) refuse_text(text, "is out of range for uint64");
  refuse_text(text, "is not between " + std::to_string(layout.min) + " and " + std::to_string(layout.max));
}

/// Empty if there is a fraction. A magnitude too large for any 64-bit type stays too large, and no more is promised.
std::optional<Wide> whole_value(Decimal number) {
  for (; number.scale > 0 && number.unscaled != 0; --number.scale, number.unscaled /= 10) {
    if (number.unscaled % 10 != 0) return std::nullopt;
  }
  const Wide limit = Wide{1} << 64;
  for (; number.scale < 0 && number.unscaled != 0 && number.unscaled < limit && number.unscaled > -limit;
       ++number.scale) {
    number.unscaled *= 10;
  }
  return number.unscaled;
}

void read_integer(const Layout& layout, std::string_view text, void* content) {
  const bool is_unsigned = layout.type.kind == Kind::uint64;
  int64_t count = 0;
  if (parse_whole(text, count) != std::errc() || (is_unsigned && count < 0)) {
    const auto number = parse_decimal(text);
    const auto whole = number ? whole_value(*number) : std::nullopt;
    if (!whole) refuse_text(text, "is not an integer");
    count = static_cast<int64_t>(*whole);
    if (*whole != (is_unsigned ? Wide{static_cast<uint64_t>(count)} : Wide{count})) refuse_range(layout, text);
  }
  if (!layout.store_count(count, content)) refuse_range(layout, text);
}

template <class Real>
Real parse_real(std::string_view text) {
  Real number = 0;
  const std::errc error = parse_whole(text, number);
  if (error != std::errc())
    refuse_text(text, error == std::errc::invalid_argument ? "is not a number" : "is out of range");
  return number;
}

bool parse_boolean(std::string_view text) {
  if (const auto value = try_parse_boolean(text)) return *value;
  refuse_text(text, "is neither true nor false");
}

Moment moment_of_number(std::string_view text, Decimal number, std::chrono::nanoseconds unit) {
  if (unit.count() <= 0) refuse_text(text, "is a bare number, not a time; if it counts from 1970, set epoch_unit");
  Wide nanos = 0;
  bool overflow = __builtin_mul_overflow(number.unscaled, unit.count(), &nanos);
  for (; number.scale > 0 && nanos != 0; --number.scale) nanos /= 10;
  for (; number.scale < 0 && nanos != 0 && !overflow; ++number.scale)
    overflow = __builtin_mul_overflow(nanos, 10, &nanos);
  const Wide rest = (nanos % Moment::kNanosPerSecond + Moment::kNanosPerSecond) % Moment::kNanosPerSecond;
  const Wide seconds = nanos / Moment::kNanosPerSecond - (nanos < 0 && rest != 0 ? 1 : 0);
  if (overflow || seconds != static_cast<int64_t>(seconds)) refuse_text(text, "is out of range");
  return {static_cast<int64_t>(seconds), static_cast<int64_t>(rest)};
}

void read_timestamp(const Layout& layout, std::string_view text, const TextRules& rules, void* content) {
  const auto number = parse_decimal(text);
  const Moment moment = number ? moment_of_number(text, *number, rules.epoch_unit)
                               : parse_moment(text, rules.date_order, rules.time_zone);
  const auto ticks = moment.floor(layout.type.precision).ticks(layout.tick);
  if (!ticks || !layout.store_count(*ticks, content)) refuse_text(text, "is out of range");
}

void write_date_or_timestamp(const Layout& layout, int64_t count, Encoder& out) {
  // The ends of event time are written as the times that they are.
  const bool may_be_infinite = layout.max == INT64_MAX;
  if (may_be_infinite && count == infinite_count(layout, count < 0))
    return out.raw(count < 0 ? "-infinity" : "infinity");
  layout.type.kind == Kind::date ? write_date(count, out) : write_moment(Moment::from_ticks(count, layout.tick), out);
}

bool read_infinity(const Layout& layout, std::string_view text, void* content) {
  return (text == "infinity" || text == "-infinity") &&
         layout.store_count(infinite_count(layout, text[0] == '-'), content);
}

}  // namespace

void refuse_text(std::string_view text, std::string_view complaint) {
  size_t size = std::min(text.size(), kLongestQuote);
  while (size > 0 && size < text.size() && (text[size] & 0xC0) == 0x80) --size;
  throw BadRecord('"' + printable(text.substr(0, size)) + (size < text.size() ? "...\" " : "\" ") +
                  std::string(complaint));
}

bool changes_meaning(std::string_view text, Kind kind) {
  constexpr size_t kShortestPhoneNumber = 7;
  constexpr size_t kExactDigits = 15;
  if (kind == Kind::boolean) return !equals_ignoring_case(text, "true") && !equals_ignoring_case(text, "false");
  if (!is_number(kind)) return false;
  const bool has_plus = text.starts_with('+');
  if (has_plus || text.starts_with('-')) text.remove_prefix(1);
  size_t digits = 0;
  while (digits < text.size() && text[digits] >= '0' && text[digits] <= '9') ++digits;
  if (digits > 1 && text[0] == '0') return true;
  if (has_plus && text.size() >= kShortestPhoneNumber && text.find_first_of(".,") == std::string_view::npos)
    return true;
  return kind == Kind::float64 && digits > kExactDigits && text.find_first_of("eE") == std::string_view::npos;
}

void check_guess(std::string_view text, Kind kind) {
  if (!changes_meaning(text, kind)) return;
  refuse_text(text, kind == Kind::boolean ? "is neither true nor false" : "would lose characters as a number");
}

void write_hex(std::string_view bytes, Encoder& out) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  for (const char byte : bytes) {
    out.byte(kDigits[static_cast<uint8_t>(byte) >> 4]);
    out.byte(kDigits[byte & 15]);
  }
}

bool equals_ignoring_case(std::string_view text, std::string_view lower) {
  return std::equal(text.begin(), text.end(), lower.begin(), lower.end(),
                    [](char a, char b) { return (a >= 'A' && a <= 'Z' ? a - 'A' + 'a' : a) == b; });
}

std::optional<bool> try_parse_boolean(std::string_view text) {
  for (const std::string_view yes : {"true", "1", "t", "yes", "y"}) {
    if (equals_ignoring_case(text, yes)) return true;
  }
  for (const std::string_view no : {"false", "0", "f", "no", "n"}) {
    if (equals_ignoring_case(text, no)) return false;
  }
  return std::nullopt;
}

std::optional<int64_t> try_parse_integer(std::string_view text) {
  if (int64_t count = 0; parse_whole(text, count) == std::errc()) return count;
  const auto number = parse_decimal(text);
  const auto whole = number ? whole_value(*number) : std::nullopt;
  if (!whole || *whole != static_cast<int64_t>(*whole)) return std::nullopt;
  return static_cast<int64_t>(*whole);
}

std::optional<double> try_parse_real(std::string_view text) {
  if (double number = 0; parse_whole(text, number) == std::errc()) return number;
  return std::nullopt;
}

std::optional<Decimal> parse_decimal(std::string_view text) {
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  Wide unscaled = 0;
  int64_t scale = 0;
  int digits = 0;
  bool after_point = false;
  size_t at = 0;
  for (; at < text.size() && text[at] != 'e' && text[at] != 'E'; ++at) {
    if (text[at] == '.' && !std::exchange(after_point, true)) continue;
    if (text[at] < '0' || text[at] > '9') return std::nullopt;
    if ((unscaled != 0 || text[at] != '0') && ++digits > Decimal::kMaxDigits) return std::nullopt;
    unscaled = unscaled * 10 + (text[at] - '0');
    scale += after_point ? 1 : 0;
  }
  int32_t exponent = 0;
  if (at == (after_point ? 1 : 0)) return std::nullopt;
  if (at < text.size() && parse_whole(text.substr(at + 1), exponent) != std::errc()) return std::nullopt;
  scale -= exponent;
  if (scale != static_cast<int32_t>(scale)) return std::nullopt;
  return Decimal{negative ? -unscaled : unscaled, static_cast<int32_t>(scale)};
}

std::string to_string(const Decimal& value) {
  const bool plain = value.scale >= 0 && value.scale <= Decimal::kMaxDigits;
  const auto fraction = static_cast<size_t>(plain ? value.scale : 0);
  std::string text;
  for (Wide rest = value.unscaled; rest != 0 || text.size() <= fraction; rest /= 10) {
    text += static_cast<char>('0' + std::abs(static_cast<int>(rest % 10)));
  }
  if (fraction > 0) text.insert(fraction, 1, '.');
  if (value.unscaled < 0) text += '-';
  std::reverse(text.begin(), text.end());
  return plain ? text : text + 'e' + std::to_string(-int64_t{value.scale});
}

void write_scalar(const Layout& layout, const void* content, Encoder& out) {
  switch (layout.type.kind) {
    case Kind::boolean:
      return out.raw(Layout::load<bool>(content) ? "true" : "false");
    case Kind::uint64:
      return write_number(Layout::load<uint64_t>(content), out);
    case Kind::float32:
      return write_real(layout.load_float(content), out);
    case Kind::float64:
      return write_real(Layout::load<double>(content), out);
    case Kind::string:
      return layout.to_bytes ? layout.to_bytes(content, out) : out.raw(layout.load_bytes(content, out));
    case Kind::bytes:
      return write_bytes(layout, content, out);
    case Kind::decimal:
      return write_decimal(layout.load_decimal(content), out);
    case Kind::date:
    case Kind::timestamp:
      return write_date_or_timestamp(layout, layout.load_count(content), out);
    case Kind::time:
      return write_time_of_day(layout.load_count(content), out);
    default:
      return write_number(layout.load_count(content), out);
  }
}

void read_scalar(const Layout& layout, std::string_view text, const TextRules& rules, void* content) {
  if (rules.types_are_guessed) check_guess(text, layout.type.kind);
  switch (layout.type.kind) {
    case Kind::boolean:
      return Layout::store(parse_boolean(text), content);
    case Kind::float32:
      return layout.store_float(parse_real<float>(text), content);
    case Kind::float64:
      return Layout::store(parse_real<double>(text), content);
    case Kind::string:
      return layout.store_bytes(text, content);
    case Kind::bytes:
      return read_bytes(layout, text, content);
    case Kind::decimal:
      if (const auto number = parse_decimal(text)) return layout.store_decimal(*number, content);
      refuse_text(text, "is not a number of at most 38 digits");
    case Kind::date:
      if (read_infinity(layout, text, content) || layout.store_count(parse_date(text, rules.date_order), content))
        return;
      refuse_text(text, "is out of range");
    case Kind::time:
      return Layout::store(parse_time_of_day(text), content);
    case Kind::timestamp:
      if (read_infinity(layout, text, content)) return;
      return read_timestamp(layout, text, rules, content);
    default:
      return read_integer(layout, text, content);
  }
}

}  // namespace millrace
