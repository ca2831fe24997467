#include <millrace/engine/transforms/count.hpp>
#include <millrace/engine/transforms/map.hpp>
#include <millrace/engine/transforms/window_into.hpp>
#include <millrace/engine/transforms/with_timestamps.hpp>

#include "host.hpp"
#include "support/stored.hpp"

#include <doctest/doctest.h>

#include <thread>

using namespace std::chrono_literals;
using namespace host;
using doctest::Contains;
using Input = mr::PushInput<int64_t>;
using Texts = std::vector<std::string>;

namespace {

constexpr auto kAsTime = [](int64_t millis) { return mr::Timestamp::from_millis(millis); };
constexpr auto kNoKey = [](int64_t /*millis*/) { return int64_t{0}; };

/// "start: count", for windows of 10 ms.
void count_windows(const mr::PCollection<int64_t>& timed, Tray<std::string>& counts) {
  timed | mr::WindowInto(mr::FixedWindows::of(10ms)) | mr::Map(kNoKey) | mr::Count::per_element() |
      mr::Deliver([&](const mr::KV<int64_t, int64_t>& count, mr::Window window) {
        counts.add(fmt::format("{}: {}", window.start.millis(), count.value));
      });
}

}  // namespace

TEST_CASE("the manual's first example") {
  std::vector<size_t> lengths;

  mr::PushInput<std::string> words;
  mr::Pipeline p;
  p | words | mr::Map([](std::string_view word) { return word.size(); }) |
      mr::Deliver([&](size_t length) { lengths.push_back(length); });
  const mr::PipelineResult job = p.run();  // Returns at once.

  words.push("mill");  // From any thread.
  words.push(std::vector<std::string>{"race", "horse"});

  job.drain();
  job.wait_until_finish();

  CHECK(lengths == std::vector<size_t>{4, 4, 5});
  CHECK_THROWS_WITH_AS(words.push("late"), "the push was refused: the job has ended", mr::PushError);
  CHECK_THROWS_AS((void)words.try_push("late"), mr::PushError);
}

TEST_CASE("what threads push through a small queue comes out once, each thread's in order") {
  constexpr int64_t kEach = 6000;
  for (const Texts& experiments : {Texts{}, Texts{"force_coders", "batch_size=7"}}) {
    const Input input(100);
    Tray<int64_t> got;
    mr::Pipeline p({.threads = 3, .experiments = experiments});
    p | input | got.sink();
    const mr::PipelineResult job = p.run();
    {
      const std::jthread singly([&] {
        for (const int64_t n : numbers(0, kEach)) input.push(n);
      });
      const std::jthread in_bulk([&] {
        for (int64_t n = kEach; n < 2 * kEach; n += 3000) input.push(numbers(n, n + 3000));
      });
      for (const int64_t n : numbers(2 * kEach, 3 * kEach)) {
        if (!input.try_push(n)) input.push(n);
      }
    }
    drain(job);
    Numbers all = got.values();
    std::stable_sort(all.begin(), all.end(), [](int64_t a, int64_t b) { return a / kEach < b / kEach; });
    CHECK(all == numbers(0, 3 * kEach));
  }
}

TEST_CASE("a full queue holds pushes back, and long strings fill it sooner") {
  const mr::PushInput<std::string> input(3);
  Tray<std::string> outcomes;
  CHECK(input.try_push(std::string(2048, 'a')));
  CHECK_FALSE(input.try_push("refused"));
  input.push_async("b", mr::Ack::queued, note_in(outcomes));
  CHECK(outcomes.values().empty());

  Tray<std::string> got;
  mr::Pipeline p;
  p | input | got.sink();
  const mr::PipelineResult job = p.run();
  CHECK(outcomes.at_least(1) == Texts{"ok"});
  drain(job);
  CHECK(got.values() == Texts{std::string(2048, 'a'), "b"});
}

TEST_CASE("an executor that lags holds back the pushes, and a stop then neither loses nor repeats") {
  const Input input(1000);
  Tray<int64_t> got;
  ManualExecutor slow;
  const mr::PipelineOptions options = durable();
  mr::Pipeline p(options);
  p | input | got.sink().on(slow.executor());
  const mr::PipelineResult job = p.run();

  input.push(numbers(0, 20'000));
  slow.run_one();
  slow.await_task();
  int64_t pushed = 20'000;
  // Each status() waits for a step, in which the queue would be emptied if the sink had room.
  for (int refusals = 0; refusals < 20 && pushed < 100'000; job.status(1h)) {
    input.try_push(numbers(pushed, pushed + 500)) ? pushed += 500 : ++refusals;
  }
  CHECK(pushed < 100'000);
  Tray<std::string> outcomes;
  input.push_async(pushed++, mr::Ack::durable, note_in(outcomes));

  job.stop();
  CHECK(job.wait_until_finish() == mr::JobState::stopped);
  CHECK(outcomes.values() == Texts{"ok"});
  const size_t delivered = got.values().size();
  slow.run_one();
  CHECK(got.values().size() == delivered);

  mr::Pipeline again(options);
  again | input | got.sink();
  drain(again.run());
  CHECK(got.values() == numbers(0, pushed));
}

TEST_CASE("wherever the power fails, every acknowledged element is delivered and every other push gets an error") {
  bool has_failed = true;
  size_t acknowledged_before_failures = 0;
  for (size_t call = 1; has_failed; ++call) {
    CAPTURE(call);
    const auto files = std::make_shared<support::MemoryFiles>();
    const Input input;
    ManualExecutor never;
    Tray<int64_t> got;
    mr::Pipeline p(durable(files));
    p | input | got.sink().on(never.executor());
    files->fail_at(call, true);
    const mr::PipelineResult job = p.run();
    int64_t acknowledged = 0;
    try {
      for (; acknowledged < 8; acknowledged += 2) input.push(numbers(acknowledged, acknowledged + 2), mr::Ack::durable);
    } catch (const mr::PushError& error) {
      CHECK(error.what() == Contains("the job has failed: "));
    }
    job.cancel();
    Tray<mr::JobState> ended;
    job.on_finish([&](mr::JobState state, const std::exception_ptr& /*failure*/) { ended.add(state); });
    ended.at_least(1);
    has_failed = acknowledged < 8;
    acknowledged_before_failures += has_failed ? acknowledged : 0;

    files->lose_power();
    files->recover();
    mr::Pipeline again(durable(files));
    again | input | got.sink();
    drain(again.run());
    // The push that failed may have been saved, but only whole.
    CHECK((got.values() == numbers(0, acknowledged) || got.values() == numbers(0, acknowledged + 2)));
  }
  CHECK(acknowledged_before_failures > 0);
}

TEST_CASE("a push that cannot be acknowledged says why") {
  Tray<std::string> outcomes;
  Tray<int64_t> got;
  const Input input;

  SUBCASE("the job takes no checkpoints") {
    input.push_async(1, mr::Ack::durable, note_in(outcomes));
    mr::Pipeline p;
    p | input | got.sink();
    const mr::PipelineResult job = p.run();
    CHECK(outcomes.at_least(1)[0].c_str() == Contains("set checkpoint_dir"));
    CHECK_THROWS_WITH_AS(input.push(2, mr::Ack::durable), Contains("takes no checkpoints"), mr::PushError);
    drain(job);
    CHECK(got.values() == Numbers{1});
  }
  SUBCASE("it is cancelled, or drained, before the next checkpoint") {
    mr::Pipeline p(durable(nullptr, 1h));
    p | input | got.sink();
    for (const auto end : {&mr::PipelineResult::cancel, &mr::PipelineResult::drain}) {
      const mr::PipelineResult job = p.run();
      input.push(0);
      got.at_least(outcomes.values().size() + 1);
      input.push_async(Numbers(), mr::Ack::durable, note_in(outcomes));
      (job.*end)();
      job.wait_until_finish();
    }
    CHECK(outcomes.values() == Texts{"the push is not complete: the job was cancelled", "ok"});
  }
  SUBCASE("the job cannot start") {
    const mr::PipelineOptions options = durable();
    const auto lock = options.file_system->try_lock("job/lock");
    mr::Pipeline p(options);
    p | input | got.sink();
    const mr::PipelineResult job = p.run();
    CHECK_THROWS_WITH_AS(input.push(1, mr::Ack::durable), Contains("another job is using"), mr::PushError);
  }
  SUBCASE("no job ever reads it") {
    Input().push_async(1, mr::Ack::durable, note_in(outcomes));
    CHECK(outcomes.values() == Texts{"the push is not complete: no job read its input"});
  }
}

TEST_CASE("pushed elements are windowed by their own times") {
  Tray<std::string> counts;
  const Input input;
  mr::PipelineOptions options = durable();

  SUBCASE("with a stated delay") {
    mr::Pipeline p(options);
    count_windows(p | input | mr::WithTimestamps(kAsTime).with_max_delay(5ms), counts);
    const mr::PipelineResult job = p.run();
    input.push(Numbers{1, 12, 8, 16});
    CHECK(counts.at_least(1) == Texts{"0: 2"});
    input.push(3);
    drain(job);
    CHECK(counts.values() == Texts{"0: 2", "10: 2"});
    CHECK(job.rejects().late == 1);
  }
  SUBCASE("with an idle timeout") {
    options.idle_timeout = 1ms;
    mr::Pipeline p(options);
    count_windows(p | input | mr::WithTimestamps(kAsTime).with_max_delay(5ms), counts);
    input.push(Numbers{1, 2});
    const mr::PipelineResult job = p.run();
    CHECK(counts.at_least(1) == Texts{"0: 2"});
  }
  SUBCASE("with the host's watermark, which outlasts a stop") {
    mr::Pipeline p(options);
    count_windows(p | input.timed_by(kAsTime), counts);
    input.push(Numbers{25, 1, 8});
    input.advance_watermark(kAsTime(10));
    input.advance_watermark(kAsTime(5));
    const mr::PipelineResult first = p.run();
    CHECK(counts.at_least(1) == Texts{"0: 2"});
    first.stop();
    first.wait_until_finish();
    const mr::PipelineResult second = p.run();
    input.push(Numbers{9, 21});
    drain(second);
    CHECK(counts.values() == Texts{"0: 2", "20: 2"});
    CHECK(second.rejects().late == 1);
  }
  SUBCASE("and not without them") {
    mr::Pipeline p;
    CHECK_THROWS_WITH_AS(count_windows(p | input, counts), Contains("no event time"), mr::GraphError);
  }
}

TEST_CASE("what the host's function throws rejects the element or fails the job") {
  const Input input;
  Numbers got;
  mr::Pipeline p(durable());
  p | input | mr::Deliver([&](int64_t n) {
    if (n == 1) throw mr::BadRecord("not this one");
    if (n == 3) throw std::runtime_error("out of order");
    got.push_back(n);
  });
  input.push(numbers(0, 5));
  const mr::PipelineResult job = p.run();
  CHECK_THROWS_WITH_AS(job.wait_until_finish(), "Deliver: out of order", mr::JobError);
  CHECK(got == Numbers{0, 2});
  CHECK(job.rejects().bad == 1);
  CHECK_THROWS_WITH(input.push(5), "the push was refused: the job has failed: Deliver: out of order");
}

TEST_CASE("an executor that drops its task fails the job") {
  const Input input;
  Tray<int64_t> got;
  mr::Pipeline p;
  p | input | got.sink().on([](const std::function<void()>& /*task*/) {});
  input.push(1);
  CHECK_THROWS_WITH_AS(p.run().wait_until_finish(), Contains("dropped a task"), mr::JobError);
}

TEST_CASE("a finish handler is called once, and may drop the last handle") {
  const Input input;
  Tray<mr::JobState> states;
  mr::Pipeline p;
  p | input;
  auto job = std::make_unique<mr::PipelineResult>(p.run());
  CHECK_THROWS_WITH_AS((void)p.run(), Contains("a job is reading this one already"), mr::GraphError);
  std::mutex mutex;
  job->on_finish([&](mr::JobState state, const std::exception_ptr& /*failure*/) {
    {
      const std::lock_guard lock(mutex);
      job->on_finish([&](mr::JobState same, const std::exception_ptr& /*failure*/) { states.add(same); });
      job.reset();
    }
    states.add(state);
  });
  {
    const std::lock_guard lock(mutex);
    job->drain();
  }
  CHECK(states.at_least(2) == std::vector{mr::JobState::done, mr::JobState::done});
}

TEST_CASE("a distributed runner refuses both by name") {
  Tray<int64_t> got;
  mr::Pipeline p;
  const auto pushed = p | Input();
  p.begin().builder().is_distributed = true;
  CHECK_THROWS_WITH_AS(p | Input(), Contains("a PushInput takes elements from this process"), mr::GraphError);
  CHECK_THROWS_WITH_AS(pushed | got.sink(), Contains("Deliver calls a function in this process"), mr::GraphError);
}

TEST_CASE("a stored checkpoint has the pushes that were not read yet, and the host's watermark") {
  const Input input;
  Tray<std::string> counts;
  mr::Pipeline p(durable(support::stored_job("push-1")));
  count_windows(p | input.timed_by(kAsTime), counts);
  const mr::PipelineResult job = p.run();
  // It holds 1, 2 and 25, and a watermark of 20, without which no window would close.
  CHECK(counts.at_least(1) == Texts{"0: 2"});
  drain(job);
  CHECK(counts.values() == Texts{"0: 2", "20: 1"});
}
