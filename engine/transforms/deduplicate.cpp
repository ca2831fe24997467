#include <millrace/engine/transforms/deduplicate.hpp>

#include <boost/container/small_vector.hpp>

namespace millrace::detail {

namespace {

using SavedTimes = std::multimap<Timestamp, Unit>;

/// What matters until the window's end is forgotten with the window.
void forget_after(EventTimer& timer, Timestamp time, const Window& window) {
  if (time <= window.max_timestamp()) timer.set(time, TimerOutput::none());
}

}  // namespace

/// Never empty.
struct TimeSetState::Times {
  /// Each was later than all of these when it came.
  boost::container::small_vector<Timestamp, 4> rising;
  std::set<Timestamp> others;
};

void TimeSetState::Delete::operator()(Times* times) const { delete times; }

bool TimeSetState::has_any(Timestamp from, Timestamp to) const {
  if (!times_) return false;
  const auto& [rising, others] = *times_;
  const auto in_rising = std::lower_bound(rising.begin(), rising.end(), from);
  const auto in_others = others.lower_bound(from);
  return (in_rising != rising.end() && *in_rising < to) || (in_others != others.end() && *in_others < to);
}

void TimeSetState::add(Timestamp time) {
  note_change();
  if (!times_) times_.reset(new Times);
  if (times_->rising.empty() || times_->rising.back() < time) {
    times_->rising.push_back(time);
  } else {
    times_->others.insert(time);
  }
}

void TimeSetState::clear_before(Timestamp limit) {
  if (!times_) return;
  note_change();
  auto& [rising, others] = *times_;
  rising.erase(rising.begin(), std::lower_bound(rising.begin(), rising.end(), limit));
  others.erase(others.begin(), others.lower_bound(limit));
  if (rising.empty() && others.empty()) times_.reset();
}

CoderSpec TimeSetState::spec() { return Coder<SavedTimes>::spec(); }

void TimeSetState::encode(Encoder& out) const {
  SavedTimes saved;
  for (const Timestamp time : times_->rising) saved.emplace_hint(saved.end(), time, Unit());
  for (const Timestamp time : times_->others) saved.emplace(time, Unit());
  Coder<SavedTimes>::encode(saved, out);
}

void TimeSetState::decode(Decoder& in) {
  SavedTimes saved;
  Coder<SavedTimes>::decode(in, saved);
  for (const auto& [time, unit] : saved) add(time);
}

bool SeenInEventTime::admit_apart(Timestamp timestamp, const Window& window, Duration horizon) {
  if (const std::optional<Timestamp> last = latest.read()) {
    if (timestamp < *last && earlier.has_any(timestamp - (horizon - Duration(1)), timestamp + horizon)) return false;
    earlier.add(std::min(timestamp, *last));
    latest.write(std::max(timestamp, *last));
  } else {
    latest.write(timestamp);
    forget_after(forget, timestamp + horizon, window);
  }
  return true;
}

void SeenInEventTime::on_timer(const FiredTimer& fired, const Window& window, Duration horizon) {
  earlier.clear_before(fired.time - (horizon - Duration(1)));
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
