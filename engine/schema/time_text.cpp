#include <millrace/engine/base/wording.hpp>
#include <millrace/engine/schema/calendar_names.hpp>
#include <millrace/engine/schema/scalar_text.hpp>
#include <millrace/engine/schema/time_text.hpp>
#include <millrace/engine/schema/try_parse.hpp>

#include <cctz/time_zone.h>

#include <array>
#include <span>

namespace millrace {
namespace {

namespace chrono = std::chrono;

constexpr int64_t kSecondsPerDay = 86'400;
constexpr int64_t kNanosPerDay = kSecondsPerDay * Moment::kNanosPerSecond;
/// The days of the years 0 to 9999, which std::chrono handles several times faster than cctz handles all.
constexpr int64_t kFirstCommonDay = -719'528;
constexpr int64_t kLastCommonDay = 2'932'896;
constexpr cctz::civil_day kEpoch(1970, 1, 1);

struct Digits {
  int64_t value = 0;
  int count = 0;
};

/// After a failure it stands at the end of the text, and what is read from it means nothing.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : text_(text), at_(text.begin()) {}

  bool done() const { return at_ == text_.end(); }
  char peek() const { return done() ? '\0' : *at_; }
  bool at_digit() const { return peek() >= '0' && peek() <= '9'; }
  bool at_letter() const { return (peek() | 0x20) >= 'a' && (peek() | 0x20) <= 'z'; }

  bool take(char wanted) {
    if (peek() != wanted) return false;
    ++at_;
    return true;
  }
  /// Also the narrow no-break space that some systems put before AM and PM.
  void skip_spaces() {
    constexpr std::string_view kNarrowSpace = "\xE2\x80\xAF";
    if (std::string_view(at_, text_.end()).starts_with(kNarrowSpace)) at_ += kNarrowSpace.size();
    while (take(' ')) {
    }
  }
  Digits digits(int most) {
    Digits read;
    for (; read.count < most && at_digit(); ++read.count) read.value = read.value * 10 + (*at_++ - '0');
    return read;
  }
  int64_t number(int fewest, int most, int64_t limit) {
    const Digits read = digits(most);
    if (read.count < fewest || read.value > limit) fail();
    return read.value;
  }
  /// Takes the next word if it is `lower`, in any letter case.
  bool take_word(std::string_view lower) { return take_name({&lower, 1}, lower.size()) != 0; }
  /// Takes the next word if it is one of `names`, or at least `fewest` letters of it. Its number from 1, or else 0.
  int take_name(std::span<const std::string_view> names, size_t fewest = 3) {
    const auto* const start = at_;
    while (at_letter()) ++at_;
    const std::string_view word(start, at_);
    for (size_t i = 0; word.size() >= fewest && i < names.size(); ++i) {
      if (equals_ignoring_case(word, names[i].substr(0, word.size()))) return static_cast<int>(i + 1);
    }
    at_ = start;
    return 0;
  }

  void fail(const char* complaint = "is not a date or time such as 2024-01-31T13:05:09Z") {
    if (!failed()) complaint_ = complaint;
    at_ = text_.end();
  }
  bool failed() const { return complaint_ != nullptr; }
  void throw_if_failed() const {
    if (failed()) refuse_text(text_, complaint_);
  }

 private:
  std::string_view text_;
  std::string_view::const_iterator at_;
  const char* complaint_ = nullptr;
};

int64_t days_of(Scanner& in, int64_t year, int64_t month, int64_t day) {
  if (year >= 0 && year <= 9999) {
    const auto date = chrono::year(static_cast<int>(year)) / static_cast<int>(month) / static_cast<int>(day);
    if (date.ok()) return chrono::sys_days(date).time_since_epoch().count();
  } else if (const cctz::civil_day date(year, month, day); date.day() == day && date.month() == month) {
    return date - kEpoch;
  }
  in.fail("is not a day of the calendar");
  return 0;
}

void skip_date_mark(Scanner& in) {
  if (in.take('-') || in.take('/')) return;
  in.take('.');
  in.take(',');
  in.skip_spaces();
}

void skip_ordinal(Scanner& in) {
  constexpr std::array<std::string_view, 4> kSuffixes{"st", "nd", "rd", "th"};
  in.take_name(kSuffixes, 2);
}

int64_t scan_last_year(Scanner& in) {
  skip_date_mark(in);
  const Digits year = in.digits(5);
  if (year.count == 2) in.fail("has a year of two digits, which could be of any century; write all four");
  if (year.count != 4) in.fail();
  return year.value;
}

int64_t scan_year_first(Scanner& in, int64_t year) {
  skip_date_mark(in);
  const int64_t month = in.at_digit() ? in.number(1, 2, 99) : in.take_name(kMonthNames);
  if (in.at_digit()) in.fail();
  skip_date_mark(in);
  return days_of(in, year, month, in.number(1, 2, 99));
}

DateOrder order_proved_by(int64_t first, int64_t second) {
  return (first > 12) == (second > 12) ? DateOrder::unknown
         : first > 12                  ? DateOrder::day_first
                                       : DateOrder::month_first;
}

int64_t scan_year_last(Scanner& in, int64_t first, DateOrder order) {
  skip_ordinal(in);
  // No country that writes dates with dots puts the month first.
  if (order == DateOrder::unknown && in.peek() == '.') order = DateOrder::day_first;
  skip_date_mark(in);
  if (const int month = in.take_name(kMonthNames)) return days_of(in, scan_last_year(in), month, first);
  const int64_t second = in.number(1, 2, 99);
  const int64_t year = scan_last_year(in);
  if (order == DateOrder::unknown) order = order_proved_by(first, second);
  if (order == DateOrder::unknown && first != second && first <= 12) {
    in.fail("could have the day or the month first; set date_order");
  }
  return order == DateOrder::day_first ? days_of(in, year, second, first) : days_of(in, year, first, second);
}

int64_t scan_date(Scanner& in, DateOrder order) {
  if (in.at_letter()) {
    if (in.take_name(kWeekdayNames) != 0) skip_date_mark(in);
    if (const int month = in.take_name(kMonthNames)) {
      skip_date_mark(in);
      const int64_t day = in.number(1, 2, 99);
      if (in.at_digit()) in.fail();
      skip_ordinal(in);
      return days_of(in, scan_last_year(in), month, day);
    }
  }
  if (in.take('+')) return scan_year_first(in, in.number(4, 10, INT64_MAX));
  if (in.take('-')) return scan_year_first(in, -in.number(4, 10, INT64_MAX));
  const Digits first = in.digits(9);
  if (first.count == 4) return scan_year_first(in, first.value);
  if (first.count == 8 && first.value >= 1300'00'00) {
    return days_of(in, first.value / 10000, first.value / 100 % 100, first.value % 100);
  }
  if (first.count != 1 && first.count != 2) in.fail();
  return scan_year_last(in, first.value, order);
}

int64_t scan_fraction(Scanner& in) {
  if (!in.take('.') && !in.take(',')) return 0;
  Digits fraction = in.digits(9);
  if (fraction.count == 0) in.fail();
  for (; fraction.count < 9; ++fraction.count) fraction.value *= 10;
  while (in.at_digit()) in.digits(1);
  return fraction.value;
}

int64_t scan_time(Scanner& in) {
  int64_t hour = in.number(1, 2, 23);
  const bool colons = in.take(':');
  const int64_t minute = in.number(2, 2, 59);
  const bool has_seconds = colons ? in.take(':') : in.at_digit();
  if (!colons && !has_seconds) in.fail();
  const int64_t second = has_seconds ? in.number(2, 2, 60) : 0;
  const int64_t nanos = has_seconds ? scan_fraction(in) : 0;
  if (!in.done() && in.peek() != 'Z') {
    in.skip_spaces();
    constexpr std::array<std::string_view, 2> kHalves{"am", "pm"};
    if (const int half = in.take_name(kHalves, 2)) {
      if (hour < 1 || hour > 12) in.fail();
      hour = hour % 12 + (half == 2 ? 12 : 0);
    }
  }
  // A leap second counts as the one before it, which keeps it within its day.
  return ((hour * 60 + minute) * 60 + std::min<int64_t>(second, 59)) * Moment::kNanosPerSecond + nanos;
}

/// Seconds east of UTC.
std::optional<int64_t> scan_offset(Scanner& in) {
  if (in.done()) return std::nullopt;
  if (in.take('Z') || in.take('z')) return 0;
  in.skip_spaces();
  if (!in.take_word("utc") && !in.take_word("gmt") && in.at_letter()) {
    in.fail("has a time zone's name, which may stand for several; write its offset, as in +01:00");
  }
  const bool west = in.take('-');
  if (!west && !in.take('+')) return 0;
  int64_t minutes = in.number(2, 2, 23) * 60;
  if (in.take(':') || in.at_digit()) minutes += in.number(2, 2, 59);
  return (west ? -minutes : minutes) * 60;
}

struct LocalTime {
  int64_t days = 0;
  int64_t nanos = 0;
  std::optional<int64_t> offset;

  Moment moment(const std::optional<LocalZone>& zone) const {
    const int64_t local = days * kSecondsPerDay + nanos / Moment::kNanosPerSecond;
    return {zone && !offset ? zone->utc_seconds(local) : local - offset.value_or(0), nanos % Moment::kNanosPerSecond};
  }
};

LocalTime scan_all(Scanner& in, DateOrder order) {
  LocalTime time{.days = scan_date(in, order)};
  if (in.done()) return time;
  if (!in.take('T') && !in.take('t') && !in.take(':')) {
    if (!in.take(',') && in.peek() != ' ') in.fail();
    in.skip_spaces();
  }
  time.nanos = scan_time(in);
  time.offset = scan_offset(in);
  if (!in.done()) in.fail();
  return time;
}

LocalTime parse_all(std::string_view text, DateOrder order) {
  Scanner in(text);
  const LocalTime time = scan_all(in, order);
  in.throw_if_failed();
  return time;
}

void put_digits(char* at, int count, uint32_t value) {
  for (; count > 0; value /= 10) at[--count] = static_cast<char>('0' + value % 10);
}

void write_month_and_day(unsigned month, unsigned day, Encoder& out) {
  char* const at = out.extend(6);
  at[0] = at[3] = '-';
  put_digits(at + 1, 2, month);
  put_digits(at + 4, 2, day);
}

}  // namespace

struct LocalZone::Data {
  std::string name;
  cctz::time_zone zone;
};

LocalZone::LocalZone(const std::string& name) {
  cctz::time_zone zone;
  if (!cctz::load_time_zone(name, &zone)) {
    throw GraphError("no time zone \"" + printable(name) +
                     R"(" in this system's database (package tzdata); names look like "Europe/Paris")");
  }
  data_ = std::make_shared<const Data>(Data{name, zone});
}

const std::string& LocalZone::name() const { return data_->name; }

int64_t LocalZone::utc_seconds(int64_t local) const {
  return data_->zone.lookup(cctz::civil_second(kEpoch) + local).pre.time_since_epoch().count();
}

Moment parse_moment(std::string_view text, DateOrder order, const std::optional<LocalZone>& zone) {
  return parse_all(text, order).moment(zone);
}

std::optional<Moment> try_parse_moment(std::string_view text) {
  Scanner in(text);
  const LocalTime time = scan_all(in, DateOrder::unknown);
  return in.failed() ? std::nullopt : std::optional(time.moment(std::nullopt));
}

Timestamp parse_timestamp(std::string_view text, DateOrder order) {
  const Moment moment = parse_moment(text, order);
  if (moment.seconds < Timestamp::min().millis() / 1000 || moment.seconds >= Timestamp::max().millis() / 1000) {
    refuse_text(text, "is beyond the range of event time");
  }
  return Timestamp::from_millis(moment.seconds * 1000 + moment.nanos / 1'000'000);
}

int64_t parse_date(std::string_view text, DateOrder order) {
  const LocalTime time = parse_all(text, order);
  if (time.nanos != 0) refuse_text(text, "has a time of day, which a date would lose");
  return time.days;
}

int64_t parse_time_of_day(std::string_view text) {
  Scanner in(text);
  const int64_t nanos = scan_time(in);
  if (!in.done()) in.fail("is not a time of day such as 13:05:09");
  in.throw_if_failed();
  return nanos;
}

std::optional<int64_t> try_parse_time_of_day(std::string_view text) {
  Scanner in(text);
  const int64_t nanos = scan_time(in);
  return in.failed() || !in.done() ? std::nullopt : std::optional(nanos);
}

DateOrder evident_date_order(std::string_view text) {
  Scanner in(text);
  const Digits first = in.digits(2);
  if (first.count == 0 || (!in.take('/') && !in.take('-'))) return DateOrder::unknown;
  const Digits second = in.digits(2);
  if (second.count == 0 || (!in.take('/') && !in.take('-')) || in.digits(5).count != 4) return DateOrder::unknown;
  return order_proved_by(first.value, second.value);
}

void write_date(int64_t days, Encoder& out) {
  if (days >= kFirstCommonDay && days <= kLastCommonDay) {
    const chrono::year_month_day date{chrono::sys_days(chrono::days(days))};
    put_digits(out.extend(4), 4, static_cast<uint32_t>(static_cast<int>(date.year())));
    return write_month_and_day(static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()), out);
  }
  const cctz::civil_day date = kEpoch + days;
  const std::string year = std::to_string(std::abs(date.year()));
  out.byte(days < 0 ? '-' : '+');
  for (size_t size = year.size(); size < 4; ++size) out.byte('0');
  out.raw(year);
  write_month_and_day(static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()), out);
}

void write_time_of_day(int64_t nanos, Encoder& out) {
  // As in ISO 8601, a day ends at 24:00:00.
  if (nanos < 0 || nanos > kNanosPerDay) throw BadRecord("a time of day is not within a day");
  const auto seconds = static_cast<uint32_t>(nanos / Moment::kNanosPerSecond);
  char* const at = out.extend(8);
  at[2] = at[5] = ':';
  put_digits(at, 2, seconds / 3600);
  put_digits(at + 3, 2, seconds / 60 % 60);
  put_digits(at + 6, 2, seconds % 60);
  auto fraction = static_cast<uint32_t>(nanos % Moment::kNanosPerSecond);
  if (fraction == 0) return;
  int count = 9;
  for (; fraction % 1000 == 0; fraction /= 1000) count -= 3;
  out.byte('.');
  put_digits(out.extend(static_cast<size_t>(count)), count, fraction);
}

void write_moment(Moment moment, Encoder& out) {
  const int64_t rest = moment.seconds % kSecondsPerDay;
  write_date(moment.seconds / kSecondsPerDay - (rest < 0 ? 1 : 0), out);
  out.byte('T');
  write_time_of_day((rest < 0 ? rest + kSecondsPerDay : rest) * Moment::kNanosPerSecond + moment.nanos, out);
  out.byte('Z');
}

}  // namespace millrace
