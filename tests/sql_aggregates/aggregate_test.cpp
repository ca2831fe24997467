#include "support/sql/run_sql.hpp"

#include <doctest/doctest.h>
#include <fmt/core.h>

#include <random>

namespace {

using doctest::Contains;
using support::Lines;
using support::run_sql;

std::string over(const std::string& list, const std::string& values) {
  return run_sql("SELECT " + list + " FROM (VALUES " + values + ") AS t(x)").lines().at(0);
}

/// Rows (k, v, s, ts), of which ts ascends to within a second.
std::string random_rows(int count) {
  std::mt19937 random(7);
  std::string rows;
  const auto maybe = [&](const std::string& value) { return random() % 6 == 0 ? "NULL" : value; };
  for (int i = 0; i < count; ++i) {
    rows += fmt::format("{}({}, {}, {}, {})", i == 0 ? "" : ", ", maybe(std::to_string(random() % 4)),
                        maybe(std::to_string(static_cast<int>(random() % 9) - 4)),
                        maybe("'" + std::string(random() % 3 * 9, 'a') + "'"), (i * 700) + (random() % 1000));
  }
  return "SELECT k, v, s, TIMESTAMP '2024-01-01 00:00:00' + ms * INTERVAL '0.001' SECOND AS ts FROM (VALUES " + rows +
         ") AS t(k, v, s, ms)";
}

support::SqlSetup with_table(const mr::sql::TablePtr& table) {
  support::SqlSetup setup;
  support::add_table_type(setup, "test", table);
  return setup;
}

const std::string kTimed = "CREATE EXTERNAL TABLE t (WATERMARK FOR ts AS ts - INTERVAL '1' SECOND) TYPE test; ";
const std::string kPlain = "CREATE EXTERNAL TABLE t TYPE test; ";

}  // namespace

TEST_CASE("aggregates skip NULL") {
  CHECK(over("COUNT(*), COUNT(x), SUM(x), AVG(x), MIN(x), MAX(x), COUNT(DISTINCT x)", "(1), (NULL), (2), (2)") ==
        "4|3|5|1.6666666666666667|1|2|2");
  CHECK(over("COUNT(*), COUNT(x), SUM(x), AVG(x), MIN(x)", "(CAST(NULL AS INTEGER))") == "1|0|NULL|NULL|NULL");
  CHECK(run_sql("SELECT COUNT(*), SUM(x), COUNT(DISTINCT x) FROM (VALUES (1)) AS t(x) WHERE x > 1").lines() ==
        Lines{"0|NULL|0"});
}

TEST_CASE("sums are exact") {
  const std::string most = "(9223372036854775807)";
  CHECK(over("SUM(x)", most + ", " + most + ", (-9223372036854775807)") == "9223372036854775807");
  CHECK_THROWS_WITH(over("SUM(x)", most + ", (1)"), Contains("overflows BIGINT"));
  const std::string nines = std::string(38, '9');
  CHECK(over("SUM(x)", fmt::format("({0}), ({0}), ({0}), (-{0}), (-{0})", nines)) == nines);
  CHECK_THROWS_WITH(over("SUM(x)", fmt::format("({0}), ({0}), ({0}), ({0})", nines)), Contains("more than 38 digits"));
  CHECK(over("AVG(x), AVG(-x)", "(0.1), (0.1), (0.0)") == "0.066667|-0.066667");
  const std::string wide = "9" + std::string(31, '0') + ".000000";
  CHECK(over("AVG(x), AVG(-x)", fmt::format("({0}), ({0}), ({0})", wide)) == wide + "|-" + wide);
  CHECK(over("SUM(x)", "(1e20), (1e0), (-1e20)") == "1");
}

TEST_CASE("the other aggregates") {
  CHECK(over("VAR_POP(x), VAR_SAMP(x), STDDEV_POP(x), COVAR_POP(x, -x), MEDIAN(x)", "(1), (5), (NULL)") ==
        "4|8|2|-4|3");
  CHECK(over("BIT_AND(x), BIT_OR(x), BIT_XOR(x), COUNTIF(x > 5), BOOL_AND(x > 5), BOOL_OR(x > 5)", "(6), (3)") ==
        "2|7|5|1|false|true");
  CHECK(over("ARRAY_AGG(x), STRING_AGG(x, '-'), STRING_AGG(DISTINCT x), FIRST_VALUE(x), LAST_VALUE(x)",
             "('b'), (NULL), ('a'), ('b'), ('c')") == R"(["b",null,"a","b","c"]|b-a-b-c|b,a,c|b|c)");
  CHECK(over("MIN_BY(x, -x), MAX_BY(x, -x), MAX(ARRAY[x]), PERCENTILE_CONT(x, 0.25)", "(1), (5), (3)") == "5|1|[5]|2");
  CHECK(over("SUM(6 / x) FILTER (WHERE x <> 0), SUM(DISTINCT 6 / x) FILTER (WHERE x <> 0)", "(0), (2), (2)") == "6|3");
}

TEST_CASE("keys that look alike stay apart") {
  CHECK(run_sql("SELECT COUNT(*) FROM (VALUES (''), (NULL), (CHR(0)), (CHR(0) || CHR(0)), ('')) AS t(x) GROUP BY x")
            .sorted() == Lines{"1", "1", "1", "2"});
  CHECK(run_sql("SELECT COUNT(*) FROM (VALUES (0e0), (-0e0), (NULL)) AS t(x) GROUP BY x").sorted() == Lines{"1", "2"});
}

TEST_CASE("after every event the changelog adds up to the finite answer") {
  constexpr int kRows = 24;
  constexpr int kPerEvent = 4;
  const std::string rows = random_rows(kRows);
  const support::SqlSetup endless = with_table(support::stream_table(rows, kPerEvent));
  std::vector<support::SqlSetup> prefixes;
  for (int count = kPerEvent; count <= kRows; count += kPerEvent) {
    prefixes.push_back(with_table(support::finite_table(rows, count)));
  }
  for (const std::string query : {
           "SELECT k, COUNT(*), SUM(v), AVG(v), MIN(s), MAX(v), STRING_AGG(s) FROM t GROUP BY k",
           "SELECT COUNT(DISTINCT v), COUNT(DISTINCT v) FILTER (WHERE k = 1), SUM(DISTINCT k), MAX(s), COUNT(*) FROM t",
           "SELECT s, COUNT(DISTINCT v) FILTER (WHERE k > 1), AVG(DISTINCT v) FILTER (WHERE k < 2) FROM t GROUP BY s",
           "SELECT k, COUNT(DISTINCT s), COUNT(DISTINCT s) FILTER (WHERE v > 0), COUNT(DISTINCT v), SUM(v) FROM t "
           "GROUP BY k",
           "WITH c AS (SELECT k, COUNT(*) AS n FROM t GROUP BY k) SELECT k FROM c WHERE n = (SELECT MAX(n) FROM c)",
           "SELECT n, COUNT(*), MIN(k), MAX(m), SUM(n * 1e0), COUNT(DISTINCT m), MEDIAN(k), BIT_OR(k) "
           "FROM (SELECT k, COUNT(*) AS n, MAX(s) AS m FROM t GROUP BY k) GROUP BY n",
           "SELECT COUNT(*), MAX(n) FROM (SELECT s, COUNT(*) AS n FROM t GROUP BY s) WHERE MOD(n, 3) = 1",
       }) {
    std::vector<Lines> expected;
    for (const support::SqlSetup& prefix : prefixes) expected.push_back(run_sql(kPlain + query, prefix).sorted());
    for (const mr::PipelineOptions& options : support::hard_sql_ways()) {
      CAPTURE(query);
      const support::SqlOutput output = run_sql(kPlain + query, {options, endless.catalog});
      CHECK(output.is_updating);
      for (size_t i = 0; i < expected.size(); ++i) CHECK(output.sorted(static_cast<int64_t>(i) + 1) == expected[i]);
    }
  }
}

TEST_CASE("a step gives each key's net change, as a pair") {
  const std::string rows =
      "SELECT * FROM (VALUES ('a', 1), ('a', 2), ('a', 5), ('a', 0), ('a', 1), ('a', 2)) AS t(k, v)";
  for (const mr::PipelineOptions& options : support::hard_sql_ways()) {
    const support::SqlSetup setup{options, with_table(support::stream_table(rows, 2)).catalog};
    CHECK(run_sql(kPlain + "SELECT k, MAX(v) FROM t GROUP BY k", setup).lines() == Lines{"+I|a|2", "-U|a|2", "+U|a|5"});
  }
}

TEST_CASE("a real that is taken back leaves no trace") {
  const auto setup = with_table(support::stream_table(
      "SELECT * FROM (VALUES (1, 1e0), (2, 1e300), (3, CAST('NaN' AS DOUBLE)), (2, 2e0), (3, 4e0)) AS t(k, v)"));
  CHECK(run_sql(kPlain + "SELECT SUM(v) FROM (SELECT k, LAST_VALUE(v) AS v FROM t GROUP BY k)", setup).sorted() ==
        Lines{"7"});
}

TEST_CASE("windows give the same rows on endless and finite input") {
  const std::string rows = random_rows(40);
  const auto endless = with_table(support::stream_table(rows, 5));
  const auto finite = with_table(support::finite_table(rows));
  for (const std::string query : {
           "SELECT k, TUMBLE_END(ts, INTERVAL '5' SECOND), COUNT(DISTINCT v), MAX(s) FROM t GROUP BY k, TUMBLE(ts, "
           "INTERVAL '5' SECOND)",
           "SELECT window_start, SUM(v), COUNT(DISTINCT s) FROM TABLE(HOP(TABLE t, DESCRIPTOR(ts), INTERVAL '2' "
           "SECOND, "
           "INTERVAL '5' SECOND)) GROUP BY window_start, window_end",
           "SELECT k, SESSION_START(ts, INTERVAL '2' SECOND), COUNT(DISTINCT v) FROM t GROUP BY k, SESSION(ts, "
           "INTERVAL '2' SECOND)",
           "SELECT e, MAX(n) FROM (SELECT TUMBLE_END(ts, INTERVAL '4' SECOND) AS e, COUNT(*) AS n FROM t "
           "GROUP BY k, TUMBLE(ts, INTERVAL '4' SECOND)) GROUP BY e",
           "SELECT SUM(n) FROM (SELECT TUMBLE_START(ts, INTERVAL '2' SECOND) AS b, COUNT(*) AS n FROM t "
           "GROUP BY k, TUMBLE(ts, INTERVAL '2' SECOND)) GROUP BY TUMBLE(b, INTERVAL '5' SECOND)",
       }) {
    CAPTURE(query);
    const Lines expected = run_sql(kTimed + query, finite).sorted();
    CHECK(expected.size() > 3);
    for (const mr::PipelineOptions& options : support::hard_sql_ways()) {
      const support::SqlOutput output = run_sql(kTimed + query, {options, endless.catalog});
      CHECK_FALSE(output.is_updating);
      CHECK(output.sorted() == expected);
      CHECK(output.rejects == 0);
      CHECK(output.rows.front().clock < 5);
    }
  }
}

TEST_CASE("late rows and rows without a time are set aside") {
  const auto setup =
      with_table(support::stream_table("SELECT TIMESTAMP '2024-01-01 00:00:00' + s * INTERVAL '1' SECOND AS ts FROM "
                                       "(VALUES (1), (4), (7), (2), (NULL)) AS t(s)"));
  const std::string query = "SELECT COUNT(*) FROM t GROUP BY TUMBLE(ts, INTERVAL '5' SECOND)";
  const support::SqlOutput output = run_sql(kTimed + query, setup);
  CHECK(output.lines() == Lines{"2", "1"});
  CHECK(output.rejects == 2);
  CHECK_THROWS_WITH(run_sql(kPlain + query, setup), Contains("WATERMARK FOR ts AS ts - INTERVAL"));
}

TEST_CASE("a time to live drops idle groups") {
  auto setup = with_table(support::stream_table("SELECT * FROM (VALUES (1), (2), (2), (2), (2), (2), (1)) AS t(k)"));
  const std::string query = kPlain + "SELECT k, COUNT(*) FROM t GROUP BY k";
  CHECK(run_sql(query, setup).lines().back() == "+U|1|2");
  setup.settings.state_ttl = mr::Duration(3);
  for (const mr::PipelineOptions& options : support::hard_sql_ways()) {
    setup.options = options;
    CHECK(run_sql(query, setup).sorted() == Lines{"1|1", "1|1", "2|5"});
  }
}

TEST_CASE("a bad row is set aside, and the others go on") {
  support::SqlSetup setup;
  setup.options.on_bad_record = mr::OnBadRecord::reject;
  const std::string query = "SELECT 12 / x FROM (VALUES (1), (0)) AS t(x)";
  setup.catalog.tables["t"] = support::stream_table("SELECT * FROM (VALUES (1), (0), (2), (3), (0)) AS t(x)", 5);
  const support::SqlOutput output = run_sql("SELECT 12 / x FROM t", setup);
  CHECK(output.lines() == Lines{"12", "6", "4"});
  CHECK(output.rejects == 2);
  CHECK_THROWS_WITH(run_sql(query), Contains("by zero"));
}
