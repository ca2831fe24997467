#pragma once

#include <millrace/windowing/pane.hpp>
#include <millrace/windowing/strategy.hpp>
#include <millrace/windowing/time.hpp>
#include <millrace/windowing/trigger_machine.hpp>
#include <millrace/windowing/window.hpp>

#include <cstddef>
#include <cstdint>

namespace millrace {

/// Where a grouping stands in time.
struct Clocks {
  Timestamp input_watermark = Timestamp::min();
  Timestamp output_watermark = Timestamp::min();
  Timestamp processing_time;
};

/// What is remembered of one key in one window besides its values, together with PaneMachine::words() integers. Flags
/// and integers start as zeros, and may be copied and saved as they are.
struct WindowRecord {
  Window window;
  uint8_t flags = 0;
};

/// What the owner of a window's values does after the window was polled.
struct Firing {
  /// Emit the values, with `pane` and `timestamp`.
  bool emits = false;
  /// Then forget them.
  bool discards = false;
  /// Then forget the record too.
  bool removes = false;
  PaneInfo pane;
  Timestamp timestamp;
};

/// Decides when the windows of a grouping emit, and what their panes are called. It is immutable, allocates nothing
/// once made, and never sees a value. Its caller keeps the records, and for each of them:
///  - drops an element whose own window is expired() or whose record is closed(), and add()s the others;
///  - after a run of elements, poll()s once if any add() returned true;
///  - calls on_event_timer() when the input watermark is past event_timer();
///  - poll()s when the clock is past the next_deadline() that it read after the last add() or poll();
///  - keeps its output watermark from passing hold(), and event_timer() until that has been served.
class PaneMachine {
 public:
  /// One record and its integers.
  struct State {
    WindowRecord& record;
    int64_t* words;
  };

  explicit PaneMachine(const WindowingStrategy& strategy);

  const WindowingStrategy& strategy() const { return strategy_; }
  size_t words() const { return trigger_word_ + trigger_.words(); }
  /// If false, next_deadline() is always Timestamp::max().
  bool has_deadlines() const { return trigger_.watches_clock(); }
  /// If false, hold() is never before event_timer(), and may be ignored.
  bool has_holds() const { return has_holds_; }

  bool expired(Window window, const Clocks& clocks) const {
    return window.end <= clocks.input_watermark && strategy_.expiry(window) < clocks.input_watermark;
  }
  /// The trigger has finished. A merging window is removed instead, so that later elements start a new one.
  static bool closed(const WindowRecord& record) { return (record.flags & kClosed) != 0; }

  /// Notes `count` elements. Returns whether the trigger may now be ready, or the hold or deadline may have changed.
  bool add(State state, Timestamp time, const Clocks& clocks, int64_t count = 1) const {
    const bool on_time = !past_end(state.record, clocks);
    if (on_time && only_waits_for_end_) {
      state.record.flags |= kHasNew | kHasHold | kAwaitsEnd;
      return false;
    }
    add_in_full(state, time, on_time, clocks, count);
    return true;
  }

  /// Moves a record to `merged`, which spans its window and is larger. The add() of an element must follow.
  void widen(State state, Window merged, const Clocks& clocks) const {
    state.record.window = merged;
    if (counts_panes_) widen_words(state, clocks);
  }
  /// Joins two records into `state`; `merged` spans both windows. The add() of an element must follow.
  void merge(State state, State other, Window merged, const Clocks& clocks) const;

  /// Asks the trigger, once.
  Firing poll(State state, const Clocks& clocks) const;
  Firing on_event_timer(State state, const Clocks& clocks) const;

  /// Only a merge makes this earlier.
  Timestamp event_timer(const WindowRecord& record) const {
    return (record.flags & kAwaitsEnd) != 0 ? record.window.max_timestamp() : strategy_.expiry(record.window);
  }
  /// Each is Timestamp::max() if there is none.
  Timestamp next_deadline(State state, const Clocks& clocks) const;
  Timestamp hold(State state) const;

 private:
  /// Elements have come since the last firing.
  static constexpr uint8_t kHasNew = 1;
  /// One of them came in time to hold the output watermark and give the pane its timestamp.
  static constexpr uint8_t kHasHold = 2;
  /// The trigger is to be asked at the end of the window.
  static constexpr uint8_t kAwaitsEnd = 4;
  static constexpr uint8_t kClosed = 8;

  static bool past_end(const WindowRecord& record, const Clocks& clocks) {
    return record.window.end <= clocks.input_watermark;
  }
  void add_in_full(State state, Timestamp time, bool on_time, const Clocks& clocks, int64_t count) const;
  void add_hold(State state, Timestamp time) const;
  void widen_words(State state, const Clocks& clocks) const;
  Firing fire(State state, bool last, const Clocks& clocks) const;

  WindowingStrategy strategy_;
  TriggerMachine trigger_;
  // The integers are: two pane counts unless a window has a single pane, the hold unless it is always the window's last
  // instant, and the trigger's.
  bool counts_panes_;
  bool stores_hold_;
  size_t hold_word_;
  size_t trigger_word_;
  bool has_holds_;
  bool only_waits_for_end_;
};

}  // namespace millrace
