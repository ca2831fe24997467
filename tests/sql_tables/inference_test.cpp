#include <millrace/connectors/tables/inference.hpp>

#include "sql_tables/folder.hpp"

namespace {

std::string table_of(const std::string& name, const std::string& contents) {
  return Folder(name, contents).table("SELECT * FROM '$" + name + "'");
}

/// The type and the values of a CSV column with these cells.
std::string column_of(const std::vector<std::string>& cells, const std::string& separator = ",") {
  std::string text = "id" + separator + "v\n";
  for (const std::string& cell : cells) text += '1' + separator + '"' + cell + "\"\n";
  return Folder("t.csv", text).table("SELECT v FROM '$t.csv'");
}

/// Too long to be sampled whole, with `odd` on line 12,001, where the sample does not look.
std::string long_file(const std::string& header, const std::string& usual, const std::string& odd) {
  std::string text = header;
  for (int line = header.empty() ? 1 : 2; line <= 64'000; ++line) text += (line == 12'001 ? odd : usual) + '\n';
  return text;
}

constexpr const char* kAccessLine =
    R"(203.0.113.7 - ann [31/Jan/2024:13:05:09 +0100] "GET /a?b=1 HTTP/1.1" 200 512 "-" "curl/8.5.0")";

TEST_CASE("a CSV column gets the narrowest type that keeps its values") {
  CHECK(column_of({"1", "-2", "", "NA"}) == "v BIGINT\n1\n-2\nNULL\nNULL\n");
  CHECK(column_of({"1", "2.5", "1e3", "NaN"}) == "v DOUBLE\n1\n2.5\n1000\nNaN\n");
  CHECK(column_of({"TRUE", "false"}) == "v BOOLEAN\ntrue\nfalse\n");
  CHECK(column_of({"1,234", "12"}) == "v BIGINT\n1234\n12\n");
  CHECK(column_of({"1.234,5", "2"}, ";") == "v DOUBLE\n1234.5\n2\n");
  CHECK(column_of({"2024-01-31", "1 Feb 2024"}) == "v DATE\n2024-01-31\n2024-02-01\n");
  CHECK(column_of({"01/02/2024", "13/02/2024"}) == "v DATE\n2024-02-01\n2024-02-13\n");
  CHECK(column_of({"01/02/2024", "02/13/2024"}) == "v DATE\n2024-01-02\n2024-02-13\n");
  CHECK(column_of({"2024-01-31", "2024-01-31 13:05:09.5+01:00"}) ==
        "v TIMESTAMP\n2024-01-31T00:00:00Z\n2024-01-31T12:05:09.500Z\n");
  CHECK(column_of({"13:05:09", "1:05 PM"}) == "v TIME\n13:05:09\n13:05:00\n");
}

TEST_CASE("what a type would change stays text") {
  const std::vector<std::vector<std::string>> columns{{"12345", "01234"},
                                                      {"1", "12345678901234567890"},
                                                      {"0.5", "12345678901234567"},
                                                      {"+4930123456"},
                                                      {"555 123 456"},
                                                      {"192.168.100.200"},
                                                      {"1", "x"},
                                                      {"1", "true"},
                                                      {"yes", "no"},
                                                      {"Nan"},
                                                      {"NA", "None"},
                                                      {"1.5", "2,5"},
                                                      {"13/01/2024", "01/13/2024"},
                                                      {"1/31/24"},
                                                      {"2024.1.3"},
                                                      {"2:10"},
                                                      {"$5"}};
  for (const std::vector<std::string>& cells : columns) {
    std::string expected = "v VARCHAR\n";
    for (const std::string& cell : cells) expected += cell + '\n';
    CHECK(column_of(cells) == expected);
  }
}

TEST_CASE("an ambiguous date or number is refused, with the property that settles it") {
  const Folder folder("t.csv", "day;price;id\n01/02/2024;1.234;7\n");
  CHECK(folder.rows("SELECT id FROM '$t.csv'") == "7\n");
  CHECK_SAYS(folder.error("SELECT \"day\" FROM '$t.csv'"), R"(TBLPROPERTIES '{"date_order": "day_first"}')");
  CHECK_SAYS(folder.error("SELECT price FROM '$t.csv'"), "t.csv:2: field \"price\": \"1.234\" could have");
  CHECK(folder.rows(R"(CREATE EXTERNAL TABLE t TYPE text LOCATION '$t.csv'
                       TBLPROPERTIES '{"date_order": "month_first", "decimal_mark": ","}'; SELECT * FROM t)") ==
        "2024-01-02|1234|7\n");
  CHECK_SAYS(Folder("t.tsv", "a\tb\n1,234\tx\n").error("SELECT a FROM '$t.tsv'"), "set decimal_mark");
}

TEST_CASE("CSV as people save it gives the same table") {
  for (const std::string text : {
           "item,price\npen,1.5\nink,20\n",
           "\xEF\xBB\xBFitem,price\r\npen,1.5\r\n\r\nink,20",
           "item;price\npen;1,5\nink;20\n",
           "item\tprice\npen\t1.5\nink\t20\n",
           "item, price\npen, 1.5\nink, 20\n",
           "\"item\",\"price\"\n\"pen\",\"1.5\"\n\"ink\",\"20\"\n",
           "Prices\nOf 2024\nIn euros\n\nitem,price\npen,1.5\nink,20\n",
           "Prices,\n,\nitem,price\npen,1.5\n,\nink,20\n",
           "Prices, as of today\nitem;price\npen;1,5\nink;20\n",
           "sep=;\nitem;price\npen;1.5\nink;20\n",
           "item,price,,\npen,1.5,,\nink,20,,\n",
           "item,price\npen,1.5\nitem,price\nink,20\n",
       }) {
    CAPTURE(text);
    for (const std::string name : {"t.csv", "t.txt"}) {
      CHECK(table_of(name, text) == "item VARCHAR, price DOUBLE\npen|1.5\nink|20\n");
    }
  }
}

TEST_CASE("headers that are missing, odd or alone") {
  CHECK(table_of("t.csv", "a,1\nb,2\n") == "column1 VARCHAR, column2 BIGINT\na|1\nb|2\n");
  CHECK(table_of("t.csv", "a,\nb,2\nc,3\n") == "a VARCHAR, column2 BIGINT\nb|2\nc|3\n");
  CHECK(table_of("t.csv", "a,1,\nb,2,3\n") == "column1 VARCHAR, column2 BIGINT, column3 BIGINT\na|1|NULL\nb|2|3\n");
  CHECK(table_of("t.csv", ",a,a,a_2\n0,1,2,3\n") == "column1 BIGINT, a BIGINT, a_3 BIGINT, a_2 BIGINT\n0|1|2|3\n");
  CHECK(table_of("t.csv", "land,2023,2024\nfr,1,2\n") == "land VARCHAR, 2023 BIGINT, 2024 BIGINT\nfr|1|2\n");
  CHECK(table_of("t.csv", "Made,2024-01-31,\na,b,c\nx,1,2\n") == "a VARCHAR, b BIGINT, c BIGINT\nx|1|2\n");
  CHECK(table_of("t.csv", "price\n1,5\n2,5\n") == "price DOUBLE\n1.5\n2.5\n");
  CHECK(table_of("t.csv", "tags\na|b\nc|d\n") == "tags VARCHAR\na|b\nc|d\n");
  CHECK(table_of("t.csv", "a,b\n") == "a VARCHAR, b VARCHAR\n");
  CHECK(Folder("t.csv", "").rows("SELECT COUNT(*) FROM '$t.csv'") == "0\n");
  CHECK_SAYS(Folder("t.csv", "a,b\n1,2,3\n4,5,6\n").error("SELECT * FROM '$t.csv'"), "t.csv:2: expected 2 cells");
  CHECK_SAYS(Folder("t.csv", "a,b\nx,y,z\nu,v,w\n").error("SELECT * FROM '$t.csv'"), "t.csv:2: expected 2 cells");
}

TEST_CASE("JSON gives rows, arrays and maps, and text where values are mixed") {
  CHECK(
      table_of("t", R"({"a":1,"u":{"id":"007","at":"2024-01-31"},"t":[1,2.5],"m":1,"e":{},"n":null})"
                    "\n"
                    R"({"m":{"x":[1]},"u":null,"t":[],"b":true,"big":12345678901234567890})") ==
      "a BIGINT, u ROW<id VARCHAR, at DATE>, t ARRAY<DOUBLE>, m VARCHAR, e VARCHAR, n VARCHAR, b BOOLEAN, big VARCHAR\n"
      R"(1|{"id":"007","at":"2024-01-31"}|[1,2.5]|1|{}|NULL|NULL|NULL)"
      "\n"
      R"(NULL|NULL|[]|{"x":[1]}|NULL|NULL|true|12345678901234567890)"
      "\n");
  std::string counts;
  for (int i = 0; i < 300; ++i) counts += R"({"c":{"k)" + std::to_string(i) + "\":1}}\n";
  CHECK(table_of("t.json", counts).starts_with("c MAP<VARCHAR, BIGINT>\n{\"k0\":1}\n"));
  CHECK(table_of("t.json", "{\"a\":" + std::string(100, '[') + std::string(100, ']') + "}")
            .starts_with("a ARRAY<ARRAY<"));
  CHECK_SAYS(Folder("t", "[\n  {\"a\": 1}\n]\n").error("SELECT * FROM '$t'"), "one object on each line");
}

TEST_CASE("logs are known by their lines") {
  CHECK(table_of("t", kAccessLine) ==
        "host VARCHAR, ident VARCHAR, user VARCHAR, ts TIMESTAMP, method VARCHAR, path VARCHAR, protocol VARCHAR, "
        "status INTEGER, bytes BIGINT, referer VARCHAR, agent VARCHAR\n"
        "203.0.113.7|NULL|ann|2024-01-31T12:05:09Z|GET|/a?b=1|HTTP/1.1|200|512|NULL|curl/8.5.0\n");
  CHECK(Folder("t", "Jan 31 13:05:09 web1 sshd[8]: hello, you\n").rows("SELECT app, message FROM '$t'") ==
        "sshd|hello, you\n");
  CHECK(table_of("t", "level=info took=1.5 msg=\"a b\"\nlevel=warn n=2\n") ==
        "level VARCHAR, took DOUBLE, msg VARCHAR, n BIGINT\ninfo|1.5|a b|NULL\nwarn|NULL|NULL|2\n");
  for (const std::string text : {"1\n2\n", "Well, well\nOh, my\n", "2024-01-31 13:05:09,123 INFO up\n"}) {
    CHECK(table_of("t", text) == "line VARCHAR\n" + text);
  }
}

TEST_CASE("a later value that does not fit is refused, with its place and how to declare the type") {
  for (const std::string odd : {"1.5", "007", "+4930123456", "x", "12345678901234567890"}) {
    const Folder folder("t.csv", long_file("id,note\n", "1,some padding", odd + ",z"));
    const std::string message = folder.error("SELECT SUM(id) FROM '$t.csv'");
    CHECK_SAYS(message, "t.csv:12001: field \"id\": \"" + odd + '"');
    CHECK_SAYS(message, "CREATE EXTERNAL TABLE t (\"id\" VARCHAR, ...) TYPE text LOCATION '");
    CHECK(folder.rows("CREATE EXTERNAL TABLE t (id VARCHAR) TYPE text LOCATION '$t.csv';"
                      "SELECT id FROM t WHERE id <> '1'") == odd + '\n');
  }
  for (const std::string odd : {R"({"id":"7"})", R"({"id":[7]})", R"({"ok":1})", R"({"x":12345678901234567})"}) {
    const Folder folder("t.json", long_file("", R"({"id":1,"ok":true,"x":0.5})", odd));
    CHECK_SAYS(folder.error("SELECT * FROM '$t.json' WHERE id = 2"), "t.json:12001: field");
  }
}

TEST_CASE("SELECT * does not lose a key or a column that the sample lacked") {
  const Folder folder("t.json", long_file("", R"({"a":1,"u":{"b":2}})", R"({"a":1,"u":{"b":2,"c":3},"z":null})"));
  CHECK_SAYS(folder.error("SELECT * FROM '$t.json'"), "t.json:12001: field \"u.c\": the table has no such column");
  CHECK(folder.rows("SELECT SUM(a), SUM(t.u.b) FROM '$t.json' AS t") == "64000|128000\n");
  folder.add("t.log", long_file("", "level=info at=somewhere", "level=info why=x"));
  CHECK_SAYS(folder.error("SELECT * FROM '$t.log'"), "t.log:12001: field \"why\"");

  for (int i = 10; i < 40; ++i) folder.add(std::to_string(i) + ".csv", i == 11 ? "a,b,c\n1,2,3\n" : "a,b\n1,2\n");
  CHECK_SAYS(folder.error("SELECT * FROM '$*.csv'"), "11.csv:2: field \"c\"");
  CHECK(folder.rows("SELECT SUM(b) FROM '$*.csv'") == "60\n");
}

TEST_CASE("the sample has later places and several files") {
  const Folder folder("t.csv", long_file("id,note\n", "1,some padding", "1,z") + "2.5,z\n");
  CHECK(folder.table("SELECT MAX(id) AS m FROM '$t.csv'") == "m DOUBLE\n2.5\n");
  folder.add("a1.csv", "id,name\n1,x\n");
  folder.add("a2.csv", "Name;ID;extra\ny;2.5;z\n");
  CHECK(folder.table("SELECT * FROM '$a*.csv'") == "id DOUBLE, name VARCHAR, extra VARCHAR\n1|x|NULL\n2.5|y|z\n");
}

TEST_CASE("messages have a shape too, which survives a checkpoint") {
  const auto shape_of = [](const std::vector<std::string_view>& records) {
    const auto shape = mr::tables::TextShape::decode(mr::tables::infer_shape(records, {}).encode());
    return std::string(name_of(shape.format)) + ' ' + to_string(mr::sql::Type::row(shape.columns));
  };
  CHECK(shape_of({"{\n \"a\": [{\"b\": 1}]\n}", "{\"c\":\"x\"}"}) == "json ROW<a ARRAY<ROW<b BIGINT>>, c VARCHAR>");
  CHECK(shape_of({"a,b", "c,d"}) == "csv ROW<column1 VARCHAR, column2 VARCHAR>");
  CHECK(shape_of({"hello"}) == "lines ROW<line VARCHAR>");
}

}  // namespace
