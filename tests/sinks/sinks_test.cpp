#include "fixture.hpp"

#include <random>

using namespace std::chrono_literals;

namespace {

auto windows() { return mr::WindowInto(mr::FixedWindows::of(10s)).with_allowed_lateness(10s).discarding_fired_panes(); }

/// Writes the stream with a checkpoint after each event, and fails at the line `fatal`.
mr::JobState run(const mr::PipelineOptions& options, const Stream& stream, const mr::TextIO::Write& write,
                 const std::string& fatal = "") {
  mr::Pipeline p(options);
  const auto lines = p | stream;
  checkpoint_each_event(lines);
  crash_at(lines, fatal) | windows() | write;
  return p.run().wait_until_finish();
}

void crash(const mr::PipelineOptions& options, const Stream& stream, const mr::TextIO::Write& write,
           const std::string& fatal) {
  REQUIRE_THROWS_WITH(run(options, stream, write, fatal), Contains("crash"));
}

const Stream kLetters = one_by_one({"a", "b", "c", "d"});
const std::string kFirst = "o1970-01-01T00:00:00.000Z-1970-01-01T00:00:10.000Z";
const std::string kOnlyShard = "-00000-of-00001";

enum class Fault : uint8_t { one_call, process_dies, power_cut, power_cut_with_names };

/// Fails the Nth changing call of `attempt` for every N, in every way, and the run that recovers at a random call too.
void check_every_fault(const std::function<void(const Disk&, int threads)>& attempt, const Lines& expected) {
  std::mt19937 random(5);
  for (const Fault fault : {Fault::one_call, Fault::process_dies, Fault::power_cut, Fault::power_cut_with_names}) {
    for (const bool consumes : {false, true}) {
      size_t n = 1;
      for (;; ++n) {
        CAPTURE(fault);
        CAPTURE(consumes);
        CAPTURE(n);
        const Disk disk;
        Files seen;
        Files taken;
        const auto look = [&] {
          for (const auto& [name, bytes] : disk.committed())
            REQUIRE(seen.try_emplace(name, bytes).first->second == bytes);
          if (!consumes) return;
          for (const auto& [name, bytes] : disk.take_committed())
            taken.emplace(std::to_string(taken.size()) + name, bytes);
          seen.clear();
        };
        // Returns whether the job is over. One that failed while it removed its last checkpoint is.
        const auto suffer = [&](size_t call, Fault kind, bool& was_hit) {
          disk.files->fail_at(call, kind != Fault::one_call);
          bool is_over = true;
          try {
            attempt(disk, 1 + static_cast<int>(random() % 2));
          } catch (const mr::Error& error) {
            REQUIRE(doctest::String(error.what()) == Contains("injected failure"));
            is_over = false;
          }
          was_hit = disk.files->has_failed();
          disk.files->recover();
          if (kind >= Fault::power_cut) disk.files->lose_power(kind == Fault::power_cut_with_names);
          look();
          return is_over || (!disk.files->info("job/checkpoint") && !(seen.empty() && taken.empty()));
        };
        bool was_hit = false;
        bool again = false;
        if (!suffer(n, fault, was_hit) && !suffer(1 + (random() % 20), Fault::power_cut_with_names, again)) {
          REQUIRE(suffer(0, Fault::power_cut_with_names, again));
          REQUIRE(disk.staged().empty());
        }
        REQUIRE(disk.committed() == seen);
        REQUIRE(lines_of(consumes ? taken : seen) == expected);
        if (!was_hit) break;
      }
      CHECK(n > 20);
    }
  }
}

void check_every_fault(const std::function<mr::TextIO::Write(const Disk&)>& write) {
  Stream stream;
  stream.add_elements({{"a", second(1)}, {"b", second(11)}}).add_element("c", second(2));
  stream.advance_watermark_to(second(12)).add_elements({{"d", second(3)}, {"e", second(13)}});
  stream.add_element("f", second(14));
  check_every_fault(
      [&](const Disk& disk, int threads) {
        mr::PipelineOptions options = disk.options();
        options.threads = threads;
        run(options, stream, write(disk));
      },
      {"a", "b", "c", "d", "e", "f"});
}

}  // namespace

TEST_CASE("whichever call fails, a rolling sink commits each record once") {
  check_every_fault([](const Disk& disk) { return disk.write().with_roll_size(8); });
}

TEST_CASE("whichever call fails, a windowed sink commits each record once") {
  check_every_fault([](const Disk& disk) { return disk.write().with_windowed_writes(); });
}

TEST_CASE("whichever call fails, a compressed sink with two shards commits each record once") {
  check_every_fault(
      [](const Disk& disk) { return disk.write().with_suffix(".gz").with_num_shards(2).with_roll_size(6); });
}

TEST_CASE("whichever call fails, finite input with checkpoints is committed once") {
  check_every_fault(
      [](const Disk& disk, int threads) {
        disk.files->overwrite("in", "a\nb\nc\n");
        mr::PipelineOptions options = disk.options();
        options.threads = threads;
        mr::Pipeline p(options);
        checkpoint_each_event(p | one_by_one({"x", "y"}));
        p | mr::TextIO::read("in").with_file_system(disk.files) | disk.write().with_num_shards(2);
        support::run(p);
      },
      {"a", "b", "c"});
}

TEST_CASE("an open file lives on across checkpoints and crashes, with one header") {
  const Disk disk;
  const auto write = disk.write().with_header("h");
  crash(disk.options(), kLetters, write, "b");
  crash(disk.options(), kLetters, write, "d");
  CHECK(disk.committed().empty());
  REQUIRE(contents_of(disk.staged()) == Lines{"h\na\nb\nc\n"});
  disk.files->append("out/" + disk.staged().begin()->first)->write("never saved");
  run(disk.options(), kLetters, write);
  CHECK(disk.committed() == Files{{"o-at-19700101T000000.000Z" + kOnlyShard, "h\na\nb\nc\nd\n"}});
  CHECK(disk.staged().empty());
}

TEST_CASE("files roll by size and by age, also across a crash, and a quiet time makes none") {
  const Disk disk;
  Stream stream = one_by_one({"a", "b", "c", "d"});
  stream.advance_processing_time(4min).add_element("e", second(0)).advance_processing_time(1min);
  stream.advance_processing_time(1h).add_element("f", second(0));
  const auto write = disk.write().with_roll_size(6).with_roll_interval(5min).without_sharding();
  crash(disk.options(), stream, write, "c");
  crash(disk.options(), stream, write, "e");
  run(disk.options(), stream, write);
  CHECK(disk.committed() == Files{{"o-at-19700101T000000.000Z", "a\nb\nc\n"},
                                  {"o-at-19700101T000500.000Z", "d\ne\n"},
                                  {"o-at-19700101T010500.000Z", "f\n"}});
}

TEST_CASE("a stop puts a rolling file in place, and keeps an open window for the next run") {
  const Disk rolling;
  REQUIRE(run(rolling.options(1), kLetters, rolling.write()) == mr::JobState::stopped);
  CHECK(contents_of(rolling.committed()) == Lines{"a\n"});
  CHECK(rolling.staged().empty());

  const Disk windowed;
  while (run(windowed.options(1), kLetters, windowed.write().with_windowed_writes()) == mr::JobState::stopped) {
    CHECK(windowed.committed().empty());
  }
  CHECK(windowed.committed() == Files{{kFirst + "-pane-0-last" + kOnlyShard, "a\nb\nc\nd\n"}});
}

TEST_CASE("late records share a file until the next checkpoint, and pane numbers go on when files are moved away") {
  Stream stream;
  stream.add_element("a", second(1)).advance_watermark_to(second(11));
  stream.add_element("b", second(2)).add_element("c", second(3));
  const auto write_all = [&](const Disk& disk, int steps) {
    mr::Pipeline p(disk.options(steps));
    p | stream | windows() | disk.write().with_windowed_writes();
    Files taken;
    for (auto state = mr::JobState::stopped; state == mr::JobState::stopped; taken.merge(disk.take_committed())) {
      state = p.run().wait_until_finish();
    }
    return taken;
  };
  CHECK(write_all({}, 0) ==
        Files{{kFirst + "-pane-0" + kOnlyShard, "a\n"}, {kFirst + "-pane-1-late" + kOnlyShard, "b\nc\n"}});
  CHECK(write_all({}, 1) == Files{{kFirst + "-pane-0" + kOnlyShard, "a\n"},
                                  {kFirst + "-pane-1-late" + kOnlyShard, "b\n"},
                                  {kFirst + "-pane-2-late" + kOnlyShard, "c\n"}});
}

TEST_CASE("a fresh start neither overwrites nor skips, and --reset removes the job's staged files") {
  const Disk disk;
  const auto write = disk.write().with_roll_size(4);
  crash(disk.options(), kLetters, write, "d");
  REQUIRE(disk.staged().size() == 1);
  mr::PipelineOptions options = disk.options();
  SUBCASE("--reset") { options.reset = true; }
  SUBCASE("another job directory") { options.checkpoint_dir = "other"; }
  run(options, kLetters, write);
  CHECK(contents_of(disk.committed()) == Lines{"a\nb\n", "a\nb\n", "c\nd\n"});
  CHECK(disk.staged().size() == (options.reset ? 0 : 1));
}

TEST_CASE("a job whose chosen name another job has taken meanwhile picks the next") {
  for (size_t n = 1;; ++n) {
    CAPTURE(n);
    const Disk disk;
    const auto write = disk.write().with_windowed_writes();
    disk.files->fail_at(n, true);
    try {
      run(disk.options(), one_by_one({"a", "b"}), write);
      break;
    } catch (const mr::Error&) {
      disk.files->recover();
    }
    const bool was_committed = !disk.committed().empty();
    mr::PipelineOptions other = disk.options();
    other.checkpoint_dir = "other";
    run(other, one_by_one({"x"}), write);
    if (!was_committed) run(disk.options(), one_by_one({"a", "b"}), write);
    REQUIRE(lines_of(disk.committed()) == Lines{"a", "b", "x"});
  }
}

TEST_CASE("a staged file that something else has removed stops the job by name") {
  const Disk disk;
  const auto remove_staged = [&] { disk.files->remove("out/" + disk.staged().begin()->first); };
  SUBCASE("between runs") {
    crash(disk.options(), kLetters, disk.write(), "c");
    remove_staged();
    CHECK_THROWS_WITH(run(disk.options(), kLetters, disk.write()),
                      Contains("its first 4 bytes were in out/.millrace-"));
  }
  SUBCASE("during a run") {
    mr::Pipeline p(disk.options());
    p | kLetters | mr::Filter([&](std::string_view line) {
      if (line == "c") remove_staged();
      return true;
    }) | disk.write();
    CHECK_THROWS_WITH(support::run(p), Contains("something else has removed or changed out/.millrace-"));
  }
  CHECK(disk.committed().empty());
}

TEST_CASE("finite input in a job with checkpoints replaces earlier output at the end, and not before") {
  const Disk disk;
  const Files old{{"o-00000-of-00002", "old\n"}, {"o-00001-of-00002", "old\n"}};
  for (const auto& [name, bytes] : old) disk.files->overwrite("out/" + name, bytes);
  disk.files->overwrite("in", "a\nb\n");
  mr::Pipeline p(disk.options(1));
  checkpoint_each_event(p | kLetters);
  p | mr::TextIO::read("in").with_file_system(disk.files) | disk.write();
  int stops = 0;
  for (; p.run().wait_until_finish() == mr::JobState::stopped; ++stops) CHECK(disk.committed() == old);
  CHECK(stops > 1);
  CHECK(disk.committed() == Files{{"o" + kOnlyShard, "a\nb\n"}});
  CHECK(disk.staged().empty());
}

TEST_CASE("S1: a power cut never leaves an empty checkpoint that keeps the job from starting") {
  for (size_t n = 1;; ++n) {
    const Disk disk;
    disk.files->fail_at(n, true);
    REQUIRE_THROWS(run(disk.options(), kLetters, disk.write(), "d"));
    if (!disk.files->has_failed()) break;
    // Names that reach the disk before their contents are what leaves empty files.
    disk.files->lose_power(false);
    disk.files->recover();
    REQUIRE(run(disk.options(), kLetters, disk.write()) == mr::JobState::done);
    REQUIRE(contents_of(disk.committed()) == Lines{"a\nb\nc\nd\n"});
  }
}

TEST_CASE("S2: a job whose checkpoint cannot be written stops, and commits nothing that it does not cover") {
  const Disk output;
  const Disk state;
  mr::Pipeline p(state.options());
  const auto lines = p | kLetters;
  checkpoint_each_event(lines);
  Lines expected;
  SUBCASE("from the start") { state.files->fail_at(1, true); }
  SUBCASE("from the second line on") { expected = {"a"}; }
  lines | mr::Filter([&](std::string_view line) {
    if (line == "b") state.files->fail_at(1, true);
    return true;
  }) | output.write().with_roll_size(1);
  CHECK_THROWS_WITH(support::run(p), Contains("cannot change job/"));
  CHECK(lines_of(output.committed()) == expected);
}

TEST_CASE("S3: the saved position covers filtered lines, and no line that is still buffered") {
  const Disk disk;
  Lines read;
  const auto attempt = [&](const std::string& fatal) {
    mr::Pipeline p(disk.options());
    const auto lines = p | one_by_one({"a", "skip", "b", "skip", "c"});
    checkpoint_each_event(lines);
    crash_at(lines, fatal) | mr::Filter([&](std::string_view line) { return read.emplace_back(line) != "skip"; }) |
        disk.write().with_suffix(".zst");
    support::run(p);
  };
  REQUIRE_THROWS_WITH(attempt("c"), Contains("crash"));
  disk.files->lose_power();
  attempt("");
  CHECK(read == Lines{"a", "skip", "b", "skip", "c"});
  CHECK(lines_of(disk.committed()) == Lines{"a", "b", "c"});
}

TEST_CASE("S4: files are pruned over many checkpoints, of which only the later ones hold some of the state") {
  const Disk disk;
  Stream stream;
  for (int event = 0; event < 40; ++event) {
    std::vector<mr::Timestamped<std::string>> keys;
    for (int key = 0; key < 1000; ++key) keys.push_back({std::to_string(key), second(0)});
    stream.add_elements(keys);
  }
  const auto attempt = [&](int steps, bool counts) {
    mr::Pipeline p(disk.options(steps));
    const auto lines = p | stream;
    checkpoint_each_event(lines);
    lines | mr::named("Lines", disk.write());
    if (counts) lines | mr::WindowInto(mr::FixedWindows::of(1h)) | mr::Count::per_element();
    return p.run().wait_until_finish();
  };
  REQUIRE(attempt(3, false) == mr::JobState::stopped);
  while (attempt(7, true) == mr::JobState::stopped) CHECK(disk.files->list("job").size() < 10);
  CHECK(disk.files->list("job").size() == 1);
  CHECK(lines_of(disk.committed()).size() == 40'000);
}
