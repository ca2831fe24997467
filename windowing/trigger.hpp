#pragma once

#include <millrace/windowing/time.hpp>

#include <concepts>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace millrace {

/// Says when a window's results are emitted. An immutable tree of plain data, made by the classes below, which throw
/// std::invalid_argument on a bad argument. The default fires at the end of the window and again for late data.
class Trigger {
 public:
  enum class Kind : uint8_t {
    default_trigger,
    /// Children: none, or the early trigger, or the early and the late one.
    after_watermark,
    after_count,
    after_processing_time,
    after_synchronized_processing_time,
    repeatedly,
    after_first,
    after_all,
    after_each,
    /// Children: the main trigger and the one that ends it.
    or_finally,
    never,
    always,
  };

  /// One step from the time of a pane's first element to its deadline: add `amount`, or round up to `offset` plus a
  /// multiple of `amount`.
  struct TimeStep {
    enum class Kind : uint8_t { delay, align };
    Kind kind = Kind::delay;
    Duration amount{};
    Timestamp offset;
    bool operator==(const TimeStep&) const = default;
  };

  Trigger() = default;

  Kind kind() const { return kind_; }
  int64_t count() const { return count_; }
  const std::vector<TimeStep>& time_steps() const { return time_steps_; }
  const std::vector<Trigger>& children() const { return children_; }

  /// Fires like this trigger until `until` is ready, then once more, and finishes.
  Trigger or_finally(Trigger until) const { return {Kind::or_finally, {*this, std::move(until)}}; }

  /// The trigger of a grouping's output, which passes each pane through a later grouping without waiting again.
  Trigger continuation() const;
  /// Whether it can finish before its window expires. The window then takes no more elements.
  bool may_finish() const;

  bool operator==(const Trigger&) const = default;

 private:
  friend class AfterWatermark;
  friend class AfterProcessingTime;
  friend struct AfterPane;
  friend struct Repeatedly;
  friend struct AfterFirst;
  friend struct AfterAll;
  friend struct AfterEach;
  friend struct Never;
  friend struct Always;

  Trigger(Kind kind, std::vector<Trigger> children);

  Kind kind_ = Kind::default_trigger;
  int64_t count_ = 0;
  std::vector<TimeStep> time_steps_;
  std::vector<Trigger> children_;
};

/// Stable and complete: equal texts mean equal triggers.
std::string to_string(const Trigger& trigger);

/// Fires when the watermark passes the end of the window. Without late firings it then finishes.
class AfterWatermark : public Trigger {
 public:
  static AfterWatermark past_end_of_window() { return AfterWatermark({}); }
  /// Also fires each time `early` is ready before the end of the window.
  AfterWatermark with_early_firings(Trigger early) const;
  /// Also fires each time `late` is ready after the end of the window.
  AfterWatermark with_late_firings(Trigger late) const;

 private:
  explicit AfterWatermark(std::vector<Trigger> phases) : Trigger(Kind::after_watermark, std::move(phases)) {}
};

/// Fires once, when the clock passes a deadline that the pane's first element sets.
class AfterProcessingTime : public Trigger {
 public:
  static AfterProcessingTime past_first_element_in_pane() { return {}; }
  AfterProcessingTime plus_delay_of(Duration delay) const;
  /// Rounds the deadline up to `offset` plus a multiple of `period`.
  AfterProcessingTime aligned_to(Duration period, Timestamp offset = {}) const;

 private:
  AfterProcessingTime() : Trigger(Kind::after_processing_time, {}) {}
  AfterProcessingTime then(TimeStep step) const;
};

struct AfterPane {
  /// Fires once, when the pane has `count` elements or more.
  static Trigger element_count_at_least(int64_t count);
};

struct Repeatedly {
  /// Fires whenever `trigger` does, and starts it afresh each time it finishes.
  static Trigger forever(Trigger trigger) { return {Trigger::Kind::repeatedly, {std::move(trigger)}}; }
};

/// Fires once, when any of its triggers is ready.
struct AfterFirst {
  static Trigger of(std::vector<Trigger> triggers) { return {Trigger::Kind::after_first, std::move(triggers)}; }
  static Trigger of(const std::derived_from<Trigger> auto&... triggers) {
    return of(std::vector<Trigger>{triggers...});
  }
};

/// Fires once, when all of its triggers are ready.
struct AfterAll {
  static Trigger of(std::vector<Trigger> triggers) { return {Trigger::Kind::after_all, std::move(triggers)}; }
  static Trigger of(const std::derived_from<Trigger> auto&... triggers) {
    return of(std::vector<Trigger>{triggers...});
  }
};

/// Runs its triggers one after another, each until it finishes.
struct AfterEach {
  static Trigger in_order(std::vector<Trigger> triggers) { return {Trigger::Kind::after_each, std::move(triggers)}; }
  static Trigger in_order(const std::derived_from<Trigger> auto&... triggers) {
    return in_order(std::vector<Trigger>{triggers...});
  }
};

struct Never {
  /// The window emits only when it expires.
  static Trigger ever() { return {Trigger::Kind::never, {}}; }
};

struct Always {
  /// Fires whenever there is anything new.
  static Trigger fire() { return {Trigger::Kind::always, {}}; }
};

}  // namespace millrace
