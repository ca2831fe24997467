#include "sql_updating/query_maker.hpp"
#include "support/sql/run_sql.hpp"

#include <doctest/doctest.h>

#include <cstdlib>

namespace {

constexpr size_t kEvents = 8;

std::string text_of(const support::Lines& lines) {
  std::string text;
  for (const std::string& line : lines) text += line + '\n';
  return text;
}

void check_prefixes(uint64_t seed) {
  support::QueryMaker maker(seed);
  const size_t rows_per_event = 1 + (seed % 3);
  const std::string events = maker.rows(kEvents * rows_per_event);
  const std::string fixed = maker.rows(5);
  const std::string query = maker.query(1 + static_cast<int>(seed / 3 % 3));
  INFO("seed ", seed, ": ", query, "\nevents: ", events, "\nfixed: ", fixed);

  support::SqlSetup finite;
  finite.catalog.tables["fixed"] = support::finite_table(fixed);
  finite.options.threads = 1;
  support::SqlSetup endless = finite;
  endless.catalog.tables["events"] = support::stream_table(events, rows_per_event);
  const std::vector<mr::PipelineOptions> ways = support::hard_sql_ways();
  endless.options = ways[seed / 9 % ways.size()];
  support::SqlOutput changes;
  CHECK_NOTHROW(changes = support::run_sql(query, endless));
  if (changes.columns.empty()) return;

  for (size_t count = 1; count <= kEvents; ++count) {
    CAPTURE(count);
    finite.catalog.tables["events"] = support::finite_table(events, count * rows_per_event);
    const std::string expected = text_of(support::run_sql(query, finite).sorted());
    const std::string summed = text_of(changes.sorted(static_cast<int64_t>(count)));
    CHECK(summed == expected);
    if (summed != expected) return;
    if (count == kEvents) CHECK(text_of(changes.sorted()) == expected);
  }
}

}  // namespace

// MILLRACE_FIRST_SEED starts elsewhere, such as at a seed that failed.
TEST_CASE("after every prefix of the input, the changelog sums to the finite query's answer") {
  const uint64_t seeds = std::getenv("MILLRACE_LONG") != nullptr ? 5'000 : 54;  // NOLINT(concurrency-mt-unsafe)
  const char* const chosen = std::getenv("MILLRACE_FIRST_SEED");                // NOLINT(concurrency-mt-unsafe)
  const uint64_t first = chosen != nullptr ? std::stoull(chosen) : 0;
  for (uint64_t seed = first; seed < first + seeds; ++seed) check_prefixes(seed);
}
