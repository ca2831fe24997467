// The examples of docs/windows.md, and the rules of WindowInto.

#include <millrace/engine/testing/test_stream.hpp>

#include "support/collect.hpp"

#include <doctest/doctest.h>
#include <fmt/core.h>

#include <atomic>
#include <numeric>
#include <random>

using namespace std::chrono_literals;
using doctest::Contains;
using Lines = std::vector<std::string>;
using Strings = mr::PCollection<std::string>;
using Counts = mr::PCollection<mr::KV<std::string, int64_t>>;

namespace {

mr::Timestamp at(mr::Duration since_1970) { return mr::Timestamp() + since_1970; }

support::Collected<std::string> lines_of(const Counts& counts) {
  return support::collect(counts | mr::ParDo([](const mr::KV<std::string, int64_t>& count, mr::Window window,
                                                mr::PaneInfo pane, mr::Output<std::string>& out) {
                            out(fmt::format("{} {}-{} {} {}", count.key, window.start.millis() / 1000,
                                            window.end.millis() / 1000, "EOL"[static_cast<int>(pane.timing)],
                                            count.value));
                          }));
}

TEST_CASE("counts per minute, per session and per custom window") {
  mr::Pipeline p;
  const Strings users =
      p | mr::TestStream<std::string>().add_elements({{"a", at(10s)}, {"a", at(70s)}, {"a", at(35s)}, {"a", at(100s)}});

  auto per_minute = users | mr::WindowInto(mr::FixedWindows::of(1min)) | mr::Count::per_element();
  auto per_visit = users | mr::WindowInto(mr::Sessions::with_gap(30s)) | mr::Count::per_element();

  const auto at_most_five_minutes = [](mr::Window earlier, mr::Window later) {
    return earlier.overlaps(later) && later.end - earlier.start <= 5min;
  };
  const auto capped_sessions = mr::CustomWindows::of("1min sessions up to 5min", [](mr::Timestamp time, auto& windows) {
                                 windows.push_back({time, time + 1min});
                               }).merging(at_most_five_minutes);

  const auto minutes = lines_of(per_minute);
  const auto visits = lines_of(per_visit);
  const auto capped = lines_of(users | mr::WindowInto(capped_sessions) | mr::Count::per_element());
  support::run(p);
  CHECK(minutes.values() == Lines{"a 0-60 O 2", "a 60-120 O 2"});
  CHECK(visits.values() == Lines{"a 10-65 O 2", "a 70-100 O 1", "a 100-130 O 1"});
  CHECK(capped.values() == Lines{"a 10-160 O 4"});
}

TEST_CASE("early, on-time and late panes, and what is later still") {
  mr::TestStream<std::string> stream;
  stream.add_element("a", at(1min)).advance_processing_time(11s);
  stream.add_element("a", at(2min)).advance_watermark_to(at(1h));
  stream.add_element("a", at(3min)).advance_watermark_to(at(70min));
  stream.add_element("a", at(4min));
  mr::Pipeline p({.log_level = mr::LogLevel::error});
  const Strings users = p | stream;

  const auto soon = mr::AfterProcessingTime::past_first_element_in_pane().plus_delay_of(10s);
  const auto trigger = mr::AfterWatermark::past_end_of_window()  //
                           .with_early_firings(soon)
                           .with_late_firings(mr::AfterPane::element_count_at_least(1));
  auto hourly = users | mr::WindowInto(mr::FixedWindows::of(1h))
                            .triggering(trigger)
                            .with_allowed_lateness(10min)
                            .accumulating_fired_panes();

  auto [counts, too_late] = hourly | mr::with_dead_letters(mr::Count::per_element());

  const auto panes = lines_of(counts);
  const auto rejects = support::collect(too_late);
  support::run(p);
  CHECK(panes.values() == Lines{"a 0-3600 E 1", "a 0-3600 O 2", "a 0-3600 L 3"});
  REQUIRE(rejects.values().size() == 1);
  CHECK(rejects.values()[0].late);
  CHECK(rejects.values()[0].element == "a");
}

TEST_CASE("a second grouping passes panes on, and leaves merged sessions as they are") {
  mr::TestStream<std::string> stream;
  stream.add_elements({{"a", at(0s)}, {"a", at(5s)}, {"b", at(7s)}}).advance_processing_time(61s);
  stream.advance_processing_time(1ms).advance_watermark_to(at(15s)).add_element("b", at(8s));
  for (const mr::PipelineOptions& options : support::hard_ways()) {
    mr::Pipeline p(options);
    const auto early = mr::AfterProcessingTime::past_first_element_in_pane().plus_delay_of(1min);
    const auto counts = p | stream |
                        mr::WindowInto(mr::Sessions::with_gap(10s))
                            .triggering(mr::AfterWatermark::past_end_of_window().with_early_firings(early))
                            .with_allowed_lateness(0s)
                            .discarding_fired_panes() |
                        mr::Count::per_element();
    const auto totals =
        lines_of(counts | mr::Map([](const auto& count) { return mr::KV<std::string, int64_t>{"all", count.value}; }) |
                 mr::Combine::per_key([](int64_t a, int64_t b) { return a + b; }));
    support::run(p);
    CHECK(totals.sorted() == Lines{"all 0-15 E 2", "all 0-15 O 0", "all 7-17 E 1", "all 7-17 O 0", "all 7-18 O 1"});
  }
}

/// Gives one element and then stays silent.
struct OneThenSilence final : mr::Source {
  struct Reader final : mr::Split {
    mr::ReadResult read(mr::Turn& turn) override {
      if (!std::exchange(has_read, true)) turn.output().add<int64_t>() = 7;
      return mr::ReadResult::waiting;
    }
    bool has_read = false;
  };

  std::vector<std::unique_ptr<mr::Split>> make_splits(const mr::Batch& /*input*/, size_t /*row*/) const override {
    std::vector<std::unique_ptr<mr::Split>> splits;
    splits.push_back(std::make_unique<Reader>());
    return splits;
  }
};

TEST_CASE("the wall clock wakes an idle job for a processing-time trigger") {
  const auto soon = mr::AfterProcessingTime::past_first_element_in_pane().plus_delay_of(2ms);
  std::atomic<int64_t> counted = 0;
  mr::Pipeline p;
  p | mr::Read<int64_t>({std::make_shared<OneThenSilence>(), mr::SourceKind::endless_without_event_time}) |
      mr::WindowInto().triggering(mr::Repeatedly::forever(soon)).discarding_fired_panes() | mr::Count::globally() |
      mr::ParDo([&](int64_t count) {
        counted += count;
        counted.notify_all();
      });
  const mr::PipelineResult result = p.run();
  counted.wait(0);
  result.drain();
  CHECK(result.wait_until_finish() == mr::JobState::done);
  CHECK(counted == 1);
}

TEST_CASE("WindowInto inherits what it does not name, and lateness only grows") {
  mr::Pipeline p;
  const mr::Trigger trigger = mr::Repeatedly::forever(mr::AfterPane::element_count_at_least(5));
  const Strings first = p | mr::TestStream<std::string>() |
                        mr::WindowInto(mr::Sessions::with_gap(1s))
                            .triggering(trigger)
                            .with_allowed_lateness(1h)
                            .accumulating_fired_panes()
                            .with_timestamp_combiner(mr::TimestampCombiner::latest);
  CHECK(to_string((first | mr::WindowInto(mr::FixedWindows::of(2s)).with_allowed_lateness(1s)).windowing()) ==
        "FixedWindows(2s), triggering " + to_string(trigger) + ", lateness 1h, accumulating, latest timestamp");

  const Counts grouped = first | mr::Count::per_element();
  CHECK((grouped | mr::WindowInto().discarding_fired_panes()).windowing().already_merged);
  CHECK((grouped | mr::WindowInto(mr::Sessions::with_gap(1s))).windowing().needs_merging());
}

TEST_CASE("settings that would surprise are refused when the graph is built") {
  mr::Pipeline p;
  const Strings users = p | mr::TestStream<std::string>();
  const mr::WindowInto fixed(mr::FixedWindows::of(1s));
  const mr::Trigger once = mr::AfterPane::element_count_at_least(5);
  CHECK_THROWS_WITH_AS(users | fixed.triggering(once).discarding_fired_panes(), Contains("add .with_allowed_lateness"),
                       mr::GraphError);
  CHECK_THROWS_WITH(users | fixed.with_allowed_lateness(1s), Contains("add .discarding_fired_panes()"));
  CHECK_THROWS_WITH(users | mr::WindowInto().triggering(once), Contains("add .discarding_fired_panes()"));
  CHECK_THROWS_WITH(users | fixed.with_allowed_lateness(-1s), Contains("cannot be negative: -1s"));
  CHECK_THROWS_WITH(users | mr::Count::per_element(), Contains("would never be emitted"));

  const mr::WindowInto unsafe = mr::WindowInto().triggering(once).discarding_fired_panes();
  CHECK_THROWS_WITH(users | unsafe | mr::Count::per_element(), Contains("wrap it in Repeatedly::forever"));
  CHECK_NOTHROW(users | unsafe.allowing_unsafe_trigger() | mr::Count::per_element());
  CHECK_THROWS_WITH((std::vector{users, users | fixed} | mr::Flatten()), Contains("different windows"));
  CHECK_THROWS_WITH((std::vector{users, users | unsafe} | mr::Flatten()), Contains("different triggers"));
}

// Anything quadratic would take hours here.
TEST_CASE("one key's sessions, in any order, merge into one") {
  constexpr int64_t kSessions = 200'000;
  std::vector<int64_t> times(2 * kSessions);
  for (int64_t i = 0; i < kSessions; ++i) {
    times[i] = 2 * i;
    times[kSessions + i] = (2 * (kSessions - i)) - 1;
  }
  for (const bool shuffled : {false, true}) {
    if (shuffled) std::shuffle(times.begin(), times.end(), std::mt19937(1));  // NOLINT(cert-msc51-cpp)
    mr::Pipeline p;
    const auto sums = support::collect(
        p | mr::Create(times) | mr::WithTimestamps([](int64_t time) { return mr::Timestamp::from_millis(time); }) |
        mr::Map([](int64_t time) { return mr::KV<std::string, int64_t>{"key", time}; }) |
        mr::WindowInto(mr::Sessions::with_gap(2ms)) | mr::GroupByKey() |
        mr::Map([](const auto& group) { return std::accumulate(group.value.begin(), group.value.end(), int64_t{0}); }));
    support::run(p);
    CHECK(sums.values() == std::vector{kSessions * ((2 * kSessions) - 1)});
  }
}

}  // namespace
