#include <millrace/connectors/formats/usual_values.hpp>

namespace millrace::usual {

bool Times::read_minute(const char* at) {
  constexpr uint64_t kDateMarks = 0xFF00'00FF'0000'0000;
  constexpr uint64_t kTimeMarks = 0x0000'FF00'00FF'0000;
  constexpr uint64_t kZeros = '0' * word::kOnes;
  if (at[4] != '-' || at[7] != '-' || (at[10] != 'T' && at[10] != ' ') || at[13] != ':') return false;
  const uint64_t first = (Layout::load<uint64_t>(at) & ~kDateMarks) | (kZeros & kDateMarks);
  const uint64_t second = (Layout::load<uint64_t>(at + 8) & ~kTimeMarks) | (kZeros & kTimeMarks);
  if ((non_digits(first) | non_digits(second)) != 0) return false;

  const auto pair = [at](size_t first_digit) { return ((at[first_digit] - '0') * 10) + (at[first_digit + 1] - '0'); };
  const auto date = std::chrono::year((pair(0) * 100) + pair(2)) / pair(5) / pair(8);
  if (!date.ok() || pair(11) > 23 || pair(14) > 59) return false;
  const int64_t days = std::chrono::sys_days(date).time_since_epoch().count();
  minute_ = ((((days * 24) + pair(11)) * 60) + pair(14)) * 60;
  std::memcpy(minute_text_.data(), at, minute_text_.size());
  return true;
}

FieldReader::FieldReader(const Layout& layout, const TextRules& rules, bool takes_points)
    : layout_(&layout), is_whole_cell_(layout.in_cell && layout.max == INT64_MAX), is_utc_(!rules.time_zone) {
  const Kind kind = layout.type.kind;
  if (is_integer(kind) && kind != Kind::uint64) form_ = Form::integer;
  if (kind == Kind::float64 && takes_points) form_ = Form::real;
  if (kind != Kind::timestamp) return;
  counts_millis_ = layout.tick == 1'000'000;
  if (counts_millis_ || (layout.tick == 1000 && layout.type.precision != TimePrecision::millis))
    form_ = Form::timestamp;
}

}  // namespace millrace::usual
