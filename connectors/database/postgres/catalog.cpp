#include <millrace/connectors/database/postgres/catalog.hpp>
#include <millrace/connectors/database/quoting.hpp>

#include <algorithm>
#include <array>

namespace millrace::database::pq {
namespace {

/// A row for each column, and then one for each type that it is a domain over or an array of.
constexpr const char* kTypes = R"(
WITH RECURSIVE chain AS (
    SELECT c.position, 0 AS depth, c.type, c.modifier, coalesce(a.attndims, 0)::int AS dimensions, a.attnotnull
    FROM unnest($1::oid[], $2::int[], $3::oid[], $4::int[]) WITH ORDINALITY AS c(type, modifier, tab, col, position)
    LEFT JOIN pg_catalog.pg_attribute a ON a.attrelid = c.tab AND a.attnum = c.col
  UNION ALL
    SELECT position, depth + 1, CASE WHEN typtype = 'd' THEN typbasetype ELSE typelem END,
           CASE WHEN typtype = 'd' THEN typtypmod ELSE modifier END, CASE WHEN typtype = 'd' THEN typndims ELSE 0 END,
           NULL
    FROM chain JOIN pg_catalog.pg_type t ON t.oid = type
    WHERE typtype = 'd' OR typinput = 'pg_catalog.array_in'::regproc)
SELECT position, pg_catalog.format_type(type, modifier),
       CASE WHEN typtype = 'd' THEN 'domain' WHEN typinput = 'pg_catalog.array_in'::regproc THEN 'array'
            WHEN typtype = 'e' THEN 'enum' WHEN typnamespace = 'pg_catalog'::regnamespace THEN typname::text
            ELSE 'other' END,
       modifier, dimensions, attnotnull::int
FROM chain JOIN pg_catalog.pg_type t ON t.oid = type
ORDER BY position, depth)";

constexpr const char* kPrimaryKey = R"(
SELECT a.attname
FROM pg_catalog.pg_constraint c, unnest(c.conkey) WITH ORDINALITY AS k(number, position), pg_catalog.pg_attribute a
WHERE c.conrelid = $1::regclass AND c.contype = 'p' AND a.attrelid = c.conrelid AND a.attnum = k.number
ORDER BY k.position)";

constexpr const char* kRows = "SELECT reltuples::int8 FROM pg_catalog.pg_class WHERE oid = $1::regclass";

Kind kind_of(std::string_view base) {
  static constexpr std::array<std::pair<std::string_view, Kind>, 12> kKinds{{{"bool", Kind::boolean},
                                                                             {"int2", Kind::int16},
                                                                             {"int4", Kind::int32},
                                                                             {"int8", Kind::int64},
                                                                             {"oid", Kind::int64},
                                                                             {"float4", Kind::float32},
                                                                             {"float8", Kind::float64},
                                                                             {"bytea", Kind::bytes},
                                                                             {"date", Kind::date},
                                                                             {"time", Kind::time},
                                                                             {"timestamp", Kind::timestamp},
                                                                             {"timestamptz", Kind::timestamp}}};
  const auto* const found = std::ranges::find(kKinds, base, [](const auto& entry) { return entry.first; });
  return found != kKinds.end() ? found->second : Kind::string;
}

/// A numeric stays text unless its declared size fits a Decimal.
void size_numeric(int64_t modifier, Column& column) {
  constexpr int kHeader = 4;
  if (modifier < kHeader) return;
  const auto precision = static_cast<int>((modifier - kHeader) >> 16);
  // Eleven bits with a sign.
  const auto scale = static_cast<int>((((modifier - kHeader) & 0x7FF) ^ 0x400) - 0x400);
  const int digits = std::max(precision - std::min(scale, 0), scale);
  if (digits > Decimal::kMaxDigits) return;
  column.kind = Kind::decimal;
  column.digits = digits;
  column.scale = std::max(scale, 0);
}

/// The type that the rows of `types` from `row` on describe. Moves `row` past them.
Column read_type(const Result& types, size_t& row) {
  Column column{.type = types.text(row, 1)};
  while (types.text(row, 2) == "domain") ++row;
  column.base = types.text(row, 2);
  column.kind = kind_of(column.base);
  if (column.base == "numeric") size_numeric(types.integer(row, 3), column);
  const int64_t dimensions = types.integer(row++, 4);
  if (column.base != "array") return column;
  Column item = read_type(types, row);
  // An array of a domain over arrays nests in another way than one of several dimensions.
  if (item.kind == Kind::array) return {.type = column.type, .base = "other"};
  column.kind = Kind::array;
  column.parts = {std::move(item)};
  for (int64_t made = 1; made < dimensions; ++made) column.parts = {column};
  return column;
}

}  // namespace

Description describe(Connection& server, const DatabaseConnection& settings, const Relation& relation) {
  const Result shape = server.execute("SELECT * FROM " + relation.sql(settings) + " LIMIT 0");
  std::array<std::string, 4> lists;
  for (size_t i = 0; i < shape.columns(); ++i) {
    const Result::ColumnInfo info = shape.column(i);
    const std::array<int64_t, 4> numbers{info.type, info.modifier, info.table, info.table_column};
    for (size_t list = 0; list < lists.size(); ++list)
      lists[list] += (i > 0 ? "," : "") + std::to_string(numbers[list]);
  }
  const Result types =
      server.execute(kTypes, {'{' + lists[0] + '}', '{' + lists[1] + '}', '{' + lists[2] + '}', '{' + lists[3] + '}'});
  Description description{.is_unicode = server.execute("SHOW server_encoding").text(0, 0) == "UTF8"};
  for (size_t row = 0; row < types.rows();) {
    // An outer join in a query may make NULLs where its table has none.
    const bool nullable = !relation.query.empty() || types.integer(row, 5) == 0;
    Column column = read_type(types, row);
    column.name = shape.column(description.columns.size()).name;
    column.nullable = nullable;
    description.columns.push_back(std::move(column));
  }
  if (!relation.query.empty()) return description;

  const std::string table = quote_table(settings, relation.table);
  const Result key = server.execute(kPrimaryKey, {table});
  for (size_t row = 0; row < key.rows(); ++row) {
    description.primary_key.push_back(
        static_cast<size_t>(&description.at(key.text(row, 0), relation) - description.columns.data()));
  }
  if (const int64_t rows = server.execute(kRows, {table}).integer(0, 0); rows > 0)
    description.rows = static_cast<double>(rows);
  return description;
}

}  // namespace millrace::database::pq
