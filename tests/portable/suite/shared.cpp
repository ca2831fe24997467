#include <millrace/engine/sql/sql_transform.hpp>
#include <millrace/engine/transforms/blocking.hpp>
#include <millrace/engine/transforms/reshuffle.hpp>
#include <millrace/engine/transforms/side_input.hpp>
#include <millrace/engine/transforms/state.hpp>

#include "cases.hpp"

namespace suite {

using namespace std::chrono_literals;

struct Event {
  std::string k;
  int64_t n = 0;
  mr::Timestamp t;
};
BOOST_DESCRIBE_STRUCT(Event, (), (k, n, t))

/// Gives each key's total at 40 s, and its count when the input ends.
struct Totals {
  struct State {
    mr::BagState<int64_t> waiting;
    mr::ValueState<int64_t> count;
    mr::EventTimer due;
  };

  void process(const Item& item, State& state, mr::Output<std::string>& /*out*/) const {
    state.waiting.add(item.value);
    state.count.write(state.count.read_or(0) + 1);
    state.due.set(second(40));
  }
  void on_timer(const std::string& key, State& state, mr::Timestamp time, mr::Output<std::string>& out) const {
    int64_t total = 0;
    for (const int64_t value : state.waiting.take()) total += value;
    out(fmt::format("{} totals {} at {}", key, total, time.millis() / 1000));
  }
  void on_window_expiration(const std::string& key, State& state, mr::Output<std::string>& out) const {
    out(fmt::format("{} came {} times", key, state.count.read_or(0)));
  }
};
BOOST_DESCRIBE_STRUCT(Totals::State, (), (waiting, count, due))

Items Inputs::finite() {
  if (finite_) return *finite_;
  return finite_.emplace(begin() | mr::Create<Item>({{"a", 1}, {"b", 2}, {"a", 4}, {"a", 12}, {"b", 25}, {"a", 26}}) |
                         mr::WithTimestamps([](const Item& item) { return second(item.value); }));
}

Items Inputs::scripted() {
  if (scripted_) return *scripted_;
  mr::TestStream<Item> script;
  script.add_elements({{{"a", 1}, second(1)}, {{"b", 2}, second(2)}}).advance_watermark_to(second(3));
  script.add_element({"a", 4}, second(4)).advance_watermark_to(second(11));
  script.add_element({"a", 12}, second(12)).advance_watermark_to(second(24));
  script.add_elements({{{"b", 25}, second(25)}, {{"a", 26}, second(26)}}).advance_watermark_to(second(50));
  return scripted_.emplace(begin() | script);
}

Lines with_windows(const Items& items) {
  return items | mr::ParDo([](const Item& item, mr::Window window, mr::Output<std::string>& out) {
           out(fmt::format("{}={} [{}, {})", item.key, item.value, window.start.millis() / 1000,
                           window.end.millis() / 1000));
         });
}

Lines query(const Items& items, const std::string& sql) {
  const auto events = items | mr::Map([](const Item& item) { return Event{item.key, item.value, second(item.value)}; });
  return items.pipeline() | mr::SqlTransform::query(sql).with_input("items", events).as<std::string>();
}

void expect(const Lines& lines, const std::vector<std::string>& expected, std::source_location place) {
  mr::PAssert::that(lines, place).contains_in_any_order(expected);
}

namespace {
Lines sums(const Items& items, const mr::WindowInto& windows) {
  return with_windows(items | windows | mr::Sum::per_key());
}

/// An element stays one up to the first transform that needs its windows. The metric `passed` shows that.
void check_windows_are_assigned_late(const Items& items) {
  const auto sliding = items | mr::Filter([](const Item& item) { return item.key == "b"; }) |
                       mr::WindowInto(mr::SlidingWindows::of(40s).every(20s));
  const auto factor = items.pipeline() | mr::Create<int64_t>({10}) | mr::View::as_singleton();
  const auto negate = [](const Item& item) { return Item{item.key, -item.value}; };
  const auto scale = [](const Item& item, const mr::SingletonView<int64_t>& by) {
    return Item{item.key, item.value * *by};
  };
  const auto count = [](const Item& item) {
    mr::Counter("passed").inc();
    return item;
  };
  const auto passed = std::vector{sliding, sliding | mr::blocking(mr::Map(negate), 2)} | mr::Flatten() |
                      mr::Reshuffle() | mr::Map(scale).with_side_inputs(factor) | mr::named("Once", mr::Map(count));
  expect(with_windows(passed), {"b=20 [-20, 20)", "b=20 [0, 40)", "b=250 [0, 40)", "b=250 [20, 60)", "b=-20 [-20, 20)",
                                "b=-20 [0, 40)", "b=-250 [0, 40)", "b=-250 [20, 60)"});
  // One of these inputs has its windows already.
  expect(with_windows(std::vector{sliding, sliding | mr::Sum::per_key()} | mr::Flatten()),
         {"b=2 [-20, 20)", "b=2 [0, 40)", "b=25 [0, 40)", "b=25 [20, 60)", "b=2 [-20, 20)", "b=27 [0, 40)",
          "b=25 [20, 60)"});
}
}  // namespace

void check_fixed_windows(const Items& items) {
  expect(sums(items, mr::WindowInto(mr::FixedWindows::of(10s))),
         {"a=5 [0, 10)", "b=2 [0, 10)", "a=12 [10, 20)", "b=25 [20, 30)", "a=26 [20, 30)"});
}

void check_sliding_windows(const Items& items) {
  expect(sums(items, mr::WindowInto(mr::SlidingWindows::of(40s).every(20s))),
         {"a=17 [-20, 20)", "b=2 [-20, 20)", "a=43 [0, 40)", "b=27 [0, 40)", "a=26 [20, 60)", "b=25 [20, 60)"});
  check_windows_are_assigned_late(items);
}

void check_sessions(const Items& items) {
  expect(sums(items, mr::WindowInto(mr::Sessions::with_gap(10s))),
         {"a=17 [1, 22)", "b=2 [2, 12)", "b=25 [25, 35)", "a=26 [26, 36)"});
}

void check_custom_windows(const Items& items) {
  const auto short_ones = mr::CustomWindows::of(
      "5 s", [](mr::Timestamp time, std::vector<mr::Window>& windows) { windows.push_back({time, time + 5s}); });
  expect(sums(items, mr::WindowInto(short_ones.merging())),
         {"a=5 [1, 9)", "b=2 [2, 7)", "a=12 [12, 17)", "b=25 [25, 30)", "a=26 [26, 31)"});
  expect(sums(items, mr::WindowInto(mr::CalendarWindows::days(1).in_zone("Asia/Tokyo"))),
         {"a=43 [-32400, 54000)", "b=27 [-32400, 54000)"});
}

void check_earliest_timestamps(const Items& items) {
  const auto windows =
      mr::WindowInto(mr::FixedWindows::of(20s)).with_timestamp_combiner(mr::TimestampCombiner::earliest);
  expect(items | windows | mr::Sum::per_key() |
             mr::ParDo([](const Item& item, mr::Timestamp time, mr::Output<std::string>& out) {
               out(fmt::format("{}={} at {}", item.key, item.value, time.millis() / 1000));
             }),
         {"a=17 at 1", "b=2 at 2", "b=25 at 25", "a=26 at 26"});
}

void check_state_and_timers(const Items& items) {
  expect(items | mr::ParDo(Totals{}), {"a totals 43 at 40", "b totals 27 at 40", "a came 4 times", "b came 2 times"});
}

void check_finite_side_input(const Items& items) {
  const auto factors = items.pipeline() | mr::Create<Item>({{"a", 10}, {"b", 100}}) | mr::View::as_map();
  const auto scale = [](const Item& item, const mr::MapView<std::string, int64_t>& factor) {
    return std::to_string(item.value * factor.at(item.key));
  };
  expect(items | mr::Map(scale).with_side_inputs(factors), {"10", "200", "40", "120", "2500", "260"});
}

void check_windowed_side_input(const Items& items) {
  const auto values = items | mr::WindowInto(mr::FixedWindows::of(10s)) | mr::Values();
  const auto totals = values | mr::Sum::globally().without_defaults() | mr::View::as_singleton();
  const auto share = [](int64_t value, const mr::SingletonView<int64_t>& total) {
    return fmt::format("{} of {}", value, *total);
  };
  expect(values | mr::Map(share).with_side_inputs(totals),
         {"1 of 7", "2 of 7", "4 of 7", "12 of 12", "25 of 51", "26 of 51"});
}

}  // namespace suite
