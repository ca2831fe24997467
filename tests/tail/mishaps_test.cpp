// Power cuts, and files that are beside a log without being part of it.

#include "fixture.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace TextIO = mr::TextIO;
using namespace std::chrono_literals;

namespace {

struct Sync {
  ino_t inode;
  off_t size;
};

const support::Collected<Sync>& syncs() {
  static const support::Collected<Sync> all;
  return all;
}

/// Cuts a file to the size that it had when it was last synced, leaving aside the first `earlier` syncs.
void lose_power(const std::string& path, size_t earlier) {
  struct stat status{};
  REQUIRE(stat(path.c_str(), &status) == 0);
  const std::vector<Sync> all = syncs().values();
  off_t size = 0;
  for (size_t i = earlier; i < all.size(); ++i) size = all[i].inode == status.st_ino ? all[i].size : size;
  REQUIRE(truncate(path.c_str(), size) == 0);
}

}  // namespace

/// Takes the place of the C library's in this program.
extern "C" int fdatasync(int fildes) {
  struct stat status{};
  if (fstat(fildes, &status) == 0) syncs().add({status.st_ino, status.st_size});
  return static_cast<int>(syscall(SYS_fdatasync, fildes));
}

TEST_CASE("a power cut leaves a log with all that the checkpoint has read of it") {
  const size_t earlier = syncs().values().size();
  Logs logs;
  logs.write("app.log", text_of(0, 5));
  logs.follow("app.log");
  for (const int end : {10, 15}) {
    logs.append("app.log", text_of(end - 5, end));
    logs.expect(lines_of(0, end));
    logs.stop();
    logs.append("app.log", "never synced\n");
    lose_power(logs.path("app.log"), earlier);
    logs.start();
  }
  CHECK(logs.drain() == lines_of(0, 15));
  CHECK(logs.warnings() == Lines{});
}

TEST_CASE("a log that was emptied before a restart becomes idle") {
  Logs logs;
  const auto run_until_a_window_closes = [&] {
    mr::Pipeline p(logs.options);
    const auto time_of = [](std::string_view line) { return mr::Timestamp::from_millis(std::stoi(std::string(line))); };
    const auto counts = support::collect(
        p | TextIO::read(logs.path("*.log")).follow() | mr::WithTimestamps(time_of).with_max_delay(0ms) |
        mr::WindowInto(mr::FixedWindows::of(1s)) | mr::Count::globally().without_defaults());
    const mr::PipelineResult job = p.run();
    await([&] { return !counts.values().empty(); });
    job.stop();
    job.wait_until_finish();
    return counts.values();
  };
  logs.options.log_level = mr::LogLevel::off;
  logs.write("error.log", "0\n");
  logs.write("app.log", "1000\n");
  run_until_a_window_closes();
  logs.write("error.log", "");
  for (const char* line : {"2000\n", "3000\n"}) {
    logs.append("app.log", line);
    CHECK(run_until_a_window_closes() == std::vector<int64_t>{1});
  }
}

TEST_CASE("a job starts although an excluded file has a compressed namesake") {
  Logs logs;
  logs.write("debug.log", "noise\n");
  logs.write("debug.log.gz", gzipped("a\n"));
  logs.follow(TextIO::read(logs.path("*")).excluding({"debug.log"}));
  logs.expect({"a"});
}

TEST_CASE("a copy made by hand is not read, whatever becomes of its original") {
  for (const char* pattern : {"app.log", "*"}) {
    CAPTURE(pattern);
    Logs logs;
    int written = 1000;
    const auto write_more = [&] {
      logs.append("app.log", text_of(written, written + 500));
      written += 500;
      logs.start();
      CHECK(logs.drain() == lines_of(0, written));
    };
    logs.write("app.log", text_of(0, written));
    logs.follow(pattern);
    logs.drain();
    logs.copy("app.log", "app.log.old");
    write_more();
    logs.rename("app.log", "app.log.1");
    write_more();
    logs.compress("app.log.1");
    write_more();
    logs.write("app.log.1", text_of(0, 1500));
    write_more();
    logs.remove("app.log.1.gz");
    write_more();
    logs.remove("app.log.1");
    write_more();
    CHECK(logs.warnings() == Lines{});
  }
}

TEST_CASE("a copy is not taken for its original when that is compressed while the job is down") {
  Logs logs;
  logs.write("app.log", text_of(0, 1000));
  logs.follow("app.log");
  logs.drain();
  logs.copy("app.log", "app.log.old");
  std::filesystem::last_write_time(logs.path("app.log.old"), std::filesystem::file_time_type::clock::now() - 1h);
  logs.append("app.log", text_of(1000, 1010));
  logs.rename("app.log", "app.log.1");
  logs.compress("app.log.1");
  logs.start();
  CHECK(logs.drain() == lines_of(0, 1010));
}

TEST_CASE("generations that only look like copies are read") {
  Logs logs;
  const std::string header = std::string(2000, '#') + "\n";
  logs.write("app.log.3", header + "0\n");
  logs.write("app.log.2", header);
  logs.write("app.log.1", header + "1\n");
  logs.write("app.log", header + "2\n");
  logs.follow(TextIO::read(logs.path("*")).with_skip_header_lines(1));
  logs.expect(lines_of(0, 3));
  logs.append("app.log.2", "3\n");
  logs.expect(lines_of(0, 4));
}

TEST_CASE("a generation is read although it begins like an old one that has been removed") {
  Logs logs;
  const std::string header = std::string(2000, '#') + "\n";
  logs.write("app.log.3.gz", gzipped(header + "old\n"));
  std::filesystem::last_write_time(logs.path("app.log.3.gz"), std::filesystem::file_time_type::clock::now() - 1h);
  logs.write("app.log", header + "0\n");
  logs.follow(TextIO::read(logs.path("app.log")).with_skip_header_lines(1));
  logs.drain();
  logs.rename("app.log", "app.log.2");
  logs.write("app.log.1", header + "1\n");
  logs.write("app.log", header + "2\n");
  logs.remove("app.log.3.gz");
  logs.start();
  CHECK(logs.drain() == lines_of(0, 3));
}

TEST_CASE("a job does not tail its own stdout or stderr") {
  for (const int descriptor : {STDOUT_FILENO, STDERR_FILENO}) {
    Logs logs;
    logs.write("app.log", "a\n");
    logs.write("job.log", "its own\n");
    const int usual = dup(descriptor);
    const int file = open(logs.path("job.log").c_str(), O_WRONLY | O_APPEND | O_CLOEXEC);
    dup2(file, descriptor);
    logs.follow("*.log");
    logs.job().drain();
    logs.job().wait_until_finish();
    dup2(usual, descriptor);
    close(usual);
    close(file);
    CHECK(logs.lines() == Lines{"a"});
  }
}
