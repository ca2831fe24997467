// Every kind of join, on every kind of input, against nested loops.

#include "support/sql/run_sql.hpp"

#include <doctest/doctest.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <random>

namespace {

using support::Lines;
using Value = std::optional<int>;
using Truth = std::optional<bool>;

struct Row {
  bool is_right = false;
  /// In an updating input, a row replaces the last one that had its id.
  int id = 0;
  Value k;
  Value v;
  /// In seconds. Rows are up to 2 out of order.
  int t = 0;
};
using Rows = std::vector<Row>;

std::string show(Value value) { return value ? std::to_string(*value) : "NULL"; }
std::string show(const Row& row) { return show(row.k) + '|' + show(row.v); }

Rows random_rows(std::mt19937& random, int count) {
  const auto value = [&](unsigned limit) { return random() % 7 == 0 ? Value() : static_cast<int>(random() % limit); };
  Rows rows;
  for (int i = 0; i < count; ++i) {
    rows.push_back(
        {random() % 2 == 0, static_cast<int>(random() % 6), value(4), value(4), i + static_cast<int>(random() % 3)});
  }
  return rows;
}

std::string query_of(const Rows& rows) {
  std::string values;
  for (size_t i = 0; i < rows.size(); ++i) {
    const Row& row = rows[i];
    values += fmt::format("{}({}, {}, {}, {}, {}, TIMESTAMP '2024-01-01 00:00:{:02}')", i > 0 ? ", " : "", i,
                          row.is_right, row.id, show(row.k), show(row.v), row.t);
  }
  return "SELECT * FROM (VALUES " + values + ") AS e(n, is_right, id, k, v, t)";
}

enum class Input : uint8_t { finite, endless, updating };

std::string view_of(const char* name, Input input, bool is_right) {
  const std::string rows = fmt::format("{} WHERE is_right = {}", input == Input::finite ? "held" : "played", is_right);
  return fmt::format("CREATE VIEW {} AS SELECT k, v, t FROM {};", name,
                     input != Input::updating ? rows
                                              : "(SELECT *, ROW_NUMBER() OVER (PARTITION BY id ORDER BY n DESC) AS "
                                                "place FROM " +
                                                    rows + ") AS latest WHERE place = 1");
}

Rows side_of(const Rows& all, size_t count, Input input, bool is_right) {
  Rows rows;
  for (size_t i = 0; i < (input == Input::finite ? all.size() : count); ++i) {
    if (all[i].is_right != is_right) continue;
    if (input == Input::updating) std::erase_if(rows, [&](const Row& row) { return row.id == all[i].id; });
    rows.push_back(all[i]);
  }
  return rows;
}

bool equal(Value a, Value b) { return a && b && *a == *b; }
bool less(Value a, Value b) { return a && b && *a < *b; }

struct Condition {
  const char* sql;
  bool (*holds)(const Row& l, const Row& r);
};
using R = const Row&;

constexpr std::array<Condition, 12> kConditions{{
    {"l.k = r.k", [](R l, R r) { return equal(l.k, r.k); }},
    {"TRUE", [](R, R) { return true; }},
    {"l.k IS NOT DISTINCT FROM r.k", [](R l, R r) { return l.k == r.k; }},
    {"l.k = r.k AND l.v < r.v", [](R l, R r) { return equal(l.k, r.k) && less(l.v, r.v); }},
    {"l.k + 1 = r.v AND CAST(r.k AS VARCHAR) || ' is a rather long key' = CAST(l.v AS VARCHAR) || ' is a rather long "
     "key'",
     [](R l, R r) { return l.k && equal(*l.k + 1, r.v) && equal(r.k, l.v); }},
    {"l.k = r.k AND l.v > 1 AND r.v < 3", [](R l, R r) { return equal(l.k, r.k) && less(1, l.v) && less(r.v, 3); }},
    {"(l.k < r.k OR l.v = r.v)", [](R l, R r) { return less(l.k, r.k) || equal(l.v, r.v); }},
    {"l.k * 1.0 = r.k * 1.00", [](R l, R r) { return equal(l.k, r.k); }},
    {"l.k = r.k AND r.t BETWEEN l.t - INTERVAL '3' SECOND AND l.t + INTERVAL '5' SECOND",
     [](R l, R r) { return equal(l.k, r.k) && r.t >= l.t - 3 && r.t <= l.t + 5; }},
    {"l.t = r.t", [](R l, R r) { return l.t == r.t; }},
    {"l.k = r.k AND l.t > r.t", [](R l, R r) { return equal(l.k, r.k) && l.t > r.t; }},
    {"l.k = r.k AND l.t < r.t", [](R l, R r) { return equal(l.k, r.k) && l.t < r.t; }},
}};

enum class Kind : uint8_t { inner, left, right, full, semi, anti, exists, in, not_in, any, in_pair };
constexpr std::array kQueries{
    "SELECT l.k, l.v, r.k, r.v FROM l JOIN r ON {}",
    "SELECT l.k, l.v, r.k, r.v FROM l LEFT JOIN r ON {}",
    "SELECT l.k, l.v, r.k, r.v FROM l RIGHT JOIN r ON {}",
    "SELECT l.k, l.v, r.k, r.v FROM l FULL JOIN r ON {}",
    "SELECT k, v FROM l WHERE EXISTS (SELECT 1 FROM r WHERE {})",
    "SELECT k, v FROM l WHERE NOT EXISTS (SELECT 1 FROM r WHERE {})",
    "SELECT k, v, EXISTS (SELECT 1 FROM r WHERE {}) FROM l",
    "SELECT k, v, v IN (SELECT r.v FROM r WHERE {}) FROM l",
    "SELECT k, v FROM l WHERE v NOT IN (SELECT r.v FROM r WHERE {})",
    "SELECT k, v, v > ANY (SELECT r.v FROM r WHERE {}) FROM l",
    "SELECT k, v, (k, v) IN (SELECT r.k, r.v FROM r WHERE {}) FROM l",
};

Truth compare(Kind kind, const Row& l, const Row& r) {
  if (kind < Kind::in) return true;
  if (kind == Kind::in_pair && l.k && r.k && l.k != r.k) return false;
  if (!l.v || !r.v) return std::nullopt;
  if (kind == Kind::in_pair && l.v == r.v && (!l.k || !r.k)) return std::nullopt;
  return kind == Kind::any ? l.v > r.v : l.v == r.v;
}

Lines nested_loops(Kind kind, const Condition& condition, const Rows& lefts, const Rows& rights) {
  Lines lines;
  for (const Row& l : lefts) {
    Truth mark = false;
    for (const Row& r : rights) {
      if (!condition.holds(l, r)) continue;
      if (kind <= Kind::full) lines.push_back(show(l) + '|' + show(r));
      if (const Truth one = compare(kind, l, r); mark != true && one != false) mark = one;
    }
    if (kind == Kind::left || kind == Kind::full) {
      if (mark == false) lines.push_back(show(l) + "|NULL|NULL");
    } else if (kind == Kind::semi || kind == Kind::anti || kind == Kind::not_in) {
      if (mark == (kind == Kind::semi)) lines.push_back(show(l));
    } else if (kind >= Kind::exists) {
      lines.push_back(show(l) + '|' + (!mark ? "NULL" : *mark ? "true" : "false"));
    }
  }
  for (const Row& r : kind == Kind::right || kind == Kind::full ? rights : Rows()) {
    if (std::none_of(lefts.begin(), lefts.end(), [&](const Row& l) { return condition.holds(l, r); })) {
      lines.push_back("NULL|NULL|" + show(r));
    }
  }
  std::sort(lines.begin(), lines.end());
  return lines;
}

std::string joined(const Lines& lines) {
  std::string text;
  for (const std::string& line : lines) text += line + ' ';
  return text;
}

/// Every condition in the long run, and otherwise a third of them for each kind.
void check_joins(Input left, Input right, unsigned seed) {
  const bool is_long = std::getenv("MILLRACE_LONG") != nullptr;  // NOLINT(concurrency-mt-unsafe)
  std::mt19937 random(seed);
  for (size_t number = 0; number < kQueries.size(); ++number) {
    const auto kind = static_cast<Kind>(number);
    const Rows rows = random_rows(random, 24);
    const size_t per_event = 1 + (random() % 2 * 3);
    support::SqlSetup setup;
    support::add_table_type(setup, "script", support::stream_table(query_of(rows), per_event));
    setup.catalog.tables["held"] = support::finite_table(query_of(rows));
    for (size_t which = is_long ? 0 : (number + seed) % 3; which < kConditions.size(); which += is_long ? 1 : 3) {
      const Condition& condition = kConditions[which];
      const std::vector<mr::PipelineOptions> ways = support::hard_sql_ways();
      const size_t way = random() % ways.size();
      setup.options = ways[way];
      const std::string query = view_of("l", left, false) + view_of("r", right, true) +
                                fmt::format(fmt::runtime(kQueries[number]), condition.sql);
      INFO(query, " in way ", way, " over ", query_of(rows));
      const support::SqlOutput output = support::run_sql(
          "CREATE EXTERNAL TABLE played (WATERMARK FOR t AS t - INTERVAL '2' SECOND) TYPE script;" + query, setup);
      const auto after = [&](size_t count) {
        return joined(
            nested_loops(kind, condition, side_of(rows, count, left, false), side_of(rows, count, right, true)));
      };
      CHECK(output.rejects == 0);
      REQUIRE(joined(output.sorted()) == after(rows.size()));
      // Rows without a match wait for the watermark where there is a bound on time.
      if (left == Input::finite || right == Input::finite || (which >= 8 && kind != Kind::inner)) continue;
      for (size_t events = 1; events * per_event < rows.size(); ++events) {
        REQUIRE_MESSAGE(joined(output.sorted(static_cast<int64_t>(events))) == after(events * per_event), events);
      }
    }
  }
}

}  // namespace

TEST_CASE("finite joins") {
  for (const unsigned seed : {0, 1, 2}) check_joins(Input::finite, Input::finite, seed);
}
TEST_CASE("an endless side and a finite one") {
  check_joins(Input::endless, Input::finite, 3);
  check_joins(Input::finite, Input::endless, 4);
}
TEST_CASE("an updating side and a finite one") {
  check_joins(Input::updating, Input::finite, 5);
  check_joins(Input::finite, Input::updating, 6);
}
TEST_CASE("endless joins") {
  for (const unsigned seed : {7, 8, 9}) check_joins(Input::endless, Input::endless, seed);
}
TEST_CASE("updating joins") {
  check_joins(Input::updating, Input::endless, 10);
  check_joins(Input::endless, Input::updating, 11);
  check_joins(Input::updating, Input::updating, 12);
}
