#include <millrace/connectors/formats/csv_io.hpp>
#include <millrace/connectors/formats/json_io.hpp>

#include "formats/samples.hpp"
#include "support/collect.hpp"
#include "support/files.hpp"

namespace {

using namespace samples;
using doctest::Contains;
using support::collect;
using support::run;

struct Sale {
  std::string item;
  int quantity = 0;
  std::optional<mr::Date> day;
  bool operator==(const Sale&) const = default;
};
BOOST_DESCRIBE_STRUCT(Sale, (), (item, quantity, day))

TEST_CASE("CSV becomes JSON Lines") {
  const support::TempDir dir;
  const std::string input = dir / "sales-*.csv";
  const std::string output = dir / "sales.jsonl";
  support::write_file(dir / "sales-1.csv", "\xEF\xBB\xBFSales\r\n\r\nQuantity;Day;Item\r\n2;31.01.2024;pen\r\n");
  support::write_file(dir / "sales-2.csv", "item,quantity,day\nink,5,");
  mr::Pipeline p;
  auto sales = p | mr::CsvIO::read<Sale>(input);
  sales | mr::JsonIO::write(output).without_sharding();
  run(p);
  CHECK(support::read_file(output) == R"({"item":"pen","quantity":2,"day":"2024-01-31"}
{"item":"ink","quantity":5,"day":null}
)");
}

TEST_CASE("files come back as they were written, wherever chunks and threads cut their quoted line ends") {
  std::mt19937_64 random(4);
  std::vector<Mixed> values(150);
  for (Mixed& value : values) value = random_mixed(random);
  const support::TempDir dir;
  mr::Pipeline first({.threads = 1});
  const auto created = first | mr::Create(values);
  created | mr::CsvIO::write(dir / "0.csv").without_sharding();
  created | mr::JsonIO::write(dir / "0.json").without_sharding();
  run(first);

  size_t chunk_size = 1;
  for (const mr::PipelineOptions& options : support::hard_ways()) {
    const mr::ChunkLimits limits{.chunk_size = chunk_size *= 7};
    mr::Pipeline p(options);
    p | mr::CsvIO::read<Mixed>(dir / "0.csv").with_limits(limits) |
        mr::JsonIO::write(dir / "1.json").without_sharding();
    p | mr::JsonIO::read<Mixed>(dir / "0.json").with_limits(limits) |
        mr::CsvIO::write(dir / "1.csv").without_sharding();
    run(p);
    CHECK(support::read_file(dir / "1.json") == support::read_file(dir / "0.json"));
    CHECK(support::read_file(dir / "1.csv") == support::read_file(dir / "0.csv"));
  }
}

/// The places, bytes and reasons of what is rejected, and the quantities of the rest.
std::vector<std::string> sift(const mr::ReadRecords<Sale>& read) {
  mr::Pipeline p({.threads = 1});
  const auto [sales, rejects] = p | mr::with_dead_letters(read);
  const auto good = collect(sales);
  const auto bad = collect(rejects);
  run(p);
  std::vector<std::string> seen;
  for (const Sale& sale : good.values()) seen.push_back(sale.item);
  for (const mr::Reject& reject : bad.values()) {
    seen.push_back(reject.origin.substr(reject.origin.rfind(':')) + " " + reject.record.data + " " +
                   reject.reason.substr(0, 24));
  }
  return seen;
}

TEST_CASE("a bad record fails the job or is kept whole with its place, and those after it are read") {
  const support::TempDir dir;
  support::write_file(
      dir / "json",
      "{\"item\":\"a\",\"quantity\":1}\n{\"item\":\"b\",\"quantity\":{\n\n{\"item\":\"c\",\"quantity\":3}\n");
  support::write_file(dir / "csv", "item,quantity,day\n\"a\na\",1,\nb,many,\ncaf\xe9,2,\nc,3,\n");

  mr::Pipeline p;
  p | mr::CsvIO::read<Sale>(dir / "csv");
  CHECK_THROWS_WITH(run(p), Contains("csv:4: field \"quantity\": \"many\" is not an integer"));

  using Seen = std::vector<std::string>;
  CHECK(sift(mr::JsonIO::read<Sale>(dir / "json")) ==
        Seen{"a", "c", ":2 {\"item\":\"b\",\"quantity\":{ not valid JSON: it is cu"});
  CHECK(sift(mr::CsvIO::read<Sale>(dir / "csv")) ==
        Seen{"a\na", "c", ":4 b,many, field \"quantity\": \"many\"", ":5 caf\xe9,2, the line is not valid UT"});
  CHECK(sift(mr::CsvIO::read<Sale>(dir / "csv").with_encoding("latin1")).at(1) == "café");
}

TEST_CASE("a CSV file without its header is an error, however short it is") {
  const support::TempDir dir;
  support::write_file(dir / "csv", "pen,1,");
  mr::Pipeline p;
  p | mr::CsvIO::read<Sale>(dir / "csv");
  CHECK_THROWS_WITH(run(p), Contains("csv: the header has no column \"item\" among \"pen\", \"1\", \"\""));
}

TEST_CASE("Rows carry their schema through a pipeline") {
  for (const mr::PipelineOptions& options : support::hard_ways()) {
    mr::Pipeline p(options);
    const auto lines = p | mr::Create({R"({"quantity": 2, "item": "pen", "colour": "red"})"});
    const mr::Schema schema{{"item", mr::Kind::string}, {"quantity", mr::Kind::int64}};
    auto rows = lines | mr::ParseJson<mr::Row>(schema);
    auto sales = rows | mr::Convert::to<Sale>();
    auto texts = sales | mr::ToJson();

    const auto made = sales | mr::Map([](const Sale& sale) { return mr::to_row(sale); });
    CHECK(rows.node().type->coder() == mr::CoderSpec{"beam:coder:row:v1", schema.to_proto()});
    CHECK(mr::schema_of(rows | mr::Filter([](const mr::Row&) { return true; })) == schema);
    CHECK(mr::schema_of(sales | mr::Convert::to_rows()) == mr::schema_of<Sale>());
    CHECK(!mr::schema_of(made));
    CHECK_THROWS_WITH(made | mr::CsvIO::write("-"), Contains("Convert::to_rows(schema)"));
    CHECK_THROWS_WITH(rows | mr::Convert::to<Point>(), Contains("field \"x\" is missing"));

    const auto direct = collect(texts);
    const auto unknown = collect(made | mr::ToJson());
    const auto narrowed = collect(made | mr::Convert::to_rows(schema));
    const auto grouped = collect(rows | mr::Count::per_element() | mr::ToJson());
    run(p);
    CHECK(direct.values() == std::vector<std::string>{R"({"item":"pen","quantity":2,"day":null})"});
    CHECK(unknown.values() == direct.values());
    CHECK(narrowed.values() == std::vector{mr::Row(schema, {"pen", 2})});
    CHECK(grouped.values() == std::vector<std::string>{R"({"key":{"item":"pen","quantity":2},"value":1})"});
  }
}

}  // namespace
