// Files as the workers of a distributed runner read and write them. tests/services has real runners.

#include <millrace/connectors/formats/csv_io.hpp>
#include <millrace/engine/testing/test_stream.hpp>

#include "fixture.hpp"
#include "support/as_workers.hpp"
#include "support/collect.hpp"

#include <fmt/format.h>

using namespace std::chrono_literals;
using support::DistributedPipeline;
using support::write_file;
namespace TextIO = mr::TextIO;

namespace {

struct Remark {
  int64_t id = 0;
  std::string text;
};
BOOST_DESCRIBE_STRUCT(Remark, (), (id, text))

Lines sorted(Lines lines) {
  std::sort(lines.begin(), lines.end());
  return lines;
}

Lines numbers(int count) {
  Lines lines;
  for (int i = 0; i < count; ++i) lines.push_back(std::to_string(i));
  return lines;
}

Lines names_in(const support::TempDir& folder) {
  Lines names;
  for (const auto& [name, contents] : files_in(folder.path())) names.push_back(name);
  return names;
}

Lines read_all(const TextIO::Read& read) {
  mr::Pipeline p;
  const auto got = support::collect(p | read);
  support::run(p);
  return got.sorted();
}

/// The times of files come from a coarse clock.
void await_next_file_time() {
  const support::TempDir folder;
  const auto now = std::filesystem::file_time_type::clock::now();
  await([&] {
    write_file(folder / "probe", "x");
    return std::filesystem::last_write_time(folder / "probe") > now;
  });
}

mr::Timestamp second(int64_t count) { return mr::Timestamp::from_millis(count * 1000); }

const std::string kFirst = "w1970-01-01T00:00:00.000Z-1970-01-01T00:00:10.000Z";
const std::string kSecond = "w1970-01-01T00:00:10.000Z-1970-01-01T00:00:20.000Z";

}  // namespace

TEST_CASE("workers read each line once, wherever files are cut") {
  size_t parts = 0;
  size_t split_off = 0;
  for (uint32_t seed = 0; seed < 60; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    const support::TempDir folder;
    const std::optional<std::string> delimiter =
        std::array<std::optional<std::string>, 4>{{{}, {}, "<>", "||"}}[seed % 4];
    const size_t header = random() % 3 == 0 ? random() % 40 : 0;
    Lines expected;
    for (size_t file = 0, count = 1 + (random() % 4); file < count; ++file) {
      std::string text = random() % 2 == 0 ? "\xEF\xBB\xBF" : "";
      for (size_t line = 0, lines = random() % 300; line < lines; ++line) {
        const std::string record =
            fmt::format("{}.{}{}", file, line, std::string(random() % (line % 50 ? 9 : 200), 'x'));
        if (line >= header) expected.push_back(record);
        text += record;
        if (line + 1 < lines || random() % 2 == 0)
          text += delimiter.value_or(std::array{"\n", "\r\n", "\r"}[random() % 3]);
      }
      // A file's name need not say that it is compressed.
      std::string bytes;
      mr::compress_member(random() % 6 == 0 ? mr::Compression::zstd : mr::Compression::none, text, bytes);
      write_file(folder / std::to_string(file), bytes);
    }
    auto read =
        TextIO::read(folder / "*").with_skip_header_lines(header).with_limits({.chunk_size = 5 + (random() % 40)});
    DistributedPipeline p({.threads = 1});
    const auto got = support::collect(p | (delimiter ? read.with_delimiter(*delimiter) : read));
    DistributedPipeline::Cuts cuts{.workers = 1 + (random() % 6), .seed = seed};
    p.divide_sources(cuts);
    support::run(p);
    REQUIRE(got.sorted() == sorted(expected));
    parts += cuts.parts;
    split_off += cuts.split_off;
  }
  CHECK(parts > 300);
  CHECK(split_off > 300);
}

TEST_CASE("workers share a CSV file whose cells hold line ends") {
  const support::TempDir folder;
  std::string text = "A title\nid,text\n";
  Lines expected;
  for (int id = 0; id < 500; ++id) {
    expected.push_back(fmt::format("{}:a\n{},b\n", id, id));
    text += fmt::format("{},\"a\n{},b\n\"\r\n", id, id);
  }
  write_file(folder / "in.csv", text);
  for (uint32_t workers = 1; workers < 8; ++workers) {
    DistributedPipeline p({.threads = 1});
    const auto got =
        support::collect(p | mr::CsvIO::read<Remark>(folder / "in.csv").with_limits({.chunk_size = 33}) |
                         mr::Map([](const Remark& row) { return fmt::format("{}:{}", row.id, row.text); }));
    DistributedPipeline::Cuts cuts{.workers = workers, .seed = workers};
    p.divide_sources(cuts);
    support::run(p);
    CHECK(cuts.parts == workers);
    CHECK(got.sorted() == sorted(expected));
  }
}

TEST_CASE("a worker names the line of a bad record, and rejects a long one once") {
  const support::TempDir folder;
  write_file(folder / "in", numbered_lines(3000) + "\xFF\n" + numbered_lines(100));
  DistributedPipeline p({.threads = 1});
  p | TextIO::read(folder / "in").with_limits({.chunk_size = 64});
  DistributedPipeline::Cuts cuts{.workers = 3, .seed = 1};
  p.divide_sources(cuts);
  CHECK_THROWS_WITH(support::run(p), Contains("in:3001"));

  for (const int before : {0, 100}) {
    write_file(folder / "in", numbered_lines(before) + std::string(5000, 'x') + "\n" + numbered_lines(100));
    DistributedPipeline q({.threads = 1});
    const auto [lines, rejects] =
        q | mr::with_dead_letters(TextIO::read(folder / "in").with_limits({.chunk_size = 16, .max_record_size = 100}));
    const auto good = support::collect(lines);
    const auto bad = support::collect(rejects | mr::Map([](const mr::Reject& reject) { return reject.record.data; }));
    cuts.seed.reset();
    q.divide_sources(cuts);
    support::run(q);
    CHECK(good.values().size() == before + 100);
    CHECK(fmt::format("{}", fmt::join(bad.values(), "")) == std::string(5000, 'x'));
  }
}

TEST_CASE("what only one process can read or write is refused by name") {
  DistributedPipeline p;
  CHECK_THROWS_WITH(p | mr::named("In", TextIO::read("-")),
                    Contains("In/ReadFiles: the workers of a distributed runner cannot read standard input"));
  CHECK_THROWS_WITH(p | mr::named("In", TextIO::read("log").follow()), Contains("cannot follow files"));
  CHECK_THROWS_WITH(p | mr::Create({"a"}) | mr::named("Out", TextIO::write("-")),
                    Contains("Out: the workers of a distributed runner cannot write to standard output"));
}

TEST_CASE("workers write the files that the embedded engine writes, however often a step is attempted") {
  for (const size_t shards : {1, 3}) {
    for (const char* suffix : {".txt", ".gz"}) {
      for (const int count : {0, 5000}) {
        const support::TempDir folder;
        write_file(folder / (std::string("out-00003-of-00004") + suffix), "stale");
        write_file(folder / fmt::format("out-00000-of-0000{}{}", shards, suffix), "old");
        DistributedPipeline p;
        p | mr::Create<std::string>(numbers(count)) |
            TextIO::write(folder / "out").with_num_shards(shards).with_suffix(suffix).with_header("head");
        for (const char* step : {"/JoinPieces", "/Publish"}) p.attempt_twice(step);
        await_next_file_time();
        support::run(p);

        Lines names;
        Lines lines = numbers(count);
        for (size_t shard = 0; shard < shards; ++shard) {
          names.push_back(fmt::format("out-0000{}-of-0000{}{}", shard, shards, suffix));
          CHECK(read_through(TextIO::read(folder / names.back())).starts_with("head\n"));
          lines.emplace_back("head");
        }
        CHECK(names_in(folder) == names);
        CHECK(read_all(TextIO::read(folder / "out*")) == sorted(lines));
      }
    }
  }
}

TEST_CASE("two attempts of a whole write may run at once") {
  const support::TempDir folder;
  DistributedPipeline p({.threads = 1});
  p | mr::Create<std::string>(numbers(2000)) | TextIO::write(folder / "out").without_sharding();
  await_next_file_time();
  for (int round = 0; round < 10; ++round) {
    std::filesystem::remove(folder / "out");
    for (const mr::PipelineResult& attempt : {p.run(), p.run()}) attempt.wait_until_finish();
    REQUIRE(files_in(folder.path()) == Files{{"out", numbered_lines(2000)}});
  }
}

TEST_CASE("a write that fails leaves the output alone, and the next removes what it staged") {
  const support::TempDir folder;
  write_file(folder / "out", "old\n");
  const auto write = TextIO::write(folder / "out").without_sharding();
  DistributedPipeline failing({.threads = 1, .log_level = mr::LogLevel::off});
  failing | mr::Create({"new"}) | write;
  // The job fails when the write's pieces are staged, and before they are published.
  const auto group = std::ranges::find(failing.graph().transforms, "TextIO.Write/GroupByKey", &mr::TransformNode::name);
  mr::PCollection<mr::KV<mr::Bytes, mr::Bytes>>({failing.begin().builder(), group->inputs[0]}) |
      mr::ParDo([](const mr::KV<mr::Bytes, mr::Bytes>& note) {
        if (!note.value.data.empty()) throw mr::Error("it fails");
      });
  CHECK_THROWS(support::run(failing));
  CHECK(support::read_file(folder / "out") == "old\n");
  CHECK(names_in(folder).size() == 2);

  DistributedPipeline p;
  p | mr::Create({"new"}) | write;
  support::run(p);
  CHECK(files_in(folder.path()) == Files{{"out", "new\n"}});
}

TEST_CASE("workers write the windows of finite input") {
  const support::TempDir folder;
  write_file(folder / (kFirst + "-pane-1-late-00000-of-00001"), "stale");
  DistributedPipeline p({.threads = 1});
  p | mr::Create({"1", "12", "2"}) |
      mr::WithTimestamps([](std::string_view line) { return second(std::stoi(std::string(line))); }) |
      mr::WindowInto(mr::FixedWindows::of(10s)) | TextIO::write(folder / "w").with_windowed_writes();
  support::run(p);
  CHECK(files_in(folder.path()) ==
        Files{{kFirst + "-pane-0-last-00000-of-00001", "1\n2\n"}, {kSecond + "-pane-0-last-00000-of-00001", "12\n"}});
}

TEST_CASE("workers write endless input by window and pane, or by time") {
  const support::TempDir folder;
  const support::TempDir job;
  DistributedPipeline p({.threads = 2, .checkpoint_dir = job / "job", .log_level = mr::LogLevel::error});
  mr::TestStream<std::string> stream;
  stream.add_element("b", second(1)).add_element("a", second(2)).advance_watermark_to(second(11));
  stream.advance_processing_time(61s).add_element("c", second(12));
  const mr::WindowInto windows(mr::FixedWindows::of(10s));
  const auto write = TextIO::write(folder / "w").with_header("h");
  const std::string only = "-00000-of-00001";
  Files expected;

  SUBCASE("a window that is written again keeps its file, and an earlier run's stays") {
    write_file(folder / (kSecond + "-pane-0-last" + only), "h\nc\n");
    p | stream | windows | write.with_windowed_writes();
    p.attempt_twice("/WritePanes");
    await_next_file_time();
    expected = {{kFirst + "-pane-0-last" + only, "h\na\nb\n"},
                {kSecond + "-pane-0-last" + only, "h\nc\n"},
                {kSecond + "-pane-1-last" + only, "h\nc\n"}};
  }
  SUBCASE("a late pane holds only what is new") {
    p | stream.add_element("d", second(3)) | windows.with_allowed_lateness(1h).accumulating_fired_panes() |
        write.with_windowed_writes();
    expected = {{kFirst + "-pane-0" + only, "h\nb\na\n"},
                {kFirst + "-pane-1-late" + only, "h\nd\n"},
                {kSecond + "-pane-0-last" + only, "h\nc\n"}};
  }
  SUBCASE("files roll by time and by size") {
    p | stream | write.with_roll_size(2);
    expected = {{"w-at-19700101T000101.000Z" + only, "h\nb\n"},
                {"w-at-19700101T000101.001Z" + only, "h\na\n"},
                {"w-at-19700101T000101.002Z" + only, "h\nc\n"}};
  }
  support::run(p);
  CHECK(files_in(folder.path()) == expected);
}
