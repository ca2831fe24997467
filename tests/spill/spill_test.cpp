#include <millrace/engine/runtime/memory_budget.hpp>
#include <millrace/engine/testing/test_stream.hpp>
#include <millrace/engine/transforms/generate_sequence.hpp>
#include <millrace/engine/transforms/state.hpp>

#include "support/collect.hpp"
#include "support/files.hpp"

#include <doctest/doctest.h>

#include <atomic>
#include <map>
#include <numeric>
#include <random>

using namespace std::chrono_literals;
using support::collect;
using support::MemoryFiles;

namespace {

using Pair = mr::KV<int64_t, int64_t>;
using Numbers = std::vector<int64_t>;
using Group = mr::KV<int64_t, mr::Iterable<int64_t>>;

mr::Timestamp at(int64_t millis) { return mr::Timestamp::from_millis(millis); }

/// Runs `test` with a limit that no process keeps: without checkpoints, and restarting from them.
void with_spilling(int steps_per_run, mr::FunctionRef<void(mr::Pipeline&)> test) {
  for (const bool restarts : {false, true}) {
    CAPTURE(restarts);
    mr::PipelineOptions options{.threads = 2, .file_system = std::make_shared<MemoryFiles>()};
    if (restarts) options = support::with_restarts(options, steps_per_run);
    std::atomic<bool> spilled = false;
    options.memory_limit = mr::ByteSize{1};
    options.log_level = mr::LogLevel::info;
    options.log_sink = [&](const mr::LogRecord& record) {
      if (record.message.starts_with("spilling")) spilled = true;
    };
    mr::Pipeline p(options);
    test(p);
    CHECK(spilled);
    for (const auto& [path, bytes] : static_cast<MemoryFiles&>(*options.file_system).contents()) {
      CAPTURE(path);
      CHECK(bytes.empty());
    }
  }
}

/// The key, and then the values.
Numbers flatten(const Group& group) {
  Numbers all{group.key};
  all.insert(all.end(), group.value.begin(), group.value.end());
  return all;
}

std::vector<Numbers> plainly_grouped(int64_t count, int64_t (*key_of)(int64_t)) {
  std::map<int64_t, Numbers> groups;
  for (int64_t n = 0; n < count; ++n) groups.try_emplace(key_of(n), Numbers{key_of(n)}).first->second.push_back(n);
  std::vector<Numbers> all;
  for (const auto& [key, group] : groups) all.push_back(group);
  return all;
}

mr::PCollection<Pair> keyed(mr::Pipeline& p, int64_t count, int64_t (*key_of)(int64_t)) {
  return p | mr::GenerateSequence::from(0).to(count) | mr::Map([key_of](int64_t n) { return Pair{key_of(n), n}; });
}

int64_t spread_key(int64_t n) { return n % 5003; }
int64_t hot_key(int64_t n) { return n % 10 == 0 ? n % 997 : -1; }

/// Each second, numbered values of a hot key and of many others, and then the watermark.
struct Events {
  static constexpr int64_t kSeconds = 12;
  struct Event {
    int64_t key;
    int64_t value;
    int64_t time;
  };
  std::vector<Event> all;
  mr::TestStream<Pair> stream;

  Events() {
    std::mt19937 random(5);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
    for (int64_t second = 0; second < kSeconds; ++second) {
      std::vector<mr::Timestamped<Pair>> elements;
      for (int64_t i = 0; i < 600; ++i) {
        const Event event{i % 2 == 0 ? -1 : static_cast<int64_t>(random() % 400), std::ssize(all), (1000 * second) + i};
        all.push_back(event);
        elements.push_back({{event.key, event.value}, at(event.time)});
      }
      stream.add_elements(elements).advance_watermark_to(at(1000 * (second + 1)));
    }
  }

  /// `label` names the group of an event, and sees them in order.
  std::vector<Numbers> grouped_by(mr::FunctionRef<int64_t(const Event&)> label) const {
    std::map<std::pair<int64_t, int64_t>, Numbers> groups;
    for (const Event& event : all) {
      groups.try_emplace({event.key, label(event)}, Numbers{event.key}).first->second.push_back(event.value);
    }
    std::vector<Numbers> sorted;
    for (const auto& [id, group] : groups) sorted.push_back(group);
    std::sort(sorted.begin(), sorted.end());
    return sorted;
  }
};

/// Gives a key's values once it has had none for 1.5 seconds, as the watermark tells.
struct UntilQuiet {
  struct State {
    mr::BagState<int64_t> values;
    mr::EventTimer quiet;
    BOOST_DESCRIBE_CLASS(State, (), (values, quiet), (), ())
  };
  void process(const Pair& pair, State& state, mr::Output<Group>& /*out*/) const {
    state.values.add(pair.value);
    state.quiet.set(at((pair.value / 600 * 1000) + 1500));
  }
  void on_timer(const int64_t& key, State& state, mr::Output<Group>& out) const { out({key, state.values.take()}); }
};

}  // namespace

TEST_CASE("spilled groups have every value, in order") {
  for (const auto key_of : {spread_key, hot_key}) {
    const std::vector<Numbers> expected = plainly_grouped(40'000, key_of);
    with_spilling(7, [&](mr::Pipeline& p) {
      const auto got = collect(keyed(p, 40'000, key_of) | mr::GroupByKey() | mr::Map(&flatten));
      support::run(p);
      CHECK((got.sorted() == expected));
    });
  }
}

TEST_CASE("an inbox spills when one element fans out") {
  with_spilling(7, [&](mr::Pipeline& p) {
    const auto pairs = p | mr::GenerateSequence::from(0).to(1) | mr::FlatMap([](int64_t, mr::Output<Pair>& out) {
                         for (int64_t n = 0; n < 20'000; ++n) out({hot_key(n), n});
                       });
    const auto groups = collect(pairs | mr::GroupByKey() | mr::Map(&flatten));
    const auto sums = collect(pairs | mr::Sum::per_key());
    support::run(p);
    const std::vector<Numbers> expected = plainly_grouped(20'000, hot_key);
    CHECK((groups.sorted() == expected));
    std::vector<Pair> expected_sums;
    for (const Numbers& group : expected) {
      expected_sums.push_back({group[0], std::accumulate(group.begin() + 1, group.end(), int64_t{0})});
    }
    CHECK((sums.sorted() == expected_sums));
  });
}

TEST_CASE("a join pairs a side that is on disk") {
  using Joined = mr::KV<int64_t, Pair>;
  const auto right_key = [](int64_t n) { return (n / 2) - 1; };
  std::vector<Joined> expected;
  for (int64_t left = 0; left < 5000; ++left) {
    const int64_t key = hot_key(left);
    for (int64_t right = 2 * (key + 1); right < 2 * (key + 2) && right < 1000; ++right)
      expected.push_back({key, {left, right}});
  }
  std::sort(expected.begin(), expected.end());
  with_spilling(7, [&](mr::Pipeline& p) {
    const auto got = collect(std::tuple(keyed(p, 5000, hot_key), keyed(p, 1000, right_key)) | mr::Join::inner());
    support::run(p);
    CHECK((got.sorted() == expected));
  });
}

TEST_CASE("every kind of state spills in an endless job") {
  const Events events;
  const auto fixed = events.grouped_by([](const Events::Event& event) { return event.time / 4000; });
  const auto runs = [&](auto ends_run) {
    std::map<int64_t, std::pair<int64_t, int64_t>> last_and_run;
    return events.grouped_by([&](const Events::Event& event) {
      auto& [last, run] = last_and_run[event.key];
      return run += ends_run(std::exchange(last, event.time), event.time) ? 1 : 0;
    });
  };
  const auto sessions = runs([](int64_t last, int64_t time) { return time - last >= 1200; });
  const auto bursts = runs([](int64_t last, int64_t time) { return (time / 1000) - (last / 1000) >= 2; });
  std::map<std::pair<int64_t, int64_t>, int64_t> by_window;
  for (const Events::Event& event : events.all) {
    for (int64_t back = 0; back < 3; ++back) by_window[{event.key, (event.time / 1000) - back}] += event.value;
  }
  std::vector<Pair> sliding;
  for (const auto& [id, sum] : by_window) sliding.push_back({id.first, sum});
  std::sort(sliding.begin(), sliding.end());

  with_spilling(5, [&](mr::Pipeline& p) {
    const auto pairs = p | events.stream;
    const auto got_fixed =
        collect(pairs | mr::WindowInto(mr::FixedWindows::of(4s)) | mr::GroupByKey() | mr::Map(&flatten));
    const auto got_sessions =
        collect(pairs | mr::WindowInto(mr::Sessions::with_gap(1200ms)) | mr::GroupByKey() | mr::Map(&flatten));
    const auto got_sliding = collect(pairs | mr::WindowInto(mr::SlidingWindows::of(3s).every(1s)) | mr::Sum::per_key());
    const auto counted = mr::WindowInto(mr::FixedWindows::of(4s))
                             .triggering(mr::Repeatedly::forever(mr::AfterPane::element_count_at_least(3)))
                             .with_allowed_lateness(0s)
                             .discarding_fired_panes();
    const auto got_panes = collect(pairs | counted | mr::Count::per_key());
    const auto got_bursts = collect(pairs | mr::ParDo(UntilQuiet()) | mr::Map(&flatten));
    support::run(p);
    CHECK((got_fixed.sorted() == fixed));
    size_t in_panes = 0;
    for (const Pair& pane : got_panes.values()) in_panes += pane.value;
    CHECK(in_panes == events.all.size());
    CHECK((got_sessions.sorted() == sessions));
    CHECK((got_sliding.sorted() == sliding));
    CHECK((got_bursts.sorted() == bursts));
  });
}

TEST_CASE("a job under its limit writes nothing") {
  const auto files = std::make_shared<MemoryFiles>();
  mr::Pipeline p({.file_system = files});
  const auto got = collect(keyed(p, 40'000, hot_key) | mr::GroupByKey() | mr::Map(&flatten));
  support::run(p);
  CHECK((got.sorted() == plainly_grouped(40'000, hot_key)));
  CHECK(files->bytes_written() == 0);
}

TEST_CASE("a disk that fails while state spills fails the job") {
  const auto files = std::make_shared<MemoryFiles>();
  mr::PipelineOptions options{.log_level = mr::LogLevel::off, .file_system = files};
  options.memory_limit = mr::ByteSize{1};
  mr::Pipeline p(options);
  keyed(p, 40'000, hot_key) | mr::GroupByKey();
  files->fail_at(10, true);
  CHECK_THROWS_WITH(support::run(p), doctest::Contains("spill-"));
}

TEST_CASE("the lowest cgroup limit counts") {
  const support::TempDir root;
  const auto put = [&](const std::string& path, std::string_view text) {
    std::filesystem::create_directories((root.path() / path).parent_path());
    support::write_file(root / path, text);
  };
  const uint64_t machine = mr::available_memory(root.path());
  put("proc/self/cgroup", "0::/a/b\n");
  put("sys/fs/cgroup/a/b/memory.max", "max\n");
  CHECK(mr::available_memory(root.path()) == machine);
  put("sys/fs/cgroup/a/memory.max", "5000000\n");
  CHECK(mr::available_memory(root.path()) == 5'000'000);
  put("proc/self/cgroup", "5:cpu:/x\n4:memory:/docker/1234\n");
  put("sys/fs/cgroup/memory/memory.limit_in_bytes", "7000000\n");
  CHECK(mr::available_memory(root.path()) == 7'000'000);
}
