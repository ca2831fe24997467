#include <millrace/engine/sql/catalog/table.hpp>

#include "support/sql/run_sql.hpp"

#include <doctest/doctest.h>
#include <fmt/core.h>

#include <atomic>

namespace {

using namespace millrace;
using namespace millrace::sql;

/// Has the rows (k, v) for each v below k % 3. It can only be looked up.
class Remainders final : public Table {
 public:
  explicit Remainders(size_t cache_bytes) : cache_bytes_(cache_bytes) {}

  std::string description() const override { return "remainders"; }
  const Columns& columns() const override { return columns_; }
  TableFacts facts() const override { return {}; }
  AnyCollection read(const PBegin&, const std::vector<Wanted>&) const override { throw GraphError("it was read"); }
  std::optional<LookupFacts> lookups() const override { return LookupFacts{{0}, std::chrono::hours(1), cache_bytes_}; }
  std::unique_ptr<Finder> make_finder(const std::vector<size_t>&, const std::vector<Wanted>&) const override {
    return std::make_unique<RowFinder>(asked);
  }

  mutable std::atomic<size_t> asked = 0;

 private:
  struct RowFinder final : Finder {
    explicit RowFinder(std::atomic<size_t>& count) : asked(count) {}

    void find(std::span<const Cell> keys, FunctionRef<void(const Cell*)> found) override {
      asked += keys.size();
      for (const Cell& key : keys) {
        for (int64_t v = 0; v < key.integer() % 3; ++v) found(std::array{key, Cell::of_integer(v)}.data());
      }
      // A row that nothing asked for.
      found(std::array{Cell::of_integer(-1), Cell::of_integer(0)}.data());
    }

    std::atomic<size_t>& asked;
  };

  Columns columns_{{"k", TypeId::bigint}, {"v", TypeId::bigint}};
  size_t cache_bytes_;
};

constexpr const char* kDigits = "(VALUES 0, 1, 2, 3, 4, 5, 6, 7, 8, 9)";
constexpr const char* kJoin = "LEFT JOIN r FOR SYSTEM_TIME AS OF PROCTIME() ON k = n";

}  // namespace

TEST_CASE("a lookup keeps its rows and their order, however it is run") {
  for (const PipelineOptions& options : support::hard_sql_ways()) {
    support::SqlSetup setup{.options = options};
    setup.catalog.tables = {{"r", std::make_shared<Remainders>(1000)},
                            {"t", support::stream_table("SELECT * FROM (VALUES 1, 3, NULL, 2, 1, 0) AS t(n)", 2)}};
    CHECK(support::run_sql(fmt::format("SELECT n, v FROM t {} AND v < n - 1", kJoin), setup).lines() ==
          support::Lines{"1|NULL", "3|NULL", "NULL|NULL", "2|0", "1|NULL", "0|NULL"});
  }
}

TEST_CASE("a lookup asks for a key again only once its cache has been emptied") {
  const std::string query = fmt::format(
      "SELECT COUNT(*), SUM(v) FROM (SELECT MOD(a.x + 10 * b.x + 100 * c.x + 1000 * d.x + 10000 * e.x, 3000) AS n "
      "FROM {0} a(x), {0} b(x), {0} c(x), {0} d(x), {0} e(x) WHERE e.x < 6) {1}",
      kDigits, kJoin);
  for (const size_t cache_bytes : {size_t{1} << 20, size_t{1000}}) {
    const auto table = std::make_shared<Remainders>(cache_bytes);
    support::SqlSetup setup;
    setup.catalog.tables["r"] = table;
    CHECK(support::run_sql(query, setup).lines() == support::Lines{"80000|20000"});
    CHECK((table->asked == 3000) == (cache_bytes > 1000));
  }
}

TEST_CASE("a row for which a lookup's condition fails is a bad record") {
  support::SqlSetup setup;
  setup.options.on_bad_record = OnBadRecord::reject;
  setup.options.log_level = LogLevel::off;
  setup.catalog.tables["r"] = std::make_shared<Remainders>(0);
  const support::SqlOutput output = support::run_sql(
      fmt::format("SELECT n, v FROM (VALUES 1, 2, 3, 4) t(n) {} AND 6 / (n - 2 + v) > 0", kJoin), setup);
  CHECK(output.lines() == support::Lines{"1|NULL", "3|NULL", "4|0"});
  CHECK(output.rejects == 1);
}
