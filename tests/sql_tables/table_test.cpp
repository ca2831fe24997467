#include "sql_tables/folder.hpp"

namespace {

std::string create(const std::string& columns, const std::string& name, const std::string& properties = "") {
  return "CREATE EXTERNAL TABLE t " + columns + " TYPE text LOCATION '$" + name + "'" +
         (properties.empty() ? "" : " TBLPROPERTIES '" + properties + "'") + ';';
}

std::string declared(const std::string& columns, const std::string& contents, const std::string& properties = "") {
  return Folder("in", contents).rows(create(columns, "in", properties) + "SELECT * FROM t");
}

TEST_CASE("declared CSV columns go by a header if there is one, and else by position") {
  const std::string columns = "(id INTEGER, name VARCHAR)";
  CHECK(declared(columns, "1,a\n2,name\n") == "1|a\n2|name\n");
  CHECK(declared(columns, "1\ta\n", R"({"format": "TDF"})") == "1|a\n");
  CHECK(declared(columns, "1;a\n", R"({"format": "csv"})") == "1|a\n");
  CHECK(declared(columns, "Title\n\nName,other,ID\na,x,1\n", R"({"csvformat": "Excel"})") == "1|a\n");
  CHECK(declared(columns, "1:id\n", R"({"separator": ":", "header": false})") == "1|id\n");
  CHECK(declared(columns, "id\n1\n", R"({"allow_missing_columns": true})") == "1|NULL\n");
  CHECK(declared("(word VARCHAR)", "a\nword\nb\n") == "a\nword\nb\n");
  CHECK_SAYS(Folder("in", "id,nmae\n1,a\n").error(create(columns, "in") + "SELECT * FROM t"), "did you mean \"nmae\"");
}

TEST_CASE("declared columns of the other formats") {
  CHECK(declared("(userId DECIMAL(5, 2), u ROW<City VARCHAR>, raw VARCHAR)",
                 R"({"user_id":"1.5","u":{"city":"x","y":1},"raw":{"a": [1]},"more":1})") ==
        R"(1.50|{"City":"x"}|{"a": [1]})"
        "\n");
  CHECK(declared("(text VARCHAR)", "a,b\n\n\"c\n", R"({"format": "lines"})") == "a,b\n\n\"c\n");
  CHECK(declared("(STATUS BIGINT, path VARCHAR)", R"(h - - [31/Jan/2024:13:05:09 +0000] "GET /a HTTP/1.1" 404 -)") ==
        "404|/a\n");
  CHECK(declared("", "12 ms to db\n", R"j({"regex": "(?<ms>\\d+) ms to (?<what>.*)"})j") == "12|db\n");
  CHECK(declared("(t VARCHAR)", "t\ncaf\xE9\n", R"({"encoding": "windows-1252"})") == "caf\xC3\xA9\n");
}

TEST_CASE("properties say how times are read") {
  const std::string paris = R"({"time_zone": "Europe/Paris", "year": 2020})";
  CHECK(declared("", "ts,n\n2024-07-01 12:00:00,1\n2024-07-01T12:00:00Z,2\n", paris) ==
        "2024-07-01T10:00:00Z|1\n2024-07-01T12:00:00Z|2\n");
  CHECK(declared("", R"({"ts":"2024-01-01T12:00:00"})", paris) == "2024-01-01T11:00:00Z\n");
  CHECK(declared("(ts TIMESTAMP)", "Jan 31 13:05:09 web1 sshd[8]: hi\n", paris) == "2020-01-31T12:05:09Z\n");
  CHECK(declared("(ts TIMESTAMP)", R"({"ts":1500})", R"({"epoch_unit": "ms"})") == "1970-01-01T00:00:01.500Z\n");
}

TEST_CASE("wrong definitions are refused") {
  const Folder folder("in", "1,2\n");
  const auto error = [&](const std::string& properties) {
    return folder.error(create("(a INTEGER, b INTEGER)", "in", properties) + "SELECT * FROM t");
  };
  CHECK_SAYS(error(R"({"seperator": ";"})"), "did you mean \"separator\"");
  CHECK_SAYS(error(R"({"format": "jsno"})"), "did you mean \"json\"");
  CHECK_SAYS(error(R"({"csvformat": "MySQL"})"), "is none of TDF");
  CHECK_SAYS(error(R"({"format": "lines"})"), "exactly one column");
  CHECK_SAYS(error(R"({"format": "regex"})"), "needs the property \"regex\"");
  CHECK_SAYS(error(R"({"format": "access"})"), "none of the log's columns");
  CHECK_SAYS(error(R"({"time_zone": "Paris"})"), "no time zone \"Paris\"");
  CHECK_SAYS(error("format=csv"), "a JSON object");
  CHECK_SAYS(folder.error("SELECT * FROM '$absent.csv'"), "absent.csv");
  folder.add("wide", std::string("\xFF\xFE"
                                 "a\0,\0b\0",
                                 8));
  CHECK_SAYS(folder.error("SELECT * FROM '$wide'"), "\"encoding\": \"UTF-16\"");
}

TEST_CASE("NOT NULL is checked, and a dead-letter file takes the lines that do not fit") {
  const Folder folder("in.json", "{\"a\":1}\n{\"a\":null}\nnonsense\n{\"a\":2}\n");
  CHECK_SAYS(folder.error(create("(a INTEGER NOT NULL)", "in.json") + "SELECT * FROM t"), "in.json:2: field \"a\"");
  CHECK(folder.rows(create("(a INTEGER NOT NULL)", "in.json", R"({"deadLetterFile": "$bad.txt"})") +
                    "SELECT SUM(x.a * y.a) FROM t AS x, t AS y") == "9\n");
  CHECK(folder.read("bad.txt") == "{\"a\":null}\nnonsense\n");
}

TEST_CASE("INSERT INTO writes the file that is named, and it reads back") {
  const Folder folder("in.jsonl", R"({"n":1,"s":"=1+1","ts":"2024-01-31T13:05:09Z"})"
                                  "\n"
                                  R"({"n":null,"s":"a,\"b\"\n","ts":null})"
                                  "\n");
  for (const std::string name :
       {"out.csv", "out.tsv", "out.jsonl", "out.csv.gz", "out.ndjson.zst", "new/out.dat", "part"}) {
    CAPTURE(name);
    folder.run("INSERT INTO '$" + name + "' SELECT * FROM '$in.jsonl'");
    CHECK(folder.table("SELECT * FROM '$" + name + "'") == folder.table("SELECT * FROM '$in.jsonl'"));
  }
  CHECK(folder.read("out.csv") == "n,s,ts\n1,\"'=1+1\",2024-01-31T13:05:09Z\n,\"a,\"\"b\"\"\n\",\n");
  CHECK(folder.read("part-00000-of-00001") == folder.read("out.csv"));
  CHECK(folder.read("out.tsv").starts_with("n\ts\tts\n"));
  CHECK(folder.read("out.jsonl") == folder.read("in.jsonl"));
  CHECK(folder.read("out.csv.gz").starts_with("\x1F\x8B"));
}

TEST_CASE("a declared table at a prefix is written as Beam writes it") {
  const Folder folder;
  CHECK(folder.rows(create("(a INTEGER, b VARCHAR)", "out") + "INSERT INTO t VALUES (1, 'x'); SELECT * FROM t") ==
        "1|x\n");
  CHECK(folder.read("out-00000-of-00001") == "1,x\n");
  folder.run(create("(line VARCHAR)", "out.txt", R"({"format": "lines"})") + "INSERT INTO t VALUES ('a,\"b')");
  CHECK(folder.read("out.txt") == "a,\"b\n");
}

TEST_CASE("an updating result is written as a changelog") {
  const Folder folder;
  support::SqlSetup setup;
  setup.options.checkpoint_dir = folder.path("job");
  setup.catalog.tables["s"] = support::stream_table("SELECT * FROM (VALUES ('a'), ('a')) AS v(k)");
  folder.run("INSERT INTO '$out.csv' SELECT k, COUNT(*) AS n FROM s GROUP BY k", setup);
  CHECK(folder.table("SELECT * FROM '$out.csv'") == "op VARCHAR, k VARCHAR, n BIGINT\n+I|a|1\n-U|a|1\n+U|a|2\n");
}

TEST_CASE("tables give the same rows the hard way") {
  const Folder folder;
  std::string csv = "k,v\n";
  std::string json;
  for (int i = 0; i < 2000; ++i) {
    csv += "\"k\"\"" + std::to_string(i % 2) + "\"," + std::to_string(i) + '\n';
    json += R"({"k":"k\")" + std::to_string(i % 2) + R"(","v":)" + std::to_string(i) + "}\n";
  }
  folder.add("t.csv", csv);
  folder.add("t.json", json);
  for (const std::string name : {"t.csv", "t.json"}) {
    for (const mr::PipelineOptions& way : support::hard_sql_ways()) {
      CHECK(folder.run("SELECT k, SUM(v) FROM '$" + name + "' GROUP BY k", {.options = way}).sorted() ==
            support::Lines{"k\"0|999000", "k\"1|1000000"});
    }
  }
}

}  // namespace
