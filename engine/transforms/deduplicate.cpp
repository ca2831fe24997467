#include <millrace/engine/transforms/deduplicate.hpp>

namespace millrace::detail {

namespace {

/// What matters until the window's end is forgotten with the window.
void forget_after(EventTimer& timer, Timestamp time, const Window& window) {
  if (time <= window.max_timestamp()) timer.set(time, TimerOutput::none());
}

}  // namespace

bool SeenInEventTime::admit(Timestamp timestamp, const Window& window, Duration horizon) {
  if (const std::optional<Timestamp> last = latest.read()) {
    if (std::chrono::abs(timestamp - *last) < horizon) return false;
    if (!earlier.read_range(timestamp - (horizon - Duration(1)), timestamp + horizon).empty()) return false;
    earlier.add(std::min(timestamp, *last), {});
    latest.write(std::max(timestamp, *last));
  } else {
    latest.write(timestamp);
    forget_after(forget, timestamp + horizon, window);
  }
  return true;
}

void SeenInEventTime::on_timer(const FiredTimer& fired, const Window& window, Duration horizon) {
  earlier.clear_range(Timestamp::min(), fired.time - (horizon - Duration(1)));
  const Timestamp needed_until = latest.read_or(Timestamp::min()) + horizon;
  if (needed_until <= fired.time) {
    latest.clear();
  } else {
    forget_after(forget, needed_until, window);
  }
}

bool SeenInProcessingTime::admit(Timestamp /*timestamp*/, const Window& /*window*/, Duration horizon) {
  if (forget.is_set()) return false;
  forget.set_relative(horizon, TimerOutput::none());
  return true;
}

}  // namespace millrace::detail
