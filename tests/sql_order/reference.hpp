#pragma once

#include "support/sql/run_sql.hpp"

#include <array>
#include <random>

// Sorting, ranking and OVER, done the slow and plain way on small tables of integers.

namespace reference {

using Value = std::optional<int64_t>;
using support::Lines;

/// `id` is unique and ascends. `ts` is up to 3 seconds out of order, and SQL sees it as a TIMESTAMP.
enum Field : uint8_t { kId, kSlot, kK, kV, kW, kTs };
using Row = std::array<Value, 6>;
using Table = std::vector<Row>;

Table random_table(std::mt19937& random, size_t rows);
/// A query that gives it.
std::string values_of(const Table& table);
/// The last row of each slot, as kLatest gives from `t`.
Table latest_of(const Table& table);
inline const std::string kLatest =
    "(SELECT * FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY slot ORDER BY id DESC) AS age FROM t) WHERE age = 1)";

struct Key {
  Field field;
  bool is_descending = false;
  bool nulls_first = false;
};
using Order = std::vector<Key>;
Key random_key(std::mt19937& random);
std::string to_sql(const Order& order);
/// Stable.
Table sorted(Table table, const Order& order);
/// By k, or else all in one, each sorted.
std::vector<Table> partitions(const Table& table, bool by_k, const Order& order);

struct Call {
  std::string name;
  /// NTILE's, NTH_VALUE's, LAG's and LEAD's.
  int64_t number = 1;
  bool ignores_nulls = false;
  bool has_filter = false;
  bool counts_rows = false;
  /// Negative for PRECEDING, and empty for UNBOUNDED.
  Value from;
  Value to;
};
Call random_call(std::mt19937& random, bool only_looks_back, bool allows_range_offsets);
std::string to_sql(const Call& call, bool by_k, const Order& order);
/// The sorted lines of `id` and each call's result.
Lines over(const Table& table, const std::vector<Call>& calls, bool by_k, const Order& order);

std::string text(const Value& value);

/// The i-th of the hard ways, taken in a circle, and one that spills.
support::SqlSetup hard_setup(size_t i);
/// Makes `t` an endless table with a watermark 3 seconds behind `ts`, and gives the statement that goes before a query.
std::string with_watermark(support::SqlSetup& setup, const Table& table, size_t per_event);

}  // namespace reference
