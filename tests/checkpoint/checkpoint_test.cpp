#include <millrace/engine/state/entries.hpp>
#include <millrace/engine/testing/test_stream.hpp>

#include "support/collect.hpp"
#include "support/sum_of_bundle.hpp"

#include <doctest/doctest.h>

#include <map>
#include <random>
#include <unordered_map>
#include <unordered_set>

using namespace std::chrono_literals;
using support::collect;
using support::MemoryFiles;
using Counts = std::vector<mr::KV<int64_t, int64_t>>;

namespace {

mr::Timestamp at(int64_t millis) { return mr::Timestamp::from_millis(millis); }

/// Event i holds the numbers below sizes[i], at time i.
mr::TestStream<int64_t> ramps(const std::vector<int64_t>& sizes) {
  mr::TestStream<int64_t> stream;
  for (size_t i = 0; i < sizes.size(); ++i) {
    std::vector<mr::Timestamped<int64_t>> elements;
    for (int64_t n = 0; n < sizes[i]; ++n) elements.push_back({n, at(static_cast<int64_t>(i))});
    stream.add_elements(elements);
  }
  return stream;
}

Counts counts_of(const std::vector<int64_t>& sizes) {
  Counts counts;
  for (int64_t n = 0; n < *std::max_element(sizes.begin(), sizes.end()); ++n) {
    counts.push_back({n, std::count_if(sizes.begin(), sizes.end(), [&](int64_t size) { return n < size; })});
  }
  return counts;
}

/// Runs of jobs that share a job directory.
struct Job {
  std::shared_ptr<MemoryFiles> files = std::make_shared<MemoryFiles>();

  mr::PipelineOptions options(int steps, int threads = 2) const {
    mr::PipelineOptions chosen{
        .threads = threads, .checkpoint_dir = "job", .log_level = mr::LogLevel::off, .file_system = files};
    chosen.checkpoint_interval = 1h;
    if (steps > 0) chosen.experiments = {"stop_after_steps=" + std::to_string(steps)};
    return chosen;
  }
  static support::Collected<Counts::value_type> count(mr::Pipeline& p, const std::vector<int64_t>& sizes,
                                                      const std::string& name = "Count", mr::Duration window = 1h) {
    return collect(p | ramps(sizes) | mr::WindowInto(mr::FixedWindows::of(window)) |
                   mr::named(name, mr::Count::per_element()));
  }
  mr::JobState run(int steps, const std::vector<int64_t>& sizes) const {
    mr::Pipeline p(options(steps));
    count(p, sizes);
    return p.run().wait_until_finish();
  }
  /// Beside an input that lasts for 100 steps.
  template <class T>
  mr::JobState create(int steps, const mr::Create<T>& values) const {
    mr::Pipeline p(options(steps));
    p | values;
    p | ramps(std::vector<int64_t>(100, 1));
    return p.run().wait_until_finish();
  }
  size_t bytes_on_disk() const {
    size_t total = 0;
    for (const auto& [path, bytes] : files->contents()) total += bytes.size();
    return total;
  }
};

void check_refused(const mr::Pipeline& p, const char* cause) {
  CHECK_THROWS_WITH_AS(p.run().wait_until_finish(), doctest::Contains(cause), mr::Error);
}

}  // namespace

TEST_CASE("a job that restarts after every step, each time with another thread count, counts everything once") {
  const std::vector<int64_t> sizes{3000, 10, 500, 1, 3000, 70, 70, 70, 70, 70, 70, 70, 70, 70, 2000};
  const Job job;
  Counts all;
  int runs = 0;
  for (auto state = mr::JobState::stopped; state == mr::JobState::stopped; ++runs) {
    mr::Pipeline p(job.options(1, 1 + (runs % 3)));
    const auto got = Job::count(p, sizes);
    state = p.run().wait_until_finish();
    for (const auto& count : got.values()) all.push_back(count);
  }
  std::sort(all.begin(), all.end());
  CHECK(runs > static_cast<int>(sizes.size()));
  CHECK(all == counts_of(sizes));
  CHECK(job.files->contents().empty());
}

TEST_CASE("a checkpoint writes what changed, and old files are pruned") {
  std::vector<int64_t> sizes(40, 100);
  sizes[0] = 100'000;
  const Job job;
  job.run(1, sizes);
  const size_t whole = job.files->bytes_written();
  REQUIRE(whole > 1'000'000);
  job.run(1, sizes);
  CHECK(job.files->bytes_written() - whole < whole / 20);

  const Job churning;
  sizes.assign(12, 30'000);
  churning.run(1, sizes);
  const size_t first = churning.bytes_on_disk();
  mr::PipelineOptions options = churning.options(10);
  options.checkpoint_interval = 1ms;
  mr::Pipeline p(options);
  Job::count(p, sizes);
  REQUIRE(p.run().wait_until_finish() == mr::JobState::stopped);
  CHECK(churning.bytes_on_disk() < 3 * first);
}

TEST_CASE("an edit that leaves named state alone resumes, and another pipeline is refused by what differs") {
  const std::vector<int64_t> sizes{5, 3, 1};
  const Job job;
  job.run(2, sizes);
  const auto before = job.files->contents();

  mr::Pipeline renamed(job.options(0));
  Job::count(renamed, sizes, "Tally");
  check_refused(renamed, R"(it holds state of "Count", and this pipeline has no such transform)");
  mr::Pipeline rewindowed(job.options(0));
  Job::count(rewindowed, sizes, "Count", 2h);
  check_refused(rewindowed, "its windowing was");
  mr::Pipeline retyped(job.options(0));
  retyped | ramps(sizes) | mr::WindowInto(mr::FixedWindows::of(1h)) |
      mr::Map([](int64_t n) { return std::to_string(n); }) | mr::Count::per_element();
  check_refused(retyped, R"(was "kv<varint, varint>" and is now "kv<string_utf8, varint>")");
  CHECK(job.files->contents() == before);

  mr::Pipeline edited(job.options(0));
  const auto numbers =
      edited | ramps(sizes) | mr::Filter([](int64_t n) { return n >= 0; }) | mr::WindowInto(mr::FixedWindows::of(1h));
  const auto since_the_edit = collect(numbers | mr::named("New", mr::Count::globally().without_defaults()));
  const auto got = collect(numbers | mr::Count::per_element());
  support::run(edited);
  CHECK(got.sorted() == counts_of(sizes));
  CHECK(since_the_edit.values() == std::vector<int64_t>{1});
}

TEST_CASE("finite input that has changed is refused, also once it has been read to its end") {
  const Job job;
  const auto build = [](mr::Pipeline& p, const std::vector<int64_t>& history) {
    std::vector{p | mr::Create(history), p | ramps(std::vector<int64_t>(100, 1))} | mr::Flatten();
  };
  mr::Pipeline first(job.options(50));
  build(first, {1});
  REQUIRE(first.run().wait_until_finish() == mr::JobState::stopped);

  mr::Pipeline changed(job.options(0));
  build(changed, {1, 2});
  check_refused(changed, R"("Create/Read" has changed)");
  mr::Pipeline same(job.options(0));
  build(same, {1});
  CHECK(same.run().wait_until_finish() == mr::JobState::done);
}

TEST_CASE("a Create with as many values, but others, is refused unless they may vary") {
  using Numbers = mr::Create<int64_t>;
  const Job job;
  REQUIRE(job.create(1, Numbers{1, 2}) == mr::JobState::stopped);
  CHECK_THROWS_WITH(job.create(0, Numbers{2, 1}), doctest::Contains("has its values in another order"));
  REQUIRE(job.create(50, Numbers{1, 2}) == mr::JobState::stopped);

  const auto before = job.files->contents();
  CHECK_THROWS_WITH(job.create(0, Numbers{1, 3}), doctest::Contains(R"("Create/Read" has other values)"));
  CHECK(job.files->contents() == before);
  CHECK(job.create(1, Numbers{2, 1}) == mr::JobState::stopped);
  CHECK(job.create(1, Numbers{1, 3}.may_vary()) == mr::JobState::stopped);
}

TEST_CASE("neither the current time nor the order of unordered values makes a Create another") {
  using Clock = std::chrono::system_clock;
  using Value = std::tuple<Clock::time_point, std::unordered_map<int64_t, int64_t>, std::unordered_set<int64_t>>;
  const auto value_of = [](Clock::time_point time, const std::vector<int64_t>& numbers) {
    Value value{time, {}, {}};
    for (const int64_t n : numbers) {
      std::get<1>(value).emplace(n, n);
      std::get<2>(value).insert(n);
    }
    return value;
  };
  const Job job;
  const Value first = value_of(Clock::now(), {1, 2, 3});
  REQUIRE(job.create(50, mr::Create({first})) == mr::JobState::stopped);

  const Value second = value_of(Clock::now(), {3, 2, 1});
  REQUIRE(*std::get<1>(first).begin() != *std::get<1>(second).begin());
  REQUIRE(*std::get<2>(first).begin() != *std::get<2>(second).begin());
  CHECK(job.create(1, mr::Create({second})) == mr::JobState::stopped);
  for (const Value& other : {value_of(Clock::now(), {1, 2, 4}), value_of(Clock::time_point(), {1, 2, 3})})
    CHECK_THROWS_WITH(job.create(0, mr::Create({other})), doctest::Contains("has other values"));
}

TEST_CASE("a damaged or newer checkpoint is refused by name, until --reset") {
  const std::vector<int64_t> sizes{50'000, 3};
  const Job job;
  job.run(1, sizes);
  auto files = job.files->contents();
  std::string path = "job/checkpoint";
  const char* cause = "job/checkpoint: it is damaged";
  SUBCASE("a flipped bit") { files[path][files[path].size() / 2] ^= 1; }
  SUBCASE("empty") { files[path].clear(); }
  SUBCASE("all zeros") { files[path].assign(files[path].size(), '\0'); }
  SUBCASE("newer") {
    files[path][files[path].find('\n') + 1] = 2;
    cause = "job/checkpoint: it has format version 2";
  }
  SUBCASE("a flipped bit in state") {
    files.at(path = "job/state-1")[1000] ^= 1;
    cause = "job/state-1 is damaged";
  }
  SUBCASE("state cut short") {
    files.at(path = "job/state-1").resize(1000);
    cause = "job/state-1 is cut short";
  }
  job.files->overwrite(path, files[path]);
  mr::PipelineOptions options = job.options(0);
  mr::Pipeline p(options);
  Job::count(p, sizes);
  check_refused(p, cause);
  CHECK(job.files->contents() == files);

  options.reset = true;
  mr::Pipeline again(options);
  const auto got = Job::count(again, sizes);
  support::run(again);
  CHECK(got.sorted() == counts_of(sizes));
}

TEST_CASE("a job directory that is in use, or cannot be written, stops the job") {
  const Job job;
  mr::Pipeline p(job.options(0));
  Job::count(p, {1, 1});
  {
    const auto lock = job.files->try_lock("job/lock");
    check_refused(p, "another job is using job");
  }
  job.files->fail_at(1, true);
  check_refused(p, "injected failure");
}

TEST_CASE("whichever call fails and whatever the power cut forgets, rejects are kept exactly once") {
  const std::vector<int64_t> sizes{9000, 2, 3};
  const auto run = [&](const Job& job) {
    mr::Pipeline p(job.options(1));
    const auto got =
        collect(p | ramps(sizes) | mr::Map([](int64_t n) { return n == 1 ? throw mr::BadRecord("one") : n; }) |
                mr::WindowInto(mr::FixedWindows::of(1h)) | mr::Count::per_element());
    while (got.values().empty() && p.run().wait_until_finish() == mr::JobState::stopped) {
    }
    return got.values().size();
  };
  for (const int kind : {0, 1, 2}) {
    for (size_t n = 1;; ++n) {
      CAPTURE(kind);
      CAPTURE(n);
      const Job job;
      job.files->fail_at(n, kind > 0);
      try {
        run(job);
        if (!job.files->has_failed()) break;
      } catch (const mr::Error& error) {
        CHECK(std::string_view(error.what()).find("injected failure") != std::string_view::npos);
        if (kind > 0) job.files->lose_power(kind == 1);
        job.files->recover();
        const auto files = job.files->contents();
        const bool had_finished = !files.contains("job/checkpoint") &&
                                  std::any_of(files.begin(), files.end(),
                                              [](const auto& file) { return file.first.starts_with("job/rejects/"); });
        if (!had_finished) run(job);
      }
      std::string rejects;
      for (const auto& [path, bytes] : job.files->contents()) rejects += path.starts_with("job/rejects/") ? bytes : "";
      REQUIRE(std::count(rejects.begin(), rejects.end(), '\n') == 3);
      REQUIRE(std::count(rejects.begin(), rejects.end(), '{') == 3);
    }
  }
}

TEST_CASE("Q1: a job that has worked sets aside any number of bad records, also right after a restart") {
  const Job job;
  mr::Pipeline p(job.options(1));
  p | ramps({20, 30'000}) | mr::ParDo([](int64_t /*n*/, mr::Timestamp time) {
    if (time == at(1)) throw mr::BadRecord("the format has changed");
  });
  support::run(p);
  const std::string rejects = job.files->contents().begin()->second;
  CHECK(std::count(rejects.begin(), rejects.end(), '\n') == 30'000);
}

TEST_CASE("a bundle ends before a checkpoint") {
  mr::Pipeline p(support::with_restarts());
  const auto sums = collect(p | ramps({3, 4, 5}) | mr::ParDo(support::SumOfBundle()));
  support::run(p);
  CHECK(sums.values() == std::vector<int64_t>{3, 6, 10});
}

TEST_CASE("chains of entries, merged anywhere, read as a std::map does") {
  using Entries = std::map<std::pair<std::string, std::string>, std::string>;
  std::mt19937 random(5);
  for (int round = 0; round < 200; ++round) {
    Entries expected;
    std::vector<mr::SegmentPtr> chain;
    for (int segment = 0; segment < 6; ++segment) {
      mr::EntryWriter out(chain.empty());
      out.header().varint(segment);
      for (const std::string scope : {"", "a", "b"}) {
        out.enter_scope(scope);
        if (random() % 5 == 0) {
          out.drop_scope();
          std::erase_if(expected, [&](const auto& entry) { return entry.first.first == scope; });
        }
        for (size_t length = 0; length < 24; length += 4) {
          const std::string key(length, 'k');
          if (random() % 3 == 0) {
            out.erase(key);
            expected.erase({scope, key});
          }
          if (random() % 3 != 0) continue;
          const std::string& value = expected[{scope, key}] =
              std::string(random() % 300, static_cast<char>('0' + segment));
          out.put(key, [&](mr::Encoder& bytes) { bytes.raw(value); });
        }
      }
      chain.push_back(out.finish());
      if (const size_t first = random() % 8; first < chain.size()) {
        chain[first] = mr::merge_segments(std::span(chain).subspan(first), first == 0);
        chain.resize(first + 1);
      }
    }
    Entries found;
    size_t visits = 0;
    const mr::EntryReader in(chain);
    in.for_each([&](std::string_view scope, const mr::Key& key, uint32_t /*hash*/, mr::Decoder& value) {
      found[{std::string(scope), std::string(key.bytes())}] = value.raw(value.remaining());
      ++visits;
    });
    REQUIRE(found == expected);
    REQUIRE(visits == expected.size());
    REQUIRE(in.header().varint() == 5);
  }
}
