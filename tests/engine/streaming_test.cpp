#include <millrace/engine/runtime/event_time.hpp>
#include <millrace/engine/testing/test_stream.hpp>

#include "support/collect.hpp"
#include "support/sum_of_bundle.hpp"

#include <doctest/doctest.h>

#include <atomic>
#include <condition_variable>
#include <deque>
#include <thread>

using namespace std::chrono_literals;
using support::collect;
using Ints = std::vector<int64_t>;

namespace {

/// A partition that a test writes to while the job runs.
class Partition {
 public:
  /// Returns when the job has taken them, in a step that may still be running.
  void write(const Ints& values) {
    std::unique_lock lock(mutex_);
    values_ = values;
    if (wake_) wake_();
    taken_.notify_all();
    taken_.wait(lock, [&] { return values_.empty(); });
  }
  void await_write() {
    std::unique_lock lock(mutex_);
    taken_.wait(lock, [&] { return !values_.empty(); });
  }
  Ints take(std::function<void()> wake) {
    const std::lock_guard lock(mutex_);
    wake_ = std::move(wake);
    taken_.notify_all();
    return std::exchange(values_, {});
  }

 private:
  std::mutex mutex_;
  std::condition_variable taken_;
  Ints values_;
  std::function<void()> wake_;
};

class Partitions final : public mr::Source {
 public:
  explicit Partitions(std::span<Partition> partitions) : partitions_(partitions) {}

  std::vector<std::unique_ptr<mr::Split>> make_splits(const mr::Batch& /*input*/, size_t /*row*/) const override {
    std::vector<std::unique_ptr<mr::Split>> splits;
    for (Partition& partition : partitions_) splits.push_back(std::make_unique<Reader>(partition));
    return splits;
  }

 private:
  struct Reader final : mr::Split {
    explicit Reader(Partition& source) : partition(source) {}
    mr::ReadResult read(mr::Turn& turn) override {
      for (const int64_t value : partition.take(turn.waker())) turn.output().add<int64_t>() = value;
      return mr::ReadResult::waiting;
    }
    Partition& partition;
  };

  std::span<Partition> partitions_;
};

mr::Read<int64_t> read(std::span<Partition> partitions) {
  return mr::Read<int64_t>({std::make_shared<Partitions>(partitions), mr::SourceKind::endless_without_event_time});
}

mr::Timestamp minute(int64_t count) { return mr::Timestamp() + std::chrono::minutes(count); }

/// Lets a test wait for a pipeline's results.
class Inbox {
 public:
  void receive(const mr::PCollection<int64_t>& input) {
    input | mr::ParDo([this](int64_t value) {
      const std::lock_guard lock(mutex_);
      values_.push_back(value);
      arrived_.notify_all();
    });
  }
  int64_t next() {
    std::unique_lock lock(mutex_);
    arrived_.wait(lock, [&] { return !values_.empty(); });
    const int64_t value = values_.front();
    values_.pop_front();
    return value;
  }

 private:
  std::mutex mutex_;
  std::condition_variable arrived_;
  std::deque<int64_t> values_;
};

}  // namespace

TEST_CASE("the slowest split sets the watermark, and a drain closes what is open") {
  std::array<Partition, 2> partitions;
  Inbox counts;
  mr::Pipeline p;
  counts.receive(p | read(partitions) | mr::WithTimestamps(minute).with_max_delay(5min) |
                 mr::WindowInto(mr::FixedWindows::of(10min)) | mr::Count::globally().without_defaults());
  const mr::PipelineResult result = p.run();

  partitions[0].write({1, 2, 1000});
  partitions[0].write({1001});
  partitions[1].write({3, 14});
  partitions[1].write({9});
  partitions[1].write({15});
  CHECK(counts.next() == 4);
  CHECK(result.state() == mr::JobState::running);

  result.drain();
  CHECK(result.wait_until_finish() == mr::JobState::done);
  CHECK(counts.next() == 2);
  CHECK(counts.next() == 2);
  CHECK(result.rejects().late == 0);
}

TEST_CASE("K1: a split that is caught up and quiet does not stall the others") {
  std::array<Partition, 3> partitions;
  Inbox counts;
  mr::Pipeline p;
  counts.receive(p | read(partitions) | mr::WithTimestamps(minute).with_max_delay(0ms) |
                 mr::WindowInto(mr::FixedWindows::of(10min)) | mr::Count::globally().without_defaults());
  const mr::PipelineResult result = p.run();
  partitions[1].write({3});
  partitions[0].write({1, 2, 10});
  CHECK(counts.next() == 3);
}

TEST_CASE("T3: with an idle timeout, the clock closes the last window of a live log") {
  std::array<Partition, 1> partitions;
  Inbox counts;
  mr::Pipeline p({.idle_timeout = 10ms});
  counts.receive(p | read(partitions) | mr::WithTimestamps(mr::Timestamp::from_millis).with_max_delay(20ms) |
                 mr::WindowInto(mr::FixedWindows::of(50ms)) | mr::Count::globally().without_defaults());
  const int64_t soon = mr::Timestamp(std::chrono::system_clock::now() + 200ms).millis();
  std::jthread writer([&] { partitions[0].write({soon, soon}); });
  partitions[0].await_write();
  const mr::PipelineResult result = p.run();
  CHECK(counts.next() == 2);
  CHECK(mr::Timestamp(std::chrono::system_clock::now()).millis() > soon + 20);
}

TEST_CASE("T1: a record that is dated far ahead is counted in its window, and makes no other late") {
  const int64_t far =
      std::chrono::floor<std::chrono::minutes>(std::chrono::system_clock::now() + 2h).time_since_epoch().count();
  for (const int64_t outlier : {int64_t{120}, far}) {
    for (const std::string batch_size : {"1", "2", "1024"}) {
      std::array<Partition, 1> partitions;
      Inbox counts;
      mr::Pipeline p({.log_level = mr::LogLevel::error, .experiments = {"batch_size=" + batch_size}});
      counts.receive(p | read(partitions) | mr::Map([](int64_t n) { return n; }) |
                     mr::WithTimestamps(minute).with_max_delay(0ms) | mr::WindowInto(mr::FixedWindows::of(10min)) |
                     mr::Count::globally().without_defaults());
      const mr::PipelineResult result = p.run();
      partitions[0].write({1, outlier, 2, outlier});
      partitions[0].write({3});
      partitions[0].write({4, 60, 61});
      CHECK(counts.next() == 4);
      result.drain();
      result.wait_until_finish();
      CHECK(counts.next() == 2);
      CHECK(counts.next() == 2);
      CHECK(result.rejects().late == 0);
      CHECK(result.metrics().counter("future_records") == (outlier == far ? 2 : 0));
    }
  }
}

TEST_CASE("K2, T7: only a split that is caught up can be idle, by the steady clock, whatever the wall clock does") {
  mr::EventTimeTracker tracker({.max_delay = 5s}, 1h);
  const mr::Timestamp now = minute(1000);
  for (const mr::SplitId split : {1, 2})
    tracker.observe({.split = split, .now = now, .first = minute(10 * static_cast<int64_t>(split))});
  const mr::SteadyTime start;
  const std::vector<mr::SplitStatus> unread{{1}, {2, start}};
  const std::vector<mr::SplitStatus> quiet{{1, start}, {2, start}};
  CHECK(tracker.watermark(unread, {now, start + 2h}) == minute(10) - 5s);
  CHECK(tracker.watermark(quiet, {now + 24h, start + 4s}) == minute(10) - 5s);
  CHECK(tracker.alarm() == start + 5s);
  CHECK(tracker.watermark(quiet, {now - 1h, start + 5s}) == minute(20) - 5s);
  CHECK(tracker.alarm() == start + 1h);
  CHECK(tracker.watermark(quiet, {now, start + 1h}) == now - 5s);
  CHECK_FALSE(tracker.alarm());
}

TEST_CASE("a split whose records are all filtered out before they get a timestamp is idle whenever it is caught up") {
  mr::EventTimeTracker tracker({.max_delay = 5s}, std::nullopt);
  const mr::Timestamp now = minute(1000);
  tracker.observe({.split = 1, .now = now, .first = minute(10)});
  const auto at_second = [&](int second) {
    const mr::SteadyTime time = mr::SteadyTime() + std::chrono::seconds(second);
    return tracker.watermark(std::vector<mr::SplitStatus>{{1}, {2, time}}, {now, time});
  };
  CHECK(at_second(0) == mr::Timestamp::min());
  CHECK(at_second(4) == mr::Timestamp::min());
  CHECK(at_second(5) == minute(10) - 5s);
}

TEST_CASE("with arrival time, the clock closes a window although nothing more arrives") {
  std::array<Partition, 1> partitions;
  Inbox counts;
  mr::Pipeline p;
  counts.receive(p | read(partitions) | mr::WithArrivalTime() | mr::WindowInto(mr::FixedWindows::of(20ms)) |
                 mr::Count::globally().without_defaults());
  const mr::PipelineResult result = p.run();
  partitions[0].write({1, 2, 3});
  CHECK(counts.next() == 3);
}

namespace {

struct HoldsFirstOfBundle {
  std::optional<int64_t> first;
  void process(int64_t n, mr::Output<int64_t>& out) {
    if (first) out(n);
    first = first.value_or(n);
  }
  void finish_bundle(mr::BundleOutput<int64_t>& out) {
    if (const auto held = std::exchange(first, std::nullopt)) out.at({}, mr::Window::global(), *held);
  }
};

}  // namespace

TEST_CASE("a bundle ends after a short linger when nothing else happens") {
  std::array<Partition, 1> partitions;
  Inbox sums;
  mr::Pipeline p;
  sums.receive(p | read(partitions) | mr::ParDo(support::SumOfBundle()));
  const mr::PipelineResult result = p.run();
  partitions[0].write({1, 2, 3});
  CHECK(sums.next() == 6);
}

TEST_CASE("what a bundle holds before it has its event time is not made late by what passes it") {
  mr::TestStream<int64_t> stream;
  stream.add_elements({{1, {}}, {9, {}}});
  mr::Pipeline p;
  const auto [counts, late] =
      p | stream | mr::ParDo(HoldsFirstOfBundle()) | mr::WithTimestamps(minute).with_max_delay(0s) |
      mr::WindowInto(mr::FixedWindows::of(1min)) | mr::with_dead_letters(mr::Count::globally().without_defaults());
  const auto got = collect(counts);
  support::run(p);
  CHECK(got.values() == Ints{1, 1});
}

TEST_CASE("a dead letter is not late, although its transform has moved the watermark on") {
  mr::TestStream<int64_t> stream;
  stream.add_elements({{8, {}}, {9, {}}}).add_element(-1, {});
  const auto time_of = [](int64_t n) { return n < 0 ? throw mr::BadRecord("no time") : minute(n); };
  mr::Pipeline p;
  const auto [timed, bad] = p | stream | mr::with_dead_letters(mr::WithTimestamps(time_of).with_max_delay(0s));
  const auto [counts, late] = bad | mr::WindowInto(mr::FixedWindows::of(1min)) |
                              mr::with_dead_letters(mr::Count::globally().without_defaults());
  const auto got = collect(counts);
  support::run(p);
  CHECK(got.values() == Ints{1});
}

TEST_CASE("one element fans out to millions, a batch at a time") {
  constexpr int64_t kCount = 3'000'000;
  int64_t produced = 0;
  int64_t consumed = 0;
  int64_t most_in_flight = 0;
  mr::Pipeline p;
  p | mr::Create({kCount}) | mr::FlatMap([&](int64_t count, mr::Output<int64_t>& out) {
    for (; produced < count; ++produced) out(produced);
  }) | mr::ParDo([&](int64_t) { most_in_flight = std::max(most_in_flight, produced - consumed++); });
  support::run(p);
  CHECK(consumed == kCount);
  CHECK(most_in_flight <= 4096);
}

TEST_CASE("a watermark that closes a million windows takes several steps, in which other branches go on") {
  constexpr int64_t kWindows = 1'000'000;
  mr::TestStream<int64_t> stream;
  stream.add_element(kWindows, {}).advance_watermark_to(mr::Timestamp::from_millis(kWindows));
  mr::TestStream<int64_t> ticks;
  for (int i = 0; i < 5; ++i) ticks.add_element(i, {});

  mr::Pipeline p({.threads = 2});
  std::atomic<int64_t> closed = 0;
  const auto counts = p | stream | mr::ParDo([](int64_t count, mr::TimedOutput<int64_t>& out) {
                        for (int64_t n = 0; n < count; ++n) out.at(mr::Timestamp::from_millis(n), n);
                      }) |
                      mr::WindowInto(mr::FixedWindows::of(1ms)) | mr::Count::per_element();
  counts | mr::ParDo([&](const mr::KV<int64_t, int64_t>&) { ++closed; });
  const auto regrouped =
      collect(counts | mr::WindowInto(mr::FixedWindows::of(100s)) | mr::Count::globally().without_defaults());
  const auto progress = collect(p | ticks | mr::Map([&](int64_t) { return closed.load(); }));
  const mr::PipelineResult result = p.run();
  result.wait_until_finish();

  CHECK(regrouped.values() == Ints(10, 100'000));
  CHECK(result.rejects().late == 0);
  const Ints seen = progress.values();
  CHECK(std::any_of(seen.begin(), seen.end(), [](int64_t count) { return count > 0 && count < kWindows; }));
}

namespace {

/// Makes each element a split that emits it three times, a read at a time, and notes how many are open at once.
struct Thrice final : mr::Source {
  struct Reader final : mr::Split {
    Reader(int64_t element, const Thrice& parent) : value(element), source(parent) {}
    mr::ReadResult read(mr::Turn& turn) override {
      if (reads == 0) source.most_open = std::max(source.most_open, ++source.open);
      turn.output().add<int64_t>() = value;
      if (++reads < 3) return mr::ReadResult::more;
      --source.open;
      return mr::ReadResult::done;
    }
    int64_t value;
    const Thrice& source;
    int reads = 0;
  };
  std::vector<std::unique_ptr<mr::Split>> make_splits(const mr::Batch& input, size_t row) const override {
    std::vector<std::unique_ptr<mr::Split>> splits;
    splits.push_back(std::make_unique<Reader>(input.values<int64_t>()[row], *this));
    return splits;
  }
  mutable int open = 0;
  mutable int most_open = 0;
};

}  // namespace

TEST_CASE("finite splits of endless input are read one after the other, and to their end in a drain") {
  std::array<Partition, 1> partitions;
  const auto source = std::make_shared<Thrice>();
  mr::Pipeline p({.threads = 1});
  const auto got = collect(p | read(partitions) | mr::Read<int64_t>({source}));
  const mr::PipelineResult result = p.run();
  partitions[0].write(Ints(50'000, 1));
  result.drain();
  result.wait_until_finish();
  CHECK(got.values().size() == 150'000);
  CHECK(source->most_open == 1);
}

TEST_CASE("large results of a Map are passed on a few at a time") {
  int64_t made = 0;
  int64_t consumed = 0;
  int64_t most_in_flight = 0;
  mr::Pipeline p({.threads = 1});
  p | mr::Create(Ints(400, 256 << 10)) | mr::Map([&](int64_t size) {
    ++made;
    return std::string(size, 'x');
  }) | mr::ParDo([&](std::string_view) { most_in_flight = std::max(most_in_flight, made - consumed++); });
  support::run(p);
  CHECK(most_in_flight < 10);
}

TEST_CASE("two pipelines run side by side, and one can be run again") {
  std::array<Partition, 1> partitions;
  Inbox echoes;
  mr::Pipeline endless;
  echoes.receive(endless | read(partitions));
  const mr::PipelineResult running = endless.run();

  mr::Pipeline finite;
  const auto got = collect(finite | mr::Create({1, 2, 3}) | mr::Count::globally());
  support::run(finite);
  partitions[0].write({7});
  support::run(finite);
  CHECK(echoes.next() == 7);
  CHECK(got.values() == Ints{3, 3});
}
