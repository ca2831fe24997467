#pragma once

#include <millrace/windowing/time.hpp>
#include <millrace/windowing/window.hpp>

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace millrace {

/// Says which windows a timestamp belongs to. An immutable value that any thread may use; the default is the global
/// window. It is made by one of the classes below, which throw std::invalid_argument on a bad argument.
///
/// Windows are cut off at the edges of the global window. A timestamp past its end is treated as its last instant.
class WindowFn {
 public:
  enum class Kind : uint8_t { global, fixed, sliding, sessions, calendar, custom };

  WindowFn() = default;

  Kind kind() const { return kind_; }
  /// Of fixed and sliding windows, whose starts are at offset() plus a multiple of period().
  Duration size() const { return size_; }
  Duration period() const { return period_; }
  Duration offset() const { return offset_; }
  /// Of sessions.
  Duration gap() const { return size_; }

  bool is_merging() const { return kind_ == Kind::sessions || (custom_ && custom_->should_merge); }
  bool assigns_one_window() const { return kind_ == Kind::sliding ? size_ == period_ : kind_ != Kind::custom; }
  /// Whether each timestamp has one window, which is also the window of every other timestamp inside it.
  bool is_partitioning() const { return assigns_one_window() && !is_merging(); }

  /// Appends the windows of `time` in the order in which they close. There may be none.
  void assign(Timestamp time, std::vector<Window>& out) const;
  /// Requires assigns_one_window().
  Window assign_one(Timestamp time) const;
  /// The same for `count` timestamps. Requires kind() to be `sessions`.
  void assign_sessions(const Timestamp* times, size_t count, Window* windows) const;

  /// Of sliding windows: the start, in milliseconds and not cut off, of the first one that ends after `time`.
  int64_t first_start(Timestamp time) const { return last_start(time.millis() - size_.count()) + period_.count(); }
  /// Of sliding windows: time cut at every start and end of one, which makes at most two slices a period.
  WindowFn slices() const;

  /// Whether two windows of one key become the one that spans both. They are neighbours in the order of their starts.
  /// Requires is_merging().
  bool should_merge(Window earlier, Window later) const {
    return custom_ ? custom_->should_merge(earlier, later) : earlier.overlaps(later);
  }

  /// The window of a side input with this function that an element in window `main` reads. Throws
  /// std::invalid_argument if there is none.
  Window side_input_window(Window main) const;

  /// Custom functions compare by name.
  bool operator==(const WindowFn& other) const;
  /// Stable and complete: equal texts mean equal functions.
  friend std::string to_string(const WindowFn& fn);

 private:
  friend class FixedWindows;
  friend class SlidingWindows;
  friend class Sessions;
  friend class CalendarWindows;
  friend class CustomWindows;

  class Calendar;
  struct Custom {
    std::string name;
    std::function<void(Timestamp, std::vector<Window>&)> assign;
    std::function<bool(Window, Window)> should_merge;
  };

  WindowFn(Kind kind, Duration size, Duration period, Duration offset);
  int64_t last_start(int64_t millis) const;
  void assign_custom(Timestamp time, std::vector<Window>& out) const;

  Kind kind_ = Kind::global;
  Duration size_{};
  Duration period_{};
  Duration offset_{};
  /// If not zero, fixed windows are cut in two this long after their start.
  Duration cut_{};
  std::shared_ptr<const Calendar> calendar_;
  std::shared_ptr<const Custom> custom_;
};

std::string to_string(const WindowFn& fn);

/// One window for all of time.
class GlobalWindows : public WindowFn {};

/// Windows of one size, back to back, counted from 1970 in UTC.
class FixedWindows : public WindowFn {
 public:
  static FixedWindows of(Duration size) { return {size, Duration(0)}; }
  /// Moves every boundary later by `shift`, which is less than the size.
  FixedWindows with_offset(Duration shift) const { return {size(), shift}; }

 private:
  FixedWindows(Duration size, Duration offset) : WindowFn(Kind::fixed, size, size, offset) {}
};

/// Windows of one size, of which a new one starts every period. A period above the size leaves gaps.
class SlidingWindows : public WindowFn {
 public:
  /// The period is the largest of an hour, a minute, a second and a millisecond that is below the size.
  static SlidingWindows of(Duration size);
  SlidingWindows every(Duration slide) const { return {size(), slide, offset()}; }
  /// Moves every boundary later by `shift`, which is less than the period.
  SlidingWindows with_offset(Duration shift) const { return {size(), period(), shift}; }

 private:
  SlidingWindows(Duration size, Duration period, Duration offset) : WindowFn(Kind::sliding, size, period, offset) {}
};

/// For each key, runs of elements that are less than a gap apart. A session ends one gap after its last element.
class Sessions : public WindowFn {
 public:
  static Sessions with_gap(Duration gap) { return Sessions(gap); }

 private:
  explicit Sessions(Duration gap) : WindowFn(Kind::sessions, gap, gap, Duration(0)) {}
};

/// Windows from one local midnight to another. They count from 1 January 1970 in UTC unless told otherwise.
class CalendarWindows : public WindowFn {
 public:
  static CalendarWindows days(int count);
  static CalendarWindows weeks(int count, std::chrono::weekday first_day = std::chrono::Monday);
  static CalendarWindows months(int count);
  static CalendarWindows years(int count);

  /// `zone` is a name in the system's time-zone database, such as "Europe/Paris".
  CalendarWindows in_zone(const std::string& zone) const;
  /// Puts a boundary at the start of `date`. A month that lacks the date's day has its boundary on its last day.
  CalendarWindows starting_on(std::chrono::year_month_day date) const;

 private:
  explicit CalendarWindows(const Calendar& calendar);
};

/// Windows chosen by the user's functions, which must be deterministic and are called from several threads at once.
class CustomWindows : public WindowFn {
 public:
  /// `assign` appends the windows of a timestamp; each must end after it. `name` stands for the function wherever
  /// pipelines or window functions are compared, so it should include any parameters.
  static CustomWindows of(std::string name, std::function<void(Timestamp, std::vector<Window>&)> assign);
  /// Windows of one key that overlap become one.
  CustomWindows merging() const;
  /// A new window joins its neighbours for as long as `joins(earlier, later)` says so, the earlier neighbour first.
  CustomWindows merging(std::function<bool(Window, Window)> joins) const;

 private:
  explicit CustomWindows(Custom custom);
};

}  // namespace millrace
