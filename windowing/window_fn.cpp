#include <millrace/windowing/calendar.hpp>
#include <millrace/windowing/window_fn.hpp>

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace millrace {
namespace {

Timestamp assignable(Timestamp time) { return std::min(time, Window::global().max_timestamp()); }

Window session_of(Timestamp time, Duration gap) {
  constexpr int64_t kEnd = Window::global().end.millis();
  const int64_t start = std::min(time.millis(), kEnd - 1);
  return {Timestamp::from_millis(start), Timestamp::from_millis(std::min(start + gap.count(), kEnd))};
}

void require_span(const char* what, Duration span) {
  if (span <= Duration(0) || span.count() > Timestamp::max().millis()) {
    throw std::invalid_argument(std::string(what) + " must be positive and within the range of timestamps, not " +
                                duration_text(span));
  }
}

}  // namespace

WindowFn::WindowFn(Kind kind, Duration size, Duration period, Duration offset)
    : kind_(kind), size_(size), period_(period), offset_(offset) {
  require_span(kind == Kind::sessions ? "the gap of a session" : "the size of a window", size);
  require_span("the period of sliding windows", period);
  if (offset < Duration(0) || offset >= period) {
    throw std::invalid_argument("the offset of windows that start every " + duration_text(period) +
                                " must be at least 0 and less than that, not " + duration_text(offset));
  }
}

int64_t WindowFn::last_start(int64_t millis) const {
  return floor_div(millis - offset_.count(), period_.count()) * period_.count() + offset_.count();
}

Window WindowFn::assign_one(Timestamp time) const {
  if (kind_ == Kind::global) return Window::global();
  if (kind_ == Kind::sessions) return session_of(time, size_);
  time = assignable(time);
  if (kind_ == Kind::calendar) return calendar_->window_of(time);
  const int64_t start = last_start(time.millis());
  const int64_t cut = start + cut_.count();
  return time.millis() < cut ? Window::within_global(start, cut) : Window::within_global(cut, start + size_.count());
}

void WindowFn::assign_sessions(const Timestamp* times, size_t count, Window* windows) const {
  const Duration gap = size_;
  for (size_t i = 0; i < count; ++i) windows[i] = session_of(times[i], gap);
}

WindowFn WindowFn::slices() const {
  WindowFn result(Kind::fixed, period_, period_, offset_);
  result.cut_ = size_ % period_;
  return result;
}

void WindowFn::assign(Timestamp time, std::vector<Window>& out) const {
  if (assigns_one_window()) {
    out.push_back(assign_one(time));
  } else if (kind_ == Kind::custom) {
    assign_custom(assignable(time), out);
  } else {
    time = assignable(time);
    for (int64_t start = first_start(time); start <= time.millis(); start += period_.count()) {
      out.push_back(Window::within_global(start, start + size_.count()));
    }
  }
}

void WindowFn::assign_custom(Timestamp time, std::vector<Window>& out) const {
  const auto before = static_cast<std::ptrdiff_t>(out.size());
  custom_->assign(time, out);
  for (auto window = out.begin() + before; window != out.end(); ++window) {
    *window = Window::within_global(window->start.millis(), window->end.millis());
    if (window->end <= window->start || window->end <= time) {
      throw std::invalid_argument(to_string(*this) + " put " + to_string(time) + " into " + to_string(*window) +
                                  "; a window must end after its start and after its elements");
    }
  }
  std::sort(out.begin() + before, out.end());
}

Window WindowFn::side_input_window(Window main) const {
  if (kind_ == Kind::global) return Window::global();
  if (is_merging()) throw std::invalid_argument("a side input cannot be in merging windows: " + to_string(*this));
  if (main.is_global()) {
    throw std::invalid_argument("an element in the global window cannot read a side input in " + to_string(*this) +
                                "; window the main input too");
  }
  const Timestamp time = main.max_timestamp();
  if (assigns_one_window()) return assign_one(time);
  if (kind_ == Kind::sliding) {
    const int64_t start = first_start(time);
    return Window::within_global(start, start + size_.count());
  }
  std::vector<Window> windows;
  assign(time, windows);
  if (windows.empty()) {
    throw std::invalid_argument(to_string(*this) + " has no window for the side input of " + to_string(main));
  }
  return windows.front();
}

bool WindowFn::operator==(const WindowFn& other) const { return to_string(*this) == to_string(other); }

std::string to_string(const WindowFn& fn) {
  const std::string size = duration_text(fn.size_);
  const std::string offset = fn.offset_ == Duration(0) ? "" : ", offset " + duration_text(fn.offset_);
  switch (fn.kind_) {
    case WindowFn::Kind::global:
      return "GlobalWindows";
    case WindowFn::Kind::fixed:
      return "FixedWindows(" + size + offset + (fn.cut_ == Duration(0) ? "" : ", cut " + duration_text(fn.cut_)) + ")";
    case WindowFn::Kind::sliding:
      return "SlidingWindows(" + size + " every " + duration_text(fn.period_) + offset + ")";
    case WindowFn::Kind::sessions:
      return "Sessions(" + size + ")";
    case WindowFn::Kind::calendar:
      return fn.calendar_->describe();
    case WindowFn::Kind::custom:
      break;
  }
  return (fn.is_merging() ? "MergingCustomWindows(" : "CustomWindows(") + fn.custom_->name + ")";
}

SlidingWindows SlidingWindows::of(Duration size) {
  using namespace std::chrono_literals;
  for (const Duration period : {Duration(1h), Duration(1min), Duration(1s)}) {
    if (period < size) return {size, period, 0ms};
  }
  return {size, 1ms, 0ms};
}

CustomWindows::CustomWindows(Custom custom) {
  kind_ = Kind::custom;
  custom_ = std::make_shared<const Custom>(std::move(custom));
}

CustomWindows CustomWindows::of(std::string name, std::function<void(Timestamp, std::vector<Window>&)> assign) {
  if (name.empty() || !assign) throw std::invalid_argument("CustomWindows needs a name and a function");
  return CustomWindows({.name = std::move(name), .assign = std::move(assign)});
}

CustomWindows CustomWindows::merging() const {
  return merging([](Window earlier, Window later) { return earlier.overlaps(later); });
}

CustomWindows CustomWindows::merging(std::function<bool(Window, Window)> joins) const {
  if (!joins) throw std::invalid_argument("CustomWindows::merging needs a function");
  return CustomWindows({.name = custom_->name, .assign = custom_->assign, .should_merge = std::move(joins)});
}

}  // namespace millrace
