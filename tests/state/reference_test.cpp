#include <millrace/engine/testing/test_stream.hpp>
#include <millrace/engine/transforms/deduplicate.hpp>

#include "support/collect.hpp"

#include <doctest/doctest.h>
#include <malloc.h>

#include <atomic>
#include <random>

using namespace std::chrono_literals;
using Pair = mr::KV<int64_t, int64_t>;
/// Key, end of window, what happened, the sum then, timestamp.
using Record = std::array<int64_t, 5>;

namespace {

enum Cause : uint8_t { kElement, kEventTimer, kProcessingTimer, kExpiration };

mr::Timestamp at(int64_t millis) { return mr::Timestamp::from_millis(millis); }

/// Sums values. What else an element does depends on its value.
struct Busy {
  struct State {
    mr::ValueState<int64_t> sum;
    mr::EventTimer event;
    mr::ProcessingTimer clock;
  };
  using Out = mr::Output<Record>;

  void process(const Pair& pair, State& state, mr::Timestamp time, mr::Window window, Out& out) const {
    state.sum.write(state.sum.read_or(0) + pair.value);
    out({pair.key, window.end.millis(), kElement, *state.sum.read(), time.millis()});
    if (pair.value % 3 == 0) state.event.set(std::min(time + mr::Duration(pair.value), window.max_timestamp()));
    if (pair.value % 4 == 0) state.clock.set_relative(mr::Duration(pair.value));
    if (pair.value % 5 == 0) state.event.clear();
    if (pair.value % 7 == 0) state.sum.clear();
  }
  void on_timer(int64_t key, const mr::FiredTimer& fired, State& state, mr::Timestamp time, mr::Window window,
                Out& out) const {
    out({key, window.end.millis(), fired.is(state.event) ? kEventTimer : kProcessingTimer, state.sum.read_or(0),
         time.millis()});
    if (fired.is(state.event)) state.sum.clear();
  }
  void on_window_expiration(int64_t key, State& state, mr::Timestamp time, mr::Window window, Out& out) const {
    out({key, window.end.millis(), kExpiration, state.sum.read_or(0), time.millis()});
  }
};
BOOST_DESCRIBE_STRUCT(Busy::State, (), (sum, event, clock))

/// The same in sliding windows, by looking at every key after every event.
struct Reference {
  struct Entry {
    std::optional<int64_t> sum, event, clock;
    int64_t clock_output = 0;
  };
  int64_t size, period, lateness;
  int64_t watermark = -1000;
  int64_t now = 0;
  size_t late = 0;
  std::map<Pair, Entry> entries;
  std::vector<Record> records;

  void add(Pair pair, int64_t time) {
    for (int64_t end = ((time / period) + 1) * period; end - size <= time; end += period) {
      if (end - 1 + lateness < watermark) {
        ++late;
        continue;
      }
      Entry& entry = entries[{pair.key, end}];
      entry.sum = entry.sum.value_or(0) + pair.value;
      records.push_back({pair.key, end, kElement, *entry.sum, time});
      if (pair.value % 3 == 0) entry.event = std::min(time + pair.value, end - 1);
      if (pair.value % 4 == 0) entry.clock = now + pair.value, entry.clock_output = time;
      if (pair.value % 5 == 0) entry.event.reset();
      if (pair.value % 7 == 0) entry.sum.reset();
    }
  }

  void fire() {
    for (auto& [place, entry] : entries) {
      const auto [key, end] = place;
      const bool expired = end - 1 + lateness < watermark;
      if (entry.event && *entry.event < watermark) {
        records.push_back({key, end, kEventTimer, entry.sum.value_or(0), *entry.event});
        entry.event = entry.sum = std::nullopt;
      }
      if (entry.clock && (*entry.clock < now || expired)) {
        records.push_back({key, end, kProcessingTimer, entry.sum.value_or(0), entry.clock_output});
        entry.clock.reset();
      }
      if (expired && entry.sum) records.push_back({key, end, kExpiration, *std::exchange(entry.sum, {}), end - 1});
    }
  }
};

/// Each element starts a timer, which sets itself twice more.
struct Repeats {
  struct State {
    mr::ValueState<int64_t> count;
    mr::EventTimer timer;
  };

  void process(const Pair& pair, State& state, mr::Window window, mr::Output<Pair>& /*out*/) const {
    state.timer.set(window.start + mr::Duration(pair.value));
  }
  void on_timer(int64_t key, const mr::FiredTimer& fired, State& state, mr::Output<Pair>& out) const {
    out({key, fired.time.millis()});
    state.count.write(state.count.read_or(0) + 1);
    if (*state.count.read() < 3) state.timer.set(fired.time + mr::Duration(1 + (key % 20)));
  }
};
BOOST_DESCRIBE_STRUCT(Repeats::State, (), (count, timer))

/// Each element puts off a timer of each clock. The first also sets one whose hold those may hide.
struct Restless {
  static constexpr int64_t kIdle = 12;
  static constexpr int64_t kFlush = 70;
  struct State {
    mr::EventTimer idle;
    mr::ProcessingTimer quiet;
    mr::EventTimer flush;
  };

  void process(const Pair& /*pair*/, State& state, mr::Timestamp time, mr::Output<Pair>& /*out*/) const {
    state.idle.set(time + mr::Duration(kIdle));
    state.quiet.set_relative(mr::Duration(kIdle), mr::TimerOutput::none());
    if (state.flush.is_set()) return;
    state.flush.set(time + mr::Duration(kFlush), mr::TimerOutput::at(time + mr::Duration(kIdle + 1)));
  }
  void on_timer(int64_t key, const mr::FiredTimer& fired, State& state, mr::Output<Pair>& out) const {
    out({(3 * key) + (fired.is(state.idle) ? 0 : fired.is(state.quiet) ? 1 : 2), 1});
  }
};
BOOST_DESCRIBE_STRUCT(Restless::State, (), (idle, quiet, flush))

}  // namespace

TEST_CASE("state and timers agree with a plain reference") {
  const std::vector<mr::PipelineOptions> ways = support::hard_ways();
  for (unsigned seed = 0; seed < 60; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    const auto below = [&](int64_t limit) { return static_cast<int64_t>(random() % limit); };
    const int64_t period = 5 + below(30);
    const int64_t keys = 1 + below(seed % 2 == 0 ? 4 : 200);
    Reference reference{period * (1 + below(3)), period, below(2) * below(20)};
    mr::TestStream<Pair> stream;
    for (int64_t front = 0, event = 0; event < 60; ++event, reference.fire()) {
      const int64_t kind = below(4);
      if (kind == 0) {
        stream.advance_watermark_to(at(reference.watermark = front += below(20)));
      } else if (kind == 1) {
        const int64_t by = below(15);
        stream.advance_processing_time(mr::Duration(by));
        reference.now += by;
      } else {
        std::vector<mr::Timestamped<Pair>> elements;
        for (int64_t count = below(40); count >= 0; --count) {
          elements.push_back({{below(keys), 1 + below(30)}, at(std::max<int64_t>(0, front - 15 + below(60)))});
          reference.add(elements.back().value, elements.back().timestamp.millis());
        }
        stream.add_elements(elements);
      }
    }
    reference.watermark = INT64_MAX;
    reference.fire();

    const mr::PipelineOptions& way = ways[seed % ways.size()];
    mr::Pipeline p(seed % 3 == 0 ? support::with_restarts(way) : way);
    const auto windows = mr::SlidingWindows::of(mr::Duration(reference.size)).every(mr::Duration(period));
    const auto [records, late] =
        p | stream |
        mr::WindowInto(windows).with_allowed_lateness(mr::Duration(reference.lateness)).discarding_fired_panes() |
        mr::with_dead_letters(mr::ParDo(Busy()));
    const auto got = support::collect(records);
    const auto rejects = support::collect(late);
    support::run(p);
    std::sort(reference.records.begin(), reference.records.end());
    CHECK((got.sorted() == reference.records));
    CHECK(rejects.values().size() == reference.late);
  }
}

TEST_CASE("a key's timers fire in order of time, whichever window they are in") {
  std::vector<Pair> pairs;
  for (int64_t n = 0; n < 6000; ++n) pairs.push_back({n % 2000, (n * 7919) % 59});
  std::map<int64_t, std::vector<int64_t>> times;
  mr::Pipeline p({.threads = 1});
  p | mr::Create(pairs) | mr::WithTimestamps([](const Pair& /*pair*/) { return at(100); }) |
      mr::WindowInto(mr::SlidingWindows::of(100ms).every(25ms)) | mr::ParDo(Repeats()) |
      mr::ParDo([&](const Pair& fired) { times[fired.key].push_back(fired.value); });
  support::run(p);
  CHECK(times.size() == 2000);
  CHECK(std::all_of(times.begin(), times.end(), [](const auto& key) {
    return key.second.size() == 12 && std::is_sorted(key.second.begin(), key.second.end());
  }));
}

TEST_CASE("timers that are put off fire once, and no timer's output is late") {
  const std::vector<mr::PipelineOptions> ways = support::hard_ways();
  for (unsigned seed = 0; seed < 24; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    const auto below = [&](int64_t limit) { return static_cast<int64_t>(random() % limit); };
    const int64_t keys = 1 + below(seed % 2 == 0 ? 4 : 100);
    // Both are by three times the key, plus the timer's place in its struct.
    std::map<int64_t, int64_t> timers;
    std::map<int64_t, int64_t> expected;
    mr::TestStream<Pair> stream;
    for (int64_t event = 0, front = 0, now = 0; event < 50; ++event) {
      std::vector<mr::Timestamped<Pair>> elements;
      for (int64_t count = below(keys); count >= 0; --count) {
        const int64_t key = below(keys);
        const int64_t time = front + below(4);
        elements.push_back({{key, 0}, at(time)});
        timers[3 * key] = time + Restless::kIdle;
        timers[(3 * key) + 1] = now + Restless::kIdle;
        timers.try_emplace((3 * key) + 2, time + Restless::kFlush);
      }
      const int64_t by = 1 + below(9);
      now += by;
      front += 1 + below(9);
      stream.add_elements(elements).advance_processing_time(mr::Duration(by)).advance_watermark_to(at(front));
      std::erase_if(timers, [&](const auto& timer) {
        return timer.second < (timer.first % 3 == 1 ? now : front) && ++expected[timer.first] > 0;
      });
    }
    for (const auto& [timer, time] : timers) ++expected[timer];

    const mr::PipelineOptions& way = ways[seed % ways.size()];
    mr::Pipeline p(seed % 5 == 0 ? support::with_restarts(way) : way);
    const auto sums = support::collect(p | stream | mr::ParDo(Restless()) | mr::WindowInto(mr::FixedWindows::of(1ms)) |
                                       mr::Sum::per_key());
    support::run(p);
    std::map<int64_t, int64_t> got;
    for (const Pair& sum : sums.values()) got[sum.key] += sum.value;
    CHECK((got == expected));
  }
}

TEST_CASE("Deduplicate's earlier times are saved as an ordered list is") {
  using mr::detail::CellAccess;
  const auto saved = [](const auto& cell) {
    mr::Encoder out;
    CellAccess::encode(cell, out);
    return std::string(out.view());
  };
  mr::OrderedListState<mr::Unit> list;
  mr::detail::TimeSetState set;
  for (const int64_t time : {20, -5, 40, 30, 50, 10}) {
    list.add(at(time), {});
    set.add(at(time));
  }
  const std::string bytes = saved(list);
  CHECK(saved(set) == bytes);
  CHECK(to_string(CellAccess::spec<decltype(set)>()) == to_string(CellAccess::spec<decltype(list)>()));

  mr::detail::TimeSetState restored;
  mr::Decoder in(bytes);
  CellAccess::decode(restored, in);
  CHECK(saved(restored) == bytes);
}

TEST_CASE("Deduplicate agrees with a plain reference on input out of order") {
  constexpr int64_t kHorizon = 10;
  constexpr int64_t kDisorder = 300;
  const std::vector<mr::PipelineOptions> ways = support::hard_ways();
  for (unsigned seed = 0; seed < 12; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    std::vector<Pair> firsts;
    mr::TestStream<Pair> stream;
    for (int64_t front = 0; front < 1000; front += 25) {
      std::vector<mr::Timestamped<Pair>> elements;
      for (int n = 0; n < 20; ++n) {
        const Pair pair{static_cast<int64_t>(random() % 8), front + static_cast<int64_t>(random() % kDisorder)};
        elements.push_back({pair, at(pair.value)});
        const auto repeats = [&](const Pair& first) {
          return first.key == pair.key && std::abs(first.value - pair.value) < kHorizon;
        };
        if (std::none_of(firsts.begin(), firsts.end(), repeats)) firsts.push_back(pair);
      }
      stream.add_elements(elements).advance_watermark_to(at(front));
    }
    const mr::PipelineOptions& way = ways[seed % ways.size()];
    mr::Pipeline p(seed % 2 == 0 ? support::with_restarts(way) : way);
    const auto got =
        support::collect(p | stream | mr::Deduplicate::in_event_time(mr::Duration(kHorizon)).by([](const Pair& pair) {
          return pair.key;
        }));
    support::run(p);
    std::sort(firsts.begin(), firsts.end());
    CHECK((got.sorted() == firsts));
  }
}

TEST_CASE("very many timers fire over several steps, and keys that are clear take no memory") {
  constexpr int64_t kKeys = 100'000;
  constexpr int64_t kRounds = 4;
  mr::TestStream<int64_t> stream;
  for (int64_t round = 0; round < kRounds; ++round) {
    stream.add_element(round, at(10 * round)).advance_watermark_to(at((10 * round) + 5));
  }
  std::vector<size_t> heap_sizes;
  std::atomic<int64_t> fired = 0;
  mr::Pipeline p({.threads = 1});
  p | stream | mr::FlatMap([&](int64_t round, mr::Output<Pair>& out) {
    CHECK(fired == round * kKeys);
    const struct mallinfo2 heap = mallinfo2();
    heap_sizes.push_back(heap.uordblks + heap.hblkhd);
    for (int64_t n = 0; n < kKeys; ++n) out({(round * kKeys) + n, 3});
  }) | mr::ParDo(Busy()) |
      mr::ParDo([&](const Record& record) { fired += record[2] == kEventTimer ? 1 : 0; });
  support::run(p);
  CHECK(fired == kRounds * kKeys);
  CHECK(heap_sizes.back() < heap_sizes[1] + (8 * kKeys));
}
