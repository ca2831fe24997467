#include "support/sql/run_sql.hpp"

#include <doctest/doctest.h>

#include <chrono>
#include <fstream>

namespace {

using namespace std::chrono_literals;
using support::Lines;

support::SqlSetup tables() {
  static const support::SqlSetup setup = [] {
    support::SqlSetup made;
    auto& all = made.catalog.tables;
    all["big"] = support::finite_table(
        "SELECT * FROM (VALUES (1, 10, 'p'), (1, 20, 'q'), (2, 5, 'r'), (3, 0, 's'), (3, 7, 't'), (NULL, 1, NULL)) "
        "AS t(k, x, s)",
        SIZE_MAX, 1e6);
    all["mid"] = support::finite_table("SELECT * FROM (VALUES (1, 7), (2, 8), (4, 9)) AS t(m, y)", SIZE_MAX, 1e4);
    all["small"] = support::finite_table("SELECT * FROM (VALUES (7, 'a'), (8, 'b')) AS t(n, z)", SIZE_MAX, 10);
    all["nested"] = support::finite_table(
        "SELECT id, CAST(ROW(id * 2, 'u', ROW(id * 3, 4)) AS ROW<f BIGINT, g VARCHAR, h ROW<i BIGINT, j INTEGER>>) AS "
        "r "
        "FROM (VALUES (1), (2)) AS t(id)");
    const std::string clicks =
        "SELECT who, n, TIMESTAMP '2024-01-01 00:00:00' + s * INTERVAL '1' SECOND AS ts FROM "
        "(VALUES ('a', 1, 1), ('b', 2, 3), ('a', 3, 8), ('a', 4, 15), ('a', 5, 40)) AS t(who, n, s)";
    all["log"] = support::finite_table(clicks);
    all["clicks"] = support::stream_table(clicks);
    support::add_table_type(made, "live", all["clicks"]);
    support::add_table_type(made, "stored", all["log"]);
    return made;
  }();
  return setup;
}

std::string text_of(const Lines& lines) {
  std::string text;
  for (const std::string& line : lines) text += line + '\n';
  return text;
}

support::SqlOutput run(const std::string& query, const mr::sql::Settings& settings = {}) {
  support::SqlSetup setup = tables();
  setup.settings = settings;
  return support::run_sql(
      "CREATE EXTERNAL TABLE timed (WATERMARK FOR ts AS ts - INTERVAL '2' SECOND) TYPE live;"
      "CREATE EXTERNAL TABLE past (WATERMARK FOR ts AS ts - INTERVAL '2' SECOND) TYPE stored;" +
          query,
      setup);
}

std::string plan_of(const std::string& query, const mr::sql::Settings& settings = {}) {
  return text_of(run("EXPLAIN " + query, settings).lines());
}

/// `pattern` for each number below `count`, which stands for its `#`.
std::string repeat(const std::string& pattern, int count, const std::string& between = "") {
  std::string text;
  for (int i = 0; i < count; ++i) {
    if (i > 0) text += between;
    for (const char c : pattern) text += c == '#' ? std::to_string(i) : std::string(1, c);
  }
  return text;
}

}  // namespace

TEST_CASE("queries have the plans and the rows that plans.txt gives") {
  std::ifstream file(MILLRACE_PLANS);
  int cases = 0;
  for (std::string query; std::getline(file, query);) {
    if (query.empty() || query[0] == '#') continue;
    std::string plan;
    std::string rows;
    for (std::string line; std::getline(file, line) && !line.empty();) {
      (line[0] == '=' ? rows : plan) += line.substr(2) + '\n';
    }
    CAPTURE(query);
    CHECK(plan_of(query) == plan);
    CHECK(text_of(run(query).sorted()) == rows);
    ++cases;
  }
  CHECK(cases > 30);
}

TEST_CASE("what can fail still does when a row reaches it") {
  for (const char* const query :
       {"SELECT CASE WHEN x > 10 THEN 1 / 0 END FROM big", "SELECT k FROM big WHERE 10 / x > 1",
        "SELECT (SELECT x FROM big WHERE k = m) FROM mid"}) {
    CAPTURE(query);
    CHECK_THROWS_AS(run(query), mr::JobError);
  }
}

TEST_CASE("a function that is not deterministic is evaluated once for a row") {
  CHECK(run("SELECT a = b FROM (SELECT r AS a, r AS b FROM (SELECT RAND() AS r FROM small) t) t").sorted() ==
        Lines{"true", "true"});
  CHECK_THROWS_WITH(run("SELECT (SELECT MAX(x) FROM big WHERE x < r) FROM (SELECT RAND() AS r FROM small) t"),
                    doctest::Contains("Write the subquery as a join"));
}

TEST_CASE("a maximum delay gives windows a watermark below the filters, unless they have one") {
  const std::string rest = " WHERE n > 1 GROUP BY TUMBLE(ts, INTERVAL '10' SECOND)";
  const mr::sql::Settings settings{.max_delay = 2s};
  CHECK(plan_of("SELECT COUNT(*) FROM clicks" + rest, settings) == plan_of("SELECT COUNT(*) FROM timed" + rest));
  CHECK(plan_of("SELECT COUNT(*) FROM timed" + rest, {.max_delay = 1h}) ==
        plan_of("SELECT COUNT(*) FROM timed" + rest));
  CHECK(run("SELECT COUNT(*) FROM clicks" + rest, settings).lines() == Lines{"2", "1", "1"});
}

TEST_CASE("EXPLAIN shows a time to live") {
  CHECK(run("EXPLAIN SELECT who, COUNT(*) FROM clicks GROUP BY who", {.state_ttl = 1h}).lines()[0] ==
        "Aggregate COUNT(*) by who  [updates its rows, state expires after 1h]");
}

TEST_CASE("large plans stay in proportion to their queries") {
  const auto size_of_plan = [](const std::string& query) { return run("EXPLAIN " + query).rows.size(); };
  CHECK(size_of_plan("SELECT * FROM (" + repeat("SELECT k FROM big", 200, " UNION ALL ") + ") t WHERE k = 1") == 401);
  CHECK(size_of_plan("SELECT c7 FROM (SELECT " + repeat("x + # AS c#", 2000, ", ") + " FROM big) t") == 2);
  CHECK(size_of_plan("SELECT " + repeat("(SELECT MAX(x) FROM big WHERE x < y + #)", 20, ", ") + " FROM mid") < 400);
  CHECK(size_of_plan(repeat("SELECT x + x AS x FROM (", 40) + "SELECT x FROM big" + repeat(") t", 40)) == 41);
  CHECK_THROWS_WITH(run(repeat("SELECT (SELECT COUNT(*) FROM big WHERE k < m) AS m FROM (", 30) + "SELECT m FROM mid" +
                        repeat(") t", 30)),
                    doctest::Contains("repeat more than 10000 operations"));
  const std::string join =
      "SELECT COUNT(*) FROM " + repeat("mid t#, ", 20) + "mid WHERE " + repeat("t#.m = mid.m", 20, " AND ");
  CHECK(plan_of(join).find("Join\n") == std::string::npos);
  CHECK(run(join).lines() == Lines{"3"});
}
