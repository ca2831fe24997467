#include <millrace/engine/runtime/event_time.hpp>

#include <algorithm>
#include <set>
#include <tuple>

namespace millrace {

namespace {

/// Clocks differ by less than this. A record that is further ahead of ours does not move the watermark.
constexpr Duration kClockSkew = std::chrono::minutes(1);
/// A record that is further ahead of the one before it counts only once the next one agrees.
constexpr Duration kLongestStride = std::chrono::minutes(10);
constexpr Duration kLeastQuiet = std::chrono::seconds(1);
constexpr Duration kMostQuiet = std::chrono::minutes(1);

/// The time that a record proves to have been reached. A jump to the present needs no witness: a quiet log makes those.
Timestamp proven_by(Timestamp time, Timestamp previous, Duration max_delay, Timestamp now) {
  const bool is_credible = previous == Timestamp::min() || time - previous <= std::max(kLongestStride, max_delay) ||
                           time >= now - kClockSkew;
  return is_credible ? time : previous;
}

}  // namespace

EventTimes summarise_event_times(std::span<const Timestamp> times, Timestamp earliest, Timestamp latest,
                                 Duration max_delay, Timestamp now) {
  EventTimes summary{.now = now};
  const Timestamp future = now + kClockSkew;
  if (times.size() > 1 && latest <= future && latest - earliest <= kLongestStride) {
    summary.first = times.front();
    summary.last = times.back();
    summary.proven = latest;
    return summary;
  }
  for (const Timestamp time : times) {
    summary.in_future += time > future ? 1 : 0;
    if (time > future || time == Timestamp::min()) continue;
    if (summary.first == Timestamp::min()) {
      summary.first = time;
    } else {
      summary.proven = std::max(summary.proven, proven_by(time, summary.last, max_delay, now));
    }
    summary.last = time;
  }
  return summary;
}

void EventTimeTracker::observe(const EventTimes& times) {
  silent_since_.erase(times.split);
  Progress& progress = progress_[times.split];
  progress.in_future = times.first == Timestamp::min() ? progress.in_future + times.in_future : 0;
  if (times.first == Timestamp::min()) return;
  const Timestamp by_first = proven_by(times.first, progress.last, rule_.max_delay.value_or(Duration()), times.now);
  progress.latest = std::max({progress.latest, by_first, times.proven});
  progress.last = times.last;
}

bool EventTimeTracker::has_been_quiet(const SplitStatus& split, Duration span, const Clocks& clocks) {
  if (!split.quiet_since || !clocks.steady) return false;
  const SteadyTime since = silent_since_.try_emplace(split.id, *split.quiet_since).first->second;
  const SteadyTime then = since + std::min<Duration>(span, std::chrono::years(1));
  if (then > *clocks.steady && (!alarm_ || then < *alarm_)) alarm_ = then;
  return then <= *clocks.steady;
}

Timestamp EventTimeTracker::latest_of(SplitId split) const {
  const auto known = progress_.find(split);
  return known != progress_.end() ? known->second.latest : Timestamp::min();
}

Duration EventTimeTracker::idle_after() const {
  return std::clamp(rule_.max_delay.value_or(Duration()), kLeastQuiet, kMostQuiet);
}

bool EventTimeTracker::is_idle(const SplitStatus& split, size_t live, const Clocks& clocks) {
  return live > 1 && has_been_quiet(split, idle_after(), clocks);
}

Timestamp EventTimeTracker::watermark(std::span<const SplitStatus> live, const Clocks& clocks) {
  alarm_.reset();
  clock_lag_ = Duration();
  if (!rule_.max_delay) return clocks.now;
  const Duration delay = *rule_.max_delay;
  const Timestamp wall = clocks.steady ? clocks.now : Timestamp::max();

  // A split may be listed twice, by its source and by a stage in which its elements wait. Then the busier entry counts.
  bool all_timed_out = idle_timeout_ && !live.empty();
  Timestamp slowest_busy = Timestamp::max();
  Timestamp fastest = Timestamp::min();
  SplitId slowest_split = kNoSplit;
  SplitId fastest_split = kNoSplit;
  bool some_are_known = false;
  for (const SplitStatus& split : live) {
    const auto known = progress_.find(split.id);
    Timestamp latest = Timestamp::min();
    if (known != progress_.end()) {
      some_are_known = true;
      // A writer whose clock is ahead has reached ours at least.
      if (known->second.in_future > 1 && split.quiet_since) known->second.latest = std::max(known->second.latest, wall);
      latest = known->second.latest;
    }
    if (latest >= fastest) std::tie(fastest, fastest_split) = std::pair(latest, split.id);
    if (!is_idle(split, live.size(), clocks) && latest < slowest_busy)
      std::tie(slowest_busy, slowest_split) = std::pair(latest, split.id);
    if (idle_timeout_ && !has_been_quiet(split, *idle_timeout_, clocks)) all_timed_out = false;
  }

  deciding_ = slowest_split != kNoSplit ? slowest_split : fastest_split;
  clock_lag_ = all_timed_out ? std::optional(delay) : std::nullopt;
  Timestamp reached = all_timed_out ? wall : std::min(slowest_busy, fastest);
  if (const auto held_back = progress_.find(kNoSplit); held_back != progress_.end() && !some_are_known) {
    reached = std::max(reached, held_back->second.latest);
  }
  // Only the end of the input may close the global window.
  return std::min(std::min(reached, wall) - delay, Window::global().max_timestamp());
}

void EventTimeTracker::forget_all_but(std::span<const SplitStatus> live) {
  if (std::max(progress_.size(), silent_since_.size()) <= live.size() + 1) return;
  std::set<SplitId> kept{kNoSplit};
  for (const SplitStatus& split : live) kept.insert(split.id);
  const auto is_gone = [&](const auto& entry) { return !kept.contains(entry.first); };
  std::erase_if(progress_, is_gone);
  std::erase_if(silent_since_, is_gone);
}

void EventTimeTracker::save(Encoder& out) const {
  out.varint(progress_.size());
  for (const auto& [split, progress] : progress_) {
    out.varint(split);
    Coder<Timestamp>::encode(progress.latest, out);
    Coder<Timestamp>::encode(progress.last, out);
  }
}

void EventTimeTracker::restore(Decoder& in) {
  for (uint64_t count = in.varint(); count > 0; --count) {
    Progress& progress = progress_[in.varint()];
    Coder<Timestamp>::decode(in, progress.latest);
    Coder<Timestamp>::decode(in, progress.last);
  }
}

}  // namespace millrace
