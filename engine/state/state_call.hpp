#pragma once

#include <millrace/engine/coders/coder.hpp>
#include <millrace/windowing/time.hpp>

namespace millrace::detail {

/// The call of a stateful DoFn that this thread is in. Cells find it here, so that each is only as large as its value.
/// Such calls never nest, since a keyed stage lies between any two.
struct StateCall {
  /// Whether a cell has changed during the call, and whether a timer has.
  bool changed = false;
  bool timers_changed = false;
  /// False in a window's last calls, where a timer that sets itself again would never stop.
  bool takes_processing_timers = true;
  bool takes_relative_event_timers = true;
  /// Of the element in hand, or the output timestamp of the timer.
  Timestamp timestamp;
  Timestamp watermark;
  Timestamp now;
  Timestamp expiry;
  Duration allowed_skew{};
};

inline constinit thread_local StateCall state_call;

/// The base of what a State struct consists of. A copy would lose its changes, so there are none.
class StateCell {
 public:
  StateCell() = default;
  StateCell(const StateCell&) = delete;
  StateCell& operator=(const StateCell&) = delete;
  StateCell(StateCell&&) = default;
  StateCell& operator=(StateCell&&) = default;

 protected:
  ~StateCell() = default;
  static void note_change() { state_call.changed = true; }
};

/// The engine's side of the cells.
struct CellAccess {
  template <class Cell>
  static CoderSpec spec() {
    return Cell::spec();
  }
  static void encode(const auto& cell, Encoder& out) { cell.encode(out); }
  static void decode(auto& cell, Decoder& in) { cell.decode(in); }
  /// Of timers.
  static auto first(const auto& cell) { return cell.first(); }
  static Timestamp hold(const auto& cell) { return cell.hold(); }
  static auto take_first(auto& cell) { return cell.take_first(); }
};

}  // namespace millrace::detail
