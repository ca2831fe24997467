// What a release has stored must open in every later one. The files in stored/ are never written again.

#include <millrace/engine/testing/test_stream.hpp>
#include <millrace/engine/transforms/state.hpp>

#include "support/collect.hpp"
#include "support/files.hpp"

#include <doctest/doctest.h>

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

}  // namespace

TEST_CASE("a checkpoint of format version 1 is restored whole") {
  const auto files = std::make_shared<support::MemoryFiles>();
  files->overwrite("job/checkpoint", support::read_file(STORED_CHECKPOINTS "/version-1"));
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
