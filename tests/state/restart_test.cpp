#include <millrace/engine/testing/passert.hpp>
#include <millrace/engine/testing/test_pipeline.hpp>
#include <millrace/engine/testing/test_stream.hpp>
#include <millrace/engine/transforms/blocking.hpp>
#include <millrace/engine/transforms/generate_sequence.hpp>
#include <millrace/engine/transforms/reshuffle.hpp>
#include <millrace/engine/transforms/side_input.hpp>
#include <millrace/engine/transforms/splittable.hpp>
#include <millrace/engine/transforms/state.hpp>

#include "support/collect.hpp"

#include <doctest/doctest.h>

#include <atomic>
#include <numeric>
#include <thread>

using namespace std::chrono_literals;
using support::collect;
using Ints = std::vector<int64_t>;
using Pair = mr::KV<int64_t, int64_t>;

namespace {

mr::Timestamp at(int64_t millis) { return mr::Timestamp::from_millis(millis); }

Ints count_to(int64_t count) {
  Ints values(count);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

mr::TestStream<int64_t> one_by_one(const Ints& values) {
  mr::TestStream<int64_t> stream;
  for (const int64_t value : values) stream.add_element(value, at(value));
  return stream;
}

/// Options for runs that share a job directory. Each stops after that many steps, or with 0 does not.
struct Job {
  std::shared_ptr<support::MemoryFiles> files = std::make_shared<support::MemoryFiles>();

  mr::PipelineOptions options(int steps) const {
    mr::PipelineOptions chosen = support::with_restarts({.threads = 2, .checkpoint_dir = "job"}, steps);
    if (steps == 0) chosen.experiments.clear();
    chosen.file_system = files;
    return chosen;
  }
};

void drain_when(const mr::Pipeline& p, const std::function<bool()>& condition) {
  const mr::PipelineResult result = p.run();
  while (!condition()) std::this_thread::yield();
  result.drain();
  REQUIRE(result.wait_until_finish() == mr::JobState::done);
}

struct Sums {
  struct State {
    mr::ValueState<int64_t> sum;
  };
  void process(const Pair& pair, State& state, mr::Output<int64_t>& out) const {
    state.sum.write(state.sum.read_or(0) + pair.value);
    out(*state.sum.read());
  }
};
BOOST_DESCRIBE_STRUCT(Sums::State, (), (sum))

struct SumsAndCounts {
  struct State {
    mr::BagState<int64_t> seen;
    mr::ValueState<int64_t> sum;
  };
  void process(const Pair& pair, State& state, mr::Output<int64_t>& out) const {
    state.seen.add(pair.value);
    out((100 * static_cast<int64_t>(state.seen.size())) + state.sum.read_or(0));
  }
};
BOOST_DESCRIBE_STRUCT(SumsAndCounts::State, (), (seen, sum))

/// Stands in for a call that waits.
int64_t slowly(int64_t n) {
  std::this_thread::sleep_for(300us);
  return n;
}

/// Emits nothing until its bundle ends.
struct Batching {
  Ints held;

  void process(int64_t n, mr::Output<int64_t>& /*out*/) { held.push_back(slowly(n)); }
  void finish_bundle(mr::BundleOutput<int64_t>& out) {
    for (const int64_t n : std::exchange(held, {})) out.at(at(0), mr::Window::global(), n);
  }
};

/// Counts up to its element, one number for each call.
struct CountsUp {
  static constexpr bool kBounded = true;

  mr::OffsetRange initial_restriction(int64_t end) const { return {0, end}; }
  mr::ProcessContinuation process(int64_t end, mr::Claims<mr::OffsetRangeTracker>& claims,
                                  mr::Output<int64_t>& out) const {
    const int64_t next = claims.restriction().from;
    if (!claims.try_claim(next)) return mr::ProcessContinuation::stop();
    out(next);
    return next + 1 == end ? mr::ProcessContinuation::stop() : mr::ProcessContinuation::resume_after(1ms);
  }
};

struct CountsUpUntilDrained : CountsUp {
  static std::optional<mr::OffsetRange> truncate(int64_t /*end*/, const mr::OffsetRange& rest) {
    return mr::OffsetRange{rest.from, std::min(rest.to, rest.from + 2)};
  }
};

/// One element, and then none until the job is drained.
mr::PCollection<int64_t> endless_after(mr::Pipeline& p, int64_t first) {
  return p | mr::GenerateSequence::from(first).with_rate(1, 1h);
}

}  // namespace

TEST_CASE("a State may gain a cell between runs, and may not lose one") {
  const auto build = [](mr::Pipeline& p, auto fn) {
    return collect(p | one_by_one({1, 2, 3, 4, 5}) | mr::Map([](int64_t n) { return Pair{0, n}; }) |
                   mr::named("Sums", mr::ParDo(fn)));
  };
  const Job job;
  mr::Pipeline first(job.options(2));
  const auto before = build(first, Sums());
  first.run().wait_until_finish();
  CHECK(before.values() == Ints{1, 3});

  mr::Pipeline second(job.options(2));
  const auto after = build(second, SumsAndCounts());
  second.run().wait_until_finish();
  CHECK(after.values() == Ints{103, 203});

  mr::Pipeline third(job.options(0));
  build(third, Sums());
  CHECK_THROWS_WITH(support::run(third), doctest::Contains("its state cell seen is gone"));
}

TEST_CASE("a checkpoint of keyed state writes only the keys that changed") {
  const auto check = [](const auto& apply) {
    const Job job;
    mr::Pipeline p(job.options(1));
    apply(p | one_by_one({40'000, 400, 400}) | mr::FlatMap([](int64_t keys, mr::Output<Pair>& out) {
            for (int64_t key = 0; key < keys; ++key) out({key, 1});
          }));
    p.run().wait_until_finish();
    const size_t whole = job.files->bytes_written();
    p.run().wait_until_finish();
    CHECK(whole > 400'000);
    CHECK(job.files->bytes_written() - whole < whole / 20);
  };
  check([](const auto& pairs) { pairs | mr::ParDo(Sums()); });
  check([](const auto& pairs) { pairs | mr::WindowInto(mr::Sessions::with_gap(1s)) | mr::Count::per_key(); });
  check([](const auto& pairs) { pairs | mr::WindowInto(mr::SlidingWindows::of(4s).every(1s)) | mr::Count::per_key(); });
}

TEST_CASE("a finite view is written once, and outlasts restarts and a drain") {
  const auto build = [](mr::Pipeline& p, const mr::PCollection<int64_t>& main) {
    const auto view = p | mr::Create(count_to(50'000)) | mr::View::as_iterable();
    return collect(main | mr::Map([](int64_t /*n*/, const mr::IterableView<int64_t>& all) {
                            return std::accumulate(all.begin(), all.end(), int64_t{0});
                          }).with_side_inputs(view));
  };
  constexpr int64_t kSum = int64_t{50'000} * 49'999 / 2;
  const Job job;
  mr::Pipeline p(job.options(1));
  const auto got = build(p, p | one_by_one(count_to(12)));
  while (got.values().size() < 2) p.run().wait_until_finish();
  const size_t loaded = job.files->bytes_written();
  support::run(p);
  CHECK(got.values() == Ints(12, kSum));
  CHECK(job.files->bytes_written() - loaded < 50'000);

  mr::Pipeline drained(Job().options(0));
  const auto sums = build(drained, drained | mr::GenerateSequence::from(0).with_rate(1, 5ms));
  for (const bool at_once : {true, false, false}) {
    const size_t before = sums.values().size();
    drain_when(drained, [&] { return at_once || sums.values().size() > before; });
  }
  CHECK(sums.values() == Ints(sums.values().size(), kSum));
}

TEST_CASE("an accumulating singleton goes on after a drain") {
  mr::Pipeline p(Job().options(0));
  const auto numbers = p | mr::GenerateSequence::from(1).with_rate(1, 2ms);
  const auto view = numbers |
                    mr::WindowInto(mr::GlobalWindows())
                        .triggering(mr::Repeatedly::forever(mr::AfterPane::element_count_at_least(1)))
                        .accumulating_fired_panes() |
                    mr::Max::globally().without_defaults() | mr::View::as_singleton();
  std::atomic<int64_t> latest = 0;
  numbers | mr::Map([&](int64_t /*n*/, const mr::SingletonView<int64_t>& side) {
              latest = *side;
              return *side;
            }).with_side_inputs(view);
  for (int run = 0; run < 3; ++run) {
    const int64_t before = latest;
    drain_when(p, [&] { return latest > before + 3; });
  }
}

TEST_CASE("Reshuffle and blocking functions pass each element on once, however often the job restarts") {
  const Ints numbers = count_to(400);
  const auto slow = [](int64_t n) { return slowly(n); };
  const auto through = [&](mr::PipelineOptions options, const auto& apply) {
    options.checkpoint_interval = 1ms;
    mr::Pipeline p(options);
    const auto got = collect(apply(p | mr::Create(numbers)));
    int runs = 1;
    while (p.run().wait_until_finish() == mr::JobState::stopped) ++runs;
    CHECK(runs > 1);
    return got;
  };
  const mr::PipelineOptions one_lane = support::with_restarts({.threads = 1});
  CHECK(through(one_lane, [&](auto in) { return in | mr::Reshuffle() | mr::Map(slow); }).values() == numbers);

  const mr::PipelineOptions options = support::with_restarts({.threads = 2}, 4);
  CHECK(through(options, [&](auto in) { return in | mr::blocking(mr::Map(slow), 4); }).values() == numbers);
  CHECK(through(options, [](auto in) { return in | mr::blocking(mr::ParDo(Batching()), 4); }).sorted() == numbers);
}

TEST_CASE("after a crash, a blocking function has lost and repeated nothing that a checkpoint had") {
  const auto check = [](const auto& fn, const Ints& input) {
    mr::PipelineOptions options = Job().options(0);
    options.checkpoint_interval = 1ms;
    options.experiments = {"batch_size=7"};
    mr::Pipeline p(options);
    std::atomic<int64_t> until_crash = 0;
    const auto crash = [&](int64_t n) {
      if (--until_crash == 0) throw std::runtime_error("crash");
      return Pair{0, n};
    };
    const auto got =
        collect(p | mr::Create(input) | mr::blocking(mr::ParDo(fn), 4) | mr::Map(crash) | mr::GroupByKey());
    for (const int64_t after : {250, 90, 30}) {
      until_crash = after;
      CHECK_THROWS_WITH(support::run(p), doctest::Contains("crash"));
    }
    until_crash = 0;
    support::run(p);
    Ints all = got.values().at(0).value.to_vector();
    std::sort(all.begin(), all.end());
    CHECK(all == count_to(800));
  };
  check(Batching(), count_to(800));
  check(
      [](int64_t hundreds, mr::Output<int64_t>& out) {
        for (int64_t n = 0; n < 100; ++n) out(slowly((100 * hundreds) + n));
      },
      count_to(8));
}

TEST_CASE("a blocking function's rejects are kept once") {
  const Job job;
  mr::PipelineOptions options = job.options(4);
  options.on_bad_record = mr::OnBadRecord::reject;
  mr::Pipeline p(options);
  p | mr::Create(count_to(200)) |
      mr::blocking(mr::Map([](int64_t n) {
                     std::this_thread::sleep_for(n % 10 == 0 ? 2ms : 0ms);
                     return n % 2 == 1 ? throw mr::BadRecord("odd") : n;
                   }),
                   4);
  support::run(p);
  std::string rejects;
  for (const auto& [path, bytes] : job.files->contents()) rejects += path.starts_with("job/rejects/") ? bytes : "";
  CHECK(std::count(rejects.begin(), rejects.end(), '\n') == 100);
}

TEST_CASE("sequences, ticks and splittable DoFns go on from where a stop or a drain left them") {
  const auto check_drains = [](const auto& make) {
    mr::Pipeline p(Job().options(0));
    const auto got = collect(make(p));
    for (const size_t enough : {3, 20, 40}) drain_when(p, [&] { return got.values().size() >= enough; });
    CHECK(got.values() == count_to(static_cast<int64_t>(got.values().size())));
  };
  check_drains([](auto& p) { return p | mr::GenerateSequence::from(0).with_rate(1, 1ms); });
  check_drains([](auto& p) { return endless_after(p, 40) | mr::SplittableParDo(CountsUp()); });
  check_drains([](auto& p) { return endless_after(p, 40) | mr::SplittableParDo(CountsUpUntilDrained()); });
  const mr::Timestamp first = std::chrono::system_clock::now();
  check_drains([&](auto& p) {
    return p | mr::PeriodicImpulse::every(2ms).starting_at(mr::Timestamp(std::chrono::system_clock::now())) |
           mr::Map([origin = std::make_shared<std::optional<mr::Timestamp>>()](mr::Timestamp tick) {
             if (!*origin) *origin = tick;
             return (tick - **origin).count() / 2;
           });
  });

  mr::Pipeline p(support::with_restarts());
  const auto counted = collect(p | mr::Create<int64_t>({20}) | mr::SplittableParDo(CountsUp()));
  const auto numbers = collect(p | mr::GenerateSequence::from(0).to(20).with_rate(1, 1ms));
  const auto ticks = collect(p | mr::PeriodicImpulse::every(1ms).starting_at(first).stopping_at(first + 20ms) |
                             mr::Map([&](mr::Timestamp tick) { return (tick - first).count(); }));
  support::run(p);
  for (const auto& got : {counted, numbers, ticks}) CHECK(got.values() == count_to(20));
}

TEST_CASE("an assertion sees the elements of earlier runs") {
  mr::TestPipeline p(support::with_restarts());
  mr::PAssert::that(p | one_by_one({1, 2, 3})).contains_in_any_order({1, 2, 3});
  mr::PAssert::that(p | mr::Create<int64_t>({4})).contains_in_any_order({4});
  int runs = 1;
  while (p.start().wait_until_finish() == mr::JobState::stopped) ++runs;
  CHECK(runs > 3);
}
