#pragma once

#include <millrace/engine/runtime/event_loop.hpp>
#include <millrace/windowing/time.hpp>

#include <optional>
#include <type_traits>
#include <utility>

// What the process() of a splittable DoFn takes and returns.

namespace millrace {

/// Whether process() is to be called again for what it has not claimed.
struct ProcessContinuation {
  static ProcessContinuation stop() { return {}; }
  static ProcessContinuation resume() { return {Duration(0)}; }
  /// The job uses no CPU for it meanwhile.
  static ProcessContinuation resume_after(Duration wait) { return {wait}; }

  std::optional<Duration> delay;
};

/// The watermark of one restriction. It starts at the element's timestamp and never moves back.
class WatermarkEstimator {
 public:
  enum class Kind : uint8_t {
    /// Only advance_to() moves it.
    manual,
    /// It is the processing time at which process() last returned.
    wall_time,
    /// It is the latest timestamp given to TimedOutput::at().
    output_timestamps,
  };

  explicit WatermarkEstimator(Timestamp start) : current_(start) {}

  /// Promises that no output before `watermark` is still to come.
  void advance_to(Timestamp watermark) { current_ = std::max(current_, watermark); }
  Timestamp current() const { return current_; }

 private:
  Timestamp current_;
};

namespace detail {

/// Times one call of process(), looking at the clock only now and then.
class CallTimer {
 public:
  /// Counts a claim, and says whether the call has had its time. It never says so of the first.
  bool is_due_at_claim() { return --countdown_ == 0 && look(); }
  uint64_t claims() const { return scheduled_ - countdown_; }

  std::chrono::nanoseconds elapsed() const { return std::chrono::steady_clock::now() - began_; }
  /// How long a call should take: a millisecond, or more if getting to its second claim is costly.
  std::chrono::nanoseconds allowance() const { return allowance_.value_or(allowance_after(elapsed())); }

 private:
  static std::chrono::nanoseconds allowance_after(std::chrono::nanoseconds overhead);
  bool look();

  uint64_t countdown_ = 2;
  uint64_t scheduled_ = 2;
  SteadyTime began_ = std::chrono::steady_clock::now();
  std::optional<std::chrono::nanoseconds> allowance_;
};

template <class T, class Fn>
class TypedRestrictionSplit;

}  // namespace detail

/// A tracker as process() sees it. Claim each position before working on it, and return as soon as a claim is refused:
/// that is also how the engine takes a checkpoint, after which it calls process() again with the rest.
template <class Tracker>
class Claims {
 public:
  using Restriction = std::remove_cvref_t<decltype(std::declval<const Tracker&>().restriction())>;

  Restriction restriction() const { return tracker_.restriction(); }

  template <class Position>
  [[nodiscard]] bool try_claim(const Position& position) {
    if (timer_.is_due_at_claim() && interruptible_) [[unlikely]]
      checkpoint();
    return holds_position_ = tracker_.try_claim(position);
  }

 private:
  template <class T, class Fn>
  friend class detail::TypedRestrictionSplit;

  Claims(const Restriction& restriction, bool interruptible) : tracker_(restriction), interruptible_(interruptible) {}
  void checkpoint() {
    if (!residual_) residual_ = tracker_.try_split(0.0);
  }

  Tracker tracker_;
  detail::CallTimer timer_;
  bool interruptible_;
  bool holds_position_ = false;
  std::optional<Restriction> residual_;
};

}  // namespace millrace
