#include <millrace/connectors/tables/benchmark_tables.hpp>

#include "support/collect.hpp"
#include "support/sql/run_sql.hpp"

#include <doctest/doctest.h>
#include <fmt/core.h>

namespace {

using namespace std::chrono_literals;
using doctest::Contains;
using support::Lines;
using support::run_sql;

/// Rows of side, key and seconds, as the endless views l and r. The watermark is at the latest time.
struct Played {
  explicit Played(const std::string& values) {
    support::add_table_type(
        setup, "script",
        support::stream_table("SELECT side, k, s, TIMESTAMPADD(SECOND, s, TIMESTAMP '2024-01-01') AS "
                              "t FROM (VALUES " +
                              values + ") AS e(side, k, s)"));
  }

  support::SqlOutput run(const std::string& query) const {
    return run_sql(
        "CREATE EXTERNAL TABLE e (WATERMARK FOR t AS t) TYPE script;"
        "CREATE VIEW l AS SELECT k, s, t FROM e WHERE side = 'l';"
        "CREATE VIEW r AS SELECT k, s, t FROM e WHERE side = 'r';" +
            query,
        setup);
  }
  std::string explain(const std::string& query) const {
    std::string text;
    for (const std::string& line : run("EXPLAIN " + query).lines()) text += line + '\n';
    return text;
  }

  support::SqlSetup setup;
};

constexpr const char* kWithin5 = "l.k = r.k AND r.t BETWEEN l.t AND l.t + INTERVAL '5' SECOND";

support::SqlSetup with_events(mr::PipelineOptions options = {.threads = 2}) {
  options.log_level = mr::LogLevel::error;
  return {.options = std::move(options), .catalog = {.table_types = {mr::nexmark_table_type()}}};
}

std::string events(int count) {
  return fmt::format(R"(CREATE EXTERNAL TABLE e TYPE nexmark TBLPROPERTIES '{{"events": {}}}';
      CREATE VIEW a AS SELECT auction.id, auction.category, auction.extra FROM e WHERE event_type = 1;
      CREATE VIEW b AS SELECT bid.auction, bid.price, bid.extra FROM e WHERE event_type = 2;)",
                     count);
}

}  // namespace

TEST_CASE("an interval join gives a row without a match once the watermark is past its interval") {
  const Played played("('l', 1, 0), ('l', 2, 1), ('r', 2, 3), ('r', 9, 5), ('r', 9, 6), ('r', 1, 7)");
  const auto output = played.run(std::string("SELECT l.k, r.s FROM l LEFT JOIN r ON ") + kWithin5);
  CHECK_FALSE(output.is_updating);
  CHECK(output.sorted(4) == Lines{"2|3"});
  CHECK(output.sorted(5) == Lines{"1|NULL", "2|3"});
  CHECK(output.sorted() == Lines{"1|NULL", "2|3"});
}

TEST_CASE("a row whose matches may have been freed is rejected as late") {
  const Played played("('l', 1, 0), ('r', 9, 20), ('r', 1, 3), ('l', 9, 19), ('l', 9, 20)");
  const auto timed = played.run(std::string("SELECT l.s, r.s FROM l JOIN r ON ") + kWithin5);
  CHECK(timed.sorted() == Lines{"20|20"});
  CHECK(timed.rejects == 2);
  const auto untimed = played.run("SELECT l.s, r.s FROM l JOIN r ON l.k = r.k");
  CHECK(untimed.sorted() == Lines{"0|3", "19|20", "20|20"});
  CHECK(untimed.rejects == 0);
}

TEST_CASE("windows can follow a join on time, and lose nothing") {
  const Played played("('l', 1, 0), ('l', 2, 1), ('l', 3, 3), ('r', 9, 4), ('r', 1, 5), ('r', 9, 6), ('r', 9, 30)");
  const auto output = played.run(fmt::format(
      "SELECT COUNT(*), COUNT(r.s) FROM l LEFT JOIN r ON {} GROUP BY TUMBLE(l.t, INTERVAL '2' SECOND)", kWithin5));
  CHECK(output.rejects == 0);
  CHECK(output.sorted(7) == Lines{"1|0", "2|1"});
}

TEST_CASE("a window join is append-only") {
  const Played played("('l', 1, 0), ('r', 1, 9), ('l', 2, 9), ('r', 2, 10), ('l', 3, 25)");
  const std::string query = R"(SELECT l.s, r.s
      FROM TABLE(TUMBLE(TABLE l, DESCRIPTOR(t), INTERVAL '10' SECOND)) AS l
      FULL JOIN TABLE(TUMBLE(TABLE r, DESCRIPTOR(t), INTERVAL '10' SECOND)) AS r
      ON l.k = r.k AND l.window_start = r.window_start AND l.window_end = r.window_end)";
  const auto output = played.run(query);
  CHECK(output.lines() == Lines{"0|9", "9|NULL", "NULL|10", "25|NULL"});
  CHECK(output.sorted(3) == Lines{"0|9"});
  CHECK(output.sorted(4) == Lines{"0|9", "9|NULL"});
  CHECK(played.explain(query).c_str() == Contains("window join"));
}

TEST_CASE("EXPLAIN says which state is freed") {
  const Played played("('l', 1, 0)");
  const auto explain = [&](const std::string& on) { return played.explain("SELECT l.s FROM l JOIN r ON " + on); };
  CHECK(explain(kWithin5).c_str() == Contains("interval join"));
  CHECK(explain("l.k = r.k AND r.t <= l.t").c_str() == Contains("frees its left side"));
  CHECK(explain("l.k = r.k AND r.t >= l.t AND r.t <= TIMESTAMPADD(SECOND, l.s, l.t)").c_str() ==
        Contains("interval join"));
  CHECK(explain("l.k = r.k").c_str() == Contains("symmetric join"));
}

TEST_CASE("a changed match is one update") {
  const Played played("('l', 1, 0), ('r', 1, 1), ('r', 1, 2)");
  CHECK(played
            .run("SELECT a.k, b.n FROM (SELECT DISTINCT k FROM l) AS a "
                 "LEFT JOIN (SELECT k, COUNT(*) AS n FROM r GROUP BY k) AS b ON a.k = b.k")
            .lines() == Lines{"+I|1|NULL", "-U|1|NULL", "+U|1|1", "-U|1|1", "+U|1|2"});
}

TEST_CASE("a time to live drops the keys that have had no input") {
  for (const mr::PipelineOptions& way : support::hard_sql_ways()) {
    Played played("('l', 1, 0), ('l', 2, 1), ('l', 9, 2), ('l', 2, 3), ('l', 9, 4), ('r', 2, 5), ('r', 1, 6)");
    played.setup.options = way;
    played.setup.settings.state_ttl = 3ms;
    CHECK(played.run("SELECT l.s, r.s FROM l JOIN r ON l.k = r.k").sorted() == Lines{"1|5", "3|5"});
  }
}

TEST_CASE("a pair for which the condition fails is a bad record") {
  const std::string on = " ON l.k = r.k AND 6 / (l.s - r.s) > 0";
  const auto output = Played("('l', 1, 3), ('r', 1, 1), ('r', 1, 3)").run("SELECT r.s FROM l JOIN r" + on);
  CHECK(output.sorted() == Lines{"1"});
  CHECK(output.rejects == 1);
  CHECK_THROWS_WITH(
      run_sql("SELECT r.s FROM (VALUES (1, 3), (2, 0)) AS l(k, s) JOIN (VALUES (1, 1), (1, 3)) AS r(k, s)" + on),
      Contains("division by zero"));
}

TEST_CASE("nested values are keys and payloads") {
  CHECK(run_sql("SELECT l.a, r.m['x'] FROM (VALUES (ARRAY['p', 'q']), (ARRAY['p'])) AS l(a) "
                "JOIN (VALUES (ARRAY['p'], MAP['x', 1]), (ARRAY['z'], MAP['x', 2])) AS r(a, m) ON l.a = r.a")
            .lines() == Lines{R"(["p"]|1)"});
}

TEST_CASE("a side that outgrows memory goes through the keyed stage, and gives the same") {
  for (const char* query : {"SELECT COUNT(*), COUNT(a.extra), COUNT(b.extra), SUM(price * category), MAX(a.extra) "
                            "FROM b FULL JOIN a ON auction = id AND MOD(price, 3) <> MOD(category, 3)",
                            "SELECT COUNT(*), SUM(id) FROM a WHERE id NOT IN (SELECT price FROM b)"}) {
    const Lines expected = run_sql(events(6000) + query, with_events()).lines();
    for (mr::PipelineOptions options : {mr::PipelineOptions{.threads = 2}, support::with_restarts({.threads = 2}, 5)}) {
      options.memory_limit = mr::ByteSize{256 << 10};
      support::SqlSetup setup = with_events(options);
      CHECK(run_sql(events(6000) + query, setup).lines() == expected);
    }
  }
}

TEST_CASE("a side that must fit in memory and does not is named") {
  CHECK_THROWS_WITH(
      run_sql(events(6000) + "SELECT MAX(x.extra || y.extra) FROM b AS x JOIN b AS y ON x.price < y.price",
              with_events({.threads = 2, .memory_limit = mr::ByteSize{256 << 10}})),
      Contains("side of this join must be held in memory"));
}
