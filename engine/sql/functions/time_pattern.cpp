#include <millrace/engine/schema/calendar_names.hpp>
#include <millrace/engine/schema/scalar_text.hpp>
#include <millrace/engine/sql/functions/time_pattern.hpp>

#include <algorithm>
#include <charconv>

namespace millrace::sql {

namespace {

using Names = std::span<const std::string_view>;

constexpr std::array<std::string_view, 2> kHalves{"am", "pm"};
constexpr size_t kShortName = 3;
constexpr size_t kFractionDigits = 6;

bool is_letter(char c) { return (c | 0x20) >= 'a' && (c | 0x20) <= 'z'; }

void write_number(int64_t number, size_t width, Encoder& out) {
  std::array<char, 20> digits{};
  const std::string_view text(digits.data(),
                              std::to_chars(digits.data(), digits.data() + digits.size(), std::abs(number)).ptr);
  if (number < 0) out.byte('-');
  for (size_t size = text.size(); size < width; ++size) out.byte('0');
  out.raw(text);
}

void write_name(std::string_view lower, size_t count, Encoder& out) {
  out.byte(lower[0] - 'a' + 'A');
  out.raw(lower.substr(1, count > kShortName ? lower.size() : kShortName - 1));
}

void write_field(char letter, size_t count, int64_t micros, Encoder& out) {
  const auto field = [&](TimeUnit unit) { return extract(unit, micros); };
  switch (letter) {
    case 'y':
    case 'Y': {
      const int64_t year = field(letter == 'y' ? TimeUnit::year : TimeUnit::isoyear);
      return write_number(count == 2 ? floor_mod(year, 100) : year, count, out);
    }
    case 'M':
      if (count < kShortName) return write_number(field(TimeUnit::month), count, out);
      return write_name(kMonthNames.at(field(TimeUnit::month) - 1), count, out);
    case 'E':
      return write_name(kWeekdayNames.at(field(TimeUnit::isodow) - 1), count, out);
    case 'a':
      return out.raw(field(TimeUnit::hour) < 12 ? "AM" : "PM");
    case 'h':
      return write_number(((field(TimeUnit::hour) + 11) % 12) + 1, count, out);
    case 'S': {
      const size_t digits = std::min(count, kFractionDigits);
      write_number(floor_mod(micros, kSecond) / static_cast<int64_t>(power_of_ten(kFractionDigits - digits)), digits,
                   out);
      return out.raw(std::string(count - digits, '0'));
    }
    case 'X':
      return out.byte('Z');
    case 'Z':
      return out.raw("+0000");
    default: {
      using enum TimeUnit;
      constexpr std::array kUnits{quarter, week, doy, day, hour, minute, second};
      return write_number(field(kUnits.at(std::string_view("QwDdHms").find(letter))), count, out);
    }
  }
}

}  // namespace

class TimePattern::Reader {
 public:
  explicit Reader(std::string_view text) : rest_(text) {}

  /// A number that another follows at once has exactly the digits that its letters say.
  void read(const Part& part, bool is_crowded) {
    const auto number = [&](size_t most, int64_t least, int64_t greatest) {
      const int64_t value = digits(is_crowded ? part.count : 1, is_crowded ? part.count : std::max(most, part.count));
      require(value >= least && value <= greatest);
      return value;
    };
    switch (part.letter) {
      case 0:
        return require(take(part.text));
      case 'y':
        date_.year = part.count == 2 ? 2000 + digits(2, 2) : digits(4, 4);
        return;
      case 'M':
        date_.month = part.count < kShortName ? number(2, 1, 12) : name(kMonthNames) + 1;
        return;
      case 'd':
        date_.day = number(2, 1, 31);
        return;
      case 'D':
        day_of_year_ = number(3, 1, 366);
        return;
      case 'E':
        name(kWeekdayNames);
        return;
      case 'a':
        is_afternoon_ = name(kHalves) == 1;
        return;
      case 'H':
      case 'h':
        hour_ = part.letter == 'H' ? number(2, 0, 23) : number(2, 1, 12);
        counts_halves_ = part.letter == 'h';
        return;
      case 'm':
      case 's':
        micros_ += number(2, 0, 59) * (part.letter == 'm' ? kMinute : kSecond);
        return;
      case 'S':
        return fraction(is_crowded ? part.count : 9);
      default:
        return part.letter == 'X' || part.letter == 'Z' ? offset() : require(false);
    }
  }

  std::optional<int64_t> result() const {
    if (failed_ || !rest_.empty() || date_.day > date_.days_in_month()) return std::nullopt;
    const int64_t days = day_of_year_ == 0 ? date_.days() : CivilDay{date_.year, 1, day_of_year_}.days();
    if (day_of_year_ != 0 && CivilDay::of(days).year != date_.year) return std::nullopt;
    const int64_t hour = counts_halves_ && is_afternoon_ ? (hour_ % 12) + (*is_afternoon_ ? 12 : 0) : hour_;
    return (days * kDay) + (hour * kHour) + micros_;
  }

 private:
  void require(bool condition) { failed_ = failed_ || !condition; }

  bool take(std::string_view text) {
    const bool found = rest_.starts_with(text);
    if (found) rest_.remove_prefix(text.size());
    return found;
  }

  bool at_digit() const { return !rest_.empty() && rest_[0] >= '0' && rest_[0] <= '9'; }

  int64_t digits(size_t fewest, size_t most) {
    int64_t value = 0;
    size_t count = 0;
    for (; count < most && at_digit(); ++count, rest_.remove_prefix(1)) value = (value * 10) + (rest_[0] - '0');
    require(count >= fewest);
    return value;
  }

  int64_t name(Names names) {
    for (size_t i = 0; i < names.size(); ++i) {
      for (const std::string_view form : {names[i], names[i].substr(0, kShortName)}) {
        if (!equals_ignoring_case(rest_.substr(0, form.size()), form)) continue;
        rest_.remove_prefix(form.size());
        return static_cast<int64_t>(i);
      }
    }
    require(false);
    return 0;
  }

  void fraction(size_t most) {
    const size_t before = rest_.size();
    const int64_t value = digits(1, most);
    micros_ += value * kSecond / static_cast<int64_t>(power_of_ten(before - rest_.size()));
  }

  void offset() {
    if (take("Z")) return;
    const bool is_west = take("-");
    require(is_west || take("+"));
    const int64_t hours = digits(2, 2);
    const int64_t minutes = take(":") || at_digit() ? digits(2, 2) : 0;
    require(hours < 24 && minutes < 60);
    micros_ += ((hours * kHour) + (minutes * kMinute)) * (is_west ? 1 : -1);
  }

  std::string_view rest_;
  bool failed_ = false;
  CivilDay date_;
  int64_t day_of_year_ = 0;
  int64_t hour_ = 0;
  bool counts_halves_ = false;
  std::optional<bool> is_afternoon_;
  int64_t micros_ = 0;
};

TimePattern::TimePattern(std::string_view pattern) {
  bool is_quoted = false;
  for (size_t at = 0; at < pattern.size(); ++at) {
    const char c = pattern[at];
    if (pattern.substr(at, 2) == "''") {
      add_text(pattern[at++]);
    } else if (c == '\'') {
      is_quoted = !is_quoted;
    } else if (!is_quoted && c == '%' && at + 1 < pattern.size() && is_letter(pattern[at + 1])) {
      refuse_text(pattern, "is not a pattern such as yyyy-MM-dd HH:mm:ss; codes with % are not used");
    } else if (is_quoted || !is_letter(c)) {
      add_text(c);
    } else {
      const size_t count = std::min(pattern.find_first_not_of(c, at), pattern.size()) - at;
      add_field(c == 'u' ? 'y' : c, count);
      at += count - 1;
    }
  }
  if (is_quoted) refuse_text(pattern, "has a quote that is not closed");
}

void TimePattern::add_field(char letter, size_t count) {
  constexpr std::string_view kLetters = "yYQMwDdEXZaHhmsS";
  if (kLetters.find(letter) == std::string_view::npos || count > 9) {
    refuse_text(std::string(count, letter),
                "is no field of a time pattern; those are y, M, d, H, m, s, S, E, a, h, D, w, Y, Q, "
                "X and Z, and other text goes in quotes");
  }
  parts_.push_back({letter, count, {}});
  if (letter == 'a' || letter == 'H' || letter == 'h') resolution_ = std::min(resolution_, kHour);
  if (letter == 'm' || letter == 's') resolution_ = std::min(resolution_, letter == 'm' ? kMinute : kSecond);
  if (letter == 'S') resolution_ = std::min(resolution_, count <= 3 ? kMillisecond : 1);
}

void TimePattern::add_text(char character) {
  if (parts_.empty() || parts_.back().letter != 0) parts_.emplace_back();
  parts_.back().text += character;
}

void TimePattern::write(int64_t micros, Encoder& out) const {
  for (const Part& part : parts_)
    part.letter == 0 ? out.raw(part.text) : write_field(part.letter, part.count, micros, out);
}

std::optional<int64_t> TimePattern::read(std::string_view text) const {
  const auto is_number = [](const Part& part) {
    return std::string_view("ydDHhmsS").find(part.letter) != std::string_view::npos ||
           (part.letter == 'M' && part.count < kShortName);
  };
  Reader reader(text);
  for (size_t i = 0; i < parts_.size(); ++i) reader.read(parts_[i], i + 1 < parts_.size() && is_number(parts_[i + 1]));
  return reader.result();
}

}  // namespace millrace::sql
