// What a release has stored must open in every later one. The files in stored/ are never written again.

#include "support/stored.hpp"

#include <millrace/engine/testing/test_stream.hpp>
#include <millrace/engine/transforms/state.hpp>

#include "support/collect.hpp"

#include <doctest/doctest.h>

#include <map>

using namespace std::chrono_literals;
using Pair = mr::KV<std::string, int64_t>;
using Pairs = std::vector<Pair>;

namespace {

mr::Timestamp at(int64_t millis) { return mr::Timestamp::from_millis(millis); }

struct SumUntilTimer {
  struct State {
    mr::BagState<int64_t> values;
    mr::EventTimer due;
  };
  void process(const Pair& pair, State& state, mr::Output<Pair>& /*out*/) const {
    if (state.values.read().empty()) state.due.set(at(50));
    state.values.add(pair.value);
  }
  void on_timer(const std::string& key, State& state, mr::Output<Pair>& out) const {
    int64_t sum = 0;
    for (const int64_t value : state.values.read()) sum += value;
    out({key, sum});
  }
};
BOOST_DESCRIBE_STRUCT(SumUntilTimer::State, (), (values, due))

struct EveryKind {
  bool flag = true;
  int16_t count = -2;
  float narrow = 0.5F;
  double wide = 0.1;
  std::string text = "mill";
  mr::Decimal price{150, 2};
  mr::Timestamp time = at(7);
  std::optional<int64_t> absent;
  std::vector<int64_t> list{1, 2};
  std::map<std::string, int64_t> table{{"a", 1}, {"b", 2}};
};
BOOST_DESCRIBE_STRUCT(EveryKind, (), (flag, count, narrow, wide, text, price, time, absent, list, table))

}  // namespace

TEST_CASE("a checkpoint of format version 1 is restored whole") {
  const auto files = support::stored_job("version-1");
  mr::Pipeline p({.checkpoint_dir = "job", .log_level = mr::LogLevel::off, .file_system = files});
  // It was taken after the first event, which then held a 1, a 2 and a 4, so those can only come from the checkpoint.
  const std::string long_key(20, 'k');
  mr::TestStream<Pair> stream;
  stream.add_elements({});
  stream.add_elements({{{"a", 8}, at(6)}, {{long_key, 16}, at(30)}});
  const auto input = p | stream;
  const auto sums = [&](const char* name, const mr::WindowFn& windows) {
    return support::collect(input | mr::WindowInto(windows) | mr::named(name, mr::Sum::per_key()));
  };
  const auto fixed = sums("Fixed", mr::FixedWindows::of(10ms));
  const auto sliding = sums("Sliding", mr::SlidingWindows::of(10ms).every(5ms));
  const auto sessions = sums("Sessions", mr::Sessions::with_gap(5ms));
  const auto stateful = support::collect(input | mr::ParDo(SumUntilTimer()));
  support::run(p);
  CHECK(fixed.sorted() == Pairs{{"a", 11}, {long_key, 4}, {long_key, 16}});
  CHECK(sliding.sorted() ==
        Pairs{{"a", 3}, {"a", 8}, {"a", 11}, {long_key, 4}, {long_key, 4}, {long_key, 16}, {long_key, 16}});
  CHECK(sessions.sorted() == Pairs{{"a", 11}, {long_key, 4}, {long_key, 16}});
  CHECK(stateful.sorted() == Pairs{{"a", 11}, {long_key, 20}});
}

TEST_CASE("the stored digests of a Create are those of the same values today") {
  const auto resume = [](const EveryKind& value, const char* text) {
    mr::Pipeline p({.checkpoint_dir = "job",
                    .checkpoint_interval = 1h,
                    .log_level = mr::LogLevel::off,
                    .file_system = support::stored_job("create-1")});
    p | mr::named("Structs", mr::Create({value, EveryKind{.flag = false}}));
    p | mr::named("Texts", mr::Create({text, "race"}));
    return p.run().wait_until_finish();
  };
  CHECK(resume({}, "mill") == mr::JobState::done);
  CHECK_THROWS_WITH(resume({}, "pill"), doctest::Contains(R"("Texts/Read" has other values)"));
  for (const EveryKind& other : std::vector<EveryKind>{{.flag = false},
                                                       {.count = 2},
                                                       {.narrow = 1},
                                                       {.wide = 1},
                                                       {.text = ""},
                                                       {.price = {151, 2}},
                                                       {.time = at(8)},
                                                       {.absent = 0},
                                                       {.list = {2, 1}},
                                                       {.table = {{"a", 2}, {"b", 1}}}}) {
    CHECK_THROWS_WITH(resume(other, "mill"), doctest::Contains(R"("Structs/Read" has other values)"));
  }
}
