#include <millrace/engine/transforms/blocking.hpp>
#include <millrace/engine/transforms/generate_sequence.hpp>
#include <millrace/engine/transforms/reshuffle.hpp>
#include <millrace/engine/transforms/splittable.hpp>

#include "cases.hpp"

#include <thread>

namespace suite {

using namespace std::chrono_literals;

namespace {

/// Each position is slow and gives nothing but the last, so that a runner sees no progress and asks for a split.
struct SlowCount {
  mr::OffsetRange initial_restriction(int64_t end) const { return {0, end}; }
  void process(int64_t /*end*/, mr::Claims<mr::OffsetRangeTracker>& claims, mr::Output<int64_t>& out) const {
    for (int64_t i = claims.restriction().from; claims.try_claim(i); ++i) {
      std::this_thread::sleep_for(30ms);
      if (i % 20 == 19) out(i);
    }
  }
};

struct SumOfBundle {
  int64_t sum = 0;
  void start_bundle() { sum = 0; }
  void process(const Item& item, mr::Output<int64_t>& /*out*/) { sum += item.value; }
  void finish_bundle(mr::BundleOutput<int64_t>& out) const { out.at(second(0), mr::Window::global(), sum); }
};

void par_do(Inputs& inputs) {
  const auto sort = [](const Item& item, mr::Output<std::string>& small, mr::Output<int64_t>& large) {
    mr::Counter("items").inc();
    mr::Distribution("values").update(item.value);
    item.value < 10 ? small(item.key) : large(item.value);
  };
  const auto [small, large] = inputs.finite() | mr::named("Sort", mr::ParDo(sort));
  expect(std::vector{small, small} | mr::Flatten(), {"a", "a", "a", "a", "b", "b"});
  mr::PAssert::that(large).contains_in_any_order({12, 25, 26});
  mr::PAssert::that(inputs.finite() | mr::ParDo(SumOfBundle{}) | mr::Sum::globally()).is_singleton(70);
}

void groupings(Inputs& inputs) {
  const auto describe = [](const mr::KV<std::string, mr::Iterable<int64_t>>& group) {
    std::vector<int64_t> values = group.value.to_vector();
    std::ranges::sort(values);
    return fmt::format("{}: {}", group.key, fmt::join(values, " "));
  };
  expect(inputs.finite() | mr::GroupByKey() | mr::Map(describe), {"a: 1 4 12 26", "b: 2 25"});
  const auto numbers = inputs.begin() | mr::GenerateSequence::from(0).to(20'000);
  const auto keys = numbers | mr::Map([](int64_t number) { return number % 5000; }) | mr::Distinct();
  mr::PAssert::that(keys | mr::Sum::globally()).is_singleton(12'497'500);
  mr::PAssert::that(numbers | mr::Filter([](int64_t number) { return number < 0; }) | mr::Sum::globally())
      .is_singleton(0);
}

void reshuffle_and_blocking(Inputs& inputs) {
  const auto moved = inputs.finite() | mr::WindowInto(mr::FixedWindows::of(20s)) | mr::Reshuffle() |
                     mr::blocking(mr::Map([](const Item& item) { return Item{item.key, -item.value}; }), 4);
  expect(with_windows(moved),
         {"a=-1 [0, 20)", "b=-2 [0, 20)", "a=-4 [0, 20)", "a=-12 [0, 20)", "b=-25 [20, 40)", "a=-26 [20, 40)"});
}

void dead_letters(Inputs& inputs) {
  const auto [good, rejects] = inputs.finite() | mr::with_dead_letters(mr::Map([](const Item& item) {
                                 if (item.value > 20) throw mr::BadRecord("too large");
                                 return item.key;
                               }));
  expect(good, {"a", "b", "a", "a"});
  expect(rejects | mr::Map([](const mr::Reject& reject) {
           return fmt::format("{}: {}", reject.element_as<Item>().value, reject.reason);
         }),
         {"25: too large", "26: too large"});
}

void splittable(Inputs& inputs) {
  const auto numbers = inputs.begin() | mr::Create<int64_t>({60}) | mr::SplittableParDo(SlowCount{});
  mr::PAssert::that(numbers).contains_in_any_order({19, 39, 59});
}

void sql(Inputs& inputs) {
  const auto rows = [&](const std::string& text) { return query(inputs.finite(), text); };
  expect(rows("SELECT k || SUM(n) || '/' || COUNT(DISTINCT n / 10) FROM items GROUP BY k"), {"a43/3", "b27/2"});
  expect(rows("SELECT x.k || x.n || COALESCE(y.k, '-') FROM items x LEFT JOIN items y ON y.n = 2 * x.n WHERE x.n < 5"),
         {"a1b", "b2a", "a4-"});
  expect(rows("SELECT k || n FROM items WHERE n > (SELECT AVG(n) FROM items) ORDER BY n DESC LIMIT 2"), {"a26", "b25"});
  expect(rows("SELECT k || SUM(n) OVER (PARTITION BY k ORDER BY n) FROM items"),
         {"a1", "a5", "a17", "a43", "b2", "b27"});
  expect(rows("SELECT STRING_AGG(k, '' ORDER BY n) FROM items"), {"abaaba"});
  expect(
      query(inputs.finite() | mr::WindowInto(mr::FixedWindows::of(20s)),
            "SELECT COALESCE(name, k) || COUNT(*) FROM items LEFT JOIN (VALUES ('b', 'bee')) AS names (letter, name) "
            "ON letter = k GROUP BY k, name"),
      {"a3", "bee1", "a1", "bee1"});
  expect(rows("SELECT 'n' || COUNT(*) FROM items WHERE n < 0"), {"n0"});
}

}  // namespace

std::vector<Case> finite_cases() {
  return {{"ParDo, Flatten, bundles and metrics", par_do},
          {"GroupByKey and Combine", groupings},
          {"Reshuffle and blocking functions", reshuffle_and_blocking},
          {"Dead letters", dead_letters},
          {"Splittable DoFns", splittable},
          {"Fixed and sliding windows",
           [](Inputs& inputs) {
             check_fixed_windows(inputs.finite());
             check_sliding_windows(inputs.finite());
           }},
          {"Sessions", [](Inputs& inputs) { check_sessions(inputs.finite()); }},
          {"Calendar and custom windows", [](Inputs& inputs) { check_custom_windows(inputs.finite()); }},
          {"Timestamp combiners", [](Inputs& inputs) { check_earliest_timestamps(inputs.finite()); }},
          {"State and timers", [](Inputs& inputs) { check_state_and_timers(inputs.finite()); }},
          {"Side inputs",
           [](Inputs& inputs) {
             check_finite_side_input(inputs.finite());
             check_windowed_side_input(inputs.finite());
           }},
          {"SQL", sql}};
}

}  // namespace suite
