#include <millrace/engine/transforms/deduplicate.hpp>
#include <millrace/engine/transforms/group_into_batches.hpp>
#include <millrace/engine/transforms/reshuffle.hpp>
#include <millrace/engine/transforms/splittable.hpp>

#include "cases.hpp"

#include <numeric>
#include <thread>

namespace suite {

using namespace std::chrono_literals;

namespace {

/// Gives 1, 12, 25 and then 3. A bundle reads for less than the pause, so on any machine the last comes in a bundle
/// that began with the watermark past it.
struct Trickle {
  static constexpr std::array<int64_t, 4> kValues{1, 12, 25, 3};

  mr::OffsetRange initial_restriction(int64_t /*seed*/) const { return {0, kValues.size()}; }
  mr::ProcessContinuation process(int64_t /*seed*/, mr::Claims<mr::OffsetRangeTracker>& claims,
                                  mr::Output<Item>& out) const {
    const int64_t next = claims.restriction().from;
    if (!claims.try_claim(next)) return mr::ProcessContinuation::stop();
    out({"a", kValues.at(next)});
    return mr::ProcessContinuation::resume_after(1500ms);
  }
};

/// Two restrictions at Trickle's pace. One gives 100 at once. The other gives nothing at first, and then 1 and 12.
struct AheadAndBehind {
  static constexpr auto kWatermark = mr::WatermarkEstimator::Kind::output_timestamps;
  static constexpr std::array<int64_t, 6> kValues{100, 0, 0, 0, 1, 12};

  mr::OffsetRange initial_restriction(int64_t /*seed*/) const { return {0, kValues.size()}; }
  auto split(int64_t /*seed*/, const mr::OffsetRange& all) const { return all.split_into(2); }
  mr::ProcessContinuation process(int64_t /*seed*/, mr::Claims<mr::OffsetRangeTracker>& claims,
                                  mr::TimedOutput<Item>& out) const {
    const int64_t next = claims.restriction().from;
    if (!claims.try_claim(next)) return mr::ProcessContinuation::stop();
    if (const int64_t value = kValues.at(next); value > 0) out.at(second(value), Item{"a", value});
    return mr::ProcessContinuation::resume_after(1500ms);
  }
};

void watermarks(Inputs& inputs) {
  // The slowest restriction holds the watermark.
  expect(with_windows(inputs.begin() | mr::Create<int64_t>({0}) | mr::SplittableParDo(AheadAndBehind{}) |
                      mr::WindowInto(mr::FixedWindows::of(10s)) | mr::Sum::per_key()),
         {"a=1 [0, 10)", "a=12 [10, 20)", "a=100 [100, 110)"});

  const auto items = inputs.begin() | mr::Create<int64_t>({0}) | mr::SplittableParDo(Trickle{}) |
                     mr::WithTimestamps([](const Item& item) { return second(item.value); }).with_max_delay(1s);
  const auto distinct = items | mr::Deduplicate::in_event_time(1s).by([](const Item& item) { return item.value; });
  for (const Items& input : {items, items | mr::Reshuffle(), distinct}) {
    const auto [sums, late] =
        input | mr::WindowInto(mr::FixedWindows::of(10s)) | mr::with_dead_letters(mr::Sum::per_key());
    expect(with_windows(sums), {"a=1 [0, 10)", "a=12 [10, 20)", "a=25 [20, 30)"});
    mr::PAssert::that(late | mr::Map([](const mr::Reject& reject) { return reject.element_as<Item>().value; }))
        .is_singleton(3);
  }
}

/// Gives its seed, and then 11 more.
struct FromSeed {
  mr::OffsetRange initial_restriction(int64_t /*seed*/) const { return {0, 2}; }
  mr::ProcessContinuation process(int64_t seed, mr::Claims<mr::OffsetRangeTracker>& claims,
                                  mr::Output<Item>& out) const {
    const int64_t next = claims.restriction().from;
    if (!claims.try_claim(next)) return mr::ProcessContinuation::stop();
    out({"a", seed + (11 * next)});
    return mr::ProcessContinuation::resume_after(500ms);
  }
};

void scattered_input(Inputs& inputs) {
  const auto read = [](const mr::PCollection<int64_t>& seeds) { return seeds | mr::SplittableParDo(FromSeed{}); };
  const auto sums = [&](const mr::PCollection<int64_t>& seeds) {
    return with_windows(read(seeds) |
                        mr::WithTimestamps([](const Item& item) { return second(item.value); }).with_max_delay(1s) |
                        mr::WindowInto(mr::FixedWindows::of(10s)) | mr::Sum::per_key());
  };
  // The seed of the oldest records comes last. The pause only provokes that: any order must give these results.
  const auto slow = inputs.begin() | mr::Create<int64_t>({1}) | mr::Map([](int64_t seed) {
                      std::this_thread::sleep_for(400ms);
                      return seed;
                    });
  expect(sums(std::vector{inputs.begin() | mr::Create<int64_t>({100}), slow} | mr::Flatten()),
         {"a=1 [0, 10)", "a=12 [10, 20)", "a=100 [100, 110)", "a=111 [110, 120)"});

  // A seed's own timestamp goes to its records, but not to the watermark.
  const auto later =
      inputs.begin() | mr::Create<int64_t>({1}) | mr::WithTimestamps([](int64_t /*seed*/) { return second(500); });
  expect(sums(later), {"a=1 [0, 10)", "a=12 [10, 20)"});
  expect(read(later) | mr::ParDo([](const Item& item, mr::Timestamp time, mr::Output<std::string>& out) {
           out(fmt::format("{} at {}", item.value, time.millis() / 1000));
         }),
         {"1 at 500", "12 at 500"});
}

/// When early panes fire depends on the runner's bundles, so only what they add up to is checked.
void triggers(Inputs& inputs) {
  const auto early =
      mr::AfterWatermark::past_end_of_window().with_early_firings(mr::AfterPane::element_count_at_least(1));
  const auto windows = mr::WindowInto(mr::FixedWindows::of(20s)).triggering(early).with_allowed_lateness(0s);
  const auto parts = inputs.scripted() | windows.discarding_fired_panes() | mr::Sum::per_key() | mr::Values();
  mr::PAssert::that(parts).satisfies([](const std::vector<int64_t>& all) {
    return all.size() > 4 && std::accumulate(all.begin(), all.end(), int64_t{0}) == 70;
  });
  const auto totals = inputs.scripted() | windows.accumulating_fired_panes() | mr::Sum::per_key();
  mr::PAssert::that(totals).in_on_time_pane({second(0), second(20)}).contains_in_any_order({{"a", 17}, {"b", 2}});
}

void batches(Inputs& inputs) {
  const auto batched = inputs.scripted() | mr::WindowInto(mr::FixedWindows::of(20s)) |
                       mr::GroupIntoBatches::of_size(2).with_max_buffering_duration(1h);
  expect(batched | mr::Map([](const mr::KV<std::string, mr::Iterable<int64_t>>& batch) {
           return batch.key + std::to_string(batch.value.size());
         }),
         {"a2", "a1", "b1", "b1", "a1"});
}

void sql(Inputs& inputs) {
  const auto rows = [&](const std::string& text) { return query(inputs.scripted(), text); };
  expect(rows("SELECT k || SUM(n) FROM items GROUP BY k, TUMBLE(t, INTERVAL '20' SECOND)"),
         {"a17", "b2", "a26", "b25"});
  expect(rows("SELECT x.k || x.n || '+' || y.n FROM items x JOIN items y "
              "ON x.k = y.k AND y.t > x.t AND y.t <= x.t + INTERVAL '10' SECOND"),
         {"a1+4", "a4+12"});
  expect(rows("SELECT k || SUM(n) OVER (PARTITION BY k ORDER BY t) FROM items"),
         {"a1", "a5", "a17", "a43", "b2", "b27"});
  expect(rows("SELECT name || n FROM items JOIN (VALUES ('b', 'bee')) AS names (letter, name) ON letter = k"),
         {"bee2", "bee25"});
}

}  // namespace

std::vector<Case> scripted_cases() {
  return {{"Fixed and sliding windows",
           [](Inputs& inputs) {
             check_fixed_windows(inputs.scripted());
             check_sliding_windows(inputs.scripted());
           }},
          {"Sessions", [](Inputs& inputs) { check_sessions(inputs.scripted()); }},
          {"Calendar and custom windows", [](Inputs& inputs) { check_custom_windows(inputs.scripted()); }},
          {"Timestamp combiners", [](Inputs& inputs) { check_earliest_timestamps(inputs.scripted()); }},
          {"Triggers", triggers},
          {"State and timers",
           [](Inputs& inputs) {
             check_state_and_timers(inputs.scripted());
             batches(inputs);
           }},
          {"Finite side inputs", [](Inputs& inputs) { check_finite_side_input(inputs.scripted()); }},
          {"Endless side inputs", [](Inputs& inputs) { check_windowed_side_input(inputs.scripted()); }},
          {"Append-only SQL", sql}};
}

std::vector<Case> endless_cases() { return {{"Splittable DoFns, watermarks and late records", watermarks}}; }

std::vector<Case> scattered_cases() { return {{"Endless reads of scattered input", scattered_input}}; }

}  // namespace suite
