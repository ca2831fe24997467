#include <millrace/connectors/formats/csv_reader.hpp>
#include <millrace/connectors/formats/csv_writer.hpp>
#include <millrace/connectors/formats/json.hpp>

#include "formats/samples.hpp"
#include "support/files.hpp"

namespace {

using namespace samples;
using mr::CsvOptions;
using mr::FieldType;
using mr::Kind;
using mr::Row;
using mr::Schema;

std::vector<std::string_view> records_of(std::string_view bytes, char separator = '\0') {
  std::vector<std::string_view> records(bytes.size() + 1);
  records.resize(mr::csv::framing(separator)->split(bytes, records));
  return records;
}

std::vector<Row> read_rows(std::string_view file, const Schema& schema, const CsvOptions& options = {}) {
  mr::Encoder padded;
  padded.raw(file);
  file = padded.view();
  const mr::Layout layout = mr::row_layout(schema);
  mr::csv::Header header(layout, options);
  if (!header.take(file)) header.finish();
  mr::csv::Reader reader(header);
  std::vector<Row> rows;
  Row slot;
  const std::vector<std::string_view> records = records_of(file, options.separator);
  reader.expect(records);
  for (const std::string_view record : records) {
    if (reader.read(record, &slot)) rows.push_back(slot);
  }
  return rows;
}

/// The rows as JSON, or else the error.
std::string outcome(std::string_view file, const Schema& schema, const CsvOptions& options = {}) {
  std::string text;
  const std::string error = error_of([&] {
    for (const Row& row : read_rows(file, schema, options)) text += mr::json_text(row);
  });
  return error == "no error" ? text : error;
}

std::string written(const std::vector<Row>& rows, const CsvOptions& options = {}) {
  const mr::csv::Writer writer(mr::row_layout(rows.at(0).schema()), options);
  mr::Encoder out;
  out.raw(writer.header());
  for (const Row& row : rows) {
    out.byte('\n');
    writer.write(&row, out);
  }
  return std::string(out.view());
}

const Schema kSale{{"item_name", Kind::string}, {"price", Kind::float64}, {"day", Kind::date}};
const Schema kPair{{"a", FieldType::optional(Kind::string)}, {"b", FieldType::optional(Kind::string)}};

TEST_CASE("csv-spectrum" * doctest::skip(!support::has_shared_data())) {
  const auto folder = support::shared_data() / "csv-spectrum";
  int files = 0;
  for (const auto& entry : std::filesystem::directory_iterator(folder / "csvs")) {
    CAPTURE(entry.path());
    const auto expected = mr::parse_json<std::vector<std::map<std::string, std::string>>>(
        support::read_file(folder / "json" / entry.path().filename().replace_extension("json")));
    std::vector<mr::Field> fields;
    for (const auto& [name, text] : expected.at(0)) fields.push_back({name, Kind::string});
    const auto rows = read_rows(support::read_file(entry.path()), Schema(fields));
    REQUIRE(rows.size() == expected.size());
    for (size_t i = 0; i < rows.size(); ++i) {
      for (const auto& [name, text] : expected[i]) CHECK(rows[i].get<std::string>(name) == text);
    }
    ++files;
  }
  CHECK(files == 11);
}

TEST_CASE("random values survive CSV") {
  std::mt19937_64 random(2);
  std::vector<Row> mixed;
  std::vector<Row> pairs{Row(kPair, {"a", "b"})};
  std::vector<Row> singles;
  for (int round = 0; round < 1000; ++round) {
    const auto text = [&] { return random() % 4 == 0 ? mr::Value() : awkward_text(random); };
    if (round < 200) mixed.push_back(mr::to_row(random_mixed(random)));
    pairs.emplace_back(kPair, std::vector{text(), text()});
    singles.emplace_back(Schema{{"=a", FieldType::optional(Kind::string)}}, std::vector{text()});
  }
  for (const auto* rows : {&mixed, &pairs, &singles}) {
    const Schema& schema = rows->front().schema();
    for (const char separator : {',', ';', '\t', '|'}) CHECK(read_rows(written(*rows, {separator}), schema) == *rows);
    for (const CsvOptions& options : {CsvOptions{':'}, CsvOptions{' '}, CsvOptions{.guard_formulas = false}}) {
      CHECK(read_rows(written(*rows, options), schema, options) == *rows);
    }
  }
}

TEST_CASE("records end in the same places however the bytes arrive") {
  std::mt19937_64 random(3);
  const auto framing = mr::csv::framing('\0');
  for (int round = 0; round < 300; ++round) {
    mr::Encoder file;
    for (auto size = random() % 200; size > 0; --size) file.byte("\"\"\",a \r\n"[random() % 8]);
    file.byte('a');
    const std::string_view bytes = file.view();

    std::vector<size_t> expected;
    enum { starting, bare, quoted, closed } state = starting;
    for (size_t at = 0; at < bytes.size(); ++at) {
      const char byte = bytes[at];
      if (state == quoted) {
        state = byte == '"' ? closed : quoted;
      } else if (byte == ',' || byte == '\r' || byte == '\n') {
        if (byte != ',' && bytes.substr(at, 2) != "\r\n") expected.push_back(at + 1);
        state = starting;
      } else if (byte != ' ' || state != starting) {
        state = byte == '"' && state != bare ? quoted : bare;
      }
    }

    std::vector<size_t> ends;
    mr::Framing::Scan scan;
    for (size_t size = 0; size <= bytes.size(); ++size) {
      while (const auto found = framing->find_next(bytes.substr(0, size), scan)) ends.push_back(found->end);
    }
    CHECK(ends == expected);
    CHECK(framing->find_last(bytes, scan = {}) == (expected.empty() ? 0 : expected.back()));
    CHECK(records_of(bytes).size() == expected.size() + 1);
  }
}

TEST_CASE("a file reads the same however it was saved") {
  const std::string expected =
      R"({"item_name":"5\" nail","price":1234.5,"day":"2024-01-31"}{"item_name":"pen","price":1.125,"day":"2024-02-01"})";
  for (const char* file : {
           "item_name,price,day\n5\" nail,1234.5,2024-01-31\npen,1.125,2024-02-01",
           "Day,note,PRICE,Item Name\r\n1/31/2024,,\"1,234.50\",\"5\"\" nail\"\r\n2/1/2024,\"a\r\nb\",1.125,pen\r\n",
           "sep=;\nSales, 2024;;\n;;\nitemName;price;day\n5\" nail;1.234,5;31.01.2024\n;;\n\npen;1,125;01.02.2024\n",
           "item_name\tprice\tday\r5\" nail\t1 234,5\t31/01/2024\rpen\t1,125\t01/02/2024\r",
           "item_name|price|day|\n5\" nail|1'234.5|31 Jan 2024|\nitem_name|price|day|\npen|1.125|20240201|\n",
           "item_name, price, day\n \"5\"\" nail\" , 1.2345E3, 2024-01-31 00:00:00\n pen , +1.125, \"Feb 1, 2024\"\n",
       }) {
    CHECK(outcome(file, kSale) == expected);
  }
  CHECK(outcome("ИМЯ\nx", {{"имя", Kind::string}}) == R"({"имя":"x"})");
  CHECK(outcome("x,y\n", kPair, {.header = false}) == R"({"a":"x","b":"y"})");
  CHECK(outcome("b\n\"\"", kPair, {.allow_missing_columns = true}) == R"({"a":null,"b":""})");
  CHECK(outcome("n,m\n\"1,234\",N/A", {{"n", Kind::int32}, {"m", FieldType::optional(Kind::int32)}}) ==
        R"({"n":1234,"m":null})");
  CHECK(outcome("\"a\",\"b\"\n\"\",\"\"\n\"x\",\"\"", kPair) == R"({"a":"x","b":null})");
  CHECK(outcome("", kSale).empty());
}

TEST_CASE("what is in doubt is refused, with its cause") {
  const std::pair<const char*, const char*> cases[] = {
      {"item_name,prise,day\n",
       R"(the header has no column "price" among "item_name", "prise", "day"; did you mean "prise"?)"},
      {"item_name,price,day,price\n", R"(the header has more than one column for "price")"},
      {"item_name,price,day\npen,1,01/02/2024",
       R"(field "day": "01/02/2024" could have the day or the month first; set date_order)"},
      {"item_name;price;day\npen;1.234;2024-01-31",
       R"(field "price": "1.234" could have a decimal mark or a thousands separator; set decimal_mark)"},
      {"item_name,price,day\npen,$1,2024-01-31", R"(field "price": "$1" is not a number)"},
      {"item_name,price,day\npen,,2024-01-31", R"(field "price": it is empty, and is not optional)"},
      {"item_name,price,day\npen,1", "expected 3 cells, found 2"},
      {"item_name,price,day\npen, red,1,2024-01-31",
       "expected 3 cells, found 4; a cell that holds the separator needs quotes"},
      {"item_name,price,day\n\"pen,1,2024-01-31\n", "a quote is not closed"},
      {"item_name,price,day\n\"5\" nail\",1,2024-01-31",
       "text follows a closing quote; a quote within quotes must be doubled"},
  };
  for (const auto& [file, message] : cases) CHECK(outcome(file, kSale) == message);
  CHECK(outcome("a\nx", kPair).find("allow_missing_columns") != std::string::npos);
  CHECK(outcome("id\n1.23457E+11", {{"id", Kind::int64}}).ends_with("write every digit"));
  CHECK(outcome("id\n1.000", {{"id", Kind::int64}}).ends_with("set decimal_mark"));
  CHECK(outcome("x;y\n1.5;", {{"x", Kind::float64}}, {.decimal_mark = ','}).find("decimal comma") != std::string::npos);
}

TEST_CASE("text stays text in a spreadsheet, and numbers stay numbers") {
  const Schema schema{{"text", Kind::string}, {"number", Kind::int32}};
  std::vector<Row> rows;
  for (const char* text : {"=1+1", "@SUM(A1)", "-2+3", "'=x", "-5", "'tis"})
    rows.emplace_back(schema, std::vector<mr::Value>{text, -1});
  CHECK(written(rows) == "text,number\n\"'=1+1\",-1\n\"'@SUM(A1)\",-1\n\"'-2+3\",-1\n\"''=x\",-1\n-5,-1\n'tis,-1");
  CHECK(read_rows(written(rows), schema) == rows);
}

}  // namespace

TEST_CASE("records that are split many at once have the cells and faults that each has alone") {
  const std::array<std::string_view, 6> cells{"", "word", "\"a,b\"", "\"two\r\nlines\"", " \"x\"\"y\" ", "5\" nail"};
  const std::array<std::string_view, 7> slips{",", "\"", ";\"", "\n", "\r", "\"x\"y", "\r\n"};
  const auto outcome_of = [](mr::csv::Splitter& splitter, std::string_view record) {
    if (const char* const fault = splitter.split(record, ',')) return std::string(fault);
    std::string text;
    for (size_t i = 0; i < splitter.size(); ++i)
      (text += splitter.cell(i).text) += splitter.cell(i).is_quoted ? 'Q' : '|';
    return text;
  };
  for (unsigned seed = 0; seed < 400; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    const size_t width = 1 + (random() % 4);
    const size_t lines = 2 + (random() % (seed % 4 == 0 ? 600 : 6));
    mr::Encoder file;
    for (size_t cell = 1; cell <= width * lines; ++cell) {
      if (random() % (width * lines) < seed % 3) file.raw(slips.at(random() % slips.size()));
      file.raw(cells.at(random() % cells.size()));
      if (cell % width != 0) file.byte(',');
      if (cell % width == 0) file.raw(random() % 2 == 0 ? "\n" : "\r\n");
    }
    const std::vector<std::string_view> records = records_of(file.view());
    mr::csv::Splitter alone;
    mr::csv::Splitter together;
    together.expect(records, width);
    CHECK(std::all_of(records.begin(), records.end(), [&](std::string_view record) {
      return outcome_of(together, record) == outcome_of(alone, record);
    }));
  }
}
