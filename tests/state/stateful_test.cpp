#include <millrace/engine/testing/test_stream.hpp>
#include <millrace/engine/transforms/deduplicate.hpp>
#include <millrace/engine/transforms/group_into_batches.hpp>

#include "support/collect.hpp"

#include <doctest/doctest.h>

#include <atomic>

using namespace std::chrono_literals;
using support::collect;
using Ints = std::vector<int64_t>;
using Lines = std::vector<std::string>;
using Item = mr::KV<std::string, int64_t>;

namespace {

mr::Timestamp at(int64_t millis) { return mr::Timestamp::from_millis(millis); }

/// Each value as text, with its timestamp.
template <class T>
auto timed(const mr::PCollection<T>& input) {
  return collect(input | mr::ParDo([](const T& value, mr::Timestamp time, mr::Output<std::string>& out) {
                   mr::Encoder text;
                   mr::append_text(value, text);
                   out(std::string(text.view()) + "@" + std::to_string(time.millis()));
                 }));
}

struct RunningTotal {
  struct State {
    mr::ValueState<int64_t> total;
  };

  void process(const Item& item, State& state, mr::Output<Item>& out) const {
    if (item.value < 0) throw mr::BadRecord("negative");
    const int64_t total = state.total.read_or(0) + item.value;
    state.total.write(total);
    if (total > 1000) throw mr::BadRecord("too much");
    out({item.key, total});
  }
};
BOOST_DESCRIBE_STRUCT(RunningTotal::State, (), (total))

struct Largest {
  static int64_t create() { return 0; }
  static void add(int64_t& into, int64_t value) { into = std::max(into, value); }
  static void merge(int64_t& into, int64_t other) { add(into, other); }
  static int64_t extract(int64_t largest) { return largest; }
};

struct EveryCell {
  struct State {
    mr::BagState<int64_t> bag;
    mr::CombiningState<int64_t, Largest> largest;
    mr::MapState<int64_t, std::string> map;
    mr::SetState<int64_t> set;
    mr::OrderedListState<int64_t> list;
  };

  void process(const Item& item, mr::Timestamp time, State& state) const {
    state.bag.add(item.value);
    state.largest.add(item.value);
    const std::string* marks = state.map.find(item.value);
    state.map.put(item.value, (marks != nullptr ? *marks : "") + "x");
    if (!state.set.add(item.value)) state.set.remove(item.value);
    state.list.add(time, item.value);
  }

  void on_window_expiration(const std::string& key, State& state) const {
    std::string text = key + " bag";
    for (const int64_t value : state.bag.read()) text += " " + std::to_string(value);
    text += " largest " + std::to_string(state.largest.read()) + " map";
    state.map.remove(9);
    for (const auto& [value, marks] : state.map.read()) text += " " + std::to_string(value) + marks;
    text += " set";
    for (const int64_t value : state.set.read()) text += " " + std::to_string(value);
    text += " list";
    state.list.clear_range(at(0), at(2));
    for (const auto& [time, value] : state.list.read_range(at(0), at(8))) text += " " + std::to_string(value);
    lines.add(text);
  }

  support::Collected<std::string> lines;
};
BOOST_DESCRIBE_STRUCT(EveryCell::State, (), (bag, largest, map, set, list))

/// Does what a test says for each element and timer, and reports the timers that fire.
struct Scripted {
  struct State {
    mr::EventTimer event;
    mr::EventTimers tagged;
    mr::ProcessingTimer clock;
  };
  std::function<void(int64_t, State&)> on_element;
  std::function<void(const mr::FiredTimer&, State&)> on_firing = [](const mr::FiredTimer&, State&) {};

  void process(const Item& item, State& state, mr::Output<std::string>& /*out*/) const {
    on_element(item.value, state);
  }
  void on_timer(const std::string& /*key*/, const mr::FiredTimer& fired, State& state,
                mr::Output<std::string>& out) const {
    const std::string name = fired.is(state.event) ? "event" : fired.is(state.clock) ? "clock" : fired.tag;
    out(name + (fired.window_is_closing ? " closing" : ""));
    on_firing(fired, state);
  }
};
BOOST_DESCRIBE_STRUCT(Scripted::State, (), (event, tagged, clock))

/// In windows of 100 ms. Fails if anything is late for a grouping downstream, in windows of 1 ms.
Lines firings(const mr::TestStream<Item>& stream, const Scripted& script, const mr::PipelineOptions& options = {}) {
  mr::Pipeline p(options);
  const auto fired = p | stream | mr::WindowInto(mr::FixedWindows::of(100ms)) | mr::ParDo(script);
  const auto got = timed(fired);
  const auto late = collect(
      (fired | mr::WindowInto(mr::FixedWindows::of(1ms)) | mr::with_dead_letters(mr::Count::per_element())).second);
  support::run(p);
  CHECK(late.values().empty());
  return got.values();
}

mr::TestStream<Item> one_element() { return mr::TestStream<Item>().add_element({"k", 1}, at(10)); }

}  // namespace

TEST_CASE("state is kept for each key and window, and elements come in read order") {
  for (const mr::PipelineOptions& options : support::hard_ways()) {
    const std::string longer = "a key of more than fifteen bytes";
    mr::Pipeline p(options);
    const auto got = collect(p | mr::Create<Item>({{"a", 1}, {longer, 5}, {"a", 12}, {"a", 2}, {longer, 6}, {"a", 4}}) |
                             mr::WithTimestamps([](const Item& item) { return at(item.value); }) |
                             mr::WindowInto(mr::FixedWindows::of(10ms)) | mr::ParDo(RunningTotal()));
    support::run(p);
    CHECK(got.sorted() == std::vector<Item>{{"a", 1}, {"a", 3}, {"a", 7}, {"a", 12}, {longer, 5}, {longer, 11}});
  }
}

TEST_CASE("every kind of cell survives being saved, and is seen once more when its window expires") {
  for (const mr::PipelineOptions& options : support::hard_ways()) {
    mr::TestStream<Item> stream;
    stream.add_element({"k", 3}, at(5)).add_element({"k", 9}, at(1)).add_element({"k", 3}, at(8));
    stream.add_element({"k", 4}, at(2)).advance_watermark_to(at(12)).add_element({"k", 1}, at(5));
    stream.advance_watermark_to(at(15)).add_element({"k", 2}, at(5));
    mr::Pipeline p(options);
    const EveryCell fn;
    const auto late = collect(
        (p | stream | mr::WindowInto(mr::FixedWindows::of(10ms)).with_allowed_lateness(5ms).discarding_fired_panes() |
         mr::with_dead_letters(mr::ParDo(fn)))
            .second);
    support::run(p);
    CHECK(fn.lines.values() == Lines{"k bag 3 9 3 4 1 largest 9 map 1x 3xx 4x set 1 4 9 list 4 3 1"});
    REQUIRE(late.values().size() == 1);
    CHECK(late.values()[0].late);
  }
}

TEST_CASE("timers fire in order, and one that is set, moved or cleared meanwhile does so in its new form") {
  const Scripted script{[](int64_t, Scripted::State& state) {
                          state.event.set(at(90));
                          state.event.set(at(40));
                          for (const char* tag : {"moved", "cleared", "b", "a"}) state.tagged.set(tag, at(50));
                          state.tagged.set("sooner output", at(50), mr::TimerOutput::at(at(15)));
                          state.tagged.set("first", at(20));
                        },
                        [](const mr::FiredTimer& fired, Scripted::State& state) {
                          if (fired.tag != "first") return;
                          state.tagged.set("jumps", at(30));
                          state.tagged.set("moved", at(60));
                          state.tagged.clear("cleared");
                        }};
  for (const mr::PipelineOptions& options : support::hard_ways()) {
    CHECK(firings(one_element().advance_watermark_to(at(45)).advance_watermark_to(at(60)), script, options) ==
          Lines{"first@20", "jumps@30", "event@40", "sooner output@15", "a@50", "b@50", "moved closing@60"});
  }
}

TEST_CASE("a relative event timer counts from the watermark, and stops at the window's expiry") {
  const auto again = [](const auto&, Scripted::State& state) { state.event.set_relative(30ms); };
  mr::TestStream<Item> stream;
  stream.advance_watermark_to(at(5)).add_element({"k", 1}, at(10));
  stream.advance_watermark_to(at(40)).advance_watermark_to(at(80));
  CHECK(firings(stream, {again, again}) == Lines{"event@35", "event@70", "event closing@99"});
}

TEST_CASE("a processing timer holds the watermark, and fires a last time when its window closes") {
  const auto again = [](const auto&, Scripted::State& state) { state.clock.set_relative(1s); };
  auto stream = one_element().advance_watermark_to(at(50)).advance_processing_time(999ms);
  CHECK(firings(stream, {again, again}) == Lines{"clock closing@10"});
  for (const mr::PipelineOptions& options : support::hard_ways()) {
    CHECK(firings(mr::TestStream(stream).advance_processing_time(2ms), {again, again}, options) ==
          Lines{"clock@10", "clock closing@10"});
  }
  const auto unheld = [](int64_t, Scripted::State& state) { state.clock.set_relative(1s, mr::TimerOutput::none()); };
  CHECK(firings(stream.advance_processing_time(2ms), {unheld}) == Lines{"clock@50"});
}

TEST_CASE("a timer outside its window, or with an output in the past, fails the job") {
  const auto fails = [](int64_t time, mr::TimerOutput output) {
    firings(one_element(), {[=](int64_t, Scripted::State& state) { state.event.set(at(time), output); }});
  };
  CHECK_NOTHROW(fails(99, mr::TimerOutput::at(at(10))));
  CHECK_THROWS_WITH(fails(100, {}), doctest::Contains("after its window's expiry"));
  CHECK_THROWS_WITH(fails(50, mr::TimerOutput::at(at(100))), doctest::Contains("after its window's expiry"));
  CHECK_THROWS_WITH(fails(50, mr::TimerOutput::at(at(9))), doctest::Contains("allowed_skew"));
}

TEST_CASE("a bad record is rejected before state has changed, and fails the job after") {
  const auto totals = [](const std::vector<Item>& items) {
    mr::Pipeline p;
    const auto [good, bad] = p | mr::Create(items) | mr::with_dead_letters(mr::ParDo(RunningTotal()));
    const auto got = collect(good);
    const auto rejects = collect(bad | mr::Map([](const mr::Reject& reject) { return reject.element_as<Item>(); }));
    support::run(p);
    return std::pair(got.sorted(), rejects.sorted());
  };
  const auto [good, bad] = totals({{"a", 1}, {"a", -1}, {"b", -2}, {"a", 2}});
  CHECK(good == std::vector<Item>{{"a", 1}, {"a", 3}});
  CHECK(bad == std::vector<Item>{{"a", -1}, {"b", -2}});
  CHECK_THROWS_WITH(totals({{"a", 2000}}), doctest::Contains("too much (after the record had had effects)"));
}

namespace {

struct Lifecycle {
  std::shared_ptr<std::atomic<int>> open = std::make_shared<std::atomic<int>>();
  bool in_bundle = false;
  int64_t seen = 0;

  void setup() const { ++*open; }
  void start_bundle() { in_bundle = true; }
  void process(const Item& /*item*/, RunningTotal::State& /*state*/, mr::Output<int64_t>& /*out*/) {
    seen += in_bundle ? 1 : 0;
  }
  void finish_bundle(mr::BundleOutput<int64_t>& out) {
    in_bundle = false;
    out.at({}, mr::Window::global(), std::exchange(seen, 0));
  }
  void teardown() const { *open += 99; }
};

}  // namespace

TEST_CASE("a stateful DoFn has the same lifecycle") {
  mr::Pipeline p({.threads = 1});
  const Lifecycle fn;
  const auto got = collect(p | mr::Create<Item>({{"a", 1}, {"b", 1}, {"c", 1}}) | mr::ParDo(fn) |
                           mr::Combine::globally(std::plus<>()));
  support::run(p);
  CHECK(got.values() == Ints{3});
  CHECK(*fn.open == 100);
}

TEST_CASE("stateful graphs that cannot work are refused") {
  mr::Pipeline p;
  const auto items = p | mr::Create<Item>({{"a", 1}});
  CHECK_THROWS_WITH(items | mr::WindowInto(mr::Sessions::with_gap(1s)) | mr::ParDo(RunningTotal()),
                    doctest::Contains("merging windows"));
  CHECK_THROWS_WITH(p | mr::Create({1.5}) | mr::Deduplicate::in_event_time(1s),
                    doctest::Contains("encode differently"));
  CHECK_THROWS_WITH(items | mr::GroupIntoBatches::of_size(0), doctest::Contains("at least 1"));
  const auto timeless = p | mr::TestStream<Item>();
  timeless.node().has_event_time = false;
  CHECK_THROWS_WITH(timeless | mr::ParDo(Scripted()), doctest::Contains("\"event\" would never fire"));
}

TEST_CASE("Deduplicate gives the same on finite and endless input") {
  const std::vector<Item> items{{"a", 0}, {"a", 9}, {"b", 9}, {"a", 30}, {"a", 5}, {"a", 10}, {"a", 25}, {"a", 40}};
  mr::TestStream<Item> stream;
  for (const Item& item : items) stream.add_element(item, {});
  for (const mr::PipelineOptions& options : support::hard_ways()) {
    mr::Pipeline p(options);
    std::vector<support::Collected<Item>> results;
    for (const auto& input : {p | stream, p | mr::Create(items)}) {
      const auto clicks =
          input | mr::WithTimestamps([](const Item& item) { return at(item.value); }).with_max_delay(25ms);
      const auto firsts = clicks | mr::Deduplicate::in_event_time(10ms).by([](const Item& click) { return click.key; });
      results.push_back(collect(firsts));
    }
    support::run(p);
    for (const auto& got : results) {
      CHECK(got.sorted() == std::vector<Item>{{"a", 0}, {"a", 10}, {"a", 30}, {"a", 40}, {"b", 9}});
    }
  }
}

TEST_CASE("Deduplicate in processing time") {
  mr::TestStream<std::string> stream;
  stream.add_element("a", at(1)).advance_processing_time(9ms).add_element("a", at(2)).add_element("b", at(3));
  stream.advance_processing_time(2ms).add_element("a", at(4)).add_element("b", at(5));
  mr::Pipeline p;
  const auto got = timed(p | stream | mr::Deduplicate::in_processing_time(10ms));
  support::run(p);
  CHECK(got.values() == Lines{"a@1", "b@3", "a@4"});
}

TEST_CASE("a batch goes out when it is full, when it has waited, and when its window expires") {
  mr::TestStream<Item> stream;
  for (int64_t n = 1; n <= 4; ++n) stream.add_element({"k", n}, at(n));
  stream.advance_processing_time(2s).add_element({"k", 5}, at(5)).add_element({"k", 6}, at(16));
  stream.advance_watermark_to(at(10));
  for (const mr::PipelineOptions& options : support::hard_ways()) {
    mr::Pipeline p(options);
    const auto items = p | stream | mr::WindowInto(mr::FixedWindows::of(10ms));
    const auto batches = items | mr::GroupIntoBatches::of_size(3).with_max_buffering_duration(1s);
    const auto timely = collect(batches);
    const auto patient = collect(items | mr::GroupIntoBatches::of_size(3));
    support::run(p);
    using Batches = std::vector<mr::KV<std::string, mr::Iterable<int64_t>>>;
    CHECK((timely.values() == Batches{{"k", {1, 2, 3}}, {"k", {4}}, {"k", {5}}, {"k", {6}}}));
    CHECK((patient.values() == Batches{{"k", {1, 2, 3}}, {"k", {4, 5}}, {"k", {6}}}));
  }
}
