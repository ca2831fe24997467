#include "support/collect.hpp"

#include <doctest/doctest.h>

TEST_CASE("user code reports to its own job, under its transform's name") {
  std::vector<std::string> logged;
  mr::Pipeline p({.threads = 2, .log_sink = [&](const mr::LogRecord& record) {
                    logged.push_back(fmt::format("{}: {}", record.transform, record.message));
                  }});
  const auto lines = p | mr::Create({"one", "", "three"});

  const mr::Counter empty_lines("empty_lines");
  const mr::Distribution lengths("lengths");
  lines | mr::named("Inspect", mr::ParDo([=](std::string_view line) {
                      lengths.update(std::ssize(line));
                      if (line.empty()) empty_lines.inc();
                      if (line.size() > 4) mr::log::warn("a long line: {}", line);
                    }));
  const mr::PipelineResult result = p.run();
  result.wait_until_finish();
  const int64_t empty = result.metrics().counter("empty_lines");
  const int64_t longest = result.metrics().distribution("lengths", {.transform = "Inspect"}).max;

  CHECK(empty == 1);
  CHECK(longest == 5);
  CHECK(logged == std::vector<std::string>{"Inspect: a long line: three"});

  const mr::PipelineResult again = p.run();
  again.wait_until_finish();
  CHECK(again.metrics().counter("empty_lines") == 1);
}
