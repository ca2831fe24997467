#include <millrace/engine/runtime/status.hpp>
#include <millrace/engine/transforms/generate_sequence.hpp>
#include <millrace/engine/transforms/splittable.hpp>

#include "helpers.hpp"

#include <doctest/doctest.h>

#include <thread>

using namespace std::chrono_literals;

namespace {

using OffsetClaims = mr::Claims<mr::OffsetRangeTracker>;

struct CountTo {
  mr::OffsetRange initial_restriction(int64_t end) const { return {0, end}; }

  void process(int64_t /*end*/, mr::Claims<mr::OffsetRangeTracker>& claims, mr::Output<int64_t>& out) const {
    for (int64_t i = claims.restriction().from; claims.try_claim(i); ++i) out(i);
  }
};

/// Runs `body` over [0, element).
struct Scripted {
  std::function<void(OffsetClaims&, mr::Output<int64_t>&)> body;

  static mr::OffsetRange initial_restriction(int64_t end) { return {0, end}; }
  void process(int64_t /*end*/, OffsetClaims& claims, mr::Output<int64_t>& out) const { body(claims, out); }
};

mr::PCollection<int64_t> one(mr::Pipeline& p, int64_t element) { return p | mr::Create({element}); }

}  // namespace

TEST_CASE("the offset tracker follows Beam's rules") {
  mr::OffsetRangeTracker tracker({100, 200});
  CHECK_THROWS_AS(tracker.try_claim(99), mr::Error);
  CHECK(tracker.try_claim(110));
  CHECK_THROWS_WITH(tracker.try_claim(110), doctest::Contains("claims must increase"));
  CHECK_THROWS_WITH(tracker.check_done(), doctest::Contains("[111, 200) unclaimed"));
  CHECK(tracker.try_split(1.0) == std::nullopt);
  CHECK(tracker.try_split(0.5) == mr::OffsetRange{155, 200});
  CHECK(tracker.try_split(0.0) == mr::OffsetRange{111, 155});
  CHECK(tracker.restriction() == mr::OffsetRange{100, 111});
  CHECK_NOTHROW(tracker.check_done());
  CHECK_FALSE(tracker.try_claim(111));
  CHECK(tracker.try_split(0.0) == std::nullopt);

  mr::OffsetRangeTracker widest({INT64_MIN, INT64_MAX});
  CHECK(widest.try_split(0.0) == mr::OffsetRange{INT64_MIN, INT64_MAX});
  CHECK_NOTHROW(widest.check_done());
  CHECK_THROWS_AS(mr::OffsetRangeTracker({2, 1}), mr::Error);
  CHECK(mr::OffsetRange{0, 5}.split_every(2) == std::vector<mr::OffsetRange>{{0, 2}, {2, 4}, {4, 5}});
}

TEST_CASE("a splittable DoFn emits every position once, in order") {
  for (const int threads : {1, 3}) {
    mr::TestPipeline p({.threads = threads});
    const auto numbers = p | mr::Create<int64_t>({100'000}) | mr::SplittableParDo(CountTo());
    mr::PAssert::that(numbers).satisfies(counts_up(100'000));
    const auto small = p | mr::Create<int64_t>({2, 0, 3}) | mr::SplittableParDo(CountTo());
    mr::PAssert::that(small).contains_in_any_order({0, 1, 0, 1, 2});
    p.run();
  }
}

TEST_CASE("positions may be sparse, as those of records in a file are") {
  const auto body = [](OffsetClaims& claims, mr::Output<int64_t>& out) {
    for (int64_t i = (claims.restriction().from + 9) / 10; claims.try_claim(i * 10); ++i) out(i);
  };
  mr::TestPipeline p;
  mr::PAssert::that(one(p, 1'000'000) | mr::SplittableParDo(Scripted{body})).satisfies(counts_up(100'000));
  p.run();
}

TEST_CASE("a call that would never end is checkpointed by a refused claim, and then all lanes share its range") {
  std::atomic<int> inside = 0;
  Tally all_at_once;
  const auto spin = [&](OffsetClaims& claims, mr::Output<int64_t>& /*out*/) {
    if (++inside == 3) all_at_once.add();
    std::this_thread::yield();
    for (int64_t i = claims.restriction().from; claims.try_claim(i);) ++i;
    --inside;
  };
  mr::TestPipeline p({.threads = 3});
  one(p, int64_t{1} << 62) | mr::SplittableParDo(Scripted{spin});
  const auto& job = p.start();
  all_at_once.await(1);
  job.cancel();
  CHECK(job.wait_until_finish() == mr::JobState::cancelled);
}

TEST_CASE("work that is left unclaimed fails the job") {
  mr::TestPipeline p;
  one(p, 5) | mr::SplittableParDo(Scripted{[](OffsetClaims& claims, auto& /*out*/) { CHECK(claims.try_claim(0)); }});
  CHECK_THROWS_WITH(p.run(), doctest::Contains("Scripted: process() returned with [1, 5) unclaimed"));
}

TEST_CASE("a position that throws is rejected, and the rest goes on") {
  const auto body = [](OffsetClaims& claims, mr::Output<int64_t>& out) {
    if (claims.restriction().to == 1) throw std::runtime_error("cannot open");
    for (int64_t i = claims.restriction().from; claims.try_claim(i); ++i) {
      if (i == 2) throw std::runtime_error("bad page");
      out(i);
    }
  };
  mr::TestPipeline p;
  const auto [good, bad] = p | mr::Create<int64_t>({1, 5}) | mr::with_dead_letters(mr::SplittableParDo(Scripted{body}));
  mr::PAssert::that(good).contains_in_any_order({0, 1, 3, 4});
  mr::PAssert::that(bad | mr::Map([](const mr::Reject& reject) { return reject.element + ": " + reject.reason; }))
      .contains_in_any_order({"1: cannot open", "5: bad page"});
  p.run();
}

namespace {

/// Its restriction is the letters that are still to be claimed.
class LetterTracker {
 public:
  explicit LetterTracker(std::string letters) : letters_(std::move(letters)) {}
  const std::string& restriction() const { return letters_; }
  bool try_claim(char letter) { return claimed_ < letters_.size() && letters_[claimed_++] == letter; }
  std::optional<std::string> try_split(double /*fraction*/) {
    if (claimed_ == letters_.size()) return std::nullopt;
    return std::exchange(letters_, letters_.substr(0, claimed_)).substr(claimed_);
  }
  void check_done() const { CHECK(claimed_ == letters_.size()); }

 private:
  std::string letters_;
  size_t claimed_ = 0;
};

struct Spell {
  static constexpr bool kBounded = true;
  static std::string initial_restriction(const std::string& word) { return word; }
  static std::vector<std::string> split(const std::string& /*word*/, const std::string& all) {
    return {all.substr(0, 1), all.substr(1)};
  }
  mr::ProcessContinuation process(std::string_view word, mr::Claims<LetterTracker>& claims,
                                  mr::Output<std::string>& out) const {
    const char letter = claims.restriction()[0];
    if (claims.try_claim(letter)) out(std::string(word) + ":" + letter);
    return mr::ProcessContinuation::resume();
  }
};

/// Stands for a server that holds numbered readings.
struct Feed {
  std::atomic<int64_t> size = 0;
  Tally polls;

  int64_t fetch_size() {
    const int64_t known = size;
    polls.add();
    return known;
  }
  static mr::Timestamp time_of(int64_t offset) { return at(offset * 1s); }
};

struct PollFeed {
  static constexpr auto kWatermark = mr::WatermarkEstimator::Kind::output_timestamps;
  Feed* feed;

  mr::OffsetRange initial_restriction(int64_t first) const { return {first, mr::OffsetRange::kEndless}; }

  mr::ProcessContinuation process(int64_t /*first*/, mr::Claims<mr::OffsetRangeTracker>& claims,
                                  mr::TimedOutput<int64_t>& out) const {
    for (int64_t i = claims.restriction().from, end = feed->fetch_size(); i < end; ++i) {
      if (!claims.try_claim(i)) return mr::ProcessContinuation::stop();
      out.at(Feed::time_of(i), i);
    }
    return mr::ProcessContinuation::resume_after(5ms);
  }
};

struct PollAndFinish : PollFeed {
  static std::optional<mr::OffsetRange> truncate(int64_t /*first*/, const mr::OffsetRange& rest) {
    return mr::OffsetRange{rest.from, 7};
  }
};

struct NamedFeed : PollFeed {
  static std::string input_name(int64_t first) { return "feed " + std::to_string(first); }
};

struct ForgetsToClaim {
  static mr::OffsetRange initial_restriction(int64_t /*element*/) { return {0, mr::OffsetRange::kEndless}; }
  mr::ProcessContinuation process(int64_t element, OffsetClaims& /*claims*/, mr::Output<int64_t>& out) const {
    out(element);
    return mr::ProcessContinuation::resume_after(1ms);
  }
};

/// Emits one element at the time of the clock, and then only lets the watermark follow the clock.
struct Heartbeat {
  static constexpr auto kWatermark = mr::WatermarkEstimator::Kind::wall_time;
  static mr::OffsetRange initial_restriction(int64_t /*element*/) { return {0, mr::OffsetRange::kEndless}; }
  mr::ProcessContinuation process(int64_t element, OffsetClaims& claims, mr::TimedOutput<int64_t>& out) const {
    if (claims.restriction().from == 0 && claims.try_claim(0)) out.at(std::chrono::system_clock::now(), element);
    return mr::ProcessContinuation::resume_after(1ms);
  }
};

/// How many elements each window has; each result is added to `fired`.
mr::PCollection<int64_t> sizes_of_windows(const mr::PCollection<int64_t>& input, mr::Duration size, Tally& fired) {
  const auto sizes = input | mr::WindowInto(mr::FixedWindows::of(size)) | mr::Count::globally().without_defaults();
  sizes | mr::ParDo(CountInto{&fired});
  return sizes;
}

}  // namespace

TEST_CASE("a tracker of one's own, an initial split, and a bounded DoFn that resumes") {
  mr::TestPipeline p;
  const auto letters = p | mr::Create({"mill", "at"}) | mr::SplittableParDo(Spell());
  CHECK(letters.is_bounded());
  mr::PAssert::that(letters).contains_in_any_order({"mill:m", "mill:i", "mill:l", "mill:l", "at:a", "at:t"});
  p.run();
}

TEST_CASE("an endless DoFn resumes, moves the watermark, and ends on a drain") {
  Feed feed;
  Tally fired;
  mr::TestPipeline p;
  const auto readings = one(p, 0) | mr::SplittableParDo(PollFeed{&feed});
  CHECK_FALSE(readings.is_bounded());
  mr::PAssert::that(readings).satisfies(counts_up(21));
  mr::PAssert::that(sizes_of_windows(readings, 10s, fired)).contains_in_any_order({10, 10, 1});
  const auto& job = p.start();
  feed.size = 10;
  feed.polls.await(feed.polls.count() + 4);
  CHECK(fired.count() == 0);
  feed.size = 21;
  fired.await(2);
  job.drain();
  CHECK(job.wait_until_finish() == mr::JobState::done);
}

TEST_CASE("output without a claim fails the job, which would otherwise repeat it for ever") {
  mr::TestPipeline p;
  one(p, 0) | mr::SplittableParDo(ForgetsToClaim());
  CHECK_THROWS_WITH(p.run(), doctest::Contains("ForgetsToClaim: process() gave output without claiming"));
}

TEST_CASE("input_name() is what the job's status calls a restriction") {
  Feed feed;
  mr::TestPipeline p;
  one(p, 7) | mr::SplittableParDo(NamedFeed{{&feed}});
  const auto& job = p.start();
  std::vector<std::string> names;
  while (names.empty()) {
    feed.polls.await(feed.polls.count() + 1);
    const std::shared_ptr<const mr::JobStatus> status = job.status();
    for (const mr::InputStatus& input : status->nodes.back().stage.inputs) names.push_back(input.name);
  }
  CHECK(names == std::vector<std::string>{"feed 7"});
  job.drain();
  CHECK(job.wait_until_finish() == mr::JobState::done);
}

TEST_CASE("truncate() says how much a drain still reads") {
  Feed feed;
  mr::TestPipeline p;
  mr::PAssert::that(one(p, 0) | mr::SplittableParDo(PollAndFinish{{&feed}})).satisfies(counts_up(7));
  const auto& job = p.start();
  job.drain();
  feed.polls.await(feed.polls.count() + 4);
  feed.size = 100;
  CHECK(job.wait_until_finish() == mr::JobState::done);
}

TEST_CASE("a wall-time watermark closes windows without further output") {
  Tally fired;
  mr::TestPipeline p;
  mr::PAssert::that(sizes_of_windows(one(p, 0) | mr::SplittableParDo(Heartbeat()), 10ms, fired)).is_singleton(1);
  const auto& job = p.start();
  fired.await(1);
  job.drain();
  job.wait_until_finish();
}

TEST_CASE("a finite sequence") {
  Tally fired;
  mr::TestPipeline p;
  mr::PAssert::that(p | mr::GenerateSequence::from(0).to(10'000)).satisfies(counts_up(10'000));
  mr::PAssert::that(p | mr::GenerateSequence::from(-2).to(1)).contains_in_any_order({-2, -1, 0});
  mr::PAssert::that(p | mr::GenerateSequence::from(5).to(5)).is_empty();
  const auto timed = p | mr::GenerateSequence::from(0).to(25).with_timestamps([](int64_t i) { return at(i * 1s); });
  CHECK(timed.is_bounded());
  mr::PAssert::that(sizes_of_windows(timed, 10s, fired)).contains_in_any_order({10, 10, 5});
  CHECK_THROWS_AS(p | mr::GenerateSequence::from(5).to(4), mr::GraphError);
  CHECK_THROWS_AS(p | mr::GenerateSequence::from(0).with_rate(0, 1s), mr::GraphError);
  p.run();
}

TEST_CASE("an endless sequence closes windows as it goes") {
  Tally fired;
  mr::TestPipeline p;
  const auto numbers = p | mr::GenerateSequence::from(0).with_timestamps([](int64_t i) { return at(i * 1ms); });
  sizes_of_windows(numbers, 1s, fired);
  mr::PAssert::that(numbers).satisfies(counts_up(3000, SIZE_MAX));
  const auto& job = p.start();
  fired.await(3);
  job.drain();
  job.wait_until_finish();
  CHECK(job.rejects().late == 0);
}

TEST_CASE("a sequence keeps to its rate") {
  Tally fired;
  const mr::Timestamp before = std::chrono::system_clock::now();
  mr::TestPipeline p;
  const auto stamp_is_due = [before](int64_t i, mr::Timestamp time, mr::Output<int64_t>& out) {
    if (time >= before + (i * 2ms) - 1ms) out(i);
  };
  mr::PAssert::that(p | mr::GenerateSequence::from(0).to(20).with_rate(5, 10ms) | mr::ParDo(stamp_is_due))
      .satisfies(counts_up(20));
  p.run();

  mr::TestPipeline slow;
  mr::PAssert::that(sizes_of_windows(slow | mr::GenerateSequence::from(0).with_rate(1, 1h), 1s, fired)).is_singleton(1);
  const auto& job = slow.start();
  fired.await(1);
  job.drain();
  job.wait_until_finish();
}

TEST_CASE("a periodic impulse catches up, waits for the next tick, and holds the watermark there") {
  const mr::Timestamp now = std::chrono::system_clock::now();
  mr::TestPipeline p;
  mr::PAssert::that(p | mr::PeriodicImpulse::every(20ms).starting_at(now - 20ms).stopping_at(now + 60ms))
      .contains_in_any_order({now - 20ms, now, now + 20ms, now + 40ms});
  p.run();
  CHECK(mr::Timestamp(std::chrono::system_clock::now()) >= now + 40ms);

  Tally fired;
  mr::TestPipeline hourly;
  const auto ticks =
      hourly | mr::PeriodicImpulse::every(1h) | mr::Map([](mr::Timestamp tick) { return tick.millis(); });
  mr::PAssert::that(sizes_of_windows(ticks, 1min, fired)).is_singleton(1);
  const auto& job = hourly.start();
  fired.await(1);
  job.drain();
  job.wait_until_finish();
  CHECK_THROWS_AS(hourly | mr::PeriodicImpulse::every(0s), mr::GraphError);
}

TEST_CASE("an assertion on a job that is never drained fails") {
  const auto test = [] {
    mr::TestPipeline p;
    mr::PAssert::that(p | mr::PeriodicImpulse::every(1h).starting_at(mr::Timestamp::max() - 100h)).is_empty();
    p.start();
  };
  CHECK_THROWS_WITH(test(), doctest::Contains("cancelled before its input ended"));
}
