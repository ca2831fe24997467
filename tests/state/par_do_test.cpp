#include "support/collect.hpp"

#include <doctest/doctest.h>

using namespace std::chrono_literals;
using support::collect;

TEST_CASE("a ParDo returns a PCollection for each output, and may move a result's timestamp on") {
  mr::Pipeline p;
  const auto words =
      p | mr::Create({"a", "stream"}) | mr::WithTimestamps([](std::string_view) { return mr::Timestamp(); });

  auto sort = [](std::string_view word, mr::Output<std::string>& brief, mr::Output<int64_t>& lengths) {
    if (word.size() <= 3) brief(word);
    lengths(word.size());
  };
  const auto [brief, lengths] = words | mr::ParDo(sort);

  auto remind = [](std::string_view word, mr::Timestamp time, mr::TimedOutput<std::string>& out) {
    out.at(time + 1h, word);
  };
  const auto reminders = words | mr::ParDo(remind);

  const auto got_brief = collect(brief);
  const auto got_lengths = collect(lengths);
  const auto got_times = collect(reminders | mr::ParDo([](std::string_view, mr::Timestamp time,
                                                          mr::Output<int64_t>& out) { out(time.millis()); }));
  support::run(p);
  CHECK(got_brief.values() == std::vector<std::string>{"a"});
  CHECK(got_lengths.sorted() == std::vector<int64_t>{1, 6});
  CHECK(got_times.values() == std::vector<int64_t>{3'600'000, 3'600'000});
}
