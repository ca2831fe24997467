#include <millrace/engine/model/pipeline.hpp>
#include <millrace/engine/sql/expr/functions.hpp>

#include "support/sql/run_sql.hpp"

#include <doctest/doctest.h>

namespace {

namespace sql = mr::sql;
using support::Lines;

bool contains(const std::string& text, std::string_view part) { return text.find(part) != std::string::npos; }

/// Can be planned for, and neither read nor written.
class Described final : public sql::Table {
 public:
  explicit Described(sql::TableDefinition definition) : definition_(std::move(definition)) {}

  std::string description() const override { return "the sink"; }
  const sql::Columns& columns() const override { return definition_.columns; }
  sql::TableFacts facts() const override { return {.is_endless = definition_.follow}; }
  mr::AnyCollection read(const mr::PBegin& /*begin*/, const std::vector<sql::Wanted>& /*wanted*/) const override {
    throw std::logic_error("it is only described");
  }

 private:
  sql::TableDefinition definition_;
};

/// Plans scripts, and notes which tables they open.
struct Planner {
  std::optional<sql::Query> plan(const std::string& text) {
    sql::Catalog catalog;
    for (const auto& [name, prefix] : {std::pair{"file", ""}, {"queue", "queue://"}}) {
      catalog.table_types.push_back(
          {name, prefix, [this, type = name](sql::TableDefinition table, mr::GraphBuilder& /*builder*/) {
             if (table.location.ends_with("/down")) throw mr::Error("cannot reach " + table.location);
             types.emplace_back(type);
             opened.push_back(table);
             if (table.columns.empty() && !table.is_target) table.columns = {{"n", sql::TypeId::bigint}};
             return std::make_shared<Described>(std::move(table));
           }});
    }
    sql::Session session(catalog, settings);
    const sql::Script script(text, "job.sql");
    const mr::Pipeline pipeline(mr::PipelineOptions{});
    std::optional<sql::Query> query;
    for (size_t i = 0; i < script.size(); ++i) query = session.prepare(script, i, pipeline.begin().builder());
    return query;
  }

  std::string error_of(const std::string& text) {
    try {
      plan(text);
    } catch (const sql::SqlError& error) {
      return error.what();
    }
    return "no error";
  }

  void check_refused(const std::string& text, std::string_view cause) {
    const std::string error = error_of(text);
    CHECK_MESSAGE(contains(error, cause), error, "\nlacks: ", cause);
  }

  sql::Settings settings;
  Lines types;
  std::vector<sql::TableDefinition> opened;
};

std::string repeat(std::string_view text, size_t count) {
  std::string all;
  for (size_t i = 0; i < count; ++i) all += text;
  return all;
}

/// `text` for each number below `count`, with that number for # and the next for @.
std::string numbered(std::string_view text, size_t count) {
  std::string all;
  for (size_t i = 0; i < count; ++i) {
    for (const char c : text)
      all += c == '#' ? std::to_string(i) : c == '@' ? std::to_string(i + 1) : std::string(1, c);
  }
  return all;
}

}  // namespace

TEST_CASE_FIXTURE(Planner, "an error shows its line, with a caret under the place") {
  CHECK(error_of("\xEF\xBB\xBFSELECT 1,\r\n\t'é', nope\r\nFROM 'f'") ==
        "job.sql:2:7: there is no column \"nope\"; choose from \"n\"\n 'é', nope\n      ^");
  CHECK(error_of("SELECT " + repeat("1, ", 1000) + "nope" + repeat(", 1", 1000)).size() < 400);
  CHECK(contains(error_of("SELECT \"\x1b[2J\""), "\\x1b[2J"));
  check_refused("SELECT '\xE9'", "job.sql:1:9: SQL must be UTF-8");
}

TEST_CASE_FIXTURE(Planner, "errors show no secret") {
  for (const char* text : {
           R"(CREATE TABLE t (a NOPE) TYPE file TBLPROPERTIES '{"password": "hunter2"}')",
           R"(CREATE TABLE t TYPE file TBLPROPERTIES '{"password": "hunter2"}'; SELECT nope FROM t)",
           R"(CREATE TABLE t TYPE file TBLPROPERTIES '{"password": "hunter2"})",
           R"(CREATE TABLE t TYPE file TBLPROPERTIES '{"password": "it'hunter2'"}')",
           R"(CREATE TABLE t TYPE file TBLPROPERTIES "{"password": "hunter2"}")",
           R"(CREATE TABLE t TYPE file TBLPROPERTIES {"password": "hunter2"})",
           R"(CREATE TABLE t TYPE file PROPERTIES '{"password": "hunter2"}')",
           R"(CREATE TABLE t (a INT TYPE file PROPERTIES ' {"password": "hunter2"}')",
           R"(CREATE TABLE t (a INT) WITH ('password' = 'hunter2'))",
           R"(CREATE TABLE t TYPE file LOCATION 'f TBLPROPERTIES '{"password": "hunter2"}')",
           R"(CREATE TABLE t TYPE nope -- TBLPROPERTIES '{"password": "hunter2"}')",
           "CREATE TABLE t TYPE file TBLPROPERTIES '{\"password\": \"hunter2\xE9\"}'",
           "CREATE TABLE t TYPE nope LOCATION 'queue://me:hunter2@host/topic'",
           "CREATE TABLE t TYPE nope LOCATION 'me:hunter2@host/topic'",
           "CREATE TABLE t TYPE file LOCATION queue://me:hunter2@host/topic",
           "SELECT nope FROM 'queue://host/topic?password=hunter2'",
           "SELECT 1 FROM 'queue://me:hunter2@host/down'",
           "SELECT 1 FROM 'queue://me:hunter2\xE9@host/topic'",
           "SELECT 1 'queue://me:hunter2@host'",
       }) {
    const std::string error = error_of(text);
    INFO(error);
    CHECK(error.starts_with("job.sql:1:"));
    CHECK(!contains(error, "hunter2"));
  }
  CHECK(error_of("CREATE TABLE t TYPE file TBLPROPERTIES '{}'; SELECT x") ==
        "job.sql:1:53: there is no column \"x\"\nCREATE TABLE t TYPE file TBLPROPERTIES ***; SELECT x\n" +
            std::string(51, ' ') + '^');
}

TEST_CASE("a prompt knows when a statement is complete") {
  for (const char* text : {"SELECT 1;", "SELECT ';' ; -- done\n", "SELECT 1; /* ' */ "})
    CHECK(sql::Script::is_complete(text));
  for (const char* text :
       {"", "SELECT 1", "SELECT ';", "SELECT 1 -- ;", "SELECT 1; /* ;", "SELECT `;", "SELECT 1; S"}) {
    CHECK(!sql::Script::is_complete(text));
  }
}

TEST_CASE_FIXTURE(Planner, "a connector gets the stored columns, once for each query") {
  const std::string create = R"(CREATE EXTERNAL TABLE IF NOT EXISTS t (
    a INT COMMENT 'first', twice AS a * 2, ts TIMESTAMP NOT NULL, k VARCHAR, PRIMARY KEY (k, a) NOT ENFORCED,
    WATERMARK FOR ts AS ts - INTERVAL '5' SECOND) TYPE 'QUEUE' COMMENT 'c' LOCATION 'here' TBLPROPERTIES '{"a": 1}';)";
  CHECK(!plan(create));
  CHECK(opened.empty());
  const auto query = plan(create + "SELECT t.* FROM t, t u");
  CHECK(query->columns[1] == sql::Column{"twice", sql::TypeId::bigint});
  REQUIRE(types == Lines{"queue"});
  CHECK(opened[0].columns ==
        sql::Columns{{"a", sql::TypeId::integer}, {"ts", sql::TypeId::timestamp}, {"k", sql::TypeId::varchar}});
  CHECK(opened[0].primary_key == std::vector<size_t>{2, 0});
  CHECK(opened[0].not_null == std::vector<size_t>{1, 2, 0});
  CHECK(opened[0].location == "here");
  CHECK(opened[0].properties == R"({"a": 1})");
}

TEST_CASE_FIXTURE(Planner, "the longest prefix takes a location") {
  plan(R"(SELECT 1 FROM 'queue://t' a, 'queue://t' b, 'data.csv' c, "data.csv" d)");
  CHECK(types == Lines{"queue", "file"});
}

TEST_CASE_FIXTURE(Planner, "a mistake in a table's definition is refused") {
  check_refused("CREATE TABLE t (a INT, a INT) TYPE file", "1:24: two columns have this name");
  check_refused("CREATE TABLE t (a INT, PRIMARY KEY (b)) TYPE file", "1:37: there is no stored column \"b\"");
  check_refused("CREATE TABLE t (a INT, WATERMARK FOR a AS a) TYPE file; TABLE t", "needs a TIMESTAMP column");
  check_refused("CREATE TABLE t (a TIMESTAMP, WATERMARK FOR a AS a + INTERVAL '1' DAY) TYPE file; TABLE t",
                "its column less a delay");
}

TEST_CASE_FIXTURE(Planner, "INSERT fits the query to the table") {
  const std::string create = "CREATE TABLE t (a SMALLINT, c AS 1, d DATE, s VARCHAR) TYPE file; ";
  const auto query = plan(create + "INSERT INTO t (d, A) SELECT '2024-01-01', n FROM 'f'");
  CHECK(query->columns == opened[1].columns);
  CHECK(opened[1].is_target);
  CHECK(plan("INSERT INTO 'out' (x) (SELECT 1)")->columns == sql::Columns{{"x", sql::TypeId::integer}});
  check_refused(create + "INSERT INTO t SELECT 1", "this takes 3 columns, and the query gives 1");
  check_refused(create + "INSERT INTO t (a, a) VALUES (1, 2)", "listed twice");
  check_refused(create + "INSERT INTO t (d) VALUES (TRUE)", "for the column \"d\"");
  CHECK(plan("EXPLAIN INSERT INTO 'out' SELECT 1")->is_report);
  settings.follow = true;
  check_refused("INSERT INTO 'out' SELECT COUNT(*) FROM 'in'",
                "1:13: this query revises its rows, and the sink can only");
  check_refused("SELECT 1 FROM 'a' JOIN 'b' FOR SYSTEM_TIME AS OF PROCTIME() ON TRUE", "needs a finite table");
}

TEST_CASE("parameters are values, and never SQL") {
  support::SqlSetup setup;
  setup.catalog.parameters = {
      {"1", sql::bigint_constant(2)}, {"2", sql::bigint_constant(1)}, {"who", sql::text_constant("' OR '")}};
  CHECK(support::run_sql("SELECT ? * 2, :who, @WHO = :who FROM (VALUES 1, 2) LIMIT ?", setup).lines() ==
        Lines{"4|' OR '|true"});
}

TEST_CASE("computed columns and a watermark go on top of inferred columns") {
  support::SqlSetup setup;
  support::add_table_type(setup, "feed", support::stream_table("SELECT * FROM (VALUES 1, 8, 9, 30, 2) t (s)"));
  const support::SqlOutput output = support::run_sql(R"(
    CREATE TABLE t (span AS INTERVAL (s) SECOND, ts AS TIMESTAMP '2024-01-01 00:00:00' + span,
                    WATERMARK FOR ts AS ts - INTERVAL '5' SECOND) TYPE feed;
    SELECT SUM(s) FROM t GROUP BY TUMBLE(ts, INTERVAL '10' SECOND))",
                                                     setup);
  CHECK(output.lines() == Lines{"18", "30"});
  CHECK(output.rejects == 1);
}

TEST_CASE("set operations, grouping sets and ordered aggregates follow updating input") {
  const std::string rows =
      "SELECT * FROM (VALUES (1, 1), (2, 1), (1, 2), (3, 1), (2, 2), (1, 1), (3, 2), (4, 2)) t (k, side)";
  const std::string counts = "WITH c AS (SELECT k, side, COUNT(*) AS n FROM t GROUP BY k, side) ";
  std::vector<std::string> queries{counts + "SELECT n, COUNT(*) FROM c GROUP BY ROLLUP (n)",
                                   counts + "SELECT side, ARRAY_AGG(k ORDER BY n DESC, k) FROM c GROUP BY side"};
  for (const char* operation : {"UNION", "INTERSECT", "INTERSECT ALL", "EXCEPT", "EXCEPT ALL"}) {
    queries.push_back(counts + "SELECT n FROM c WHERE side = 1 " + operation + " SELECT n FROM c WHERE side = 2");
  }
  for (const std::string& query : queries) {
    INFO(query);
    support::SqlSetup setup;
    setup.catalog.tables["t"] = support::stream_table(rows);
    const support::SqlOutput changes = support::run_sql(query, setup);
    for (int count = 1; count <= 8; ++count) {
      setup.catalog.tables["t"] = support::finite_table(rows, count);
      CHECK(changes.sorted(count) == support::run_sql(query, setup).sorted());
    }
  }
}

TEST_CASE_FIXTURE(Planner, "absurd statements are refused with their limit") {
  constexpr size_t kMany = 20'000;
  for (const char* opening : {"(", "NOT ", "- ", "CASE WHEN ", "ABS(", "[", "(SELECT ", "* FROM (SELECT "}) {
    check_refused("SELECT " + repeat(opening, 300), "nested more than 200 deep");
  }
  check_refused("SELECT NULL::" + repeat("ARRAY<", 300), "nested more than 200 deep");
  for (const char* link : {"+1", "::INT", " IS NULL", "[1]"}) {
    check_refused("SELECT 1" + repeat(link, kMany), "more than 500 operators deep");
  }
  check_refused("SELECT 1" + repeat(" UNION SELECT 1", kMany), "more than 10000 operations");
  check_refused("SELECT 1" + repeat(" UNION SELECT 1 EXCEPT SELECT 1", 300), "nested more than 200 deep");
  check_refused("SELECT 1" + repeat(" INTERSECT SELECT 1", 300), "more than 400 operations deep");
  check_refused("SELECT 1" + repeat(", (SELECT 1)", 500), "more than 400 operations deep");
  check_refused("SELECT 1 FROM 'f'" + repeat(", 'f'", 300), "at most 200 joins");
  check_refused("SELECT " + repeat("(", 40) + "TRUE" + repeat(" BETWEEN TRUE AND TRUE)", 40),
                "more than 2000000 terms");
  check_refused("SELECT 1 FROM 'f' GROUP BY CUBE (n" + repeat(", n", 20) + ")", "at most 4096 grouping sets");
  const auto tower = [](std::string_view step) {
    return "WITH t0 AS (SELECT 1 AS n)" + numbered(step, 60) + " TABLE t60";
  };
  check_refused(tower(", t@ AS (TABLE t# UNION ALL TABLE t#)"), "more than 10000 operations");
  check_refused(tower(", t@ AS (SELECT *, * FROM t#)"), "more than 20000 columns");
  check_refused(tower(", t@ AS (SELECT ROW(n, n) AS n FROM t#)"), "more than 20000 parts");
}

TEST_CASE("statements near the limits run") {
  const auto only_row = [](const std::string& text) { return support::run_sql(text).lines().at(0); };
  CHECK(only_row("SELECT " + repeat("(", 190) + "1" + repeat(")", 190)) == "1");
  CHECK(only_row("SELECT n" + repeat(" + n", 490) + " FROM (VALUES 1, 1) t (n)") == "491");
  CHECK(only_row("SELECT COUNT(*) FROM (SELECT 1" + repeat(" UNION ALL SELECT 1", 499) + ")") == "500");
  const std::string start = "WITH t0 (n) AS (VALUES 1, 1)";
  CHECK(only_row(start + numbered(", t@ AS (SELECT n" + repeat(" + 1", 100) + " AS n FROM t#)", 150) + " TABLE t150") ==
        "15001");
  CHECK(only_row(start + numbered(", t@ AS (SELECT n + n AS n FROM t#)", 60) + " TABLE t60") == "1152921504606846976");
}

TEST_CASE("long lists run") {
  constexpr size_t kMany = 20'000;
  const std::string count = "SELECT COUNT(*) FROM (VALUES -5, 5, 19999, 20000) t (n) WHERE ";
  CHECK(support::run_sql(count + "n IN (" + numbered("#, ", kMany) + "0)").lines() == Lines{"2"});
  CHECK(support::run_sql(count + numbered("n = # OR ", kMany) + "FALSE").lines() == Lines{"2"});
  CHECK(support::run_sql(count + numbered("n <> # AND ", kMany) + "TRUE").lines() == Lines{"2"});
  CHECK(support::run_sql("SELECT SUM(column1) FROM (VALUES " + numbered("(@, 'a'), ", kMany) + "(0, ''))").lines() ==
        Lines{"200010000"});
}
