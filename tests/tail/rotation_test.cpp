// F1 to F14 are ways in which log shippers are known to have lost or repeated lines.

#include "fixture.hpp"

#include <sys/stat.h>

#include <atomic>
#include <fstream>
#include <random>

namespace fs = std::filesystem;
namespace TextIO = mr::TextIO;

namespace {

Lines sorted(Lines lines) {
  std::sort(lines.begin(), lines.end());
  return lines;
}

ino_t inode_of(const std::string& path) {
  struct stat status{};
  REQUIRE(stat(path.c_str(), &status) == 0);
  return status.st_ino;
}

}  // namespace

TEST_CASE("F1: a file that is renamed and removed during a burst is read to its end, before its successor") {
  Logs logs;
  logs.options.threads = 1;
  logs.write("app.log", text_of(0, 5000));
  logs.on_line = [&](std::string_view line) {
    if (line != "10") return;
    logs.rename("app.log", "app.log.1");
    logs.append("app.log.1", text_of(5000, 5010));
    logs.remove("app.log.1");
    logs.write("app.log", text_of(5010, 5020));
  };
  logs.follow(TextIO::read(logs.path("app.log")).with_limits({.chunk_size = 100}));
  logs.expect(lines_of(0, 5020));
}

TEST_CASE("F2: a renamed file that still matches is not read again") {
  for (const char* name : {"app.log.1", "app-2024-01-31.log", "other"}) {
    Logs logs;
    logs.write("app.log", text_of(0, 3));
    logs.follow("*");
    logs.expect(lines_of(0, 3));
    logs.rename("app.log", name);
    logs.append(name, text_of(3, 5));
    logs.write("app.log", text_of(5, 7));
    CHECK(logs.drain() == lines_of(0, 7));
  }
}

TEST_CASE("F3: rotations while the job is down lose and repeat nothing") {
  for (const char* pattern : {"app.log", "*.log", "app.log*"}) {
    CAPTURE(pattern);
    Logs logs;
    logs.write("app.log", text_of(0, 3));
    logs.follow(pattern);
    logs.expect(lines_of(0, 3));
    logs.stop();
    logs.append("app.log", text_of(3, 6));
    logs.rename("app.log", "app.log.10");
    logs.compress("app.log.10");
    logs.write("app.log.9", text_of(6, 9));
    logs.compress("app.log.9");
    logs.write("app.log.1", text_of(9, 12));
    logs.write("app.log", text_of(12, 15));
    logs.start();
    CHECK(logs.drain() == lines_of(0, 15));
    logs.start();
    CHECK(logs.drain() == lines_of(0, 15));
    CHECK(logs.warnings().empty());
  }
}

TEST_CASE("F3: so do rotations that put the date before the extension") {
  Logs logs;
  logs.write("app.log", text_of(0, 3));
  logs.follow("app.log");
  logs.expect(lines_of(0, 3));
  logs.stop();
  logs.append("app.log", text_of(3, 6));
  logs.rename("app.log", "app-2024-01-30.log");
  logs.compress("app-2024-01-30.log");
  logs.write("app-2024-01-31.log", text_of(6, 9));
  logs.write("app-2.log", "another log\n");
  logs.write("app.log", text_of(9, 12));
  logs.start();
  CHECK(logs.drain() == lines_of(0, 12));
}

TEST_CASE("F3: a rotated file that is removed while the job is down is reported") {
  Logs logs;
  logs.write("app.log", "a\n");
  logs.follow("app.log");
  logs.expect({"a"});
  logs.stop();
  logs.write("next", "c\n");
  logs.append("app.log", "b\n");
  logs.rename("next", "app.log");
  logs.start();
  CHECK(logs.drain() == Lines{"a", "c"});
  CHECK(logs.counter("lost_files") == 1);
  REQUIRE(logs.warnings().size() == 1);
  CHECK(logs.warnings()[0].ends_with("what it had after byte 2 is lost"));
}

TEST_CASE("F4: after copytruncate the unread rest comes from the copy") {
  for (const char* pattern : {"app.log", "app.log*"}) {
    Logs logs;
    logs.write("app.log", text_of(0, 5));
    logs.follow(pattern);
    logs.expect(lines_of(0, 5));
    logs.stop();
    logs.append("app.log", text_of(5, 8));
    logs.copy("app.log", "app.log.1");
    logs.write("app.log", "8\n");
    logs.start();
    CHECK(logs.drain() == lines_of(0, 9));
    CHECK(logs.counter("truncations") == 1);
    CHECK(logs.counter("lost_files") == 0);
  }
}

TEST_CASE("F4: a copy is not read beside its original, nor when it has less than was read") {
  Logs logs;
  logs.write("app.log", text_of(0, 5));
  logs.copy("app.log", "app.log.1");
  logs.append("app.log", text_of(5, 8));
  logs.follow("*");
  logs.expect(lines_of(0, 8));
  logs.write("app.log", "8\n");
  CHECK(logs.drain() == lines_of(0, 9));
}

TEST_CASE("F4: copytruncate in the middle of a backlog that is read in parallel") {
  Logs logs;
  logs.options.threads = 4;
  logs.write("app.log", text_of(0, 20'000));
  logs.on_line = [&](std::string_view line) {
    if (line != "1000") return;
    logs.copy("app.log", "app.log.1");
    logs.write("app.log", text_of(20'000, 20'010));
  };
  logs.follow(TextIO::read(logs.path("app.log")).with_limits({.chunk_size = 64}));
  logs.await_count(20'010);
  CHECK(sorted(logs.drain()) == sorted(lines_of(0, 20'010)));
}

TEST_CASE("F5: a file that was truncated and has grown past the old offset is read from its start") {
  Logs logs;
  const std::string header = std::string(2000, '#') + "\n";
  logs.write("app.log", header + text_of(0, 5));
  logs.follow(TextIO::read(logs.path("app.log")).with_skip_header_lines(1));
  logs.expect(lines_of(0, 5));
  std::fstream(logs.path("app.log")) << header + text_of(5, 20);
  logs.expect(lines_of(0, 20));
  logs.stop();
  logs.write("app.log", header + text_of(20, 60));
  logs.start();
  CHECK(logs.drain() == lines_of(0, 60));
}

TEST_CASE("F6: the hole that a writer leaves after a truncation is skipped and counted") {
  constexpr int kHole = 5'000'000;
  Logs logs;
  logs.write("app.log", "a\n");
  logs.follow("app.log");
  logs.expect({"a"});
  std::ofstream(logs.path("app.log")).seekp(kHole) << "b\nc\n";
  logs.expect({"a", "b", "c"});
  CHECK(logs.counter("hole_bytes") == kHole);
  logs.stop();
  logs.append("app.log", "d\n");
  logs.start();
  CHECK(logs.drain() == Lines{"a", "b", "c", "d"});
}

TEST_CASE("F7: a new file with an old one's inode is read from its start") {
  Logs logs;
  logs.write("a.log", text_of(0, 5));
  logs.follow("*.log");
  logs.expect(lines_of(0, 5));
  logs.stop();
  const ino_t inode = inode_of(logs.path("a.log"));
  logs.rename("a.log", "b.log");
  logs.write("b.log", text_of(5, 20));
  REQUIRE(inode_of(logs.path("b.log")) == inode);
  logs.start();
  CHECK(logs.drain() == lines_of(0, 20));
}

TEST_CASE("F8: files with the same header, or the same few bytes, are each read") {
  Logs logs;
  const std::string header(3000, '#');
  for (const char* name : {"a.log", "b.log"}) logs.write(name, header + "\n");
  for (const char* name : {"c.log", "d.log"}) logs.write(name, "x\n");
  logs.follow("*.log");
  logs.await_count(4);
  logs.stop();
  logs.append("b.log", "b\n");
  logs.append("d.log", "d\n");
  logs.start();
  CHECK(sorted(logs.drain()) == Lines{header, header, "b", "d", "x", "x"});
}

TEST_CASE("F9: half a line is held, also over a drain and a restart, until its file is rotated away") {
  Logs logs;
  logs.write("app.log", "one\ntw");
  logs.follow("app.log");
  CHECK(logs.drain() == Lines{"one"});
  logs.append("app.log", "o\nthr");
  logs.start();
  logs.expect({"one", "two"});
  logs.append("app.log", "ee");
  logs.rename("app.log", "app.log.1");
  logs.write("app.log", "four\n");
  logs.expect({"one", "two", "three", "four"});
  logs.stop();
  logs.start();
  CHECK(logs.drain().size() == 4);
}

TEST_CASE("F10: a rotated file that is being compressed is not read twice") {
  Logs logs;
  logs.write("app.log", text_of(0, 2000));
  logs.follow("*");
  logs.await_count(2000);
  logs.rename("app.log", "app.log.1");
  logs.write("app.log.1.gz", gzipped(text_of(0, 2000)).substr(0, 1500));
  logs.write("app.log", "2000\n");
  logs.await_count(2001);
  logs.compress("app.log.1");
  logs.append("app.log", "2001\n");
  CHECK(logs.drain() == lines_of(0, 2002));
  logs.start();
  CHECK(logs.drain() == lines_of(0, 2002));
  CHECK(logs.warnings().empty());
}

TEST_CASE("F10: a half-written gzip file is resumed, also after a restart") {
  Logs logs;
  const std::string packed = gzipped(text_of(0, 5000));
  logs.write("a.gz", packed.substr(0, 3000));
  logs.follow("*.gz");
  logs.await_count(1);
  logs.stop();
  const size_t before = logs.lines().size();
  logs.append("a.gz", packed.substr(3000, 3000));
  logs.start();
  logs.await_count(before + 1);
  logs.append("a.gz", packed.substr(6000));
  logs.expect(lines_of(0, 5000));
}

TEST_CASE("F10: a corrupt gzip file is reported, and the others are read") {
  Logs logs;
  std::string packed = gzipped(text_of(0, 5000));
  packed[packed.size() - 6] ^= 1;
  logs.write("a.gz", packed);
  logs.write("b.gz", gzipped("b\n"));
  logs.follow("*.gz");
  const Lines lines = logs.drain();
  CHECK(std::count(lines.begin(), lines.end(), "b") == 1);
  CHECK(logs.counter("lost_files") + logs.counter("unreadable_files") == 1);
}

TEST_CASE("F11: a link is followed when its target rotates and when it is repointed") {
  Logs logs;
  logs.write("pods/a/0.log", "0\n");
  logs.write("pods/b/0.log", "5\n");
  fs::create_symlink("pods/a/0.log", logs.path("app.log"));
  logs.follow("*.log");
  logs.expect({"0"});
  logs.stop();
  logs.append("pods/a/0.log", "1\n");
  logs.rename("pods/a/0.log", "pods/a/0.log.20240131-120000");
  logs.write("pods/a/0.log.20240131-130000", "2\n");
  logs.write("pods/a/0.log", "3\n");
  logs.start();
  logs.expect(lines_of(0, 4));
  logs.append("pods/a/0.log", "4\n");
  fs::create_symlink("pods/b/0.log", logs.path("next"));
  logs.rename("next", "app.log");
  logs.expect(lines_of(0, 6));
}

TEST_CASE("F11: a link and its target are one file, and a linked folder may be repointed") {
  Logs logs;
  logs.write("v1/a.log", "0\n");
  logs.write("v2/a.log", "1\n");
  fs::create_symlink("a.log", logs.path("v1/current.log"));
  fs::create_symlink("v1", logs.path("logs"));
  logs.follow("logs/*.log");
  logs.expect({"0"});
  fs::create_symlink("v2", logs.path("next"));
  logs.rename("next", "logs");
  logs.expect({"0", "1"});
}

TEST_CASE("F12: an over-long line is rejected alone, also when the job stops in the middle of it") {
  Logs logs;
  logs.write("app.log", "a\n" + std::string(500, 'x'));
  logs.follow(TextIO::read(logs.path("app.log")).with_limits({.chunk_size = 1000, .max_record_size = 100}));
  await([&] { return logs.job().rejects().bad > 0; });
  logs.stop();
  logs.append("app.log", "its end\nb\n");
  logs.start();
  CHECK(logs.drain() == Lines{"a", "b"});
}

TEST_CASE("F13: multi-line records are whole however they are read, and the last one does not wait for ever") {
  Lines records;
  std::string text;
  for (int i = 0; i < 50; ++i) {
    records.push_back(std::to_string(i) + " failed");
    for (int frame = 0; frame < i % 7; ++frame) records.back() += "\n  at frame";
    text += records.back() + "\n";
  }
  for (const size_t size : {3, 50, 1 << 20}) {
    Logs logs;
    logs.write("app.log", text);
    const auto read = TextIO::read(logs.path("app.log")).with_limits({.chunk_size = size});
    logs.follow(read.with_multiline(R"(^\d)", std::chrono::milliseconds(0)));
    logs.expect(records);

    mr::Pipeline p({.threads = 1});
    const auto finite = support::collect(p | read.with_multiline(R"(^\d)"));
    support::run(p);
    CHECK(finite.values() == records);
  }
}

TEST_CASE("F13: a multi-line record that is held at a checkpoint is read again from its first line") {
  Logs logs;
  logs.write("app.log", "1 a\n2 b\n  c\n");
  logs.follow(TextIO::read(logs.path("app.log")).with_multiline(R"(^\d)", std::chrono::hours(1)));
  logs.expect({"1 a"});
  logs.stop();
  logs.append("app.log", "  d\n3 e\n");
  logs.start();
  CHECK(logs.drain() == Lines{"1 a", "2 b\n  c\n  d", "3 e"});
}

TEST_CASE("F14: thousands of files are read through a few descriptors") {
  constexpr int kFiles = 2000;
  Logs logs;
  logs.options.threads = 1;
  std::atomic<size_t> most = 0;
  logs.on_line = [&](std::string_view line) {
    if (line.ends_with("00")) most = std::max(most.load(), logs.open_files());
  };
  for (int i = 0; i < kFiles; ++i) logs.write(std::to_string(i) + ".log", text_of(i, i + 1));
  logs.follow(TextIO::read(logs.path("*.log")).with_max_open_files(8));
  logs.await_count(kFiles);
  for (int i = 0; i < kFiles; ++i) logs.append(std::to_string(i) + ".log", text_of(kFiles + i, kFiles + i + 1));
  logs.await_count(size_t{2} * kFiles);
  CHECK(sorted(logs.drain()) == sorted(lines_of(0, 2 * kFiles)));
  CHECK(most > 0);
  CHECK(most <= 9);
}

TEST_CASE("F14: a backlog does not starve other files, and a removed file is closed once it is read") {
  Logs logs;
  logs.options.threads = 1;
  logs.write("a.log", text_of(0, 1000));
  logs.write("b.log", "b\n");
  logs.follow(TextIO::read(logs.path("*.log")).with_limits({.chunk_size = 64}));
  logs.await_count(1001);
  const Lines lines = logs.lines();
  CHECK(std::find(lines.begin(), lines.end(), "b") - lines.begin() < 100);
  CHECK(logs.open_files() == 2);
  logs.remove("a.log");
  await([&] { return logs.open_files() == 1; });
  CHECK(logs.warnings().empty());
}

TEST_CASE("any mix of writes, rotations and restarts gives every line once") {
  const int seeds = std::getenv("MILLRACE_LONG") != nullptr ? 400 : 24;
  for (int seed = 0; seed < seeds; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    const bool copies = (seed & 1) != 0;
    const bool compresses = (seed & 2) != 0;
    Logs logs;
    logs.options.threads = 1;
    logs.write("app.log", "0\n");
    const auto read = TextIO::read(logs.path((seed & 4) != 0 ? "*" : "app.log"));
    logs.follow(read.with_limits({.chunk_size = size_t{16} << (random() % 8)}));
    logs.expect({"0"});
    int written = 1;
    int rotated = 0;
    bool is_running = true;
    const auto name_of = [&](int age) { return "app.log." + std::to_string(age) + (compresses ? ".gz" : ""); };
    for (int step = 0; step < 40; ++step) {
      const auto action = random() % 6;
      if (action == 0) {
        is_running ? logs.stop() : logs.start();
        is_running = !is_running;
      } else if (action == 1) {
        for (int age = rotated++; age > 0; --age) logs.rename(name_of(age), name_of(age + 1));
        copies ? logs.copy("app.log", "app.log.1") : logs.rename("app.log", "app.log.1");
        logs.write("app.log", "");
        if (compresses) logs.compress("app.log.1");
      } else {
        const int first = std::exchange(written, written + static_cast<int>(random() % 200));
        logs.append("app.log", text_of(first, written));
        if (is_running && action == 2) logs.await_count(static_cast<size_t>(written));
      }
    }
    if (!is_running) logs.start();
    CHECK(logs.drain() == lines_of(0, written));
    for (const std::string& warning : logs.warnings()) FAIL_CHECK(warning);
  }
}
