#include <millrace/engine/testing/test_stream.hpp>

#include "transforms/data.hpp"

#include <numeric>
#include <set>

using namespace std::chrono_literals;
using data::Pair;
using support::collect;
using Numbers = std::vector<int64_t>;

namespace {

int64_t sum(const Numbers& values) { return std::accumulate(values.begin(), values.end(), int64_t{0}); }
double mean(const Numbers& values) { return static_cast<double>(sum(values)) / static_cast<double>(values.size()); }
int64_t least(const Numbers& sorted) { return sorted.front(); }
int64_t greatest(const Numbers& sorted) { return sorted.back(); }
int64_t distinct(const Numbers& values) { return std::ssize(std::set(values.begin(), values.end())); }
Numbers smallest_five(Numbers sorted) {
  sorted.resize(std::min<size_t>(sorted.size(), 5));
  return sorted;
}
Numbers largest_five(const Numbers& sorted) { return smallest_five({sorted.rbegin(), sorted.rend()}); }
Numbers min_median_max(const Numbers& sorted) { return {sorted[0], sorted[(sorted.size() - 1) / 2], sorted.back()}; }

mr::Timestamp at(int64_t millis) { return mr::Timestamp::from_millis(millis); }

}  // namespace

TEST_CASE("aggregations equal plain loops, for each key and over all") {
  const std::vector<Pair> input = data::pairs(600, 1);
  const Numbers all = data::sorted_values(input);
  for (const mr::PipelineOptions& options : support::hard_ways()) {
    mr::Pipeline p(options);
    const auto pairs = p | mr::Create(input);
    const auto values = pairs | mr::Values();
    std::vector<std::function<void()>> checks;
    const auto expect = [&](const auto& per_key, const auto& globally, auto reference) {
      checks.push_back([&, reference, each = collect(pairs | per_key), whole = collect(values | globally)] {
        CHECK((each.sorted() == data::per_key(input, reference)));
        CHECK((whole.values() == std::vector(1, reference(all))));
      });
    };
    expect(mr::Sum::per_key(), mr::Sum::globally(), sum);
    expect(mr::Mean::per_key(), mr::Mean::globally(), mean);
    expect(mr::Min::per_key(), mr::Min::globally(), least);
    expect(mr::Max::per_key(), mr::Max::globally(), greatest);
    expect(mr::Top::largest_per_key(5), mr::Top::largest(5), largest_five);
    expect(mr::Top::smallest_per_key(5), mr::Top::smallest(5), smallest_five);
    expect(mr::ApproximateDistinct::per_key(), mr::ApproximateDistinct::globally(), distinct);
    expect(mr::ApproximateQuantiles::per_key(3), mr::ApproximateQuantiles::globally({0, 0.5, 1}), min_median_max);
    // Every element has the same timestamp, so the greatest wins.
    expect(mr::Latest::per_key(), mr::Latest::globally(), greatest);
    support::run(p);
    for (const auto& check : checks) check();
  }
}

TEST_CASE("empty input has a sum and a top, but no minimum or mean") {
  mr::Pipeline p;
  const auto none = p | mr::Create<int64_t>();
  const auto total = collect(none | mr::Sum::globally());
  const auto top = collect(none | mr::Top::largest(5));
  const auto count = collect(none | mr::ApproximateDistinct::globally());
  const auto quantiles = collect(none | mr::ApproximateQuantiles::globally(3));
  const auto minimum = collect(none | mr::Min::globally());
  const auto average = collect(none | mr::Mean::globally());
  support::run(p);
  CHECK(total.values() == Numbers{0});
  CHECK(top.values() == std::vector<Numbers>{{}});
  CHECK(count.values() == Numbers{0});
  CHECK(quantiles.values() == std::vector<Numbers>{{}});
  CHECK(minimum.values().empty());
  CHECK(average.values().empty());
}

TEST_CASE("only the final sum must fit, and one that does not fails the job") {
  for (mr::PipelineOptions options : support::hard_ways()) {
    options.on_bad_record = mr::OnBadRecord::fail;
    mr::Pipeline fits(options);
    const auto total =
        collect(fits | mr::Create<int64_t>({INT64_MAX, INT64_MAX, -INT64_MAX, INT64_MIN, INT64_MIN, INT64_MAX, 5}) |
                mr::Sum::globally());
    const auto average = collect(fits | mr::Create<int64_t>({INT64_MAX, INT64_MAX}) | mr::Mean::globally());
    support::run(fits);
    CHECK(total.values() == Numbers{3});
    CHECK(average.values() == std::vector{0x1p63});

    mr::Pipeline overflows(options);
    overflows | mr::Create<Pair>({{"a", INT64_MAX}, {"a", 1}}) | mr::Sum::per_key();
    CHECK_THROWS_WITH_AS(support::run(overflows),
                         doctest::Contains("the sum 9223372036854775808 does not fit in int64_t"), mr::JobError);
  }
  const mr::SumFn<uint8_t> bytes;
  CHECK(bytes.extract({255}) == 255);
  CHECK_THROWS_AS(bytes.extract({256}), mr::Error);
  CHECK(mr::SumFn<uint64_t>().extract({UINT64_MAX}) == UINT64_MAX);
}

TEST_CASE("NaN is the greatest number wherever it comes") {
  std::vector values{1.0, 2.0, std::nan("")};
  for (int turn = 0; turn < 3; ++turn) {
    std::rotate(values.begin(), values.begin() + 1, values.end());
    std::optional<double> minimum;
    std::optional<double> maximum;
    for (const double value : values) {
      mr::MinFn<double>().add(minimum, value);
      mr::MinFn<double, mr::Descending<>>().add(maximum, value);
    }
    CHECK(minimum == 1.0);
    CHECK(std::isnan(maximum.value_or(0)));
  }
}

TEST_CASE("Latest goes by event time, in each window") {
  mr::Pipeline p;
  const auto readings =
      p |
      mr::TestStream<Pair>().add_elements(
          {{{"a", 9}, at(1)}, {{"a", 2}, at(8)}, {{"a", 5}, at(3)}, {{"a", 1}, at(12)}, {{"b", 7}, at(2)}}) |
      mr::WindowInto(mr::FixedWindows::of(10ms));
  const auto each = collect(readings | mr::Latest::per_key());
  const auto whole = collect(readings | mr::Values() | mr::Latest::globally());
  const auto totals = collect(readings | mr::Values() | mr::Sum::globally().without_defaults());
  support::run(p);
  CHECK(each.sorted() == std::vector<Pair>{{"a", 1}, {"a", 2}, {"b", 7}});
  CHECK(whole.sorted() == Numbers{1, 2});
  CHECK(totals.sorted() == Numbers{1, 23});
}

TEST_CASE("Distinct keeps each element once") {
  const std::vector<Pair> input = data::pairs(600, 2);
  const std::set<Pair> unique(input.begin(), input.end());
  for (const mr::PipelineOptions& options : support::hard_ways()) {
    mr::Pipeline p(options);
    const auto pairs = p | mr::Create(input);
    const auto whole = collect(pairs | mr::Distinct());
    const auto keys = collect(pairs | mr::Keys() | mr::Distinct());
    const auto one_each = collect(pairs | mr::Distinct::by([](const Pair& pair) { return pair.key; }));
    support::run(p);
    CHECK(whole.sorted() == std::vector(unique.begin(), unique.end()));
    CHECK(keys.values().size() == data::grouped(input).size());
    CHECK(one_each.sorted() == data::per_key(input, least));
  }
}

TEST_CASE("a sample is a part of the input, in which every element is equally likely") {
  constexpr int kKeys = 2000;
  std::vector<Pair> input;
  for (int64_t value = 0; value < 10; ++value) {
    for (int key = 0; key < kKeys; ++key) input.push_back({std::to_string(key), value});
  }
  mr::Pipeline p({.threads = 2, .experiments = {"force_coders", "restore_state"}});
  const auto pairs = p | mr::Create(input);
  const auto samples = collect(pairs | mr::Sample::per_key(3));
  const auto few = p | mr::Create<int64_t>({1, 1, 2});
  const auto everything = collect(few | mr::Sample::any(5));
  const auto two = collect(few | mr::Sample::globally(2));
  support::run(p);

  std::array<int, 10> times{};
  for (const auto& [key, sample] : samples.values()) {
    REQUIRE(distinct(sample) == 3);
    for (const int64_t value : sample) ++times.at(value);
  }
  // 600 are expected, with a standard deviation of 20.5.
  for (const int count : times) CHECK(std::abs(count - 600) < 150);
  CHECK(everything.sorted() == Numbers{1, 1, 2});
  CHECK(two.values().at(0).size() == 2);
}

TEST_CASE("merging samples favours neither the larger nor the smaller part") {
  const mr::SampleFn<int64_t> sample{3};
  std::array<int, 20> times{};
  for (int trial = 0; trial < 4000; ++trial) {
    std::array parts{sample.create(), sample.create(), sample.create(), sample.create()};
    for (int64_t value = 0; value < 20; ++value) sample.add(parts[(value >= 2) + (value >= 6) + (value >= 19)], value);
    for (size_t part = 1; part < parts.size(); ++part) sample.merge(parts[0], parts[part]);
    for (const int64_t value : sample.extract(parts[0])) ++times.at(value);
  }
  // 600 are expected, with a standard deviation of 22.6.
  for (const int count : times) CHECK(std::abs(count - 600) < 160);
}

TEST_CASE("Distinct emits in the first pane only, and an empty pane has no minimum") {
  mr::Pipeline p;
  const auto early =
      mr::AfterWatermark::past_end_of_window().with_early_firings(mr::AfterPane::element_count_at_least(1));
  const auto pairs =
      p |
      mr::TestStream<Pair>().add_element({"a", 5}, at(1)).add_element({"a", 5}, at(2)).add_element({"a", 7}, at(3)) |
      mr::WindowInto(mr::FixedWindows::of(10ms)).triggering(early).with_allowed_lateness(0ms).discarding_fired_panes();
  const auto once = collect(pairs | mr::Distinct());
  const auto minimums = collect(pairs | mr::Min::per_key() | mr::Values());
  const auto sums = collect(pairs | mr::Sum::per_key() | mr::Values());
  support::run(p);
  CHECK(once.values() == std::vector<Pair>{{"a", 5}, {"a", 7}});
  CHECK(minimums.values() == Numbers{5, 5, 7});
  CHECK(sums.values() == Numbers{5, 5, 7, 0});
}

TEST_CASE("text is aggregated too, also by a comparator") {
  using Words = std::vector<std::string>;
  const auto shorter = [](std::string_view a, std::string_view b) { return a.size() < b.size(); };
  mr::Pipeline p({.threads = 2, .experiments = {"force_coders", "restore_state", "batch_size=1"}});
  const auto words = p | mr::Create({"pear", "fig", "a fruit with a long name", "pear"});
  const auto last = collect(words | mr::Max::globally());
  const auto shortest = collect(words | mr::Top::smallest(2, shorter));
  const auto kinds = collect(words | mr::ApproximateDistinct::globally());
  const auto kinds_of_pairs = collect(words | mr::WithKeys([](std::string_view word) { return std::ssize(word); }) |
                                      mr::KvSwap() | mr::ApproximateDistinct::globally());
  support::run(p);
  CHECK(last.values() == Words{"pear"});
  CHECK(shortest.values() == std::vector<Words>{{"fig", "pear"}});
  CHECK(kinds.values() == Numbers{3});
  CHECK(kinds_of_pairs.values() == Numbers{3});
}

TEST_CASE("an impossible argument is refused while the graph is built") {
  CHECK_THROWS_WITH_AS(mr::Top::largest(0), "Top: the count must be at least 1, not 0", mr::GraphError);
  CHECK_THROWS_WITH_AS(mr::Sample::any(-1), "Sample: the count must be at least 1, not -1", mr::GraphError);
  CHECK_THROWS_WITH_AS(mr::ApproximateDistinct::globally(40),
                       "ApproximateDistinct: the precision must be at most 18, not 40", mr::GraphError);
  CHECK_THROWS_WITH_AS(mr::ApproximateQuantiles::globally({50, 99}),
                       "ApproximateQuantiles: a fraction must be from 0 to 1, not 50", mr::GraphError);
  static_assert(!mr::TransformOf<decltype(mr::Sum::globally()), mr::PCollection<std::string>>);
}

TEST_CASE("the manual's aggregations") {
  mr::Pipeline p;
  const auto sales = p | mr::Create<mr::KV<std::string, int64_t>>({{"tea", 3}, {"jam", 4}, {"tea", 5}, {"oil", 1}});
  const auto totals = sales | mr::Sum::per_key();                                              // tea 8, jam 4, oil 1
  const auto best = totals | mr::Top::largest(2, mr::ByValue());                               // {tea 8, jam 4}
  const auto spread = sales | mr::Values() | mr::ApproximateQuantiles::globally({0.5, 0.99});  // {3, 5}

  const auto got_best = collect(best);
  const auto got_spread = collect(spread);
  support::run(p);
  CHECK(got_best.values() == std::vector<std::vector<Pair>>{{{"tea", 8}, {"jam", 4}}});
  CHECK(got_spread.values() == std::vector<Numbers>{{3, 5}});
}
