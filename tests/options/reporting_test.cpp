#include <millrace/engine/base/log.hpp>
#include <millrace/engine/base/metrics.hpp>
#include <millrace/windowing/time.hpp>

#include <doctest/doctest.h>

#include <atomic>
#include <thread>

TEST_CASE("a log line names its transform, obeys the level and stays one line") {
  std::vector<std::string> lines;
  mr::Logger logger(mr::LogLevel::warn, [&](const mr::LogRecord& record) {
    lines.push_back(fmt::format("{} {}: {}", static_cast<int>(record.level), record.transform, record.message));
  });
  const mr::UserContext context{.transform = "Parse", .logger = &logger};
  const mr::UserScope scope(context);
  mr::log::debug("hidden");
  mr::log::info("hidden");
  mr::log::warn("{} of {}", 1, "слово");
  mr::log::error("{}", "a\r\nerror forged \x1b[2J\u2028\u0085{}");
  CHECK(lines ==
        std::vector<std::string>{"2 Parse: 1 of слово", R"(3 Parse: a\r\nerror forged \x1b[2J\xe2\x80\xa8\xc2\x85{})"});
  CHECK_FALSE(mr::Logger(mr::LogLevel::off).enabled(mr::LogLevel::error));
}

TEST_CASE("a log line is UTF-8, whatever bytes a file's name has") {
  std::string line;
  mr::Logger logger(mr::LogLevel::warn, [&](const mr::LogRecord& record) { line = record.message; });
  logger.write(mr::LogLevel::warn, {}, "caf\xe9.log \xff \xed\xa0\x80 \xc0\xaf é😀 \xe2\x82");
  CHECK(line == R"(caf\xe9.log \xff \xed\xa0\x80 \xc0\xaf é😀 \xe2\x82)");
}

TEST_CASE("metrics combine over lanes, and a query picks namespace and transform") {
  mr::MetricRegistry registry;
  const auto on_lane = [&](std::string transform, int64_t value) {
    const mr::UserContext context{.metrics = &registry.add(std::move(transform))};
    const mr::UserScope scope(context);
    mr::Counter("rows").inc(value);
    mr::Counter("other", "rows").dec();
    mr::Distribution("rows").update(value);
    mr::Gauge("rows").set(value);
  };
  on_lane("Load/Parse", 10);
  on_lane("Load/Parse", -3);
  on_lane("Load/ParseMore", 100);
  mr::Counter("rows").inc();

  const mr::MetricResults results = registry.snapshot();
  CHECK(results.all().size() == 8);
  CHECK(results.counter("rows") == 104);
  CHECK(results.counter("rows", {.name_space = "other"}) == -3);
  CHECK(results.counter("rows", {.name_space = "", .transform = "Parse"}) == 7);
  CHECK(results.counter("rows", {.name_space = "", .transform = "Load"}) == 107);
  CHECK(results.distribution("rows") == mr::DistributionResult{.count = 3, .sum = 107, .min = -3, .max = 100});
  CHECK(results.gauge("rows") == 100);
  CHECK(results.gauge("rows", {.transform = "Load/Parse"}) == -3);
  CHECK(results.counter("absent") == 0);
  CHECK(results.distribution("absent").count == 0);
  CHECK_FALSE(results.gauge("absent"));

  on_lane("Big", INT64_MAX);
  on_lane("Big", INT64_MAX);
  CHECK(registry.snapshot().counter("rows", {.name_space = "", .transform = "Big"}) == INT64_MAX);
}

TEST_CASE("metrics can be read while lanes write and add names") {
  constexpr int kNames = 200;
  constexpr int kRounds = 50;
  mr::MetricRegistry registry;
  std::atomic<int> running = 2;
  const auto lane = [&] {
    const mr::UserContext context{.metrics = &registry.add("T")};
    const mr::UserScope scope(context);
    for (int i = 0; i < kNames * kRounds; ++i) mr::Counter(std::to_string(i % kNames), "n").inc();
    --running;
  };
  std::thread first(lane);
  std::thread second(lane);
  for (int64_t seen = 0; running > 0;) {
    const int64_t now = registry.snapshot().counter("n");
    REQUIRE(now >= seen);
    seen = now;
  }
  first.join();
  second.join();
  const mr::MetricResults results = registry.snapshot();
  CHECK(results.all().size() == kNames);
  for (const mr::MetricResult& result : results.all()) CHECK(result.value == 2 * kRounds);
}
