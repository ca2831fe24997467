#include "sql_updating/query_maker.hpp"

#include <map>
#include <vector>

namespace support {

namespace {

using Patterns = std::vector<std::string_view>;

// `{in}` is a query with fewer operations, and `{other}` is one of those or the finite table. Orders go by all the
// columns, so that rows which tie are the same.
const std::map<std::string_view, Patterns>& grammar() {
  static const std::map<std::string_view, Patterns> pieces{
      {"leaf",
       {"SELECT a, b, s FROM events", "SELECT a, b, s FROM events WHERE side = 0",
        "SELECT a, b, s FROM events WHERE side = 1"}},
      {"other", {"{in}", "{in}", "{in}", "{in}", "SELECT a, b, s FROM fixed"}},
      {"operation",
       {"SELECT a, b, s FROM ({in}) t WHERE {test}", "SELECT b AS a, MOD(a + b, 3) AS b, s FROM ({in}) t",
        "SELECT a, {number} AS b, {text} AS s FROM ({in}) t GROUP BY a",
        "SELECT {number} AS a, {number} AS b, s FROM ({in}) t GROUP BY s",
        "SELECT a, {number} AS b, s FROM ({in}) t GROUP BY s, a HAVING {number} {compare} 1",
        "SELECT {number} AS a, {number} AS b, {text} AS s FROM ({in}) t",
        "SELECT DISTINCT a, MOD(b, 2) AS b, s FROM ({in}) t",
        "SELECT l.a, r.b, COALESCE(l.s, r.s) AS s FROM ({in}) l {join} JOIN ({other}) r ON {match}",
        "SELECT r.a, l.b, r.s FROM ({other}) l {join} JOIN ({in}) r ON {match}",
        "SELECT a, b, s FROM ({in}) l WHERE {subquery}",
        "SELECT a, CAST(CASE {subquery} WHEN TRUE THEN 1 WHEN FALSE THEN 0 END AS BIGINT) AS b, s FROM ({in}) l",
        "SELECT a, {scalar} AS b, s FROM ({in}) l", "SELECT a, b, s FROM ({numbered}) t WHERE n {top}",
        "SELECT n AS a, b, s FROM ({numbered}) t WHERE n {top}",
        "SELECT a, b, s FROM (SELECT a, b, s FROM ({in}) t ORDER BY {order} LIMIT {limit}) t",
        "SELECT a, {analytic} AS b, s FROM ({in}) t",
        "SELECT a, b, s FROM ({in}) l {set} SELECT a, b, s FROM ({other}) r"}},
      {"test", {"b {compare} 1", "a {compare} b", "s IS NOT NULL", "a IS NULL OR b > 0", "s <> 'x'"}},
      {"compare", {"=", "<>", "<", "<=", ">", ">="}},
      {"number",
       {"COUNT(*)", "COUNT(b)", "SUM(b)", "MIN(b)", "MAX(b)", "COUNT(DISTINCT b)", "SUM(DISTINCT b)",
        "COUNT(DISTINCT s)", "CAST(FLOOR(AVG(b)) AS BIGINT)", "MAX(b) FILTER (WHERE {test})",
        "COUNT(DISTINCT b) FILTER (WHERE {test})"}},
      {"text", {"MIN(s)", "MAX(s)"}},
      {"join", {"INNER", "LEFT", "RIGHT", "FULL"}},
      {"match",
       {"l.a = r.a", "l.a = r.b", "l.s = r.s AND l.a = r.a", "l.a = r.a AND l.b {compare} r.b", "l.b < r.a",
        "l.s IS NOT DISTINCT FROM r.s", "l.a = r.a AND l.b > 0"}},
      {"not", {"", "NOT"}},
      {"subquery",
       {"({not} EXISTS (SELECT 1 FROM ({other}) r WHERE {match}))", "(b {not} IN (SELECT a FROM ({other}) r))",
        "(b {not} IN (SELECT r.b FROM ({other}) r WHERE {match}))", "(b {compare} ANY (SELECT a FROM ({other}) r))",
        "(b {compare} {scalar})"}},
      {"scalar",
       {"(SELECT {number} FROM ({other}) r)", "(SELECT {number} FROM ({other}) r WHERE {match})",
        "(SELECT r.b FROM ({other}) r WHERE {match} ORDER BY r.b LIMIT 1)"}},
      {"partition", {"", "PARTITION BY a", "PARTITION BY s", "PARTITION BY a, s"}},
      {"order", {"b, a, s", "b DESC, s, a", "s NULLS FIRST, a DESC, b", "a DESC NULLS LAST, b DESC, s"}},
      {"numbered", {"SELECT a, b, s, ROW_NUMBER() OVER ({partition} ORDER BY {order}) AS n FROM ({in}) t"}},
      {"top", {"= 1", "<= 2", "< 4", "BETWEEN 2 AND 3"}},
      {"limit", {"1", "3", "2 OFFSET 1"}},
      {"analytic",
       {"{framed} OVER ({partition})", "{framed} OVER ({partition} ORDER BY b)",
        "{framed} OVER ({partition} ORDER BY {order} ROWS BETWEEN {frame})",
        "{framed} OVER ({partition} ORDER BY a RANGE BETWEEN {frame})", "{ranking} OVER ({partition} ORDER BY {order})",
        "RANK() OVER ({partition} ORDER BY b)"}},
      {"framed", {"SUM(b)", "COUNT(*)", "MIN(b)", "MAX(b)"}},
      {"frame", {"1 PRECEDING AND CURRENT ROW", "1 PRECEDING AND 1 FOLLOWING", "CURRENT ROW AND UNBOUNDED FOLLOWING"}},
      {"ranking", {"ROW_NUMBER()", "DENSE_RANK()", "LAG(b)", "LEAD(b, 2)", "FIRST_VALUE(b)", "NTILE(3)"}},
      {"set", {"UNION", "UNION ALL", "INTERSECT", "INTERSECT ALL", "EXCEPT", "EXCEPT ALL"}},
      {"row", {"({side}, {value}, {value}, {string})"}},
      {"side", {"0", "1"}},
      {"value", {"0", "1", "1", "2", "2", "3", "-1", "NULL"}},
      {"string", {"'x'", "'x'", "'y'", "''", "'a text that is too long to lie inside a key'", "NULL"}},
  };
  return pieces;
}

}  // namespace

std::string QueryMaker::rows(size_t count) {
  std::string values;
  for (size_t i = 0; i < count; ++i) values += (i > 0 ? ", " : "") + piece("row", 0);
  return "SELECT side, CAST(a AS BIGINT) AS a, CAST(b AS BIGINT) AS b, CAST(s AS VARCHAR) AS s FROM (VALUES " + values +
         ") AS t(side, a, b, s)";
}

std::string QueryMaker::query(int depth) { return piece(depth == 0 ? "leaf" : "operation", depth); }

std::string QueryMaker::piece(std::string_view name, int depth) {
  if (name == "in") return query(below(4) == 0 ? 0 : depth - 1);
  const Patterns& patterns = grammar().at(name);
  std::string_view rest = patterns[below(patterns.size())];
  std::string text;
  for (size_t open = rest.find('{'); open != std::string_view::npos; open = rest.find('{')) {
    const size_t close = rest.find('}');
    text.append(rest.substr(0, open)).append(piece(rest.substr(open + 1, close - open - 1), depth));
    rest.remove_prefix(close + 1);
  }
  return text.append(rest);
}

}  // namespace support
