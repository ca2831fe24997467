#include <millrace/connectors/formats/log_text.hpp>
#include <millrace/connectors/formats/log_time.hpp>

#include <fmt/core.h>

namespace millrace::logs {
namespace {

constexpr cctz::civil_second kEpoch(1970, 1, 1, 0, 0, 0);

/// In `shape`, 9 is a digit, _ a digit or a space, and a is a letter.
bool starts_like(std::string_view text, std::string_view shape) {
  return text.size() >= shape.size() && std::equal(shape.begin(), shape.end(), text.begin(), [](char wanted, char c) {
           if (wanted == 'a') return (c | 0x20) >= 'a' && (c | 0x20) <= 'z';
           return wanted == '9' ? is_digit(c) : wanted == '_' ? is_digit(c) || c == ' ' : c == wanted;
         });
}

/// Removes a point and its digits from the front of `text`, and returns them as nanoseconds.
int64_t take_fraction(std::string_view& text) {
  if (text.size() < 2 || (text[0] != '.' && text[0] != ',') || !is_digit(text[1])) return 0;
  text.remove_prefix(1);
  int64_t nanos = 0;
  for (int64_t weight = Moment::kNanosPerSecond; !text.empty() && is_digit(text[0]); text.remove_prefix(1)) {
    weight /= 10;
    nanos += (text[0] - '0') * weight;
  }
  return nanos;
}

int64_t two_digits(std::string_view text) { return (int64_t{text[0] - '0'} * 10) + (text[1] - '0'); }

/// For text that parse_moment has taken: whether Z, a sign, UTC or GMT follows the date.
bool has_offset(std::string_view text) {
  size_t time = 1;
  while (time < text.size() && text[time] != ':' && (text[time] != 'T' || !is_digit(text[time - 1]))) ++time;
  return text.find_first_of("Zz+-UuGg", time) != kNone;
}

}  // namespace

cctz::time_zone load_zone(const std::string& name) {
  if (name.empty()) return cctz::local_time_zone();
  cctz::time_zone zone;
  cctz::load_time_zone(LocalZone(name).name(), &zone);
  return zone;
}

size_t yearless_time_size(std::string_view text) {
  for (const std::string_view shape : {"aaa _9 99:99:99", "aaa 9 99:99:99"}) {
    if (!starts_like(text, shape)) continue;
    std::string_view rest = text.substr(shape.size());
    take_fraction(rest);
    return text.size() - rest.size();
  }
  return 0;
}

void TimeReader::read(std::string_view text, const Layout& layout, void* content) {
  if (!text.empty() && text == last_ && layout.store_count(last_count_, content)) return;
  std::optional<Moment> moment = recall(text);
  if (!moment) {
    if (parse_decimal(text)) return read_scalar(layout, text, rules_.text, content);
    moment = parse(text);
    remember(text, *moment);
  }
  const auto ticks = moment->floor(layout.type.precision).ticks(layout.tick);
  if (!ticks || !layout.store_count(*ticks, content)) refuse_text(text, "is out of range");
  last_ = text;
  last_count_ = *ticks;
}

std::optional<Moment> TimeReader::recall(std::string_view text) const {
  if (before_.empty() || !text.starts_with(before_)) return std::nullopt;
  text.remove_prefix(before_.size());
  if (text.size() < 2 || !is_digit(text[0]) || !is_digit(text[1]) || text[0] > '5') return std::nullopt;
  const int64_t second = two_digits(text);
  text.remove_prefix(2);
  const int64_t nanos = take_fraction(text);
  if (text != after_) return std::nullopt;
  return Moment{minute_ + second, nanos};
}

void TimeReader::remember(std::string_view text, Moment moment) {
  // The last match, since a colon may also follow the year.
  constexpr std::string_view kShape = ":99:99";
  size_t at = text.size();
  while (at > 0 && !starts_like(text.substr(at), kShape)) --at;
  if (at == 0) return;
  at += kShape.size() - 2;
  before_ = text.substr(0, at);
  minute_ = moment.seconds - std::min<int64_t>(two_digits(text.substr(at)), 59);
  text.remove_prefix(at + 2);
  take_fraction(text);
  after_ = text;
}

Moment TimeReader::parse(std::string_view text) const {
  if (yearless_time_size(text) == text.size()) return parse_yearless(text);
  const Moment moment = parse_moment(text, rules_.text.date_order);
  return has_offset(text) ? moment : from_local(moment);
}

Moment TimeReader::parse_yearless(std::string_view text) const {
  constexpr int kLeapYear = 2000;
  const size_t gap = text.rfind(' ');
  Moment moment;
  try {
    moment = parse_moment(fmt::format("{} {}{}", text.substr(0, gap), kLeapYear, text.substr(gap)), DateOrder::unknown);
  } catch (const BadRecord&) {
    refuse_text(text, "is not a day and time of the calendar");
  }
  const cctz::civil_second time = kEpoch + moment.seconds;
  const int64_t present = now();
  const int64_t middle = rules_.year ? *rules_.year : (kEpoch + present).year();
  const int64_t reach = rules_.year ? 0 : time.month() == 2 && time.day() == 29 ? 4 : 1;
  std::optional<int64_t> best;
  for (int64_t year = middle - reach; year <= middle + reach; ++year) {
    const cctz::civil_second candidate(year, time.month(), time.day(), time.hour(), time.minute(), time.second());
    if (candidate.day() != time.day()) continue;
    if (!best || std::abs(candidate - kEpoch - present) < std::abs(*best - present)) best = candidate - kEpoch;
  }
  if (!best) refuse_text(text, fmt::format("is not a day of {}", middle));
  return from_local({*best, moment.nanos});
}

Moment TimeReader::from_local(Moment local) const {
  const cctz::time_zone::civil_lookup found = zone_.lookup(kEpoch + local.seconds);
  const int64_t first = found.pre.time_since_epoch().count();
  if (found.kind != cctz::time_zone::civil_lookup::REPEATED) return {first, local.nanos};
  // The nearer of the two keeps a live log in order while the clocks go back.
  const int64_t second = found.post.time_since_epoch().count();
  return {now() * 2 < first + second ? first : second, local.nanos};
}

int64_t TimeReader::now() const {
  return rules_.now.value_or(Timestamp(std::chrono::system_clock::now())).millis() / 1000;
}

}  // namespace millrace::logs
