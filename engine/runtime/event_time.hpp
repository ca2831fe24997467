#pragma once

#include <millrace/engine/runtime/implementation.hpp>

#include <map>
#include <span>

namespace millrace {

/// What a batch's event times say about the watermark. `earliest` and `latest` are theirs, and `now` is the wall clock,
/// or max() if the job has none.
EventTimes summarise_event_times(std::span<const Timestamp> times, Timestamp earliest, Timestamp latest,
                                 Duration max_delay, Timestamp now);

/// The watermark of a transform that gives endless input its event time: one for each split, of which the minimum
/// counts, less splits that are idle. docs/windows.md has the rules and their reasons. Driver's thread only.
class EventTimeTracker {
 public:
  EventTimeTracker(const EventTimeRule& rule, std::optional<Duration> idle_timeout)
      : rule_(rule), idle_timeout_(idle_timeout) {}

  /// Batches must come in the order in which they were read.
  void observe(const EventTimes& times);
  struct Clocks {
    Timestamp now;
    /// Without one, no split is ever idle.
    std::optional<SteadyTime> steady;
  };
  /// `live` are the splits that may still deliver.
  Timestamp watermark(std::span<const SplitStatus> live, const Clocks& clocks);
  void forget_all_but(std::span<const SplitStatus> live);

  // As of the last watermark():
  /// Set while the watermark follows the clock, this far behind.
  std::optional<Duration> clock_lag() const { return clock_lag_; }
  /// When it may move although nothing is read.
  std::optional<SteadyTime> alarm() const { return alarm_; }
  /// The split whose event time it goes by, if any.
  SplitId deciding_split() const { return deciding_; }

  Timestamp latest_of(SplitId split) const;
  /// Whether it is left out of the minimum, being one of `live` splits and quiet for idle_after().
  bool is_idle(const SplitStatus& split, size_t live, const Clocks& clocks);
  Duration idle_after() const;

  void save(Encoder& out) const;
  void restore(Decoder& in);

 private:
  struct Progress {
    /// The latest time that counts, and the time of the last record that was not in the future.
    Timestamp latest = Timestamp::min();
    Timestamp last = Timestamp::min();
    /// Records in the future, since the last batch that had another.
    size_t in_future = 0;
  };

  bool has_been_quiet(const SplitStatus& split, Duration span, const Clocks& clocks);

  EventTimeRule rule_;
  std::optional<Duration> idle_timeout_;
  /// kNoSplit has the elements that a bundle held back, whose split is no longer known.
  std::map<SplitId, Progress> progress_;
  /// When each split was first found caught up since its last timestamp. Its records may all be filtered out on the
  /// way.
  std::map<SplitId, SteadyTime> silent_since_;
  std::optional<Duration> clock_lag_;
  std::optional<SteadyTime> alarm_;
  SplitId deciding_ = kNoSplit;
};

}  // namespace millrace
