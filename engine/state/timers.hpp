#pragma once

#include <millrace/engine/state/state_call.hpp>
#include <millrace/windowing/window.hpp>

#include <memory>
#include <optional>
#include <string>
#include <string_view>

// Timers are cells of a State struct, like those of cells.hpp. One fires when its clock is past its time.

namespace millrace {

enum class TimeDomain : uint8_t { event_time, processing_time };

/// The timestamp of what on_timer() emits. Until the timer fires, the output watermark does not pass it. By default it
/// is an event timer's own time, and for a processing timer the timestamp of the element or timer in hand.
struct TimerOutput {
  /// No earlier than the element in hand less the DoFn's allowed_skew(), and no later than the window's expiry.
  static TimerOutput at(Timestamp timestamp) { return {timestamp, true}; }
  /// The timer holds nothing back. Its results are stamped with the output watermark, or an event timer's later time.
  static TimerOutput none() { return {std::nullopt, false}; }

  std::optional<Timestamp> timestamp;
  bool holds = true;
};

namespace detail {

/// max() stands for none, in both.
struct TimerSetting {
  Timestamp time = Timestamp::max();
  Timestamp hold = Timestamp::max();

  /// An event timer keeps the output watermark at its own time in any case.
  bool adds_hold(TimeDomain domain) const {
    return hold < (domain == TimeDomain::event_time ? time : Timestamp::max());
  }
  auto operator<=>(const TimerSetting&) const = default;
};

struct TaggedSetting {
  TimerSetting setting;
  std::string tag;

  auto operator<=>(const TaggedSetting&) const = default;
};

/// Throws if the call in hand may not give a timer this output timestamp.
Timestamp checked_output(Timestamp timestamp);
[[noreturn]] void refuse_expired_timer(Timestamp time);

/// Each checks a timer against the call in hand. It gives nothing if that call sets no such timers.
inline std::optional<TimerSetting> timer_at(TimeDomain domain, Timestamp time, const TimerOutput& output) {
  const StateCall& call = state_call;
  if (domain == TimeDomain::processing_time) {
    if (!call.takes_processing_timers) return std::nullopt;
    time = std::min(time, Window::global().max_timestamp());
  } else if (time > call.expiry) {
    refuse_expired_timer(time);
  }
  if (!output.holds) return TimerSetting{time};
  if (output.timestamp) return TimerSetting{time, checked_output(*output.timestamp)};
  return TimerSetting{time, domain == TimeDomain::event_time ? time : std::min(call.timestamp, call.expiry)};
}
std::optional<TimerSetting> timer_after(TimeDomain domain, Duration delay, const TimerOutput& output);

class TimerCell : public StateCell {
 protected:
  static void note_timer_change() { state_call.changed = state_call.timers_changed = true; }
  friend CellAccess;
  static CoderSpec spec() { return {}; }
};

class OneTimer : public TimerCell {
 public:
  bool empty() const { return setting_.time == Timestamp::max(); }
  bool is_set() const { return !empty(); }
  void clear() {
    if (empty()) return;
    note_timer_change();
    setting_ = {};
  }

 protected:
  void put(TimeDomain domain, std::optional<TimerSetting> setting) {
    if (!setting) return;
    // The engine is not told of a timer that is only put off. It finds out at the earlier time.
    const bool is_put_off =
        setting->time >= setting_.time && !setting->adds_hold(domain) && !setting_.adds_hold(domain);
    is_put_off ? note_change() : note_timer_change();
    setting_ = *setting;
  }

 private:
  friend CellAccess;
  TimerSetting first() const { return setting_; }
  Timestamp hold() const { return setting_.hold; }
  TaggedSetting take_first() { return {std::exchange(setting_, {}), {}}; }
  void encode(Encoder& out) const;
  void decode(Decoder& in);

  TimerSetting setting_;
};

class TaggedTimers : public TimerCell {
 public:
  TaggedTimers();
  TaggedTimers(TaggedTimers&&) noexcept;
  TaggedTimers& operator=(TaggedTimers&&) noexcept;
  ~TaggedTimers();

  bool empty() const { return !index_; }
  bool is_set(std::string_view tag) const;
  void clear(std::string_view tag);
  /// All of them.
  void clear();

 protected:
  void put(std::string_view tag, std::optional<TimerSetting> setting);

 private:
  friend CellAccess;
  struct Index;
  TimerSetting first() const;
  Timestamp hold() const;
  TaggedSetting take_first();
  void encode(Encoder& out) const;
  void decode(Decoder& in);

  std::unique_ptr<Index> index_;
};

}  // namespace detail

/// Setting it again replaces the earlier time.
template <TimeDomain kIn>
class Timer : public detail::OneTimer {
 public:
  static constexpr TimeDomain kDomain = kIn;
  static constexpr std::string_view kKind = kIn == TimeDomain::event_time ? "event timer" : "processing timer";

  /// An event time past the window's expiry is an error.
  void set(Timestamp time, const TimerOutput& output = {}) { put(kIn, detail::timer_at(kIn, time, output)); }
  /// Counts from the input watermark, up to the window's expiry at most, or from the processing time.
  void set_relative(Duration delay, const TimerOutput& output = {}) {
    put(kIn, detail::timer_after(kIn, delay, output));
  }
};

/// Any number of Timers, told apart by their tags.
template <TimeDomain kIn>
class TimerFamily : public detail::TaggedTimers {
 public:
  static constexpr TimeDomain kDomain = kIn;
  static constexpr std::string_view kKind = kIn == TimeDomain::event_time ? "event timers" : "processing timers";

  void set(std::string_view tag, Timestamp time, const TimerOutput& output = {}) {
    put(tag, detail::timer_at(kIn, time, output));
  }
  void set_relative(std::string_view tag, Duration delay, const TimerOutput& output = {}) {
    put(tag, detail::timer_after(kIn, delay, output));
  }
};

using EventTimer = Timer<TimeDomain::event_time>;
using ProcessingTimer = Timer<TimeDomain::processing_time>;
using EventTimers = TimerFamily<TimeDomain::event_time>;
using ProcessingTimers = TimerFamily<TimeDomain::processing_time>;

/// What on_timer() is told. The timer is clear by then.
struct FiredTimer {
  /// The time that it was set to.
  Timestamp time;
  /// Empty unless it is one of a family.
  std::string tag;
  /// The window has expired, as all do when input ends, so no more elements will come. A processing timer then fires
  /// early, and for the last time.
  bool window_is_closing = false;
  const detail::TimerCell* cell = nullptr;

  /// As in `fired.is(state.flush)`.
  bool is(const detail::TimerCell& timer) const { return cell == &timer; }
};

}  // namespace millrace
