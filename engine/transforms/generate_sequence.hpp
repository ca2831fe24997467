#pragma once

#include <millrace/engine/model/pcollection.hpp>
#include <millrace/engine/transforms/offset_range.hpp>

#include <functional>
#include <optional>
#include <span>

namespace millrace {

/// Consecutive integers, in order. It is finite if it has an end and no rate, and its elements are then at the minimum
/// timestamp. Otherwise each is stamped with the time at which it is made, and a drain ends it.
class GenerateSequence {
 public:
  static GenerateSequence from(int64_t first);
  /// Stops before `end`.
  GenerateSequence to(int64_t end) const;
  /// At most `count` in each `period`, evenly spread. The first comes at once.
  GenerateSequence with_rate(int64_t count, Duration period) const;

  /// `fn` gives the timestamp of a number, and threads share it. Unless the sequence is finite, the timestamps must not
  /// decrease: the watermark is that of the next number.
  template <std::invocable<int64_t> Fn>
  GenerateSequence with_timestamps(Fn fn) const {
    GenerateSequence changed = *this;
    changed.stamp_ = [fn = std::move(fn)](int64_t number, std::span<Timestamp> timestamps) {
      for (Timestamp& timestamp : timestamps) timestamp = fn(number++);
    };
    return changed;
  }

  PCollection<int64_t> expand(const PBegin& begin) const;

 private:
  class Numbers;
  class NumberSource;
  struct Rate {
    int64_t count = 0;
    Duration period{};
  };

  GenerateSequence() = default;
  bool is_finite() const { return range_.to != OffsetRange::kEndless && !rate_; }

  OffsetRange range_{0, OffsetRange::kEndless};
  std::optional<Rate> rate_;
  std::function<void(int64_t, std::span<Timestamp>)> stamp_;
};

/// An endless PCollection of ticks, each emitted when the wall clock reaches it and with itself as its timestamp. The
/// watermark is the next tick. Ticks that are past come at once.
class PeriodicImpulse {
 public:
  /// The first tick is when the job starts.
  static PeriodicImpulse every(Duration interval);
  PeriodicImpulse starting_at(Timestamp first) const;
  /// The last tick is before `end`.
  PeriodicImpulse stopping_at(Timestamp end) const;

  PCollection<Timestamp> expand(const PBegin& begin) const;

 private:
  PeriodicImpulse() = default;

  Duration interval_{};
  std::optional<Timestamp> first_;
  Timestamp end_ = Window::global().max_timestamp();
};

}  // namespace millrace
