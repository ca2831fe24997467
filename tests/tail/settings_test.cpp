#include <millrace/connectors/formats/csv_io.hpp>

#include "fixture.hpp"

namespace TextIO = mr::TextIO;
using doctest::Contains;
using namespace std::chrono_literals;

namespace {

struct Sale {
  std::string item;
  int64_t count = 0;

  auto operator<=>(const Sale&) const = default;
};
BOOST_DESCRIBE_STRUCT(Sale, (), (item, count))

}  // namespace

TEST_CASE("the manual's example") {
  Logs logs;
  logs.write("app.log", "2024-01-31 started\n2024-01-31 failed\n  at main\n");
  logs.write("debug.log", "2024-01-31 noise\n");
  const std::string pattern = logs.path("*.log");
  mr::Pipeline p({.threads = 1});
  const auto read = mr::TextIO::read(pattern).follow().excluding({"debug*"});
  const auto records = p | read.with_multiline(R"(^\d{4}-\d\d-\d\d)").with_origin();
  const auto got = support::collect(records);
  const mr::PipelineResult job = p.run();
  job.drain();
  job.wait_until_finish();
  CHECK(got.values() == std::vector<mr::FileLine>{{logs.path("app.log"), 0, "2024-01-31 started"},
                                                  {logs.path("app.log"), 19, "2024-01-31 failed\n  at main"}});
}

TEST_CASE("a finite read gives each record's file and offset, and leaves out what is excluded") {
  Logs logs;
  logs.write("a", "\xEF\xBB\xBFx\r\nyy\nz");
  logs.write("b.gz", gzipped("1\n2\n"));
  logs.write("c.tmp", "no\n");
  mr::Pipeline p;
  const auto read = TextIO::read(logs.path("*")).excluding({"*.{tmp,bak}"}).with_limits({.chunk_size = 2});
  const auto got = support::collect(p | read.with_origin());
  support::run(p);
  const std::string a = logs.path("a");
  const std::string b = logs.path("b.gz");
  CHECK(got.sorted() == std::vector<mr::FileLine>{{a, 3, "x"}, {a, 6, "yy"}, {a, 9, "z"}, {b, 0, "1"}, {b, 2, "2"}});
}

TEST_CASE("files and folders may appear later") {
  for (const char* pattern : {"new/a.log", "new/*.log", "**/*.log"}) {
    Logs logs;
    logs.follow(pattern);
    await([&] { return !logs.warnings().empty(); });
    CHECK(logs.warnings()[0].starts_with("no file matches"));
    logs.write("new/a.log", "a\n");
    logs.expect({"a"});
  }
}

TEST_CASE("rotated files of before the first start are read, oldest first, only if the pattern names them") {
  for (const bool is_wide : {false, true}) {
    Logs logs;
    logs.write("app.log.2.gz", gzipped("0\n"));
    logs.write("app.log.1", "1\n");
    logs.write("app.log", "2\n");
    logs.follow(is_wide ? "app.log*" : "app.log");
    CHECK(logs.drain() == lines_of(is_wide ? 0 : 2, 3));
    logs.rename("app.log.2.gz", "app.log.3.gz");
    logs.rename("app.log.1", "app.log.2");
    logs.compress("app.log.2");
    logs.start();
    CHECK(logs.drain() == lines_of(is_wide ? 0 : 2, 3));
  }
}

TEST_CASE("from_end leaves out only what is there at the first start") {
  Logs logs;
  logs.write("a.log", "header\n" + text_of(0, 5000) + "ha");
  logs.write("a.log.1", "header\nold\n");
  logs.follow(TextIO::read(logs.path("*")).from_end().with_skip_header_lines(1).with_limits({.chunk_size = 100}));
  CHECK(logs.drain().empty());
  logs.append("a.log", "lf\n");
  logs.write("b.log", "header\nnew\n");
  logs.start();
  Lines lines = logs.drain();
  std::sort(lines.begin(), lines.end());
  CHECK(lines == Lines{"half", "new"});

  mr::Pipeline p;
  CHECK_THROWS_WITH(p | TextIO::read("log").from_end(), Contains("needs follow()"));
}

TEST_CASE("a job tails neither its output nor its own folder") {
  Logs logs;
  logs.write("app.log", "a\n");
  mr::PipelineOptions options{.log_level = mr::LogLevel::off};
  options.checkpoint_dir = logs.path("job");
  for (const size_t expected : {1, 0}) {
    mr::Pipeline p(options);
    const auto lines = p | TextIO::read(logs.path("**")).follow();
    const auto got = support::collect(lines);
    lines | TextIO::write(logs.path("./app"));
    const mr::PipelineResult job = p.run();
    job.drain();
    job.wait_until_finish();
    CHECK(got.values().size() == expected);
    CHECK(job.rejects().bad == 0);
  }
}

TEST_CASE("a resumed file keeps its CSV header, and each generation has its own") {
  Logs logs;
  const auto drained = [&] {
    mr::Pipeline p(logs.options);
    const auto got = support::collect(p | mr::CsvIO::read<Sale>(logs.path("sales.csv")).follow());
    const mr::PipelineResult job = p.run();
    job.drain();
    job.wait_until_finish();
    return got.values();
  };
  logs.options.threads = 1;
  logs.options.log_level = mr::LogLevel::off;
  logs.write("sales.csv", "count,item\n1,nail\n2,\"two\n");
  CHECK(drained() == std::vector<Sale>{{"nail", 1}});
  logs.append("sales.csv", "lines\"\n");
  logs.rename("sales.csv", "sales.csv.1");
  logs.write("sales.csv", "item,count\nbolt,3\n");
  CHECK(drained() == std::vector<Sale>{{"two\nlines", 2}, {"bolt", 3}});
}

TEST_CASE("a file in another encoding is resumed") {
  Logs logs;
  logs.write("app.log", "caf\xE9\n");
  logs.follow(TextIO::read(logs.path("app.log")).with_encoding("latin1"));
  CHECK(logs.drain() == Lines{"café"});
  logs.append("app.log", "th\xE9\n");
  logs.start();
  CHECK(logs.drain() == Lines{"café", "thé"});
}

TEST_CASE("each log has a watermark, which holds through its rotated files") {
  Logs logs;
  logs.write("ahead.log", text_of(4000, 5000));
  logs.write("behind.log.1", text_of(0, 2000));
  logs.write("behind.log", text_of(2000, 5000));
  logs.write("empty.log", "");
  mr::Pipeline p({.threads = 2, .log_level = mr::LogLevel::off});
  const auto time_of = [](std::string_view line) { return mr::Timestamp::from_millis(std::stoi(std::string(line))); };
  const auto counts =
      support::collect(p | TextIO::read(logs.path("*")).follow().with_limits({.chunk_size = 16}) |
                       mr::WithTimestamps(time_of).with_max_delay(0ms) | mr::WindowInto(mr::FixedWindows::of(1s)) |
                       mr::Count::globally().without_defaults());
  const mr::PipelineResult job = p.run();
  await([&] { return counts.values().size() >= 4; });
  job.drain();
  job.wait_until_finish();
  CHECK(counts.sorted() == std::vector<int64_t>{1000, 1000, 1000, 1000, 2000});
}

TEST_CASE("a finite read does not resume in a file that has changed") {
  Logs logs;
  logs.write("in", text_of(0, 50'000));
  mr::Pipeline p(support::with_restarts({.threads = 1}));
  const auto got = support::collect(p | TextIO::read(logs.path("in")).with_limits({.chunk_size = 1}));
  while (got.values().empty()) REQUIRE(p.run().wait_until_finish() == mr::JobState::stopped);
  logs.write("in", text_of(1, 50'000));
  CHECK_THROWS_WITH(support::run(p), Contains("it has changed since the checkpoint"));
}
