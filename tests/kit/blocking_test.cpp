#include <millrace/engine/transforms/blocking.hpp>
#include <millrace/engine/transforms/generate_sequence.hpp>
#include <millrace/engine/transforms/reshuffle.hpp>

#include "helpers.hpp"

#include <doctest/doctest.h>

#include <thread>

using namespace std::chrono_literals;

namespace {

using Function = std::function<int64_t(int64_t)>;

auto blocking_map(Function fn, int concurrency) { return mr::blocking(mr::Map(std::move(fn)), concurrency); }
mr::PCollection<int64_t> up_to(mr::Pipeline& p, int64_t end) { return p | mr::GenerateSequence::from(0).to(end); }

mr::PCollection<int64_t> sizes_of_windows(const mr::PCollection<int64_t>& input) {
  return input | mr::WindowInto(mr::FixedWindows::of(10ms)) | mr::Count::globally().without_defaults();
}

/// Each number from 0 up to the element.
struct FanOut {
  void process(int64_t end, mr::Output<int64_t>& out) const {
    for (int64_t i = 0; i < end; ++i) out(i);
  }
};

struct Describe {
  void process(int64_t value, mr::Timestamp time, mr::Window window, mr::PaneInfo pane,
               mr::Output<std::string>& out) const {
    out(fmt::format("{} at {} in {} pane {}", value, time.millis(), window.start.millis(), pane.index));
  }
};

std::string look_up_owner(std::string_view host) { return "owner of " + std::string(host); }

}  // namespace

TEST_CASE("a blocking function of strings") {
  mr::TestPipeline p;
  const auto hosts = p | mr::Create({"a.example", "b.example"});
  const auto owners = hosts | mr::blocking(mr::Map([](std::string_view host) { return look_up_owner(host); }), 32);
  mr::PAssert::that(owners).contains_in_any_order({"owner of a.example", "owner of b.example"});
  p.run();
}

TEST_CASE("blocking calls overlap beyond the lanes, and results keep the order of the input") {
  Tally together;
  Tally returned;
  const auto first_is_slowest = [&](int64_t i) {
    together.meet(16);
    if (i == 0) returned.await(500);
    returned.add();
    return i;
  };
  mr::TestPipeline p({.threads = 2});
  mr::PAssert::that(up_to(p, 5000) | blocking_map(first_is_slowest, 16)).satisfies(counts_up(5000));
  p.run();
}

TEST_CASE("no more calls overlap than the concurrency") {
  std::atomic<int> inside = 0;
  const auto crowd = [&](int64_t /*i*/) {
    const int seen = ++inside;
    std::this_thread::yield();
    --inside;
    return int64_t{seen};
  };
  mr::TestPipeline p;
  mr::PAssert::that(up_to(p, 200) | blocking_map(crowd, 2)).satisfies([](const std::vector<int64_t>& seen) {
    return seen.size() == 200 && *std::max_element(seen.begin(), seen.end()) <= 2;
  });
  p.run();
}

TEST_CASE("a blocking call streams its results, and waits when those before it are not passed on") {
  constexpr int64_t kMany = 4'000'000;
  Tally arrived;
  std::atomic<int64_t> made = 0;
  Tally second_began;
  const auto query = [&](int64_t i, mr::Output<int64_t>& out) {
    if (i == 1) second_began.add();
    if (i == 0) second_began.await(1);
    for (int64_t row = 0; row < kMany; ++row, made += i) out(row);
    if (i != 0) return;
    arrived.await(1);
    CHECK(made < kMany);
  };
  mr::TestPipeline p({.experiments = {"batch_size=1024"}});
  const auto marks =
      up_to(p, 2) | mr::blocking(mr::FlatMap(query), 2) | mr::Filter([](int64_t row) { return row % 1'000'000 == 0; });
  marks | mr::ParDo(CountInto{&arrived});
  p.run();
  CHECK(arrived.count() == 8);
}

TEST_CASE("a slow sink throttles only what is upstream of it") {
  Tally read;
  Tally open;
  Tally written;
  Tally elsewhere;
  mr::TestPipeline p({.experiments = {"batch_size=1024"}});
  const auto numbers = p | mr::GenerateSequence::from(0);
  numbers | mr::ParDo(CountInto{&read});
  const auto write = [&](int64_t /*i*/) {
    open.await(1);
    written.add();
  };
  numbers | mr::blocking(mr::ParDo(write), 2);
  p | mr::GenerateSequence::from(0) | mr::ParDo(CountInto{&elsewhere});

  const auto& job = p.start();
  read.await(1024);
  elsewhere.await(elsewhere.count() + 200'000);
  const int64_t stalled_at = read.count();
  elsewhere.await(elsewhere.count() + 200'000);
  CHECK(read.count() == stalled_at);
  CHECK(stalled_at < 50'000);
  open.add();
  read.await(stalled_at + 1);
  job.drain();
  job.wait_until_finish();
  CHECK(written.count() == read.count());
}

TEST_CASE("elements that wait hold the watermark") {
  Tally fired_beside;
  const auto slow = [&](int64_t i) {
    if (i == 5) fired_beside.await(3);
    return i;
  };
  const auto time_of = [](int64_t i) { return at(i * 1ms); };
  mr::TestPipeline p;
  const auto numbers = p | mr::GenerateSequence::from(0).to(40).with_rate(1, 1ms).with_timestamps(time_of);
  sizes_of_windows(numbers) | mr::ParDo(CountInto{&fired_beside});
  const auto waited = numbers | blocking_map(slow, 4);
  mr::PAssert::that(sizes_of_windows(waited)).contains_in_any_order({10, 10, 10, 10});
  mr::PAssert::that(sizes_of_windows(waited | mr::WithTimestamps(time_of).with_max_delay(0ms)))
      .contains_in_any_order({10, 10, 10, 10});
  CHECK(p.run().rejects().late == 0);
}

TEST_CASE("a blocking function runs once for an element in many windows") {
  Tally calls;
  mr::TestStream<int64_t> stream;
  stream.add_element(7, at(25ms));
  mr::TestPipeline p;
  const auto results = p | stream | mr::WindowInto(mr::SlidingWindows::of(20ms).every(10ms)) |
                       blocking_map([&](int64_t i) { return i + calls.add(); }, 2);
  mr::PAssert::that(results | mr::ParDo(Describe()))
      .contains_in_any_order({"8 at 25 in 10 pane 0", "8 at 25 in 20 pane 0"});
  p.run();
}

namespace {

struct Lives {
  Tally setups;
  Tally teardowns;
  bool teardown_fails = false;
};

/// Holds its elements back until the bundle ends.
struct Batching {
  Lives* lives;
  std::thread::id owner;
  std::vector<std::pair<mr::Timestamp, int64_t>> held;

  void setup() {
    owner = std::this_thread::get_id();
    lives->setups.meet(3);
  }
  void process(int64_t i, mr::Timestamp time, mr::Output<int64_t>& /*out*/) {
    CHECK(owner == std::this_thread::get_id());
    mr::Counter("calls").inc();
    if (i == 0) mr::log::warn("the first");
    held.emplace_back(time, i);
  }
  void finish_bundle(mr::BundleOutput<int64_t>& out) {
    for (const auto& [time, i] : std::exchange(held, {})) out.at(time, mr::Window::global(), i);
  }
  void teardown() const {
    CHECK(owner == std::this_thread::get_id());
    lives->teardowns.add();
    if (lives->teardown_fails) throw std::runtime_error("cannot close");
  }
};

}  // namespace

TEST_CASE("each blocking thread takes a DoFn through its life, with metrics and logging") {
  Lives lives;
  mr::TestStream<int64_t> stream;
  for (int64_t first = 0; first < 30; first += 10) {
    std::vector<mr::Timestamped<int64_t>> elements;
    for (int64_t i = first; i < first + 10; ++i) elements.push_back({i, at(i * 1ms)});
    stream.add_elements(elements).advance_watermark_to(at((first + 10) * 1ms));
  }
  std::string logged;
  mr::TestPipeline p(
      {.log_sink = [&](const mr::LogRecord& line) { logged += fmt::format("{}: {}", line.transform, line.message); }});
  const auto results = p | stream | mr::blocking(mr::ParDo(Batching{&lives}), 3);
  mr::PAssert::that(sizes_of_windows(results)).contains_in_any_order({10, 10, 10});
  CHECK(p.run().metrics().counter("calls", {.transform = "Batching"}) == 30);
  CHECK(logged == "Batching: the first");
  CHECK(lives.setups.count() == 3);
  CHECK(lives.teardowns.count() == 3);

  lives.teardown_fails = true;
  CHECK_THROWS_WITH(p.run(), "Batching: cannot close");
}

TEST_CASE("what a blocking function throws fails the job, is rejected, or becomes a dead letter") {
  const auto picky = [](int64_t i) { return i == 2 ? throw mr::BadRecord("not two") : i; };
  mr::TestPipeline failing;
  up_to(failing, 5000) | mr::named("Ask", blocking_map(picky, 4));
  CHECK_THROWS_WITH(failing.run(), doctest::Contains("Ask: not two"));

  mr::TestPipeline p({.on_bad_record = mr::OnBadRecord::reject, .log_level = mr::LogLevel::error});
  mr::PAssert::that(up_to(p, 4) | blocking_map(picky, 4)).contains_in_any_order({0, 1, 3});
  const auto broken = [](int64_t i) { return i == 1 ? throw std::runtime_error("timed out") : i; };
  const auto [good, bad] = up_to(p, 3) | mr::with_dead_letters(blocking_map(broken, 4));
  mr::PAssert::that(good).contains_in_any_order({0, 2});
  mr::PAssert::that(bad | mr::Map([](const mr::Reject& reject) { return reject.element + ": " + reject.reason; }))
      .is_singleton("1: timed out");
  CHECK(p.run().rejects().bad == 2);
}

TEST_CASE("a cancel waits for the calls under way and starts no more") {
  Tally entered;
  Tally open;
  const auto stuck = [&](int64_t i) {
    entered.add();
    open.await(1);
    return i;
  };
  mr::TestPipeline p;
  up_to(p, 1000) | blocking_map(stuck, 3);
  const auto& job = p.start();
  entered.await(3);
  job.cancel();
  CHECK(job.state() == mr::JobState::running);
  open.add();
  CHECK(job.wait_until_finish() == mr::JobState::cancelled);
  CHECK(entered.count() == 3);
}

TEST_CASE("blocking() refuses what it cannot run") {
  mr::TestPipeline p;
  CHECK_THROWS_WITH(up_to(p, 1) | blocking_map({}, 0), doctest::Contains("concurrency"));
  CHECK_THROWS_WITH(up_to(p, 1) | mr::blocking(mr::Reshuffle(), 2), doctest::Contains("takes one Map"));
}

TEST_CASE("Reshuffle spreads the few results of one element over all lanes, in order") {
  Tally together;
  const Function meet = [&](int64_t i) {
    together.meet(4);
    return i;
  };
  mr::TestPipeline p({.threads = 4, .experiments = {"batch_size=1024"}});
  mr::PAssert::that(p | mr::Create<int64_t>({4}) | mr::ParDo(FanOut()) | mr::Reshuffle() | mr::Map(meet))
      .satisfies(counts_up(4));
  mr::PAssert::that(up_to(p, 300'000) | mr::Reshuffle()).satisfies(counts_up(300'000));
  p.run();
}

TEST_CASE("Reshuffle and its expansion keep timestamps, windows and panes") {
  mr::TestStream<int64_t> stream;
  stream.add_elements({{0, at(1ms)}, {0, at(2ms)}, {0, at(12ms)}})
      .advance_watermark_to(at(10ms))
      .add_element(0, at(3ms));
  for (const char* experiment : {"force_coders", "no_fast_paths"}) {
    mr::TestPipeline p({.experiments = {experiment}});
    const auto windowed =
        p | stream | mr::WindowInto(mr::FixedWindows::of(10ms)).with_allowed_lateness(1s).accumulating_fired_panes();
    const auto counts = windowed | mr::Reshuffle() | mr::Count::globally().without_defaults();
    const auto spread = counts | mr::Reshuffle();
    CHECK(to_string(spread.windowing()) == to_string(counts.windowing()));
    mr::PAssert::that(spread | mr::ParDo(Describe()))
        .contains_in_any_order({"2 at 9 in 0 pane 0", "3 at 9 in 0 pane 1", "1 at 19 in 10 pane 0"});
    p.run();
  }
}
