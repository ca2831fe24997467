#include <millrace/engine/sql/order/order_codec.hpp>
#include <millrace/engine/sql/order/packed_row.hpp>

#include "reference.hpp"

#include <doctest/doctest.h>

#include <algorithm>

using namespace reference;
using support::run_sql;
using support::SqlOutput;
using support::SqlSetup;
namespace sql = mr::sql;

namespace {

mr::Cell random_cell(const sql::Type& type, std::mt19937_64& random, mr::StringArena& arena) {
  if (random() % 8 == 0) return mr::Cell::null();
  const auto integer = [&] { return static_cast<int64_t>(random()) >> (random() % 64); };
  if (type.storage() == sql::Storage::integer) return mr::Cell::of_integer(integer());
  if (type.storage() == sql::Storage::wide) return mr::Cell::of_wide(mr::Int128{integer()} * (integer() / 4));
  if (type.storage() == sql::Storage::real) {
    const std::array<double, 8> reals{0.0,      -0.0,      NAN,    -NAN,
                                      INFINITY, -INFINITY, 5e-324, static_cast<double>(integer()) / 7};
    return mr::Cell::of_real(reals[std::min<size_t>(random() % 12, 7)]);
  }
  if (type.storage() == sql::Storage::text) {
    std::string text(random() % 20, 'a');
    for (char& c : text) c = random() % 10 == 0 ? "\0\1\2\xFF"[random() % 4] : c;
    return mr::Cell::of_text(arena.store(text));
  }
  const std::span<mr::Cell> items = mr::allocate_cells(random() % 3, arena);
  for (mr::Cell& item : items) item = random_cell(type.item_type(0), random, arena);
  return mr::Cell::of_items(items);
}

Lines ids_of(const Table& table, size_t offset = 0, size_t limit = 1'000'000) {
  Lines ids;
  for (size_t row = offset; row < std::min(table.size(), offset + limit); ++row) ids.push_back(text(table[row][kId]));
  return ids;
}

}  // namespace

TEST_CASE("rows sorted by their keys' bytes are in the order of their cells, and stable") {
  std::mt19937_64 random(1);
  const std::vector<sql::Type> types{sql::TypeId::bigint,
                                     sql::TypeId::float64,
                                     sql::TypeId::varbinary,
                                     sql::Type::decimal(38, 2),
                                     sql::Type::array(sql::TypeId::varchar),
                                     sql::Type::array(sql::TypeId::float64)};
  for (int trial = 0; trial < 48; ++trial) {
    std::vector<sql::ordering::KeyPart> parts;
    for (size_t at = 0; at < 2; ++at)
      parts.push_back({at, types[random() % types.size()], random() % 2 == 0, random() % 2 == 0});
    const sql::ordering::OrderCodec codec(parts);
    mr::StringArena arena;
    std::vector<std::array<mr::Cell, 2>> records(600);
    mr::Encoder packed;
    for (size_t row = 0; row < records.size(); ++row) {
      records[row] = {random_cell(parts[0].type, random, arena), random_cell(parts[1].type, random, arena)};
      mr::Encoder key;
      codec.encode(records[row].data(), key);
      sql::ordering::PackedRow::write(key.view(), packed, [&] { packed.varint(row); });
    }
    sql::ordering::RowSorter sorter;
    for (mr::Decoder in(packed.view()); in.remaining() > 0;) sorter.add(sql::ordering::PackedRow::read(in));
    std::vector<size_t> order;
    for (const sql::ordering::PackedRow row : sorter.sort()) order.push_back(mr::Decoder(row.cells()).varint());
    REQUIRE(order.size() == records.size());
    const auto is_in_order = [&](size_t a, size_t b) {
      for (const sql::ordering::KeyPart& part : parts) {
        const mr::Cell& x = records[a][part.position];
        const mr::Cell& y = records[b][part.position];
        if (x.is_null() != y.is_null()) return x.is_null() == part.nulls_first;
        if (const int sign = sql::compare(part.type, x, y); sign != 0) return (sign < 0) != part.is_descending;
      }
      return a < b;
    };
    REQUIRE(std::adjacent_find(order.begin(), order.end(), std::not_fn(is_in_order)) == order.end());
  }
}

TEST_CASE("ORDER BY keeps ties in the order read, with any LIMIT and OFFSET") {
  std::mt19937 random(2);
  const Table table = random_table(random, 5000);
  const sql::TablePtr held = support::finite_table(values_of(table));
  for (size_t trial = 0; trial < 35; ++trial) {
    Order order{random_key(random)};
    if (trial % 2 == 0) order.push_back(random_key(random));
    const size_t limit = std::array<size_t, 5>{1'000'000, 1, 40, 1500, 4990}[trial % 5];
    const size_t offset = trial % 3 == 0 ? 700 : 0;
    SqlSetup setup = hard_setup(trial);
    setup.catalog.tables["t"] = held;
    const std::string query = "SELECT id FROM t " + to_sql(order) + (trial % 5 > 0 ? " LIMIT " + text(limit) : "") +
                              " OFFSET " + text(offset);
    INFO(trial, ": ", query);
    REQUIRE(run_sql(query, setup).lines() == ids_of(sorted(table, order), offset, limit));
  }
}

TEST_CASE("LIMIT takes the first rows read, finite or endless") {
  std::mt19937 random(3);
  const Table table = random_table(random, 60);
  for (size_t trial = 0; trial < 28; ++trial) {
    const size_t limit = trial % 3 == 0 ? trial : 100 - trial;
    SqlSetup setup = hard_setup(trial);
    setup.catalog.tables["t"] =
        trial % 2 == 0 ? support::finite_table(values_of(table)) : support::stream_table(values_of(table), 4);
    const SqlOutput output = run_sql("SELECT id FROM t LIMIT " + text(limit) + " OFFSET " + text(trial % 5), setup);
    REQUIRE(output.lines() == ids_of(table, trial % 5, limit));
  }
}

TEST_CASE("a LIMIT does not end a source that something else reads") {
  std::mt19937 random(4);
  const Table table = random_table(random, 30);
  for (size_t way = 0; way < 7; ++way) {
    SqlSetup setup = hard_setup(way);
    setup.catalog.tables["t"] = support::stream_table(values_of(table));
    CHECK(run_sql("(SELECT id FROM t LIMIT 2) UNION ALL SELECT id FROM t", setup).rows.size() == 32);
  }
}

TEST_CASE("endless input is sorted by time as the watermark passes") {
  for (unsigned seed = 0; seed < 14; ++seed) {
    std::mt19937 random(seed);
    const Table table = random_table(random, 150);
    const Order order{{kTs}, random_key(random)};
    SqlSetup setup = hard_setup(seed);
    const SqlOutput output =
        run_sql(with_watermark(setup, table, 1 + (seed % 4)) + "SELECT id FROM t " + to_sql(order), setup);
    REQUIRE(output.lines() == ids_of(sorted(table, order)));
    CHECK(output.rows.front().clock < 20);
  }
}

TEST_CASE("a streaming sort merges the runs that wait, and rejects late rows") {
  Table table;
  for (int64_t id = 0; id < 300; ++id) table.push_back({id, 0, 0, 0, 0, 10 + ((id * 7) % 3)});
  const Lines expected = ids_of(sorted(table, {{kTs}}));
  table.push_back({300, 0, 0, 0, 0, 8});
  SqlSetup setup;
  const SqlOutput output = run_sql(with_watermark(setup, table, 1) + "SELECT id FROM t ORDER BY ts", setup);
  CHECK(output.lines() == expected);
  CHECK(output.rejects == 1);
}

TEST_CASE("any other ORDER BY of endless input is refused") {
  SqlSetup setup;
  setup.catalog.tables["t"] = support::stream_table("SELECT 1 AS n");
  CHECK_THROWS_WITH(run_sql("SELECT n FROM t ORDER BY n OFFSET 1", setup), doctest::Contains("Add a LIMIT"));
}
