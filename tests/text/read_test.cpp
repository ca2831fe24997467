#include "fixture.hpp"
#include "support/collect.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fstream>
#include <thread>

using support::collect;
using support::run;
using support::write_file;
namespace TextIO = mr::TextIO;

namespace {

std::string gzipped(std::string_view text) {
  std::string bytes;
  mr::compress_member(mr::Compression::gzip, text, bytes);
  return bytes;
}

void append(const std::string& path, std::string_view text) { std::ofstream(path, std::ios::app) << text; }

/// The places and bytes of the records that `read` rejects, in the order of their lines.
std::map<int, std::string> rejects_of(const TextIO::Read& read, Lines& good) {
  mr::Pipeline p({.threads = 4, .log_level = mr::LogLevel::off});
  const auto [lines, dead] = p | mr::with_dead_letters(read);
  const auto got = collect(lines);
  const auto rejects = collect(dead);
  run(p);
  good = got.sorted();
  std::map<int, std::string> by_line;
  for (const mr::Reject& reject : rejects.values()) {
    by_line[std::stoi(reject.origin.substr(reject.origin.rfind(':') + 1))] += reject.record.data;
  }
  return by_line;
}

struct Following {
  explicit Following(const TextIO::Read& read) : lines(collect(p | read.follow())), job(p.run()) {}

  void expect(const Lines& expected) const {
    await([&] { return lines.values().size() >= expected.size() || job.state() != mr::JobState::running; });
    CHECK(lines.values() == expected);
  }
  Lines drain() const {
    job.drain();
    CHECK(job.wait_until_finish() == mr::JobState::done);
    return lines.values();
  }

  mr::Pipeline p{{.threads = 1, .log_level = mr::LogLevel::off}};
  support::Collected<std::string> lines;
  mr::PipelineResult job;
};

}  // namespace

TEST_CASE("the manual's example") {
  const support::TempDir dir;
  write_file(dir / "a.log", "time level\n1 ERROR\n2 INFO\n");
  write_file(dir / "b.log.gz", gzipped("time level\n3 INFO\n"));
  const std::string input = dir / "*.{log,gz}";
  const std::string output = dir / "out/errors";
  mr::Pipeline p;
  const auto lines = p | mr::TextIO::read(input).with_skip_header_lines(1);
  const auto errors = lines | mr::Filter([](std::string_view line) { return line.ends_with("ERROR"); });
  errors | mr::TextIO::write(output).with_suffix(".txt");
  p.run().wait_until_finish();
  CHECK(files_in(dir / "out") == Files{{"errors-00000-of-00001.txt", "1 ERROR\n"}});
}

TEST_CASE("files are read in order, less their headers, however the job runs") {
  const support::TempDir dir;
  const std::string text = numbered_lines(3000);
  write_file(dir / "a", "\xEF\xBB\xBFtitle\r\n\r\n" + text);
  write_file(dir / "b", "");
  write_file(dir / "c", gzipped("title\n\n" + text));
  write_file(dir / "d", "title\n\nlast");
  const auto read = TextIO::read(dir / "*").with_skip_header_lines(2);
  for (const mr::PipelineOptions& options : support::hard_ways()) {
    for (const size_t size : {5, 100, 1 << 20}) {
      CHECK(read_through(read.with_limits({.chunk_size = size}), options) == text + text + "last\n");
    }
  }
}

TEST_CASE("delimiters, encodings and raw bytes") {
  const support::TempDir dir;
  write_file(dir / "in", "caf\xE9||a\nb||");
  const auto read = TextIO::read(dir / "in").with_delimiter("||");
  CHECK(read_through(read.with_encoding("latin1")) == "café\na\nb\n");
  CHECK(read_through(read.as_bytes()) == "caf\xE9\na\nb\n");
  CHECK_THROWS_WITH_AS(read_through(read.with_encoding("klingon")), Contains("unknown encoding"), mr::GraphError);
  CHECK_THROWS_WITH_AS(read_through(read.with_delimiter("")), Contains("delimiter is empty"), mr::GraphError);
}

TEST_CASE("read_all reads what each element matches, with its timestamp") {
  const support::TempDir dir;
  write_file(dir / "a1", "1\n");
  write_file(dir / "a2.gz", gzipped("2\n"));
  write_file(dir / "b", "3\n");
  const auto five = mr::Timestamp::from_millis(5);
  mr::Pipeline p;
  p | mr::Create<std::string>{dir / "a*", dir / "b", dir / "none*"} |
      mr::WithTimestamps([&](std::string_view) { return five; }) | TextIO::read_all() |
      mr::Filter([](std::string_view line) { return line != "1" && line != "3"; }) |
      mr::WindowInto(mr::FixedWindows::of(mr::Duration(5))) | TextIO::write(dir / "out/").with_windowed_writes();
  const auto all = collect(p | mr::Create<std::string>{dir / "a*", dir / "b"} | TextIO::read_all());
  run(p);
  CHECK(all.sorted() == Lines{"1", "2", "3"});
  CHECK(files_in(dir / "out") ==
        Files{{"1970-01-01T00:00:00.005Z-1970-01-01T00:00:00.010Z-pane-0-last-00000-of-00001", "2\n"}});
}

TEST_CASE("input that cannot be read fails the job, naming it") {
  const support::TempDir dir;
  write_file(dir / "cut.gz", gzipped(numbered_lines(1000)).substr(0, 500));
  const auto fails = [&](const std::string& name, const char* cause) {
    CHECK_THROWS_WITH_AS(read_through(TextIO::read(dir / name)), Contains(cause), mr::JobError);
  };
  write_file(dir / "stub.bz2", "BZh91");
  fails("stub.bz2", "its bzip2 data is truncated");
  fails("missing", "missing: No such file");
  fails("*.txt", "no file matches");
  fails("", "it is a directory");
  fails("cut.gz", "cut.gz past byte 500: its gzip data is truncated");
}

TEST_CASE("a bad line is named by its number, in parallel and compressed reads alike") {
  const support::TempDir dir;
  std::string text = "header\r\n";
  std::map<int, std::string> bad;
  for (int line = 2; line < 3000; ++line) {
    const std::string bytes = line % 500 == 0 ? std::string(line / 5, 'x') : (line % 7 == 0 ? "caf\xE9" : "café");
    if (bytes != "café") bad[line] = bytes;
    text += bytes + "\r\n";
  }
  write_file(dir / "plain", text);
  write_file(dir / "packed", gzipped(text));
  for (const char* name : {"plain", "packed"}) {
    for (const size_t size : {7, 333, 1 << 20}) {
      const auto read = TextIO::read(dir / name).with_skip_header_lines(1).with_limits({size, 99});
      Lines good;
      CHECK(rejects_of(read, good) == bad);
      CHECK(good == Lines(2998 - bad.size(), "café"));
      CHECK_THROWS_WITH(read_through(read, {.threads = 1}),
                        Contains((name + std::string(":7: the line is not valid UTF-8")).c_str()));
    }
  }
}

TEST_CASE("an error further down names the line") {
  const support::TempDir dir;
  write_file(dir / "in", numbered_lines(200'000));
  mr::Pipeline p({.threads = 2});
  p | TextIO::read(dir / "in") | mr::Filter([](std::string_view line) {
    if (line == "187654") throw mr::BadRecord("unlucky");
    return true;
  });
  CHECK_THROWS_WITH_AS(run(p), Contains("in:187655: unlucky"), mr::JobError);
}

TEST_CASE("a line may have 64 MiB and no more") {
  const support::TempDir dir;
  const std::string longest(size_t{64} << 20, 'x');
  write_file(dir / "in", "a\n" + longest + "\r\nb\n");
  CHECK((read_through(TextIO::read(dir / "in")) == "a\n" + longest + "\nb\n"));
  write_file(dir / "in", "a\n" + longest + "x\nb\n");
  CHECK_THROWS_WITH(read_through(TextIO::read(dir / "in")),
                    Contains("in:2: the line is longer than the limit of 64 MiB"));
}

TEST_CASE("a FIFO is read to its end, and so is a file that claims to be empty") {
  const support::TempDir dir;
  const std::string text = numbered_lines(300'000);
  REQUIRE(mkfifo((dir / "fifo").c_str(), 0600) == 0);
  const std::jthread writer([&] { write_file(dir / "fifo", text); });
  CHECK((read_through(TextIO::read(dir / "fifo")) == text));
  CHECK(read_through(TextIO::read("/proc/self/comm")) == "test_text\n");
}

TEST_CASE("standard input is followed, drained, and left blocking") {
  int ends[2];
  REQUIRE(pipe(ends) == 0);
  const mr::Descriptor from(ends[0]);
  const mr::Descriptor to(ends[1]);
  const Redirect input(STDIN_FILENO, from.get());
  const Following following(TextIO::read("-"));
  REQUIRE(write(to.get(), "a\nb", 3) == 3);
  following.expect({"a"});
  CHECK((fcntl(STDIN_FILENO, F_GETFL) & O_NONBLOCK) == 0);
  REQUIRE(write(to.get(), "c\nd", 3) == 3);
  CHECK(following.drain() == Lines{"a", "bc", "d"});
}

TEST_CASE("following a file") {
  const support::TempDir dir;
  const std::string log = dir / "log";
  write_file(log, "header\none\ntw");
  const Following following(TextIO::read(log).with_skip_header_lines(1));
  following.expect({"one"});

  SUBCASE("holds half a line until the rest comes, or the job drains") {
    append(log, "o\r");
    append(log, "\nthree\nfo");
    following.expect({"one", "two", "three"});
    append(log, "ur\nfive");
    CHECK(following.drain() == Lines{"one", "two", "three", "four", "five"});
  }
  SUBCASE("starts again when it is truncated") {
    write_file(log, "header\nx\n");
    following.expect({"one", "tw", "x"});
  }
  SUBCASE("starts again when it is overwritten with more") {
    std::fstream(log) << "HEADER\nthis is longer\n";
    following.expect({"one", "tw", "this is longer"});
  }
  SUBCASE("finishes a renamed file before the one that takes its place") {
    std::filesystem::rename(log, dir / "log.1");
    write_file(log, "");
    append(dir / "log.1", "o\n");
    following.expect({"one", "two"});
    append(dir / "log.1", "three\n");
    append(log, "header\nfour\n");
    following.expect({"one", "two", "three", "four"});
    append(log, "five\n");
    following.expect({"one", "two", "three", "four", "five"});
  }
  SUBCASE("drains both a removed file and its successor") {
    append(log, "o\n");
    std::filesystem::remove(log);
    write_file(log, "header\nthree\n");
    CHECK(following.drain() == Lines{"one", "two", "three"});
  }
}

TEST_CASE("a drain that comes at once still reads the whole file") {
  const support::TempDir dir;
  write_file(dir / "log", numbered_lines(100'000));
  CHECK(Following(TextIO::read(dir / "log")).drain().size() == 100'000);
}
