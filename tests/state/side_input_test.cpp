#include <millrace/engine/testing/test_stream.hpp>
#include <millrace/engine/transforms/side_input.hpp>

#include "support/collect.hpp"

#include <doctest/doctest.h>

#include <atomic>
#include <numeric>

using namespace std::chrono_literals;
using support::collect;
using Ints = std::vector<int64_t>;
using Price = mr::KV<std::string, int64_t>;
using Pair = mr::KV<int64_t, int64_t>;

namespace {

struct Cell {
  int64_t row;
  int64_t column;
};
BOOST_DESCRIBE_STRUCT(Cell, (), (row, column))

/// Its note is no part of the key.
struct NotedCell {
  int64_t row;
  int64_t column;
  int64_t note;
};
BOOST_DESCRIBE_STRUCT(NotedCell, (), (row, column))

mr::Timestamp at(int64_t millis) { return mr::Timestamp::from_millis(millis); }

Ints count_to(int64_t count) {
  Ints values(count);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

/// Pairs each number with the singleton.
auto paired_with(const mr::SideInput<mr::SingletonView<int64_t>>& view) {
  return mr::Map([](int64_t n, const mr::SingletonView<int64_t>& side) { return Pair{n, *side}; })
      .with_side_inputs(view);
}

/// For each window, the numbers in the order in which a keyed stage gets them.
auto in_read_order(const mr::PCollection<Pair>& pairs) {
  return collect(pairs | mr::Map([](const Pair& pair) { return Pair{0, pair.key}; }) | mr::GroupByKey());
}

std::vector<mr::PipelineOptions> ways() {
  std::vector<mr::PipelineOptions> all = support::hard_ways();
  all.push_back(support::with_restarts());
  return all;
}

void idle(mr::TestStream<int64_t>& stream, int steps) {
  for (int i = 0; i < steps; ++i) stream.advance_processing_time(0ms);
}

}  // namespace

TEST_CASE("each kind of view, in ParDo, Map, Filter and FlatMap") {
  for (const mr::PipelineOptions& options : ways()) {
    mr::Pipeline p(options);
    const auto orders = p | mr::Create({"tea", "a name of more than fifteen bytes", "cake", "tea"});
    const auto price_list = p | mr::Create<Price>({{"tea", 3}, {"a name of more than fifteen bytes", 5}});

    const auto prices = price_list | mr::View::as_map();
    auto price_of = [](std::string_view item, const mr::MapView<std::string, int64_t>& list, mr::Output<int64_t>& out) {
      if (const int64_t* price = list.find(item)) out(*price);
    };
    const auto bill = orders | mr::ParDo(price_of).with_side_inputs(prices);

    const auto count = orders | mr::Count::globally() | mr::View::as_singleton();
    const auto all = bill | mr::View::as_iterable();
    auto is_below_mean = [](int64_t price, const auto& amounts, const auto& n) {
      return price * *n < 2 * std::accumulate(amounts.begin(), amounts.end(), int64_t{0});
    };
    const auto cheap =
        collect(bill | mr::Filter(is_below_mean).with_side_inputs(all, count) |
                mr::Filter([](int64_t price, const auto& n) { return price < *n; }).with_side_inputs(count));

    const auto extras = p | mr::Create<Price>({{"tea", 1}, {"cake", 7}, {"tea", 2}}) | mr::View::as_multimap();
    const auto added = collect(orders | mr::FlatMap([](const std::string& item, const auto& map) {
                                          return map.get(item);
                                        }).with_side_inputs(extras));
    const auto billed = collect(bill);
    support::run(p);
    CHECK(billed.sorted() == Ints{3, 3, 5});
    CHECK(cheap.sorted() == Ints{3, 3});
    CHECK(added.sorted() == Ints{1, 1, 2, 2, 7});
  }
}

TEST_CASE("a singleton needs one value or a default, and a map distinct keys") {
  const auto read = [](const Ints& side, auto as_view) {
    mr::Pipeline p;
    const auto got = collect(p | mr::Create<int64_t>({1}) | paired_with(p | mr::Create(side) | as_view));
    support::run(p);
    return got.values().at(0).value;
  };
  CHECK(read({}, mr::View::as_singleton(9)) == 9);
  CHECK(read({4}, mr::View::as_singleton(9)) == 4);
  CHECK_THROWS_WITH(read({}, mr::View::as_singleton()), doctest::Contains("no value"));
  CHECK_THROWS_WITH(read({1, 2}, mr::View::as_singleton(9)), doctest::Contains("several values"));

  const auto look_up = [](const std::vector<Pair>& side) {
    mr::Pipeline p;
    p | mr::Create<int64_t>({7}) | mr::Map([](int64_t n, const auto& map) {
                                     return map.at(n);
                                   }).with_side_inputs(p | mr::Create(side) | mr::View::as_map());
    support::run(p);
  };
  CHECK_NOTHROW(look_up({{7, 1}}));
  CHECK_THROWS_WITH(look_up({{7, 1}, {7, 2}}), doctest::Contains("key 7 twice"));
  CHECK_THROWS_WITH(look_up({}), doctest::Contains("no key 7"));
}

TEST_CASE("a struct is looked up by its described members") {
  const auto look_up = []<class Key>(Key first, Key second, Key absent, Key like_second) {
    mr::Pipeline p;
    const auto side = p | mr::Create<mr::KV<Key, int64_t>>({{first, 10}, {second, 20}});
    const auto find = [](const Key& key, const auto& map, const auto& multimap) -> int64_t {
      return (map.contains(key) ? map.at(key) : 0) + (multimap.contains(key) ? 1 : 0);
    };
    const auto got = collect(p | mr::Create({first, absent, like_second}) |
                             mr::Map(find).with_side_inputs(side | mr::View::as_map(), side | mr::View::as_multimap()));
    support::run(p);
    return got.sorted();
  };
  CHECK(look_up(Cell{1, 2}, Cell{1, 3}, Cell{2, 1}, Cell{1, 3}) == Ints{0, 11, 21});
  CHECK(look_up(NotedCell{1, 2, 7}, NotedCell{1, 3, 7}, NotedCell{2, 1, 7}, NotedCell{1, 3, 8}) == Ints{0, 11, 21});
}

TEST_CASE("a side input is not ready: elements wait in order and hold the watermark, while other windows go on") {
  for (const mr::PipelineOptions& options : ways()) {
    mr::TestStream<int64_t> main;
    main.add_elements({{1, at(1)}, {11, at(11)}, {21, at(21)}}).add_element(2, at(2)).advance_watermark_to(at(100));
    idle(main, 20);
    main.add_element(3, at(3));
    mr::TestStream<int64_t> side;
    idle(side, 5);
    side.add_elements({{100, at(0)}, {200, at(10)}}).advance_watermark_to(at(10));
    idle(side, 5);
    side.advance_watermark_to(at(30));

    mr::Pipeline p(options);
    const mr::WindowInto windows(mr::FixedWindows::of(10ms));
    const auto view = p | side | windows | mr::View::as_singleton(-1);
    const auto [pairs, late] = p | main | windows | mr::with_dead_letters(paired_with(view));
    const auto got = collect(pairs);
    const auto ordered = in_read_order(pairs);
    const auto rejects = collect(late);
    support::run(p);

    CHECK(got.sorted() == std::vector<Pair>{{1, 100}, {2, 100}, {11, 200}, {21, -1}});
    CHECK(ordered.values().at(0).value.to_vector() == Ints{1, 2});
    CHECK(ordered.values().size() == 3);
    REQUIRE(rejects.values().size() == 1);
    CHECK(rejects.values()[0].late);
    CHECK(rejects.values()[0].element == "3");
  }
}

TEST_CASE("a later pane replaces the contents") {
  for (const bool accumulates : {false, true}) {
    mr::TestStream<int64_t> main;
    mr::TestStream<int64_t> side;
    for (int64_t n = 1; n <= 3; ++n) {
      side.add_element(10 * n, {});
      idle(side, 3);
      idle(main, 2);
      main.add_element(n, {});
      idle(main, 1);
    }
    mr::Pipeline p;
    const auto each = mr::WindowInto().triggering(mr::Repeatedly::forever(mr::AfterPane::element_count_at_least(1)));
    const auto latest = p | side | (accumulates ? each.accumulating_fired_panes() : each.discarding_fired_panes()) |
                        mr::Combine::globally(std::plus<>()) | mr::View::as_singleton();
    const auto got = collect(p | main | paired_with(latest));
    support::run(p);
    CHECK(got.values() == std::vector<Pair>{{1, 10}, {2, accumulates ? 30 : 20}, {3, accumulates ? 60 : 30}});
  }
}

TEST_CASE("a window reads the side window that holds its last instant") {
  mr::Pipeline p;
  const auto times = p | mr::Create<int64_t>({5, 15, 25, 26}) | mr::WithTimestamps(at);
  const auto counts = times | mr::WindowInto(mr::FixedWindows::of(20ms)) | mr::Count::globally().without_defaults() |
                      mr::View::as_singleton(0);
  const auto got = collect(times | mr::WindowInto(mr::SlidingWindows::of(30ms).every(15ms)) | paired_with(counts));
  support::run(p);
  CHECK(got.sorted() == std::vector<Pair>{{5, 2}, {5, 2}, {15, 0}, {15, 2}, {25, 0}, {25, 2}, {26, 0}, {26, 2}});
}

TEST_CASE("the main source is throttled while a finite side input is read") {
  std::atomic<int64_t> read = 0;
  std::atomic<int64_t> read_too_soon = 0;
  mr::Pipeline p({.threads = 2});
  const auto main = p | mr::Create(count_to(50'000)) | mr::Filter([&](int64_t) { return ++read > 0; });
  const auto side = p | mr::Create<int64_t>({1}) | mr::Count::globally() |
                    mr::Filter([&](int64_t) { return (read_too_soon = read.load()) >= 0; });
  const auto got = collect(main | paired_with(side | mr::View::as_singleton()) | mr::Count::globally());
  support::run(p);
  CHECK(got.values() == Ints{50'000});
  CHECK(read_too_soon == 0);
}

TEST_CASE("sources that feed each other's side inputs, or their own, do not stop each other") {
  mr::Pipeline p({.threads = 2});
  const Ints values = count_to(100'000);
  const auto a = p | mr::Create(values);
  const auto b = p | mr::Create(count_to(10));
  const auto size_of = [](const auto& input) { return input | mr::Count::globally() | mr::View::as_singleton(); };
  const auto crossed = collect(a | paired_with(size_of(b)) | mr::Count::globally());
  const auto small = collect(b | paired_with(size_of(a)));
  const auto own = in_read_order(a | paired_with(size_of(a)));
  support::run(p);
  CHECK(crossed.values() == Ints{100'000});
  CHECK(small.sorted().back() == Pair{9, 100'000});
  CHECK(own.values().at(0).value.to_vector() == values);
}

TEST_CASE("event time may be set after a side input, and the main input may end first") {
  mr::TestStream<int64_t> main;
  main.add_element(1, {}).add_element(50, {}).add_element(51, {});
  mr::TestStream<int64_t> side;
  idle(side, 10);
  side.add_element(7, {});
  idle(side, 10);
  mr::Pipeline p;
  const auto view = p | side |
                    mr::WindowInto()
                        .triggering(mr::Repeatedly::forever(mr::AfterPane::element_count_at_least(1)))
                        .discarding_fired_panes() |
                    mr::View::as_singleton();
  const auto got = collect(p | main | paired_with(view) |
                           mr::WithTimestamps([](const Pair& pair) { return at(pair.key); }).with_max_delay(0ms) |
                           mr::WindowInto(mr::FixedWindows::of(10ms)) | mr::Count::globally().without_defaults());
  support::run(p);
  CHECK(got.values() == Ints{1, 2});
}

TEST_CASE("side inputs that cannot work are refused") {
  mr::Pipeline p;
  mr::Pipeline other;
  const auto numbers = p | mr::Create<int64_t>({1});
  const auto windowed = numbers | mr::WindowInto(mr::FixedWindows::of(1s)) | mr::View::as_singleton();
  const auto foreign = other | mr::Create<int64_t>({1}) | mr::View::as_singleton();
  CHECK_THROWS_WITH(numbers | paired_with(windowed), doctest::Contains("window the main input too"));
  CHECK_THROWS_WITH(numbers | paired_with(foreign), doctest::Contains("another pipeline"));
  CHECK_THROWS_WITH(numbers | mr::WindowInto(mr::Sessions::with_gap(1s)) | mr::View::as_singleton(),
                    doctest::Contains("merging windows"));
  CHECK_THROWS_WITH(p | mr::TestStream<int64_t>() | mr::View::as_singleton(), doctest::Contains("never be emitted"));

  auto takes_iterable = [](int64_t, const mr::IterableView<int64_t>&) {};
  static_assert(
      !mr::TransformOf<decltype(mr::ParDo(takes_iterable).with_side_inputs(windowed)), mr::PCollection<int64_t>>);
}
