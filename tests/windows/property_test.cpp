#include "support/collect.hpp"
#include "windows/scenario.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <cstdlib>
#include <iterator>
#include <random>

namespace {

using mr::Duration;
using mr::Timestamp;
using mr::Trigger;
using mr::Window;
using scenario::Event;
using scenario::Scenario;

/// How much input a scenario has.
struct Size {
  int64_t events = 30;
  int64_t batch = 6;
  int64_t keys = 3;
  /// How far timestamps stray from the watermark.
  int64_t disorder = 25;
};

class Draw {
 public:
  explicit Draw(uint64_t seed) : random_(seed) {}

  int64_t between(int64_t low, int64_t high) { return low + static_cast<int64_t>(random_() % (high - low + 1)); }
  bool one_in(int64_t n) { return between(1, n) == 1; }
  Duration span(int64_t low, int64_t high) { return Duration(between(low, high)); }

  mr::WindowFn sliding() {
    const Duration size = span(1, 24);
    const Duration period = span(1, 9);
    return mr::SlidingWindows::of(size).every(period).with_offset(span(0, period.count() - 1));
  }
  mr::WindowFn sessions() { return mr::Sessions::with_gap(span(1, 12)); }

  mr::WindowFn window_fn() {
    const auto uneven = mr::CustomWindows::of("uneven", [](Timestamp time, std::vector<Window>& out) {
      const int64_t mix = std::abs(time.millis() * 7) % 11;
      if (mix != 0) out.push_back({time, time + Duration(mix * mix / 4 + 1)});
      if (mix == 3) out.push_back({time - Duration(9), time + Duration(1)});
    });
    const auto short_enough = [](Window a, Window b) {
      return a.overlaps(b) && a.span(b).end - a.start < Duration(30);
    };
    switch (between(0, 9)) {
      case 0:
        return mr::GlobalWindows();
      case 1:
        return uneven;
      case 2:
        return one_in(2) ? uneven.merging() : uneven.merging(short_enough);
      case 3:
      case 4:
        return sliding();
      case 5:
      case 6:
        return mr::FixedWindows::of(span(5, 20)).with_offset(Duration(3));
      default:
        return sessions();
    }
  }

  Trigger trigger(int depth) {
    const auto watermark = mr::AfterWatermark::past_end_of_window();
    const auto delay = mr::AfterProcessingTime::past_first_element_in_pane().plus_delay_of(span(0, 8));
    std::vector<Trigger> parts;
    for (int64_t count = depth > 0 ? between(2, 3) : 0; count > 0; --count) parts.push_back(trigger(depth - 1));
    switch (between(0, depth > 0 ? 21 : 7)) {
      case 0:
        return one_in(2) ? Trigger() : one_in(2) ? mr::Never::ever() : mr::Always::fire();
      case 1:
      case 2:
        return watermark;
      case 3:
        return delay;
      case 4:
        return delay.aligned_to(span(1, 9), Timestamp::from_millis(4));
      case 5:
      case 6:
      case 7:
        return mr::AfterPane::element_count_at_least(between(1, 4));
      case 8:
        return watermark.with_early_firings(parts[0]);
      case 9:
        return watermark.with_late_firings(parts[0]);
      case 10:
      case 11:
      case 12:
        return watermark.with_early_firings(parts[0]).with_late_firings(parts[1]);
      case 13:
      case 14:
        return mr::AfterFirst::of(parts);
      case 15:
      case 16:
        return mr::AfterAll::of(parts);
      case 17:
      case 18:
        return mr::AfterEach::in_order(parts);
      case 19:
        return parts[0].or_finally(parts[1]);
      default:
        return mr::Repeatedly::forever(parts[0]);
    }
  }

  mr::WindowingStrategy strategy() {
    mr::WindowingStrategy result{.window_fn = window_fn()};
    if (!one_in(5)) result.trigger = trigger(static_cast<int>(between(0, 3)));
    if (one_in(3) || result.why_not_groupable(false) == mr::WindowingStrategy().why_not_groupable(false)) {
      result.trigger = mr::Repeatedly::forever(result.trigger);
    }
    if (!one_in(3)) result.allowed_lateness = span(1, 30);
    if (one_in(2)) result.accumulation_mode = mr::AccumulationMode::accumulating;
    if (one_in(2)) result.timestamp_combiner = static_cast<mr::TimestampCombiner>(between(1, 2));
    if (one_in(3)) result.closing_behavior = mr::ClosingBehavior::fire_always;
    if (one_in(3)) result.on_time_behavior = mr::OnTimeBehavior::fire_if_non_empty;
    return result;
  }

  Event elements(int64_t count, int64_t around, const Size& size) {
    Event event;
    for (; count > 0; --count) {
      const int64_t key = between(1, size.keys);
      const int64_t time = around + between(-size.disorder, size.disorder);
      event.elements.push_back({std::string(key % 3 == 0 ? 20 : 1, 'k') + std::to_string(key), next_value_++, time});
    }
    return event;
  }

  /// They start before 1970.
  std::vector<Event> events(const Size& size) {
    std::vector<Event> events;
    int64_t watermark = -30;
    int64_t clock = 0;
    for (int64_t count = between(size.events / 2, size.events); count > 0; --count) {
      const int64_t kind = between(0, 9);
      if (kind < 5) {
        events.push_back(elements(between(1, size.batch), watermark + (size.disorder / 4), size));
      } else if (kind < 8) {
        watermark += between(0, one_in(6) ? 2 * size.disorder : size.disorder / 3);
        events.push_back({.kind = Event::Kind::watermark, .time = watermark});
      } else {
        events.push_back({.kind = Event::Kind::clock, .time = clock += between(0, 7)});
      }
    }
    // Windows that expire before the end of time are freed one by one, and the job fails if anything is left.
    if (one_in(2)) events.push_back({.kind = Event::Kind::watermark, .time = Timestamp::max().millis() - 1});
    return events;
  }

  scenario::Way way() {
    scenario::Way way{.options = {.threads = one_in(8) ? 5 : static_cast<int>(between(1, 2))}, .combines = !one_in(3)};
    for (const char* experiment : {"force_coders", "restore_state", "no_fast_paths"}) {
      if (one_in(3)) way.options.experiments.emplace_back(experiment);
    }
    if (one_in(2)) way.options.experiments.push_back("batch_size=" + std::to_string(between(1, 7)));
    if (one_in(6)) way.options = support::with_restarts(way.options, static_cast<int>(between(1, 3)));
    return way;
  }

 private:
  std::mt19937_64 random_;
  int64_t next_value_ = 0;
};

uint64_t cases(uint64_t quick) {
  const char* const long_run = std::getenv("MILLRACE_LONG");  // NOLINT(concurrency-mt-unsafe)
  return long_run != nullptr && std::string(long_run) == "1" ? 40 * quick : quick;
}

/// Some of the lines that only `a` has.
std::string only_in(const std::vector<std::string>& a, const std::vector<std::string>& b) {
  std::vector<std::string> lines;
  std::set_difference(a.begin(), a.end(), b.begin(), b.end(), std::back_inserter(lines));
  std::string text;
  for (size_t i = 0; i < std::min<size_t>(lines.size(), 8); ++i) text += "\n  " + lines[i];
  return text;
}

/// Returns the number of panes.
size_t compare(uint64_t seed, const Scenario& drawn, const scenario::Way& way) {
  std::string how = "seed " + std::to_string(seed) + ", " + std::to_string(way.options.threads) + " threads";
  for (const std::string& experiment : way.options.experiments) how += ", " + experiment;
  INFO(how, std::string(way.combines ? ", Combine in " : ", GroupByKey in "), describe(drawn));
  const scenario::Outcome model = run_on_model(drawn);
  const std::vector<std::string> expected = lines_of(model);
  const std::vector<std::string> got = lines_of(run_on_engine(drawn, way));
  INFO("missing:", only_in(expected, got), "\nunexpected:", only_in(got, expected));
  REQUIRE((got == expected));
  return model.panes.size();
}

TEST_CASE("any windows, trigger and disorder give the panes of the plain model") {
  size_t panes = 0;
  for (uint64_t seed = 0; seed < cases(1000); ++seed) {
    Draw draw(seed);
    const Scenario drawn{draw.strategy(), draw.events({})};
    panes += compare(seed, drawn, draw.way());
  }
  CHECK(panes > 20 * cases(1000));
}

TEST_CASE("the fast paths of the default trigger give the panes of the plain model") {
  for (uint64_t seed = 0; seed < cases(300); ++seed) {
    Draw draw(seed);
    const Scenario drawn{{.window_fn = seed % 3 == 0 ? draw.sessions() : draw.sliding()}, draw.events({.events = 50})};
    compare(seed, drawn, draw.way());
  }
}

TEST_CASE("so do many keys, or many windows of one key, which take several steps to fire") {
  for (uint64_t seed = 0; seed < cases(12); ++seed) {
    Draw draw(seed);
    const Size size{
        .events = 10, .batch = 2000, .keys = seed % 2 == 0 ? 1 : 3000, .disorder = seed % 2 == 0 ? 4000 : 12};
    const mr::WindowingStrategy strategy = seed % 3 == 0 ? mr::WindowingStrategy{draw.sliding()} : draw.strategy();
    const Scenario drawn{strategy, draw.events(size)};
    scenario::Way way = draw.way();
    if (seed % 4 > 1) way.options = support::with_restarts();
    compare(seed, drawn, way);
  }
}

TEST_CASE("a sliding window with very many keys fires over several steps, and the few that stay outlive the rest") {
  Draw draw(1);
  const Scenario drawn{{.window_fn = mr::SlidingWindows::of(Duration(4)).every(Duration(2))},
                       {draw.elements(25'000, 0, {.keys = 1'000'000, .disorder = 0}),
                        draw.elements(500, 4, {.keys = 50, .disorder = 4}),
                        {.kind = Event::Kind::watermark, .time = 4},
                        draw.elements(500, 4, {.keys = 50, .disorder = 4})}};
  compare(1, drawn, {{.threads = 1}, true});
  compare(1, drawn, {{.threads = 2, .experiments = {"restore_state"}}, true});
}

TEST_CASE("on finite input nothing is late, and the threads change nothing") {
  for (uint64_t seed = 0; seed < cases(40); ++seed) {
    Draw draw(seed);
    Scenario drawn{{.window_fn = seed % 2 == 0 ? draw.sessions() : draw.sliding()}};
    if (draw.one_in(3)) drawn.strategy.timestamp_combiner = mr::TimestampCombiner::earliest;
    if (draw.one_in(3)) drawn.strategy.allowed_lateness = Duration(5);
    drawn.events = {draw.elements(draw.between(0, 1500), 0, {.keys = 5, .disorder = 800})};
    std::vector<scenario::Element>& elements = drawn.events[0].elements;
    if (draw.one_in(2)) {
      for (scenario::Element& element : elements) element.time = element.value + (element.time / 100);
    }
    scenario::Way way = draw.way();
    way.finite = true;
    compare(seed, drawn, way);
  }
}

TEST_CASE("windows at both ends of time fire and are freed") {
  const int64_t first = Timestamp::min().millis();
  const int64_t last = Window::global().max_timestamp().millis();
  for (uint64_t seed = 0; seed < cases(40); ++seed) {
    Draw draw(seed);
    const mr::WindowingStrategy strategy = seed % 2 == 0 ? mr::WindowingStrategy{draw.sliding()} : draw.strategy();
    const Scenario drawn{strategy,
                         {draw.elements(9, first + 5, {.disorder = 5}),
                          {.kind = Event::Kind::watermark, .time = first + 6},
                          draw.elements(9, first + 5, {.disorder = 5}),
                          draw.elements(9, last - 5, {.disorder = 5}),
                          {.kind = Event::Kind::watermark, .time = last},
                          draw.elements(9, last - 5, {.disorder = 5})}};
    compare(seed, drawn, draw.way());
  }
}

}  // namespace
