#include "reference.hpp"

#include <doctest/doctest.h>

#include <algorithm>

using namespace reference;
using support::run_sql;
using support::SqlOutput;
using support::SqlSetup;

namespace {

struct Top {
  bool by_k = false;
  Order order;
  size_t offset = 0;
  size_t limit = 1;
  bool has_number = false;

  std::string query(const std::string& from) const {
    if (offset > 0)
      return "SELECT id FROM " + from + ' ' + to_sql(order) + " LIMIT " + text(limit) + " OFFSET " + text(offset);
    return std::string(has_number ? "SELECT id, place" : "SELECT id") + " FROM (SELECT *, ROW_NUMBER() OVER (" +
           (by_k ? "PARTITION BY k " : "") + to_sql(order) + ") AS place FROM " + from +
           ") WHERE place <= " + text(limit);
  }

  Lines expected(const Table& table) const {
    Lines lines;
    for (const Table& rows : partitions(table, by_k, order)) {
      for (size_t place = offset; place < std::min(rows.size(), offset + limit); ++place)
        lines.push_back(text(rows[place][kId]) + (has_number ? '|' + text(place + 1) : ""));
    }
    std::sort(lines.begin(), lines.end());
    return lines;
  }
};

Top random_top(std::mt19937& random) {
  Top top{.order = {random_key(random)}, .offset = random() % 4 == 0 ? 2U : 0U, .limit = 1 + (random() % 4)};
  top.by_k = top.offset == 0 && random() % 3 > 0;
  top.has_number = top.offset == 0 && random() % 2 == 0;
  return top;
}

SqlSetup streaming(const std::string& rows, size_t per_event = 1) {
  SqlSetup setup;
  setup.catalog.tables["t"] = support::stream_table("SELECT * FROM (VALUES " + rows + ") AS t(k, v)", per_event);
  return setup;
}

std::string ranked(const std::string& order, int limit, const std::string& columns = "k, v") {
  return "SELECT " + columns + " FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY k ORDER BY " + order +
         ") AS place FROM (SELECT *, PROCTIME() AS arrival FROM t)) WHERE place <= " + text(limit);
}

}  // namespace

TEST_CASE("top-N has the reference's rows, on finite input and after each event") {
  for (unsigned seed = 0; seed < 105; ++seed) {
    std::mt19937 random(seed);
    const Table table = random_table(random, 48);
    Top top = random_top(random);
    const bool is_finite = seed % 5 == 0;
    const bool updates = seed % 2 == 0;
    if (updates) top.order.push_back({kId});
    const size_t per_event = seed % 3 == 0 ? 8 : 2;
    SqlSetup setup = hard_setup(seed);
    setup.catalog.tables["t"] =
        is_finite ? support::finite_table(values_of(table)) : support::stream_table(values_of(table), per_event);
    const std::string query = top.query(updates ? kLatest : "t");
    INFO(seed, ": ", query);
    const SqlOutput output = run_sql(query, setup);
    const auto expected = [&](size_t rows) {
      const Table prefix(table.begin(), table.begin() + static_cast<ptrdiff_t>(rows));
      return top.expected(updates ? latest_of(prefix) : prefix);
    };
    REQUIRE(output.is_updating == !is_finite);
    REQUIRE(output.sorted() == expected(table.size()));
    for (size_t events = 1; !is_finite && !setup.options.memory_limit && events * per_event < table.size(); ++events)
      REQUIRE(output.sorted(static_cast<int64_t>(events)) == expected(events * per_event));
  }
}

TEST_CASE("a step gives only its net change") {
  const SqlSetup setup = streaming("(1, 5), (1, 7), (1, 6), (1, 9), (1, 1), (1, 8), (1, 2), (1, 3), (1, 8)", 3);
  CHECK(run_sql(ranked("v DESC", 1), setup).lines() == Lines{"+I|1|7", "-U|1|7", "+U|1|9"});
  CHECK(run_sql(ranked("v DESC", 2, "k, place, v"), setup).lines() ==
        Lines{"+I|1|1|7", "+I|1|2|6", "-U|1|1|7", "+U|1|1|9", "-U|1|2|6", "+U|1|2|8"});
}

TEST_CASE("ORDER BY with LIMIT over an aggregate updates rows by their key") {
  const SqlSetup setup = streaming("(1, 5), (2, 7), (1, 1), (2, 1), (3, 7), (4, 0)", 2);
  CHECK(run_sql("SELECT k, SUM(v) AS total FROM t GROUP BY k ORDER BY total DESC LIMIT 2", setup).lines() ==
        Lines{"+I|2|7", "+I|1|5", "-U|1|5", "+U|1|6", "-U|2|7", "+U|2|8", "-D|1|6", "+I|3|7"});
}

TEST_CASE("the clock stands for the order of arrival") {
  for (size_t way = 0; way < 7; ++way) {
    SqlSetup setup = streaming("('a', 3), ('a', 1), ('b', 2), ('a', 2), ('b', 9), ('b', 4)", 1 + (way % 3));
    setup.options = hard_setup(way).options;
    const SqlOutput first = run_sql(ranked("arrival", 2, "k, v, place"), setup);
    CHECK(!first.is_updating);
    CHECK(first.sorted() == Lines{"a|1|2", "a|3|1", "b|2|1", "b|9|2"});
    setup.options = hard_setup(way).options;
    CHECK(run_sql(ranked("arrival DESC", 1), setup).sorted() == Lines{"a|2", "b|4"});
  }
}

TEST_CASE("a time to live forgets the keys that have had no input") {
  SqlSetup setup = streaming("(1, 1), (2, 2), (2, 3), (2, 4), (2, 5), (2, 6), (1, 7), (2, 8)");
  CHECK(run_sql(ranked("arrival", 1), setup).lines() == Lines{"1|1", "2|2"});
  setup.settings.state_ttl = mr::Duration(3);
  for (size_t way = 0; way < 6; ++way) {
    setup.options = hard_setup(way).options;
    CHECK(run_sql(ranked("arrival", 1), setup).lines() == Lines{"1|1", "2|2", "1|7"});
  }
}

TEST_CASE("a window's top rows come out once, when it closes") {
  const std::string query = R"(
      SELECT window_end, id, place FROM (
        SELECT *, ROW_NUMBER() OVER (PARTITION BY window_start, window_end, k ORDER BY w DESC) AS place
        FROM TABLE(TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '10' SECOND))) WHERE place <= 2)";
  for (unsigned seed = 0; seed < 7; ++seed) {
    std::mt19937 random(seed);
    const Table table = random_table(random, 90);
    SqlSetup finite;
    finite.catalog.tables["t"] = support::finite_table(values_of(table));
    SqlSetup setup = hard_setup(seed);
    const SqlOutput output = run_sql(with_watermark(setup, table, 3) + query, setup);
    CHECK(!output.is_updating);
    CHECK(output.rows.size() > 20);
    CHECK(output.sorted() == run_sql(query, finite).sorted());
    if (!setup.options.memory_limit) CHECK(output.rows.front().clock < 10);
  }
}

TEST_CASE("long keys and long rows") {
  const SqlSetup setup = streaming(
      "(REPEAT('a', 300), REPEAT('x', 5000)), (REPEAT('a', 301), 'y'), (REPEAT('a', 300), REPEAT('x', 70000))");
  CHECK(run_sql(ranked("v DESC", 1, "CHAR_LENGTH(k), CHAR_LENGTH(v)"), setup).sorted() == Lines{"300|70000", "301|1"});
}
