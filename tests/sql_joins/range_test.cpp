// Joins on inequalities, against the same conditions in a form that hides them from the planner.

#include "support/sql/run_sql.hpp"

#include <doctest/doctest.h>
#include <fmt/core.h>

#include <random>

namespace {

using support::Lines;
using support::run_sql;

/// A key, a start and an end, in each kind of type.
std::string random_view(const char* name, std::mt19937& random) {
  const auto value = [&](int from, unsigned count) {
    return random() % 12 == 0 ? "NULL" : std::to_string(from + static_cast<int>(random() % count));
  };
  std::string values;
  for (int i = 0; i < 50; ++i) {
    values += fmt::format("{}({}, {}, {}, {})", i > 0 ? ", " : "", i, value(0, 3), value(-20, 40), value(-2, 10));
  }
  return fmt::format(
      R"(CREATE VIEW {} AS SELECT id, k, a, a + n AS b, TIMESTAMPADD(SECOND, a, TIMESTAMP '1970-01-01') AS t,
           CASE WHEN a = 7 THEN SQRT(-1) WHEN a = 1 THEN -0e0 ELSE a / 4e0 END AS x,
           CAST(a AS DECIMAL(30, 0)) * 1000000000000000000 AS big, CASE WHEN a < 0 THEN 'é' ELSE '' END || ABS(a) || 'abcdefg' || n AS s
         FROM (VALUES {}) AS v(id, k, a, n);)",
      name, values);
}

constexpr std::array kQueries{
    "SELECT l.id, r.id FROM l JOIN r ON {}",
    "SELECT l.id, r.id FROM l FULL JOIN r ON {}",
    "SELECT id FROM l WHERE NOT EXISTS (SELECT 1 FROM r WHERE {})",
};

}  // namespace

TEST_CASE("narrowing by inequalities changes no result") {
  constexpr std::array kConditions{
      "l.a BETWEEN r.a AND r.b",
      "l.k = r.k AND r.a > l.a AND r.a <= l.b",
      "l.a < r.b AND r.a < l.b",
      "l.k = r.k AND l.a >= r.a",
      "l.id < r.id AND r.t BETWEEN l.t - INTERVAL '2' SECOND AND l.t",
      "l.x <= r.x AND r.x < l.x + 1",
      "l.x >= r.x AND l.k <= r.k",
      "l.big >= r.big AND l.big <= r.big",
      "l.big > r.a AND l.x < r.a",
      "l.s > LEFT(r.s, 8) AND l.s < r.s",
      "l.s <= r.s",
      "CASE WHEN l.a <> r.id * 0 THEN TRUE ELSE FALSE END AND 20 / l.a < r.a",
  };
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  for (const std::string condition : kConditions) {
    const std::string views = random_view("l", random) + random_view("r", random);
    for (const char* const query : kQueries) {
      const auto with = [&](const std::string& on) { return views + fmt::format(fmt::runtime(query), on); };
      INFO(with(condition));
      const Lines expected = run_sql(with("CASE WHEN " + condition + " THEN 1 ELSE 0 END = 1")).sorted();
      const std::vector<mr::PipelineOptions> ways = support::hard_sql_ways();
      CHECK(!expected.empty());
      CHECK(run_sql(with(condition), {.options = ways[random() % ways.size()]}).sorted() == expected);
    }
  }
}

TEST_CASE("an endless join on an interval gives the finite one's rows, when a key has many that are far apart") {
  const std::string rows = R"(
      WITH d AS (SELECT * FROM UNNEST(ARRAY[0, 1, 2, 3, 4, 5, 6, 7]) AS d(i)),
           v AS (SELECT a.i + 8 * b.i + 64 * c.i AS n FROM d a, d b, d c)
      SELECT n, NULLIF(n % 7 / 3, 2) AS k, n * n % 5 < 2 AS is_left,
             TIMESTAMPADD(MICROSECOND, (n - 250) * 1500 + n * n % 97 * 100, TIMESTAMP '1970-01-01') AS t
      FROM v ORDER BY n)";
  support::SqlSetup setup;
  support::add_table_type(setup, "script", support::stream_table(rows, 64));
  setup.catalog.tables["held"] = support::finite_table(rows);
  const std::vector<mr::PipelineOptions> ways = support::hard_sql_ways();
  size_t way = 0;
  for (const char* const interval : {"BETWEEN l.t AND l.t + INTERVAL '0.01' SECOND",
                                     "BETWEEN l.t - INTERVAL '0.0205' SECOND AND l.t - INTERVAL '0.0075' SECOND"}) {
    for (const char* const query : kQueries) {
      const auto over = [&](const char* table) {
        return fmt::format(
            "CREATE EXTERNAL TABLE played (WATERMARK FOR t AS t - INTERVAL '0.2' SECOND) TYPE script;"
            "CREATE VIEW l AS SELECT n AS id, k, t FROM {0} WHERE is_left;"
            "CREATE VIEW r AS SELECT n AS id, k, t FROM {0} WHERE NOT is_left; {1}",
            table, fmt::format(fmt::runtime(query), std::string("l.k = r.k AND r.t ") + interval));
      };
      INFO(over("played"));
      const Lines expected = run_sql(over("held"), setup).sorted();
      CHECK(expected.size() > 20);
      CHECK(run_sql(over("played"), setup).sorted() == expected);
      CHECK(run_sql(over("played"), {ways[way++ % ways.size()], setup.catalog}).sorted() == expected);
    }
  }
}

TEST_CASE("a join on an interval does not test all of its ten billion pairs") {
  const support::SqlOutput output = run_sql(R"(
      CREATE VIEW d AS SELECT * FROM UNNEST(ARRAY[0, 1, 2, 3, 4, 5, 6, 7, 8, 9]) AS d(i);
      CREATE VIEW v AS SELECT a.i + 10 * b.i + 100 * c.i + 1000 * e.i + 10000 * f.i AS n FROM d a, d b, d c, d e, d f;
      SELECT COUNT(*) FROM v AS l JOIN v AS r ON r.n BETWEEN l.n AND l.n + 2)");
  CHECK(output.lines() == Lines{"299997"});
}

TEST_CASE("patterns may come from the other side, more of them than are kept compiled") {
  const support::SqlOutput output = run_sql(R"(
      CREATE VIEW d AS SELECT * FROM UNNEST(ARRAY[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10]) AS d(i);
      CREATE VIEW p AS SELECT a.i + 11 * b.i + 121 * c.i AS n FROM d a, d b, d c;
      SELECT COUNT(*), SUM(n) FROM d JOIN p ON REGEXP_LIKE('x' || (i * 100), '^x' || n || '$'))");
  CHECK(output.lines() == Lines{"11|5500"});
}
