#include "reference.hpp"

#include <doctest/doctest.h>

using namespace reference;
using support::run_sql;
using support::SqlOutput;
using support::SqlSetup;

namespace {

struct Trial {
  Trial(unsigned seed, size_t rows, bool by_time, bool breaks_ties)
      : random(seed), table(random_table(random, rows)), by_k(random() % 3 > 0) {
    order.push_back(by_time ? Key{kTs} : random_key(random));
    if (breaks_ties) order.push_back({kId});
    for (size_t count = 1 + (random() % 3); count > 0; --count)
      calls.push_back(random_call(random, by_time, order.size() == 1));
  }

  std::string query(const std::string& from) const {
    std::string sql = "SELECT id";
    for (const Call& call : calls) sql += ", " + to_sql(call, by_k, order);
    return sql + " FROM " + from;
  }
  Lines expected(const Table& rows) const { return over(rows, calls, by_k, order); }
  Table prefix(size_t rows) const { return {table.begin(), table.begin() + static_cast<ptrdiff_t>(rows)}; }

  std::mt19937 random;
  Table table;
  bool by_k;
  Order order;
  std::vector<Call> calls;
};

/// Defines `numbers`, of n = 0 to 30,624.
std::string with_numbers() {
  std::string values = "(0)";
  for (int i = 1; i < 175; ++i) values += ", (" + std::to_string(i) + ')';
  return "WITH d(x) AS (VALUES " + values + "), numbers AS (SELECT a.x * 175 + b.x AS n FROM d a, d b)";
}

mr::sql::TablePtr numbers() { return support::finite_table(with_numbers() + " SELECT n FROM numbers ORDER BY n"); }

}  // namespace

TEST_CASE("OVER on finite input agrees with the reference") {
  for (unsigned seed = 0; seed < 150; ++seed) {
    const Trial trial(seed, 40, false, seed % 4 == 0);
    SqlSetup setup = hard_setup(seed);
    setup.catalog.tables["t"] = support::finite_table(values_of(trial.table));
    INFO(seed, ": ", trial.query("t"));
    REQUIRE(run_sql(trial.query("t"), setup).sorted() == trial.expected(trial.table));
  }
}

TEST_CASE("OVER in order of time is append-only, and gives what finite input does") {
  for (unsigned seed = 0; seed < 84; ++seed) {
    const Trial trial(seed, 60, true, seed % 5 == 0);
    SqlSetup setup = hard_setup(seed);
    const std::string script = with_watermark(setup, trial.table, 1 + (seed % 5)) + trial.query("t");
    INFO(seed, ": ", script);
    const SqlOutput output = run_sql(script, setup);
    REQUIRE(!output.is_updating);
    REQUIRE(output.sorted() == trial.expected(trial.table));
    if (!setup.options.memory_limit) REQUIRE(output.rows.front().clock < output.rows.back().clock);
  }
}

TEST_CASE("any other OVER has the reference's rows after each event") {
  for (unsigned seed = 0; seed < 56; ++seed) {
    const bool updates = seed % 2 == 0;
    const size_t per_event = seed % 3 == 0 ? 6 : 2;
    const Trial trial(seed, 36, false, updates);
    SqlSetup setup = hard_setup(seed);
    setup.catalog.tables["t"] = support::stream_table(values_of(trial.table), per_event);
    const std::string query = trial.query(updates ? kLatest : "t");
    INFO(seed, ": ", query);
    const SqlOutput output = run_sql(query, setup);
    const auto expected = [&](size_t rows) {
      return trial.expected(updates ? latest_of(trial.prefix(rows)) : trial.prefix(rows));
    };
    REQUIRE(output.sorted() == expected(trial.table.size()));
    for (size_t events = 1; !setup.options.memory_limit && events * per_event < trial.table.size(); events += 2)
      REQUIRE(output.sorted(static_cast<int64_t>(events)) == expected(events * per_event));
  }
}

TEST_CASE("a change reaches only the rows whose frames it is in") {
  SqlSetup setup;
  setup.catalog.tables["t"] = support::stream_table("SELECT * FROM (VALUES (1), (3), (5), (7), (9), (4)) AS t(n)", 5);
  const Lines lines = run_sql("SELECT n, SUM(n) OVER (ORDER BY n ROWS 1 PRECEDING) FROM t", setup).lines();
  CHECK(Lines(lines.begin() + 5, lines.end()) == Lines{"+I|4|7", "-D|5|8", "+I|5|9"});
}

TEST_CASE("wide frames of one large partition take no quadratic time") {
  SqlSetup setup;
  setup.catalog.tables["t"] = numbers();
  const std::string query = R"(
      SELECT COUNT(*), SUM(n - low), MIN(kinds), MAX(kinds) FROM (
        SELECT n, MIN(n) OVER (ORDER BY n RANGE BETWEEN 10000 PRECEDING AND UNBOUNDED FOLLOWING) AS low,
               COUNT(DISTINCT n / 2) OVER (ORDER BY n ROWS 9999 PRECEDING) AS kinds FROM t))";
  CHECK(run_sql(query, setup).lines() == Lines{"30625|256245000|1|5001"});
}

TEST_CASE("nor do they on endless input, for an aggregate that cannot take values back") {
  SqlSetup setup;
  const std::string rows =
      with_numbers() + " SELECT n, TIMESTAMP '2024-01-01' + n * INTERVAL '0.001' SECOND AS ts FROM numbers ORDER BY n";
  support::add_table_type(setup, "stream", support::stream_table(rows, 100));
  const Lines lines = run_sql(R"(
      CREATE EXTERNAL TABLE t (WATERMARK FOR ts AS ts - INTERVAL '1' SECOND) TYPE stream;
      SELECT CAST(ROUND(12 * VAR_POP(n) OVER (ORDER BY ts RANGE INTERVAL '10' SECOND PRECEDING)) AS BIGINT) FROM t)",
                              setup)
                          .lines();
  Lines expected;
  for (int64_t n = 0; n < 30625; ++n)
    expected.push_back(text((std::min<int64_t>(n + 1, 10001) * std::min<int64_t>(n + 1, 10001)) - 1));
  CHECK((lines == expected));
}

TEST_CASE("a moving percentile is that of the rows in its frame") {
  const std::string rows = with_numbers() + R"(, t AS (
      SELECT n, CASE WHEN n % 11 < 2 OR n / 20 = 3 THEN NULL WHEN n % 50 = 7 THEN SQRT(-1) ELSE n * n % 23 - 9 END AS v
      FROM numbers WHERE n < 300) )";
  for (const std::string fraction : {"0", "0.3", "0.5", "1"}) {
    const std::string call = "SELECT a.n, PERCENTILE_CONT(v, " + fraction + ")";
    const Lines grouped =
        run_sql(rows + call + " FROM (SELECT n FROM t) AS a JOIN t AS b ON b.n BETWEEN a.n - 13 AND a.n GROUP BY a.n")
            .sorted();
    CHECK(grouped.size() == 300);
    CHECK(run_sql(rows + call + " OVER (ORDER BY n ROWS 13 PRECEDING) FROM t AS a").sorted() == grouped);
  }
}

TEST_CASE("partitions stay whole across slices and spills") {
  const mr::sql::TablePtr table = numbers();
  for (const size_t way : {1, 6}) {
    SqlSetup setup = hard_setup(way);
    setup.catalog.tables["t"] = table;
    const std::string query = R"(
        SELECT COUNT(*) FROM (SELECT n, RANK() OVER (PARTITION BY MOD(n, 1000) ORDER BY n) AS place FROM t)
        WHERE place = n / 1000 + 1)";
    CHECK(run_sql(query, setup).lines() == Lines{"30625"});
  }
}

TEST_CASE("a sliding sum of reals forgets what has left its frame") {
  CHECK(run_sql("SELECT SUM(x) OVER (ORDER BY n ROWS 1 PRECEDING) = 3 FROM (VALUES (1, 1e300), (2, 1e0), (3, 2e0)) AS "
                "t(n, x) ORDER BY n")
            .lines() == Lines{"false", "false", "true"});
}

TEST_CASE("RANGE takes fractions, months and times of day") {
  const auto counts = [](const std::string& values, const std::string& offset) {
    return run_sql("SELECT COUNT(*) OVER (ORDER BY x RANGE " + offset + " PRECEDING) FROM (VALUES " + values +
                   ") AS t(x) ORDER BY x")
        .lines();
  };
  CHECK(counts("(1.0), (1.5), (2.1)", "0.5") == Lines{"1", "2", "1"});
  CHECK(
      counts("(TIMESTAMP '2023-02-28 12:00:00'), (TIMESTAMP '2023-03-30 23:00:00'), (TIMESTAMP '2023-03-31 01:00:00')",
             "INTERVAL '1' MONTH") == Lines{"1", "1", "3"});
  CHECK(counts("(TIME '00:10:00'), (TIME '00:20:00'), (TIME '23:50:00')", "INTERVAL '1' HOUR") == Lines{"1", "2", "1"});
}

TEST_CASE("OVER in order of time rejects late rows, and a time to live drops no row that waits") {
  SqlSetup setup;
  setup.settings.state_ttl = mr::Duration(1);
  const Table table{{0, 0, 0, 1, 0, 10},  {1, 0, 1, 2, 0, 10},  {2, 0, 1, 4, 0, 11},  {3, 0, 1, 8, 0, 12},
                    {4, 0, 1, 16, 0, 20}, {5, 0, 1, 32, 0, 16}, {6, 0, 1, 64, 0, 21}, {7, 0, 0, 128, 0, 22}};
  const SqlOutput output =
      run_sql(with_watermark(setup, table, 1) + "SELECT id, SUM(v) OVER (PARTITION BY k ORDER BY ts) FROM t", setup);
  CHECK(output.sorted() == Lines{"0|1", "1|2", "2|6", "3|14", "4|30", "6|94", "7|128"});
  CHECK(output.rejects == 1);
}
