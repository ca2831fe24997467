#include "reference.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

namespace reference {

namespace {

constexpr std::array kNames{"id", "slot", "k", "v", "w", "ts"};

int64_t below(std::mt19937& random, int64_t limit) { return static_cast<int64_t>(random() % limit); }

int compare(const Row& a, const Row& b, const Order& order) {
  for (const Key& key : order) {
    const Value& x = a[key.field];
    const Value& y = b[key.field];
    if (x == y) continue;
    if (!x || !y) return !x == key.nulls_first ? -1 : 1;
    return (x < y) != key.is_descending ? -1 : 1;
  }
  return 0;
}

/// Negative if `other` is before the edge that lies `offset` after `row`, and positive if it is after.
int64_t side_of(const Table& rows, int64_t other, int64_t row, int64_t offset, const Call& call, const Order& order) {
  if (call.counts_rows) return other - row - offset;
  Row edge = rows[row];
  if (offset != 0 && edge[order[0].field]) *edge[order[0].field] += order[0].is_descending ? -offset : offset;
  return compare(rows[other], edge, order);
}

std::string real(double value) { return fmt::format("{}", std::llround(value * 1000)); }

std::string rank(const Table& rows, int64_t row, const Call& call, const Order& order) {
  const int64_t size = std::ssize(rows);
  int64_t before = 0;
  int64_t up_to = 0;
  int64_t groups = 0;
  for (int64_t other = 0; other < size; ++other) {
    before += compare(rows[other], rows[row], order) < 0 ? 1 : 0;
    up_to += compare(rows[other], rows[row], order) <= 0 ? 1 : 0;
    groups += other <= row && (other == 0 || compare(rows[other - 1], rows[other], order) != 0) ? 1 : 0;
  }
  if (call.name == "ROW_NUMBER") return text(row + 1);
  if (call.name == "RANK") return text(before + 1);
  if (call.name == "DENSE_RANK") return text(groups);
  if (call.name == "PERCENT_RANK")
    return real(size == 1 ? 0 : static_cast<double>(before) / static_cast<double>(size - 1));
  if (call.name == "CUME_DIST") return real(static_cast<double>(up_to) / static_cast<double>(size));
  std::vector<int64_t> tiles(size);
  for (int64_t i = 0; i < size; ++i) tiles[i] = 1 + (i % call.number);
  std::sort(tiles.begin(), tiles.end());
  return text(tiles[row]);
}

std::string shifted(const Table& rows, int64_t row, const Call& call) {
  for (int64_t left = call.number; left > 0;) {
    row += call.name == "LAG" ? -1 : 1;
    if (row < 0 || row >= std::ssize(rows)) return "-99";
    if (rows[row][kV] || !call.ignores_nulls) --left;
  }
  return text(rows[row][kV]);
}

bool is_ranking(const Call& call) {
  return call.name.ends_with("RANK") || call.name == "ROW_NUMBER" || call.name == "CUME_DIST" || call.name == "NTILE";
}
bool is_shift(const Call& call) { return call.name == "LAG" || call.name == "LEAD"; }

std::string result(const Table& rows, int64_t row, const Call& call, const Order& order) {
  if (is_ranking(call)) return rank(rows, row, call, order);
  if (is_shift(call)) return shifted(rows, row, call);
  const bool picks = call.name.ends_with("VALUE");
  std::vector<Value> frame;
  for (int64_t other = 0; other < std::ssize(rows); ++other) {
    if (call.from && side_of(rows, other, row, *call.from, call, order) < 0) continue;
    if (call.to && side_of(rows, other, row, *call.to, call, order) > 0) continue;
    if (call.has_filter && !(rows[other][kW] > 0)) continue;
    if (rows[other][kV] || (picks && !call.ignores_nulls)) frame.push_back(rows[other][kV]);
  }
  if (call.name == "COUNT") return text(std::ssize(frame));
  if (call.name == "DISTINCT") return text(std::ssize(std::set(frame.begin(), frame.end())));
  if (frame.empty()) return "NULL";
  if (call.name == "FIRST_VALUE") return text(frame.front());
  if (call.name == "LAST_VALUE") return text(frame.back());
  if (call.name == "NTH_VALUE") return text(call.number <= std::ssize(frame) ? frame[call.number - 1] : Value());
  if (call.name == "MIN") return text(*std::min_element(frame.begin(), frame.end()));
  if (call.name == "SUM")
    return text(std::accumulate(frame.begin(), frame.end(), int64_t{0}, [](int64_t sum, Value v) { return sum + *v; }));
  std::string joined;
  for (const Value& value : frame) joined += (joined.empty() ? "" : ";") + text(value);
  return joined;
}

std::string edge_sql(const Value& offset, const char* unbounded, bool is_time) {
  if (!offset) return std::string("UNBOUNDED ") + unbounded;
  if (offset == 0) return "CURRENT ROW";
  const std::string amount = is_time ? fmt::format("INTERVAL '{}' SECOND", std::abs(*offset)) : text(std::abs(*offset));
  return amount + (offset < 0 ? " PRECEDING" : " FOLLOWING");
}

}  // namespace

std::string text(const Value& value) { return value ? std::to_string(*value) : "NULL"; }

Table random_table(std::mt19937& random, size_t rows) {
  const auto maybe = [&](int64_t value) { return below(random, 5) == 0 ? Value() : value; };
  Table table(rows);
  for (int64_t id = 0; Row & row : table) {
    row = {id,
           below(random, 12),
           maybe(below(random, 2)),
           maybe(below(random, 600) - 300),
           maybe(below(random, 9) - 4),
           (id / 2) + below(random, 4)};
    ++id;
  }
  return table;
}

std::string values_of(const Table& table) {
  std::string rows;
  for (const Row& row : table) {
    rows += fmt::format("{}({}, {}, {}, {}, {}, TIMESTAMP '2024-01-01 00:{:02}:{:02}')", rows.empty() ? "" : ", ",
                        text(row[kId]), text(row[kSlot]), text(row[kK]), text(row[kV]), text(row[kW]), *row[kTs] / 60,
                        *row[kTs] % 60);
  }
  return fmt::format("SELECT * FROM (VALUES {}) AS given({})", rows, fmt::join(kNames, ", "));
}

Table latest_of(const Table& table) {
  std::map<Value, Row> slots;
  for (const Row& row : table) slots[row[kSlot]] = row;
  Table latest;
  for (const auto& [slot, row] : slots) latest.push_back(row);
  return latest;
}

Key random_key(std::mt19937& random) {
  return {below(random, 2) == 0 ? kV : kW, below(random, 2) == 0, below(random, 2) == 0};
}

std::string to_sql(const Order& order) {
  std::string sql;
  for (const Key& key : order) {
    sql += fmt::format("{} {} {} NULLS {}", sql.empty() ? "ORDER BY" : ",", kNames[key.field],
                       key.is_descending ? "DESC" : "ASC", key.nulls_first ? "FIRST" : "LAST");
  }
  return sql;
}

Table sorted(Table table, const Order& order) {
  std::stable_sort(table.begin(), table.end(), [&](const Row& a, const Row& b) { return compare(a, b, order) < 0; });
  return table;
}

std::vector<Table> partitions(const Table& table, bool by_k, const Order& order) {
  std::map<Value, Table> groups;
  for (const Row& row : sorted(table, order)) groups[by_k ? row[kK] : Value()].push_back(row);
  std::vector<Table> all;
  all.reserve(groups.size());
  for (const auto& [k, rows] : groups) all.push_back(rows);
  return all;
}

Call random_call(std::mt19937& random, bool only_looks_back, bool allows_range_offsets) {
  static const std::vector<std::string> kFunctions{
      "SUM",        "SUM",  "MIN",        "COUNT", "DISTINCT", "STRING_AGG",   "FIRST_VALUE", "LAST_VALUE", "NTH_VALUE",
      "ROW_NUMBER", "RANK", "DENSE_RANK", "LAG",   "LEAD",     "PERCENT_RANK", "CUME_DIST",   "NTILE"};
  constexpr int64_t kLookingAhead = 4;
  Call call{kFunctions[below(random, std::ssize(kFunctions) - (only_looks_back ? kLookingAhead : 0))],
            1 + below(random, 4)};
  const bool takes_nulls = call.name.ends_with("VALUE") || is_shift(call);
  call.ignores_nulls = takes_nulls && below(random, 2) == 0;
  call.has_filter = !takes_nulls && !is_ranking(call) && below(random, 3) == 0;
  call.counts_rows = below(random, 2) == 0;
  const int64_t scale = call.counts_rows || allows_range_offsets ? 1 : 0;
  const int64_t to = only_looks_back ? 0 : scale * (below(random, 7) - 3);
  if (only_looks_back || below(random, 4) > 0) call.to = to;
  if (below(random, 3) > 0) call.from = to - (scale * (below(random, 3) == 0 ? 17 : below(random, 4)));
  return call;
}

std::string to_sql(const Call& call, bool by_k, const Order& order) {
  std::string args = "v";
  if (is_ranking(call)) args = call.name == "NTILE" ? text(call.number) : "";
  if (is_shift(call) || call.name == "NTH_VALUE") args += ", " + text(call.number) + (is_shift(call) ? ", -99" : "");
  if (call.name == "STRING_AGG") args = "CAST(v AS VARCHAR), ';'";
  std::string sql = call.name == "DISTINCT" ? "COUNT(DISTINCT v)" : call.name + '(' + args + ')';
  if (call.ignores_nulls) sql += " IGNORE NULLS";
  if (call.has_filter) sql += " FILTER (WHERE w > 0)";
  sql += fmt::format(" OVER ({} {}", by_k ? "PARTITION BY k" : "", to_sql(order));
  if (!is_ranking(call) && !is_shift(call)) {
    const bool is_time = !call.counts_rows && order[0].field == kTs;
    sql += fmt::format(" {} BETWEEN {} AND {}", call.counts_rows ? "ROWS" : "RANGE",
                       edge_sql(call.from, "PRECEDING", is_time), edge_sql(call.to, "FOLLOWING", is_time));
  }
  const bool is_real = call.name == "PERCENT_RANK" || call.name == "CUME_DIST";
  return is_real ? "CAST(FLOOR(" + sql + ") * 1000 + 0.5) AS BIGINT)" : sql + ')';
}

Lines over(const Table& table, const std::vector<Call>& calls, bool by_k, const Order& order) {
  Lines lines;
  for (const Table& rows : partitions(table, by_k, order)) {
    for (int64_t row = 0; row < std::ssize(rows); ++row) {
      std::string& line = lines.emplace_back(text(rows[row][kId]));
      for (const Call& call : calls) line += '|' + result(rows, row, call, order);
    }
  }
  std::sort(lines.begin(), lines.end());
  return lines;
}

support::SqlSetup hard_setup(size_t i) {
  std::vector<mr::PipelineOptions> ways = support::hard_sql_ways();
  ways.push_back({.threads = 2, .memory_limit = mr::ByteSize{1}, .log_level = mr::LogLevel::error});
  return {.options = ways[i % ways.size()]};
}

std::string with_watermark(support::SqlSetup& setup, const Table& table, size_t per_event) {
  support::add_table_type(setup, "stream", support::stream_table(values_of(table), per_event));
  return "CREATE EXTERNAL TABLE t (WATERMARK FOR ts AS ts - INTERVAL '3' SECOND) TYPE stream; ";
}

}  // namespace reference
