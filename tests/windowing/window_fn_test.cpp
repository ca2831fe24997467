#include <millrace/windowing/strategy.hpp>
#include <millrace/windowing/window_fn.hpp>

#include <doctest/doctest.h>

#include <random>
#include <set>
#include <stdexcept>

namespace {

using namespace std::chrono;
using mr::Timestamp;
using mr::Window;

Timestamp at(int64_t millis) { return Timestamp::from_millis(millis); }
Window span(int64_t start, int64_t end) { return {at(start), at(end)}; }

std::vector<Window> windows_of(const mr::WindowFn& fn, Timestamp time) {
  std::vector<Window> windows;
  fn.assign(time, windows);
  return windows;
}

std::string window_text(const mr::WindowFn& fn, Timestamp time) { return to_string(fn.assign_one(time)); }

TEST_CASE("T6: fixed and sliding windows are those on the grid that contain the timestamp, also before 1970") {
  std::mt19937 random(1);  // NOLINT(cert-msc51-cpp)
  const auto draw = [&](int64_t low, int64_t high) { return std::uniform_int_distribution(low, high)(random); };
  for (int round = 0; round < 3000; ++round) {
    const int64_t size = draw(1, 20);
    const int64_t period = round % 3 == 0 ? size : draw(1, 25);
    const int64_t offset = draw(0, period - 1);
    const int64_t time = draw(-100, 100);
    std::vector<Window> expected;
    for (int64_t start = offset - 200 * period; start <= time; start += period) {
      if (time < start + size) expected.push_back(span(start, start + size));
    }
    const mr::WindowFn sliding = mr::SlidingWindows::of(size * 1ms).every(period * 1ms).with_offset(offset * 1ms);
    REQUIRE(windows_of(sliding, at(time)) == expected);
    if (!expected.empty()) REQUIRE(sliding.side_input_window(span(time - 3, time + 1)) == expected.front());
    const Window slice = sliding.slices().assign_one(at(time));
    REQUIRE(slice.overlaps(span(time, time + 1)));
    REQUIRE(windows_of(sliding, slice.start) == expected);
    REQUIRE(windows_of(sliding, slice.max_timestamp()) == expected);
    if (period == size) {
      REQUIRE(mr::FixedWindows::of(size * 1ms).with_offset(offset * 1ms).assign_one(at(time)) == expected.front());
    }
  }
}

TEST_CASE("T6: windows at the edges of time stay inside the global window") {
  const Window global = Window::global();
  const std::vector<mr::WindowFn> fns = {mr::GlobalWindows(),
                                         mr::FixedWindows::of(7h),
                                         mr::FixedWindows::of(Timestamp::max() - Timestamp()),
                                         mr::SlidingWindows::of(1600ms).every(700ms),
                                         mr::Sessions::with_gap(days(3)),
                                         mr::CalendarWindows::days(1).in_zone("Europe/Paris"),
                                         mr::CalendarWindows::years(1'000'000)};
  for (const mr::WindowFn& fn : fns) {
    INFO(to_string(fn));
    for (const Timestamp time : {Timestamp::min(), global.max_timestamp(), Timestamp::max()}) {
      const std::vector<Window> windows = windows_of(fn, time);
      CHECK(!windows.empty());
      for (const Window window : windows) {
        CHECK(global.span(window) == global);
        CHECK(window.start <= time);
        CHECK(window.end > std::min(time, global.max_timestamp()));
      }
    }
  }
  const mr::WindowingStrategy forever{.allowed_lateness = mr::Duration::max()};
  CHECK(forever.expiry(span(0, 10)) == global.max_timestamp());
}

TEST_CASE("T4: calendar days are UTC's, or follow a zone's clock changes, which an offset does not") {
  const Timestamp summer = sys_days(2024y / 7 / 1) + 12h;
  CHECK(window_text(mr::CalendarWindows::days(1), summer) == "[2024-07-01T00:00:00.000Z, 2024-07-02T00:00:00.000Z)");
  CHECK(window_text(mr::FixedWindows::of(24h).with_offset(23h), summer) ==
        "[2024-06-30T23:00:00.000Z, 2024-07-01T23:00:00.000Z)");
  const auto day_in = [](const char* zone) { return mr::CalendarWindows::days(1).in_zone(zone); };
  CHECK(window_text(day_in("Europe/Paris"), sys_days(2024y / 3 / 31) + 12h) ==
        "[2024-03-30T23:00:00.000Z, 2024-03-31T22:00:00.000Z)");
  CHECK(window_text(day_in("Europe/Paris"), sys_days(2024y / 10 / 26) + 22h) ==
        "[2024-10-26T22:00:00.000Z, 2024-10-27T23:00:00.000Z)");
  // This day had no midnight: it began at 01:00.
  CHECK(window_text(day_in("America/Sao_Paulo"), sys_days(2017y / 10 / 15) + 12h) ==
        "[2017-10-15T03:00:00.000Z, 2017-10-16T02:00:00.000Z)");

  // St John's set its clocks back across midnight, and Samoa skipped 30 December 2011.
  for (const char* zone : {"America/St_Johns", "Pacific/Apia"}) {
    const mr::WindowFn fn = day_in(zone);
    Window window = fn.assign_one(sys_days(2010y / 1 / 1));
    for (Timestamp time = window.start; time < Timestamp(sys_days(2012y / 2 / 1)); time = time + 30min) {
      const Window next = fn.assign_one(time);
      REQUIRE((time < window.end ? next == window : next.start == window.end && time < next.end));
      window = next;
    }
  }
}

TEST_CASE("calendar weeks, months and years") {
  const Timestamp leap_day = sys_days(2024y / 2 / 29) + 5h;
  CHECK(window_text(mr::CalendarWindows::weeks(1), leap_day) == "[2024-02-26T00:00:00.000Z, 2024-03-04T00:00:00.000Z)");
  CHECK(mr::CalendarWindows::weeks(1, Sunday).assign_one(leap_day).start == Timestamp(sys_days(2024y / 2 / 25)));
  CHECK(window_text(mr::CalendarWindows::months(3), sys_days(1969y / 12 / 31)) ==
        "[1969-10-01T00:00:00.000Z, 1970-01-01T00:00:00.000Z)");
  CHECK(window_text(mr::CalendarWindows::months(1).starting_on(2020y / 1 / 31), leap_day) ==
        "[2024-02-29T00:00:00.000Z, 2024-03-31T00:00:00.000Z)");
  CHECK(window_text(mr::CalendarWindows::years(1).starting_on(2030y / 4 / 6), leap_day) ==
        "[2023-04-06T00:00:00.000Z, 2024-04-06T00:00:00.000Z)");
}

TEST_CASE("T6: sessions merge only when they overlap, to the millisecond") {
  const mr::WindowFn sessions = mr::Sessions::with_gap(10ms);
  CHECK(sessions.should_merge(sessions.assign_one(at(-5)), sessions.assign_one(at(4))));
  CHECK(!sessions.should_merge(sessions.assign_one(at(-5)), sessions.assign_one(at(5))));
  CHECK(!sessions.is_partitioning());
}

TEST_CASE("custom windows are sorted and checked") {
  const mr::WindowFn fn = mr::CustomWindows::of("two", [](Timestamp, std::vector<Window>& out) {
    out.push_back(span(0, 20));
    out.push_back(span(0, 10));
  });
  CHECK(windows_of(fn, at(3)) == std::vector{span(0, 10), span(0, 20)});
  CHECK(fn.side_input_window(span(2, 4)) == span(0, 10));
  CHECK_THROWS_WITH(windows_of(fn, at(10)), doctest::Contains("must end after its start and after its elements"));
}

TEST_CASE("bad window functions and side input mappings are refused") {
  using doctest::Contains;
  CHECK_THROWS_WITH_AS(mr::FixedWindows::of(0s), Contains("size of a window must be positive"), std::invalid_argument);
  CHECK_THROWS_WITH(mr::FixedWindows::of(mr::Duration::max()), Contains("within the range of timestamps"));
  CHECK_THROWS_WITH(mr::FixedWindows::of(1min).with_offset(60s), Contains("less than that, not 1min"));
  CHECK_THROWS_WITH(mr::SlidingWindows::of(1min).every(-1s), Contains("period of sliding windows must be positive"));
  CHECK_THROWS_WITH(mr::Sessions::with_gap(0s), Contains("gap of a session"));
  CHECK_THROWS_WITH(mr::CalendarWindows::days(0), Contains("must be from 1 to"));
  CHECK_THROWS_WITH(mr::CalendarWindows::days(1).in_zone("Paris"), Contains("no time zone \"Paris\""));
  CHECK_THROWS_WITH(mr::CalendarWindows::days(1).starting_on(2023y / 2 / 29), Contains("does not exist"));
  CHECK_THROWS_WITH(mr::Sessions::with_gap(1s).side_input_window(span(0, 1)), Contains("merging windows"));
  CHECK_THROWS_WITH(mr::FixedWindows::of(1s).side_input_window(Window::global()), Contains("window the main input"));
  CHECK(mr::GlobalWindows().side_input_window(span(0, 1)).is_global());
}

TEST_CASE("different window functions have different texts") {
  const std::vector<mr::WindowFn> fns = {mr::GlobalWindows(),
                                         mr::FixedWindows::of(1min),
                                         mr::FixedWindows::of(1min).with_offset(1ms),
                                         mr::SlidingWindows::of(1min),
                                         mr::SlidingWindows::of(1min).every(2s),
                                         mr::Sessions::with_gap(1min),
                                         mr::CalendarWindows::weeks(1),
                                         mr::CalendarWindows::weeks(1, Sunday),
                                         mr::CalendarWindows::weeks(1).in_zone("Asia/Tokyo"),
                                         mr::CalendarWindows::months(7)};
  std::set<std::string> texts;
  for (const mr::WindowFn& fn : fns) texts.insert(to_string(fn));
  CHECK(texts.size() == fns.size());
  CHECK(to_string(fns[3]) == "SlidingWindows(1min every 1s)");
  CHECK(fns[1] == mr::FixedWindows::of(60s));
}

}  // namespace
