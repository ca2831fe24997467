#include <millrace/engine/testing/test_stream.hpp>

#include "support/collect.hpp"

#include <doctest/doctest.h>

#include <atomic>
#include <map>
#include <numeric>
#include <random>

using namespace std::chrono_literals;
using support::collect;
using support::run;
using Strings = std::vector<std::string>;
using Ints = std::vector<int64_t>;

namespace {

Ints iota(int64_t count) {
  Ints values(count);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

mr::Timestamp at(int64_t millis) { return mr::Timestamp::from_millis(millis); }

void split_on_spaces(std::string_view line, mr::Output<std::string>& out) {
  for (size_t start = 0; start < line.size();) {
    const size_t end = std::min(line.find(' ', start), line.size());
    out(line.substr(start, end - start));
    start = end + 1;
  }
}

struct Visit {
  std::string page;
  int32_t status = 0;

  auto operator<=>(const Visit&) const = default;
};
BOOST_DESCRIBE_STRUCT(Visit, (), (page, status))

}  // namespace

TEST_CASE("words of every length are counted as a std::map counts them") {
  std::mt19937 random(1);
  Strings lines(500);
  std::map<std::string, int64_t> counts;
  for (std::string& line : lines) {
    for (size_t words = random() % 40; words > 0; --words) {
      std::string word(1 + (random() % 40), 'a');
      word[random() % word.size()] = static_cast<char>(random() % 3);
      ++counts[word];
      line += word + " ";
    }
  }
  std::vector<mr::KV<std::string, int64_t>> expected;
  for (const auto& [word, count] : counts) expected.push_back({word, count});

  for (const auto& options : support::hard_ways()) {
    mr::Pipeline p(options);
    const auto got = collect(p | mr::Create(lines) | mr::FlatMap(split_on_spaces) | mr::Count::per_element());
    run(p);
    CHECK(got.sorted() == expected);
  }
}

TEST_CASE("text that user code hands over is never left dangling") {
  mr::Pipeline p;
  const auto lines = p | mr::Create({"one two", "three"});
  const auto views = collect(lines | mr::Map([](std::string_view line) { return line.substr(1); }));
  const auto of_copies = collect(lines | mr::Map([](const std::string& line) { return std::string_view(line); }));
  const auto reused = collect(lines | mr::FlatMap([](const std::string& line, mr::Output<std::string>& out) {
                                std::string buffer = line + " and a tail that is too long to be inline";
                                out(std::string_view(buffer).substr(0, 3));
                                buffer.assign(buffer.size(), 'x');
                              }));
  const auto pairs = collect(lines | mr::Map([](std::string_view line) { return mr::KV{line.substr(0, 1), line}; }));
  run(p);
  CHECK(views.sorted() == Strings{"hree", "ne two"});
  CHECK(of_copies.sorted() == Strings{"one two", "three"});
  CHECK(reused.sorted() == Strings{"one", "thr"});
  CHECK(pairs.sorted() == std::vector<mr::KV<std::string, std::string>>{{"o", "one two"}, {"t", "three"}});
}

TEST_CASE("Map, Filter, FlatMap and Flatten keep each element's timestamp") {
  for (const auto& options : support::hard_ways()) {
    mr::Pipeline p(options);
    const auto numbers = p | mr::Create(iota(5000)) | mr::WithTimestamps([](int64_t n) { return at(n); });
    const auto odd = numbers | mr::Filter([](int64_t n) { return n % 2 == 1; }) | mr::Map([](int64_t n) { return -n; });
    const auto repeated = numbers | mr::FlatMap([](int64_t n) { return Ints(n % 1000 == 7 ? 3000 : n % 3, n); });
    const auto got = collect(std::vector{odd, repeated} | mr::Flatten() |
                             mr::ParDo([](int64_t n, mr::Timestamp time, mr::Output<int64_t>& out) {
                               out(std::abs(n) == time.millis() ? n : INT64_MAX);
                             }));
    run(p);
    Ints expected;
    for (const int64_t n : iota(5000)) {
      if (n % 2 == 1) expected.push_back(-n);
      expected.insert(expected.end(), n % 1000 == 7 ? 3000 : n % 3, n);
    }
    std::sort(expected.begin(), expected.end());
    CHECK(got.sorted() == expected);
  }
}

TEST_CASE("a DoFn has an output for each Output parameter, and can move timestamps on") {
  mr::Pipeline p;
  const auto [even, odd] = p | mr::Create(iota(4)) | mr::WithTimestamps([](int64_t n) { return at(n); }) |
                           mr::ParDo([](int64_t n, mr::TimedOutput<int64_t>& evens, mr::Output<std::string>& odds) {
                             if (n == 0) evens(n);
                             if (n == 2) evens.at(at(50), n);
                             if (n % 2 == 1) odds(std::to_string(n));
                           });
  const auto times =
      collect(even | mr::ParDo([](int64_t, mr::Timestamp time, mr::Output<int64_t>& out) { out(time.millis()); }));
  const auto texts = collect(odd);
  run(p);
  CHECK(times.sorted() == Ints{0, 50});
  CHECK(texts.sorted() == Strings{"1", "3"});
}

TEST_CASE("GroupByKey keeps the order in which values were read") {
  for (const auto& options : support::hard_ways()) {
    mr::Pipeline p(options);
    const int64_t size = options.experiments.empty() ? 300'000 : 3000;
    const auto got = collect(p | mr::Create(iota(size)) | mr::Map([](int64_t n) {
                               return mr::KV{Visit{"/a/rather/long/path", static_cast<int32_t>(n % 10)}, n};
                             }) |
                             mr::GroupByKey());
    run(p);
    REQUIRE(got.values().size() == 10);
    for (const auto& [key, values] : got.values()) {
      Ints expected;
      for (int64_t n = key.status; n < size; n += 10) expected.push_back(n);
      CHECK(key.page == "/a/rather/long/path");
      CHECK(values.to_vector() == expected);
    }
  }
}

TEST_CASE("combining is right when lanes give up on it") {
  constexpr int64_t kKeys = 700'000;
  mr::Pipeline p({.threads = 2});
  const auto sums = p | mr::Create(iota(2 * kKeys)) | mr::Map([](int64_t n) { return mr::KV{n % kKeys, n}; }) |
                    mr::Combine::per_key([](int64_t a, int64_t b) { return a + b; });
  const auto right = collect(sums | mr::Filter([](const auto& sum) { return sum.value == (2 * sum.key) + kKeys; }) |
                             mr::Count::globally());
  run(p);
  CHECK(right.values() == Ints{kKeys});
}

TEST_CASE("a global combine of nothing gives its default, unless told not to") {
  for (const auto& options : support::hard_ways()) {
    mr::Pipeline p(options);
    const auto nothing = p | mr::Create<int64_t>();
    const auto with = collect(nothing | mr::Count::globally());
    const auto without = collect(nothing | mr::Count::globally().without_defaults());
    run(p);
    CHECK(with.values() == Ints{0});
    CHECK(without.values().empty());
  }
}

TEST_CASE("fixed windows count disordered input as a plain loop does") {
  std::mt19937 random(2);
  Ints times(20'000);
  std::map<std::pair<int64_t, int64_t>, int64_t> counts;
  for (int64_t& time : times) {
    time = static_cast<int64_t>(random() % 20'000) - 10'000;
    ++counts[{(time + 10'000) / 100 * 100 - 10'000, time & 3}];
  }
  std::vector<Ints> expected;
  for (const auto& [group, count] : counts) expected.push_back({group.first, group.second, count});

  for (const auto& options : support::hard_ways()) {
    mr::Pipeline p(options);
    const auto got = collect(p | mr::Create(times) | mr::WithTimestamps([](int64_t n) { return at(n); }) |
                             mr::WindowInto(mr::FixedWindows::of(100ms)) | mr::Map([](int64_t n) { return n & 3; }) |
                             mr::Count::per_element() |
                             mr::ParDo([](const mr::KV<int64_t, int64_t>& count, mr::Window window, mr::Timestamp time,
                                          mr::PaneInfo pane, mr::Output<Ints>& out) {
                               if (time == window.max_timestamp() && pane == mr::PaneInfo::only())
                                 out({window.start.millis(), count.key, count.value});
                             }));
    run(p);
    CHECK(got.sorted() == expected);
  }
}

TEST_CASE("a window closes when the watermark reaches its end, and later elements are kept as late") {
  for (const auto& options : support::hard_ways()) {
    mr::Pipeline p(options);
    mr::TestStream<std::string> stream;
    stream.add_element("a", at(1)).advance_watermark_to(at(9)).add_element("a", at(2));
    stream.advance_watermark_to(at(10)).add_elements({{"late", at(9)}, {"b", at(10)}});
    const auto [counts, late] =
        p | stream | mr::WindowInto(mr::FixedWindows::of(10ms)) | mr::with_dead_letters(mr::Count::per_element());
    const auto got = collect(counts);
    const auto rejects = collect(late);
    const mr::PipelineResult result = p.run();
    result.wait_until_finish();
    CHECK(got.values() == std::vector<mr::KV<std::string, int64_t>>{{"a", 2}, {"b", 1}});
    REQUIRE(rejects.values().size() == 1);
    CHECK(rejects.values()[0].late);
    CHECK(rejects.values()[0].element.find("late") != std::string::npos);
    CHECK(result.rejects().late == 1);
  }
}

namespace {

struct Lifecycle {
  std::atomic<int>* faults;
  std::atomic<int>* live;
  enum { made, set_up, in_bundle } phase = made;
  int64_t sum = 0;

  void expect(int wanted) const { *faults += phase != wanted ? 1 : 0; }
  void setup() {
    expect(made);
    phase = set_up;
    ++*live;
  }
  void start_bundle() {
    expect(set_up);
    phase = in_bundle;
  }
  void process(int64_t n, mr::Output<int64_t>& /*out*/) {
    expect(in_bundle);
    sum += n;
  }
  void finish_bundle(mr::BundleOutput<int64_t>& out) {
    expect(in_bundle);
    phase = set_up;
    out.at(mr::Timestamp::min(), mr::Window::global(), std::exchange(sum, 0));
  }
  void teardown() const {
    expect(set_up);
    --*live;
  }
};

}  // namespace

TEST_CASE("each copy of a DoFn goes through its life in order, and its bundles end before the watermark moves") {
  for (const auto& options : support::hard_ways()) {
    std::atomic<int> faults = 0;
    std::atomic<int> live = 0;
    mr::Pipeline p(options);
    const auto total = collect(p | mr::Create(iota(10'000)) | mr::ParDo(Lifecycle{&faults, &live}) |
                               mr::Combine::globally([](int64_t a, int64_t b) { return a + b; }));
    run(p);
    CHECK(total.values() == Ints{49'995'000});
    CHECK(faults == 0);
    CHECK(live == 0);
  }
}
