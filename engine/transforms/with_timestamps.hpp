#pragma once

#include <millrace/engine/model/pcollection.hpp>
#include <millrace/engine/transforms/row_operators.hpp>

namespace millrace {

namespace detail {
AnyCollection with_timestamps(const AnyCollection& input, RowFunctionMaker maker, std::optional<Duration> max_delay);
AnyCollection with_arrival_time(const AnyCollection& input);
}  // namespace detail

/// Sets each element's event time to what `fn` returns: a Timestamp or a std::chrono::sys_time.
template <class Fn>
class WithTimestamps {
 public:
  explicit WithTimestamps(Fn fn) : fn_(new Fn(std::move(fn))) {}
  static const char* name() { return "WithTimestamps"; }

  /// How far a record may be behind the latest one before it in the same file or partition. Endless input needs this:
  /// its watermark trails by as much. Finite input ignores it, since nothing there is ever late.
  WithTimestamps with_max_delay(Duration delay) const {
    WithTimestamps changed = *this;
    changed.max_delay_ = delay;
    return changed;
  }

  template <class T>
    requires detail::FunctionOf<Fn, T> && std::is_convertible_v<detail::ResultOf<Fn, T>, Timestamp>
  PCollection<T> expand(const PCollection<T>& input) const {
    return PCollection<T>(detail::with_timestamps(input, detail::row_function<T, Timestamp>(fn_), max_delay_));
  }

 private:
  std::shared_ptr<const Fn> fn_;
  std::optional<Duration> max_delay_;
};

/// Sets each element's event time to the processing time at which it gets here. The watermark follows the clock.
struct WithArrivalTime {
  template <class T>
  PCollection<T> expand(const PCollection<T>& input) const {
    return PCollection<T>(detail::with_arrival_time(input));
  }
};

}  // namespace millrace
