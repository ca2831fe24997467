#pragma once

// What the programs of this benchmark share. Each times some rows: a pipeline beside a hand-written loop that computes
// the same, over events in memory. Both fold their results into a checksum that does not depend on order.

#include <millrace/engine/millrace.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cmath>
#include <functional>
#include <string>
#include <thread>
#include <vector>

namespace bench {

/// The value is the event's number, from 0.
using Event = mr::KV<int64_t, int64_t>;
using Events = std::vector<Event>;

inline constexpr int64_t kEventsPerMilli = 200;
/// Events are in time order.
inline int64_t millis_of(const Event& event) { return event.value / kEventsPerMilli; }
inline auto with_event_time() {
  return mr::WithTimestamps([](const Event& event) { return mr::Timestamp::from_millis(millis_of(event)); });
}

/// SplitMix64's output for a counter.
inline uint64_t scramble(uint64_t n) {
  n = (n + 1) * 0x9E37'79B9'7F4A'7C15;
  n = (n ^ (n >> 30)) * 0xBF58'476D'1CE4'E5B9;
  n = (n ^ (n >> 27)) * 0x94D0'49BB'1331'11EB;
  return n ^ (n >> 31);
}

/// One result's share of the checksum.
inline uint64_t digest(int64_t a, int64_t b) {
  return ((2 * static_cast<uint64_t>(a)) + 1) * (static_cast<uint64_t>(b) + 7);
}
inline uint64_t digest(const Event& pair) { return digest(pair.key, pair.value); }
/// Tells a count of two from two counts of one.
inline uint64_t digest_of_count(int64_t key, int64_t count) { return digest(key, count * count); }

/// Skewed keys follow Zipf's law with exponent 1, for which the logarithm of the rank is uniform.
inline Events make_events(int64_t count, int64_t keys, bool skewed) {
  Events events(count);
  for (int64_t n = 0; n < count; ++n) {
    const double uniform = static_cast<double>(scramble(n) >> 11) * 0x1p-53;
    const auto range = static_cast<double>(keys);
    events[n] = {static_cast<int64_t>(skewed ? std::pow(range + 1, uniform) - 1 : uniform * range), n};
  }
  return events;
}

class Checksum {
 public:
  /// Adds `share(element)` for each element.
  template <class T, class Share>
  void add(const mr::PCollection<T>& results, Share share) {
    results | mr::ParDo(Adder<T, Share>{share, &total_});
  }
  void add(const mr::PCollection<Event>& results) {
    add(results, [](const Event& pair) { return digest(pair); });
  }
  uint64_t total() const { return total_; }

 private:
  template <class T, class Share>
  struct Adder {
    Share share;
    std::atomic<uint64_t>* total;
    uint64_t sum = 0;

    void process(const T& value) { sum += share(value); }
    void teardown() const { *total += sum; }
  };

  std::atomic<uint64_t> total_ = 0;
};

template <class T>
struct RowOf {
  std::string name;
  std::function<void(const mr::PCollection<T>&, Checksum&)> pipeline;
  std::function<uint64_t(const std::vector<T>&)> loop;
};
using Row = RowOf<Event>;

/// EVENTS RUNS [FILTER...]: a row runs if "name/keys/distribution" contains one of the filters, or there are none.
struct Arguments {
  Arguments(int argc, char** argv)
      : events(argc > 1 ? std::stoll(argv[1]) : 20'000'000),
        runs(argc > 2 ? std::stoi(argv[2]) : 1),
        filters(argv + std::min(argc, 3), argv + argc) {}

  bool wants(const std::string& name, const std::string& input) const {
    const auto matches = [&](const std::string& filter) {
      return (name + "/" + input).find(filter) != std::string::npos;
    };
    return filters.empty() || std::any_of(filters.begin(), filters.end(), matches);
  }

  int64_t events;
  int runs;
  std::vector<std::string> filters;
};

template <class Work>
double seconds_for(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// Prints a JSON line with the median nanoseconds per event of the loop, and of the pipeline on one thread and on all.
/// A row is not run again once it has taken a second.
template <class T>
void time_row(const RowOf<T>& row, const std::string& input, const std::vector<T>& events, const mr::Create<T>& source,
              int runs) {
  std::array<std::vector<double>, 3> seconds;
  uint64_t expected = 0;
  const auto enough = std::chrono::steady_clock::now() + std::chrono::seconds(1);
  for (int run = 0; run < runs && std::chrono::steady_clock::now() < enough; ++run) {
    seconds[0].push_back(seconds_for([&] { expected = row.loop(events); }));
    for (const int threads : {1, 0}) {
      Checksum checksum;
      mr::Pipeline p({.threads = threads});
      row.pipeline(p | source, checksum);
      seconds[2 - threads].push_back(seconds_for([&] { p.run().wait_until_finish(); }));
      if (checksum.total() != expected)
        throw std::runtime_error(row.name + "/" + input + ": the pipeline's result differs from the loop's");
    }
  }
  const auto nanos = [&](std::vector<double>& samples) {
    std::sort(samples.begin(), samples.end());
    return (samples[(samples.size() - 1) / 2] + samples[samples.size() / 2]) / 2 * 1e9 /
           static_cast<double>(events.size());
  };
  fmt::print(R"({{"row":"{}","input":"{}","loop":{:.2f},"one":{:.2f},"all":{:.2f},"runs":{},"checksum":{}}})"
             "\n",
             row.name, input, nanos(seconds[0]), nanos(seconds[1]), nanos(seconds[2]), seconds[0].size(), expected);
  std::fflush(stdout);
}

/// Keyed rows run at every number of keys, uniform and skewed; the others on one input. `for_keys` makes a keyed row
/// that depends on their number.
inline int time_rows(int argc, char** argv, const std::vector<Row>& keyed, const std::vector<Row>& unkeyed = {},
                     Row (*for_keys)(int64_t) = nullptr) try {
  const Arguments arguments(argc, argv);
  for (const int64_t keys : {100, 100'000, 10'000'000}) {
    for (const bool skewed : {false, true}) {
      const std::string input = fmt::format("{}/{}", keys, skewed ? "skewed" : "uniform");
      std::vector<Row> rows = keyed;
      if (for_keys != nullptr) rows.push_back(for_keys(keys));
      if (keys == 100'000 && !skewed) rows.insert(rows.end(), unkeyed.begin(), unkeyed.end());
      std::erase_if(rows, [&](const Row& row) { return !arguments.wants(row.name, input); });
      if (rows.empty()) continue;
      const Events events = make_events(arguments.events, keys, skewed);
      const mr::Create source(events);
      for (const Row& row : rows) time_row(row, input, events, source, arguments.runs);
    }
  }
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}

}  // namespace bench
