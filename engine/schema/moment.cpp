#include <millrace/engine/base/error.hpp>
#include <millrace/engine/schema/moment.hpp>

#include <limits>

namespace millrace {
namespace {

__extension__ using Wide = __int128;

bool fits(Wide value) {
  return value >= std::numeric_limits<int64_t>::min() && value <= std::numeric_limits<int64_t>::max();
}

Wide floor_divide(Wide value, int64_t divisor) {
  // Times near ours divide in 64 bits, several times faster.
  const Wide quotient = fits(value) ? static_cast<int64_t>(value) / divisor : value / divisor;
  return quotient * divisor > value ? quotient - 1 : quotient;
}

}  // namespace

Moment Moment::from_ticks(int64_t count, int64_t tick) {
  const Wide total = Wide{count} * tick;
  const Wide whole = floor_divide(total, kNanosPerSecond);
  if (!fits(whole)) throw Error("a time is over 292 billion years from 1970");
  return {static_cast<int64_t>(whole), static_cast<int64_t>(total - whole * kNanosPerSecond)};
}

std::optional<int64_t> Moment::ticks(int64_t tick) const {
  const Wide count = floor_divide(Wide{seconds} * kNanosPerSecond + nanos, tick);
  if (!fits(count)) return std::nullopt;
  return static_cast<int64_t>(count);
}

}  // namespace millrace
