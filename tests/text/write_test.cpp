#include <millrace/engine/testing/test_stream.hpp>

#include "fixture.hpp"
#include "support/collect.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <csignal>

using namespace std::chrono_literals;
using support::collect;
using support::run;
using support::write_file;
namespace TextIO = mr::TextIO;

namespace {

void write_lines(const Lines& lines, const TextIO::Write& write) {
  mr::Pipeline p({.threads = 2});
  p | mr::Create<std::string>(lines) | write;
  run(p);
}

mr::Timestamp second(int64_t count) { return mr::Timestamp::from_millis(count * 1000); }

/// The line "12" happened in second 12.
mr::PCollection<std::string> in_ten_second_windows(const mr::PCollection<std::string>& lines) {
  const auto time_of = [](std::string_view line) { return second(std::stoi(std::string(line))); };
  return lines | mr::WithTimestamps(time_of).with_max_delay(0s) | mr::WindowInto(mr::FixedWindows::of(10s));
}

const std::string kFirst = "w1970-01-01T00:00:00.000Z-1970-01-01T00:00:10.000Z";
const std::string kSecond = "w1970-01-01T00:00:10.000Z-1970-01-01T00:00:20.000Z";
const std::string kOnlyShard = "-00000-of-00001";

/// The local files, except that one call that changes them fails.
class FailingFiles final : public mr::FileSystem {
 public:
  explicit FailingFiles(int failing_call) : calls_left_(failing_call) {}

  std::optional<mr::FileInfo> info(const std::string& path) override { return local_->info(path); }
  std::vector<mr::DirectoryEntry> list(const std::string& path) override { return fail().list(path); }
  std::unique_ptr<mr::InputFile> open(const std::string& path) override { return local_->open(path); }
  std::unique_ptr<mr::OutputFile> append(const std::string& path) override { return fail().append(path); }
  void truncate(const std::string& path, uint64_t size) override { local_->truncate(path, size); }
  std::unique_ptr<mr::FileLock> try_lock(const std::string& path) override { return local_->try_lock(path); }
  void rename(const std::string& from, const std::string& to) override { local_->rename(from, to); }
  void remove(const std::string& path) override { local_->remove(path); }
  void create_directory(const std::string& path) override { fail().create_directory(path); }
  void sync_directory(const std::string& path) override { local_->sync_directory(path); }

  bool has_failed() const { return calls_left_ <= 0; }

 private:
  FileSystem& fail() {
    if (--calls_left_ == 0) throw mr::IoError("injected");
    return *local_;
  }

  std::shared_ptr<FileSystem> local_ = mr::local_file_system();
  int calls_left_;
};

}  // namespace

TEST_CASE("every shard exists, has the header, and has its share") {
  const support::TempDir dir;
  const auto write = TextIO::write(dir / "new/folder/out").with_num_shards(2).with_suffix(".txt").with_header("h");
  write_lines({}, write);
  CHECK(files_in(dir / "new/folder") == Files{{"out-00000-of-00002.txt", "h\n"}, {"out-00001-of-00002.txt", "h\n"}});

  write_file(dir / "in", "a\nb\nc\nd\n");
  mr::Pipeline p({.threads = 1});
  p | TextIO::read(dir / "in") | write.with_delimiter("\r\n");
  run(p);
  CHECK(files_in(dir / "new/folder") ==
        Files{{"out-00000-of-00002.txt", "h\r\na\r\nb\r\n"}, {"out-00001-of-00002.txt", "h\r\nc\r\nd\r\n"}});
}

TEST_CASE("numbers are written as text") {
  const support::TempDir dir;
  mr::Pipeline p;
  p | mr::Create<int64_t>{-3, INT64_MAX} | TextIO::write(dir / "ints");
  p | mr::Create<double>{0.1} | TextIO::write(dir / "doubles");
  run(p);
  CHECK(files_in(dir / "") ==
        Files{{"ints" + kOnlyShard, "-3\n9223372036854775807\n"}, {"doubles" + kOnlyShard, "0.1\n"}});
}

TEST_CASE("one element may fan out into more than the sink keeps in memory") {
  const support::TempDir dir;
  const auto line = [](int number) { return std::to_string(number) + std::string(9'999, '.'); };
  mr::Pipeline p({.threads = 2});
  p | mr::Create<int>{0, 6'000} | mr::FlatMap([&](int first, mr::Output<std::string>& out) {
    for (int number = first; number < first + 6'000; ++number) out(line(number));
  }) | TextIO::write(dir / "out").without_sharding();
  run(p);
  std::string expected;
  for (int number = 0; number < 12'000; ++number) expected += line(number) + "\n";
  CHECK((support::read_file(dir / "out") == expected));
}

TEST_CASE("compressed output reads back, in order, also when empty") {
  const support::TempDir dir;
  const std::string text = numbered_lines(300'000);
  write_file(dir / "in", text);
  mr::Pipeline p({.threads = 4});
  const auto lines = p | TextIO::read(dir / "in");
  lines | TextIO::write(dir / "a").with_compression(mr::Compression::zstd);
  lines | TextIO::write(dir / "b").with_suffix(".txt.gz");
  lines | TextIO::write(dir / "c.bz2").without_sharding();
  run(p);
  for (const std::string& name : {"a" + kOnlyShard + ".zst", "b" + kOnlyShard + ".txt.gz", std::string("c.bz2")}) {
    CHECK(support::read_file(dir / name).size() < text.size() / 2);
    CHECK((read_through(TextIO::read(dir / name)) == text));
  }
  write_lines({}, TextIO::write(dir / "empty.gz").without_sharding());
  CHECK(support::read_file(dir / "empty.gz").starts_with("\x1f\x8b"));
}

TEST_CASE("a finished job removes the stale shards of an earlier run, and nothing else") {
  const support::TempDir dir;
  write_lines({"old"}, TextIO::write(dir / "out").with_num_shards(3));
  Files expected{{"out", ""},        {"out2-00000-of-00002", ""},  {"out-00000-of-00002.bak", ""},
                 {"out-1-of-2", ""}, {"about-00000-of-00002", ""}, {"out-x-00000-of-00002", ""}};
  for (const auto& [name, text] : expected) write_file(dir / name, text);
  write_lines({"new"}, TextIO::write(dir / "out"));
  expected["out" + kOnlyShard] = "new\n";
  CHECK(files_in(dir / "") == expected);
}

TEST_CASE("a job that does not finish leaves earlier output as it was") {
  const support::TempDir dir;
  write_file(dir / "in", numbered_lines(300'000));
  write_lines({"old"}, TextIO::write(dir / "out/o"));
  mr::Pipeline p({.threads = 2});
  const auto lines = p | TextIO::read(dir / "in");
  const auto write = TextIO::write(dir / "out/o").with_num_shards(2);

  SUBCASE("user code throws") {
    lines |
        mr::Filter([](std::string_view line) { return line != "299999" ? true : throw std::runtime_error("boom"); }) |
        write;
    CHECK_THROWS_WITH(run(p), Contains("boom"));
  }
  SUBCASE("it is cancelled") {
    lines | write;
    const auto seen = collect(p | TextIO::read(dir / "out/o" + kOnlyShard).follow());
    const mr::PipelineResult job = p.run();
    await([&] { return !seen.values().empty() && mr::local_file_system()->list(dir / "out").size() == 4; });
    job.cancel();
    CHECK(job.wait_until_finish() == mr::JobState::cancelled);
  }
  SUBCASE("there is no room") {
    lines | write;
    rlimit before{};
    getrlimit(RLIMIT_FSIZE, &before);
    const rlimit small{100'000, before.rlim_max};
    const auto handler = std::signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &small);
    const mr::PipelineResult job = p.run();
    await([&] { return job.state() != mr::JobState::running; });
    setrlimit(RLIMIT_FSIZE, &before);
    std::signal(SIGXFSZ, handler);
    CHECK_THROWS_WITH(job.wait_until_finish(), Contains("-of-00002: File too large"));
  }
  CHECK(files_in(dir / "out") == Files{{"o" + kOnlyShard, "old\n"}});
}

TEST_CASE("whichever call fails before the commit, no output of the job is left") {
  const support::TempDir dir;
  for (int call = 1;; ++call) {
    const auto files = std::make_shared<FailingFiles>(call);
    mr::Pipeline p({.threads = 1});
    const auto lines = p | mr::Create<std::string>{"a", "b"};
    lines | TextIO::write(dir / "x").with_file_system(files);
    lines | TextIO::write(dir / "y").with_file_system(files).with_num_shards(2);
    const mr::PipelineResult job = p.run();
    await([&] { return job.state() != mr::JobState::running; });
    if (!files->has_failed()) break;
    CHECK_THROWS_WITH(job.wait_until_finish(), Contains("injected"));
    CHECK(files_in(dir / "").empty());
  }
  CHECK(files_in(dir / "").size() == 3);
}

TEST_CASE("an output that cannot be written fails before any record is read") {
  const support::TempDir dir;
  write_file(dir / "file", "");
  std::filesystem::create_directory(dir / "taken" + kOnlyShard);
  const std::pair<std::string, const char*> cases[] = {
      {dir / "file/out", "a file has that name"},
      {dir / "taken", "it is a directory"},
      {dir / std::string(250, 'n'), "name is too long"},
      {"/proc/self/out", "cannot write /proc/self/out-00000-of-00001"}};
  for (const auto& [prefix, cause] : cases) {
    mr::Pipeline p;
    const auto lines = p | mr::Create<std::string>{"a"};
    const auto seen = collect(lines);
    lines | TextIO::write(prefix);
    CHECK_THROWS_WITH_AS(run(p), Contains(cause), mr::JobError);
    CHECK(seen.values().empty());
  }
}

TEST_CASE("writes that could not work are refused when the graph is built") {
  mr::Pipeline p;
  const auto endless = p | TextIO::read("log").follow();
  const auto finite = p | TextIO::read("log");
  const auto out = TextIO::write("out");
  CHECK_THROWS_WITH_AS(endless | out.with_roll_size(0), Contains("roll size"), mr::GraphError);
  CHECK_THROWS_WITH_AS(endless | out.with_roll_interval(0s), Contains("roll interval"), mr::GraphError);
  CHECK_THROWS_WITH_AS(finite | out.with_windowed_writes().with_roll_size(1), Contains("does not roll"),
                       mr::GraphError);
  CHECK_THROWS_WITH_AS(endless | out.with_windowed_writes(), Contains("global window"), mr::GraphError);
  CHECK_THROWS_WITH_AS(finite | mr::WindowInto(mr::Sessions::with_gap(1s)) | out.with_windowed_writes(),
                       Contains("merge"), mr::GraphError);
  CHECK_THROWS_WITH_AS(finite | out.with_num_shards(0), Contains("number of shards"), mr::GraphError);
  CHECK_THROWS_WITH_AS(finite | TextIO::write(""), Contains("name is empty"), mr::GraphError);
  finite | out;
  CHECK_THROWS_WITH_AS(finite | out.with_num_shards(2), Contains("writes to out too"), mr::GraphError);
}

TEST_CASE("a finite windowed write replaces the files of its own windows only") {
  const support::TempDir dir;
  write_file(dir / "in", "11\n1\n12\n2\n");
  const std::string other_day = "w1970-01-02T00:00:00.000Z-1970-01-02T00:00:10.000Z-pane-0-last" + kOnlyShard;
  for (const mr::PipelineOptions& options : support::hard_ways()) {
    const support::TempDir out;
    write_file(out / other_day, "kept");
    write_file(out / (kFirst + "-pane-3-late-00001-of-00002"), "stale");
    mr::Pipeline p(options);
    in_ten_second_windows(p | TextIO::read(dir / "in")) | TextIO::write(out / "w").with_windowed_writes();
    run(p);
    CHECK(files_in(out / "") == Files{{kFirst + "-pane-0-last" + kOnlyShard, "1\n2\n"},
                                      {kSecond + "-pane-0-last" + kOnlyShard, "11\n12\n"},
                                      {other_day, "kept"}});
  }
}

TEST_CASE("on endless input a window's file appears when the window closes, and overwrites nothing") {
  const support::TempDir dir;
  const support::TempDir out;
  write_file(dir / "log", "1\n2\n11\n");
  write_file(out / (kSecond + "-pane-0-last" + kOnlyShard), "earlier run");
  mr::Pipeline p({.checkpoint_dir = dir / "job", .log_level = mr::LogLevel::off});
  const auto [done, late] = in_ten_second_windows(p | TextIO::read(dir / "log").follow()) |
                            mr::with_dead_letters(TextIO::write(out / "w").with_windowed_writes());
  const auto rejects = collect(late);
  const mr::PipelineResult job = p.run();
  await([&] { return std::filesystem::exists(out / (kFirst + "-pane-0-last" + kOnlyShard)); });
  mr::local_file_system()->append(dir / "log")->write("3\n12\n");
  job.drain();
  job.wait_until_finish();
  CHECK(files_in(out / "") == Files{{kFirst + "-pane-0-last" + kOnlyShard, "1\n2\n"},
                                    {kSecond + "-pane-0-last" + kOnlyShard, "earlier run"},
                                    {kSecond + "-pane-1-last" + kOnlyShard, "11\n12\n"}});
  REQUIRE(rejects.values().size() == 1);
  CHECK(rejects.values()[0].origin == dir / "log:4");
}

TEST_CASE("early, on-time and late results each get a file") {
  const support::TempDir out;
  mr::TestStream<std::string> stream;
  stream.add_element("a", second(1)).add_element("a", second(2)).add_element("a", second(3));
  stream.advance_watermark_to(second(11)).add_element("a", second(4));
  const auto trigger = mr::AfterWatermark::past_end_of_window()
                           .with_early_firings(mr::AfterPane::element_count_at_least(2))
                           .with_late_firings(mr::AfterPane::element_count_at_least(1));
  const support::TempDir job;
  mr::Pipeline p({.checkpoint_dir = job / "job", .log_level = mr::LogLevel::off});
  p | stream |
      mr::WindowInto(mr::FixedWindows::of(10s))
          .triggering(trigger)
          .with_allowed_lateness(5s)
          .accumulating_fired_panes() |
      mr::Count::per_element() | mr::Map([](const auto& count) { return count.value; }) |
      TextIO::write(out / "w").with_windowed_writes();
  run(p);
  CHECK(files_in(out / "") == Files{{kFirst + "-pane-0" + kOnlyShard, "2\n"},
                                    {kFirst + "-pane-1" + kOnlyShard, "3\n"},
                                    {kFirst + "-pane-2-late" + kOnlyShard, "4\n"}});
}

TEST_CASE("standard output gets earlier windows first, and reports a full disk") {
  const support::TempDir dir;
  mr::TestStream<std::string> stream;
  stream.add_elements({{"c", second(25)}, {"a", second(5)}, {"b", second(15)}});
  mr::Pipeline p({.threads = 2});
  p | stream | mr::WindowInto(mr::FixedWindows::of(10s)) | mr::Count::per_element() |
      mr::Map([](const auto& count) { return count.key; }) | TextIO::write("-").with_header("h");
  const auto run_into = [&](const std::string& path) {
    const mr::Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT, 0600));
    const Redirect output(STDOUT_FILENO, file.get());
    run(p);
  };
  run_into(dir / "out");
  CHECK(support::read_file(dir / "out") == "h\na\nb\nc\n");
  CHECK_THROWS_WITH(run_into("/dev/full"), Contains("cannot write standard output: No space left on device"));
}
