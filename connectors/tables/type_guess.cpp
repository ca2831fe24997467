#include <millrace/connectors/formats/csv_reader.hpp>
#include <millrace/connectors/formats/log_text.hpp>
#include <millrace/connectors/formats/log_time.hpp>
#include <millrace/connectors/tables/type_guess.hpp>

#include <charconv>

namespace millrace::tables {
namespace {

using logs::is_digit;
using logs::kNone;

template <class Number>
bool spells(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end();
}

/// A column is tried as a type only until that first fails, so this throws seldom.
template <class Read>
bool succeeds(Read read) {
  try {
    read();
    return true;
  } catch (const BadRecord&) {
    return false;
  }
}

/// The readers take more, such as 2024.1.3 and 20240103, which may as well be a version or a number.
bool looks_like_date(std::string_view text) {
  constexpr size_t kShortest = std::string_view("1/2/2024").size();
  constexpr size_t kPadded = std::string_view("2024.01.02").size();
  if (text.size() < kShortest || text[0] == '+' || text[0] == '-' || parse_decimal(text)) return false;
  if (text.find_first_not_of("0123456789 ") == kNone) return false;
  return text[4] != '.' || !is_digit(text[1]) || !is_digit(text[2]) || text.size() >= kPadded;
}

}  // namespace

void TypeGuess::add(std::string_view text, Origin origin) {
  if (origin == Origin::csv ? csv::means_null(text) : origin == Origin::log && (text.empty() || text == "-")) return;
  has_values_ = true;
  unsigned fits = 0;
  if (origin != Origin::json_string) {
    if ((possible_ & kBoolean) != 0 && !changes_meaning(text, Kind::boolean)) fits = kBoolean;
    if ((possible_ & kNumbers) != 0) fits |= numbers_for(text, origin);
  }
  if (fits == 0 && origin != Origin::json_literal) fits = times_for(text, origin);
  possible_ &= fits;
}

unsigned TypeGuess::numbers_for(std::string_view text, Origin origin) {
  if (changes_meaning(text, Kind::int64) || text.ends_with('.') || text.ends_with(',')) return 0;
  const auto plain_fits = [](std::string_view plain) {
    if (plain.starts_with('+') && !plain.starts_with("+-")) plain.remove_prefix(1);
    const bool is_integer = spells<int64_t>(plain);
    const bool is_real = !changes_meaning(plain, Kind::float64) && (is_integer || spells<double>(plain));
    return (is_integer ? unsigned{kInteger} : 0U) | (is_real ? unsigned{kReal} : 0U);
  };
  if (origin != Origin::csv || std::all_of(text.begin(), text.end(), is_digit)) {
    has_sure_number_ = has_sure_number_ || is_digit(text.back());
    return plain_fits(text) * (1 + (kCommaInteger / kInteger));
  }
  unsigned fits = 0;
  std::string scratch;
  for (const char mark : {'.', ','}) {
    const unsigned shift = mark == '.' ? 1 : kCommaInteger / kInteger;
    if ((possible_ & (kPointNumbers * shift)) == 0) continue;
    succeeds([&] { fits |= shift * plain_fits(csv::plain_number(text, Kind::float64, {',', mark}, scratch)); });
  }
  const bool has_comma = text.find(',') != kNone;
  const auto groups = std::count_if(text.begin(), text.end(), [](char c) { return c == ' ' || c == '.'; });
  has_comma_ = has_comma_ || has_comma;
  has_sure_number_ =
      has_sure_number_ || (is_digit(text.back()) && (groups < 2 || has_comma || (fits & kPointNumbers) == kReal));
  return fits;
}

unsigned TypeGuess::times_for(std::string_view text, Origin origin) {
  // 1:30 may as well be a score or a duration.
  const bool has_colon = text.find(':') != kNone;
  if ((possible_ & kTime) != 0 && has_colon && text.size() > 4 && succeeds([&] { parse_time_of_day(text); }))
    return kTime;
  if ((possible_ & kTimestamp) == 0 || !looks_like_date(text)) return 0;
  if (origin == Origin::log && logs::yearless_time_size(text) == text.size()) return kTimestamp;

  if (const DateOrder proved = evident_date_order(text); proved != DateOrder::unknown) {
    if (order_ != DateOrder::unknown && order_ != proved) return 0;
    order_ = proved;
  }
  Moment moment;
  const DateOrder order = order_ == DateOrder::unknown ? DateOrder::day_first : order_;
  if (!succeeds([&] { moment = parse_moment(text, order); })) return 0;
  constexpr int64_t kSecondsPerDay = 86'400;
  return has_colon || moment.seconds % kSecondsPerDay != 0 ? kTimestamp : kDate | kTimestamp;
}

sql::Type TypeGuess::type(csv::NumberStyle style) const {
  using sql::TypeId;
  if (!has_values_) return TypeId::varchar;
  if ((possible_ & kBoolean) != 0) return TypeId::boolean;
  if ((possible_ & kDate) != 0) return TypeId::date;
  if ((possible_ & kTimestamp) != 0) return TypeId::timestamp;
  if ((possible_ & kTime) != 0) return TypeId::time;
  if (!has_sure_number_) return TypeId::varchar;
  const bool by_comma = style.decimal_mark == ',';
  // 1,234 is a thousand only where commas also divide the cells. As a DOUBLE, the reader asks which it is.
  const bool is_unclear = style.decimal_mark == '\0' && has_comma_ && style.separator != ',';
  if ((possible_ & (by_comma ? kCommaInteger : kInteger)) != 0 && !is_unclear) return TypeId::bigint;
  return (possible_ & (by_comma ? kCommaReal : kReal)) != 0 ? TypeId::float64 : TypeId::varchar;
}

bool TypeGuess::is_typed() const { return type({',', decimal_mark()}) != sql::TypeId::varchar; }

char TypeGuess::decimal_mark() const {
  const bool point = (possible_ & kPointNumbers) != 0;
  return !has_sure_number_ || point == ((possible_ & kCommaNumbers) != 0) ? '\0' : point ? '.' : ',';
}

}  // namespace millrace::tables
