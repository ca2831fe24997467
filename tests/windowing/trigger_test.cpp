#include <millrace/windowing/pane_machine.hpp>
#include <millrace/windowing/strategy.hpp>
#include <millrace/windowing/trigger.hpp>

#include <doctest/doctest.h>

#include <sstream>

namespace {

using namespace std::chrono_literals;
using mr::AfterAll;
using mr::AfterEach;
using mr::AfterFirst;
using mr::Repeatedly;
using mr::Timestamp;
using mr::Trigger;

Trigger count(int64_t n) { return mr::AfterPane::element_count_at_least(n); }
mr::AfterWatermark watermark() { return mr::AfterWatermark::past_end_of_window(); }
mr::AfterProcessingTime first_element() { return mr::AfterProcessingTime::past_first_element_in_pane(); }

/// Plays a script on the window [0, 10), which expires at 19: "e5" is an element at 5, "w10" moves both watermarks and
/// "c7" the clock. Gives a word for each step: "-" for no pane, else timing, index, and "!" on a last pane.
std::string play(mr::WindowingStrategy strategy, const std::string& script) {
  strategy.window_fn = mr::FixedWindows::of(10ms);
  strategy.allowed_lateness = 10ms;
  const mr::PaneMachine machine(strategy);
  mr::WindowRecord record{.window = strategy.window_fn.assign_one({})};
  std::vector<int64_t> words(machine.words());
  const mr::PaneMachine::State state{record, words.data()};
  mr::Clocks clocks;

  std::istringstream steps(script);
  std::string result;
  char step = 0;
  for (int64_t number = 0; steps >> step >> number;) {
    const Timestamp time = Timestamp::from_millis(number);
    mr::Firing firing;
    if (step == 'e') {
      if (!mr::PaneMachine::closed(record) && machine.add(state, time, clocks)) firing = machine.poll(state, clocks);
    } else if (step == 'w') {
      clocks.input_watermark = time;
      if (machine.event_timer(record) < time) firing = machine.on_event_timer(state, clocks);
      clocks.output_watermark = std::min(time, machine.hold(state));
    } else {
      const bool due = machine.next_deadline(state, clocks) < time;
      clocks.processing_time = time;
      if (due) firing = machine.poll(state, clocks);
    }
    if (!result.empty()) result += ' ';
    const mr::PaneInfo pane = firing.pane;
    result += firing.emits ? "EOL"[static_cast<int>(pane.timing)] + std::to_string(pane.index) : "-";
    if (firing.emits && pane.is_last) result += '!';
  }
  return result;
}

std::string play(const Trigger& trigger, const std::string& script) {
  return play(mr::WindowingStrategy{.trigger = trigger}, script);
}

TEST_CASE("a window ends and expires when the watermark is strictly past the instant") {
  CHECK(play(Trigger(), "e1 w9 w10 e2 w19 e3 w20") == "- - O0 L1 - L2 -");
  CHECK(play(Trigger(), "e1 w20") == "- O0!");
  CHECK(play(mr::Never::ever(), "e1 w19 w20") == "- - O0!");
}

TEST_CASE("early and late firings repeat, and the on-time pane comes even if empty") {
  const Trigger trigger = watermark().with_early_firings(count(2)).with_late_firings(count(2));
  CHECK(play(trigger, "e1 e1 e1 e1 w10 e1 e1 e1 w20") == "- E0 - E1 O2 - L3 - L4!");
  CHECK(play({.trigger = trigger, .on_time_behavior = mr::OnTimeBehavior::fire_if_non_empty}, "e1 e1 w10 w20") ==
        "- E0 - -");
  CHECK(play({.trigger = trigger, .closing_behavior = mr::ClosingBehavior::fire_always}, "e1 e1 w10 w20") ==
        "- E0 O1 L2!");
  CHECK(play(watermark().with_early_firings(count(2)), "e1 w10 e1 e1 w20") == "- O0! - - -");
}

TEST_CASE("the leftover of a count trigger holds the watermark until the window expires") {
  CHECK(play(Repeatedly::forever(count(2)), "e1 e1 e1 w15 w20") == "- E0 - - O1!");
  CHECK(play(Repeatedly::forever(count(2)), "e1 e1 w15 e1 w20") == "- E0 - - L1!");
}

TEST_CASE("the first element of a pane sets the processing-time deadline") {
  CHECK(play(Repeatedly::forever(first_element().plus_delay_of(5ms)), "e1 c3 e1 c5 c6 c50 e1 c55 c56") ==
        "- - - - E0 - - - E1");
  const Trigger aligned = Repeatedly::forever(first_element().aligned_to(10ms, Timestamp::from_millis(103)));
  CHECK(play(aligned, "c4 e1 c13 c14 c23 e1 c24") == "- - - E0 - - E1");
}

TEST_CASE("composite triggers") {
  const Trigger soon = first_element().plus_delay_of(5ms);
  CHECK(play(Repeatedly::forever(AfterFirst::of(count(2), soon)), "e1 c3 e1 e1 c6 c9") == "- - E0 - - E1");
  CHECK(play(Repeatedly::forever(AfterAll::of(count(2), soon)), "e1 c6 e1 e1 e1 c12") == "- - E0 - - E1");
  CHECK(play(AfterEach::in_order(count(1), count(2), count(1)), "e1 e1 e1 e1 e1") == "E0 - E1 E2! -");
  CHECK(play(Repeatedly::forever(count(2)).or_finally(count(5)), "e1 e1 e1 e1 e1 e1") == "- E0 - E1 E2! -");
  CHECK(play(mr::Always::fire(), "e1 e1") == "E0 E1");
}

TEST_CASE("merging adds counts, keeps the earliest deadline and reopens the early phase") {
  const mr::TriggerMachine machine(
      watermark().with_early_firings(AfterFirst::of(count(3), first_element())).with_late_firings(count(9)), true);
  std::vector<int64_t> a(machine.words());
  std::vector<int64_t> b(machine.words());
  machine.on_element(a.data(), Timestamp::from_millis(7));
  machine.on_element(b.data(), Timestamp::from_millis(4));
  machine.on_merge(a.data(), b.data(), false);
  CHECK(machine.next_deadline(a.data(), {}) == Timestamp::from_millis(4));
  CHECK(!machine.ready(a.data(), {}));
  machine.on_element(a.data(), {});
  CHECK(machine.ready(a.data(), {}));

  machine.on_fire(a.data(), {.past_end = true});
  machine.on_merge(a.data(), nullptr, true);
  CHECK(!machine.ready(a.data(), {.past_end = true}));
  machine.on_merge(a.data(), nullptr, false);
  CHECK(machine.ready(a.data(), {.past_end = true}));
}

TEST_CASE("continuation triggers") {
  CHECK(watermark().with_early_firings(count(5)).continuation() == watermark().with_early_firings(count(1)));
  CHECK(AfterEach::in_order(count(2), watermark()).continuation() ==
        Repeatedly::forever(AfterFirst::of(count(1), watermark())));
  CHECK(to_string(first_element().plus_delay_of(1s).or_finally(count(4)).continuation()) ==
        "Repeatedly::forever(AfterSynchronizedProcessingTime.or_finally(AfterPane::element_count_at_least(1)))");
}

TEST_CASE("a grouping refuses triggers that finish early, and endless input that never fires") {
  const auto groupable = [](const Trigger& trigger, mr::Duration lateness) {
    return !mr::WindowingStrategy{mr::FixedWindows::of(1s), trigger, lateness}.why_not_groupable(false);
  };
  for (const Trigger& safe :
       {Trigger(), mr::Never::ever(), Repeatedly::forever(count(1)), Trigger(watermark().with_late_firings(count(1))),
        AfterEach::in_order(count(1), Trigger())}) {
    CHECK_MESSAGE(groupable(safe, 1s), to_string(safe));
  }
  for (const Trigger& unsafe : {count(1), Trigger(first_element()), AfterFirst::of(watermark()), AfterAll::of(count(1)),
                                AfterEach::in_order(count(1)), Trigger().or_finally(count(9))}) {
    CHECK_MESSAGE(!groupable(unsafe, 0s), to_string(unsafe));
  }
  CHECK(groupable(watermark(), 0s));
  CHECK(!groupable(watermark(), 1s));
  CHECK(mr::WindowingStrategy().why_not_groupable(false));
  CHECK(!mr::WindowingStrategy().why_not_groupable(true));
}

TEST_CASE("bad triggers are refused") {
  CHECK_THROWS_WITH(count(0), doctest::Contains("at least 1"));
  CHECK_THROWS_WITH(first_element().plus_delay_of(-1s), doctest::Contains("cannot be negative"));
  CHECK_THROWS_WITH(first_element().aligned_to(0s), doctest::Contains("positive period"));
  CHECK_THROWS_WITH(AfterFirst::of(std::vector<Trigger>()), doctest::Contains("at least one trigger"));
}

}  // namespace
