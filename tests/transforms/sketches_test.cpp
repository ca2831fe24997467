#include <millrace/engine/transforms/sketches/distinct_sketch.hpp>
#include <millrace/engine/transforms/sketches/quantile_sketch.hpp>
#include <millrace/windowing/time.hpp>

#include <doctest/doctest.h>

#include <algorithm>
#include <random>

namespace {

template <class Sketch>
Sketch recoded(const Sketch& sketch) {
  mr::Encoder out;
  mr::Coder<Sketch>::encode(sketch, out);
  mr::Decoder in(out.view());
  Sketch copy;
  mr::Coder<Sketch>::decode(in, copy);
  CHECK(in.remaining() == 0);
  mr::Decoder cut(out.view().substr(0, out.size() - 1));
  Sketch unfinished;
  CHECK_THROWS_AS(mr::Coder<Sketch>::decode(cut, unfinished), mr::DecodeError);
  return copy;
}

/// Shuffles the values into parts of very different sizes, and merges those through their coder.
template <class Sketch, class T>
Sketch built_in_parts(std::vector<T> values, unsigned seed) {
  std::mt19937 random(seed);
  std::shuffle(values.begin(), values.end(), random);
  std::vector<Sketch> parts(12);
  for (const T& value : values) parts[std::min(std::countr_zero(random()), 11)].add(value);
  std::shuffle(parts.begin(), parts.end(), random);
  Sketch whole;
  for (const Sketch& part : parts) whole.merge(recoded(part));
  return whole;
}

template <class Sketch, class T>
Sketch built(const std::vector<T>& values) {
  Sketch sketch;
  for (const T& value : values) sketch.add(value);
  return sketch;
}

/// Checks every percentile against a sort. `error` gives how far from a true value an answer may be.
template <class T>
void check_quantiles(std::vector<T> values, double (*error)(double)) {
  std::vector<double> fractions;
  for (int percent = 0; percent <= 100; ++percent) fractions.push_back(percent / 100.0);
  const std::vector<T> found = built<mr::QuantileSketch>(values).template quantiles<T>(fractions);
  CHECK(built_in_parts<mr::QuantileSketch>(values, 1).template quantiles<T>(fractions) == found);
  std::sort(values.begin(), values.end());
  for (size_t percent = 0; percent <= 100; ++percent) {
    const T truth = values[std::max<size_t>((percent * values.size() + 99) / 100, 1) - 1];
    CHECK(std::abs(static_cast<double>(found[percent] - truth)) <= error(static_cast<double>(truth)));
    CHECK(std::binary_search(values.begin(), values.end(), found[percent]));
  }
  CHECK(found.front() == values.front());
  CHECK(found.back() == values.back());
}

}  // namespace

TEST_CASE("a distinct count is exact when small, close when large, and the same however it is split") {
  for (const int count : {0, 1, 1024, 1025, 5'000, 40'000, 200'000}) {
    std::vector<std::string> values;
    for (int i = 0; i < count + count / 2; ++i) values.push_back(std::to_string(i % count));
    const int64_t estimate = built<mr::DistinctSketch>(values).estimate();
    const double three_standard_errors = 3 * 1.04 / 128 * count;
    CHECK(static_cast<double>(std::abs(estimate - count)) <= (count <= 1024 ? 0 : three_standard_errors));
    CHECK(built_in_parts<mr::DistinctSketch>(values, count).estimate() == estimate);
  }
}

TEST_CASE("consecutive integers are counted without bias") {
  constexpr int kTrials = 40;
  constexpr uint64_t kCount = 50'000;
  double total = 0;
  for (uint64_t trial = 0; trial < kTrials; ++trial) {
    mr::DistinctSketch sketch;
    for (uint64_t i = 0; i < kCount; ++i) sketch.add_word(trial * kCount + i);
    total += static_cast<double>(sketch.estimate());
  }
  CHECK(total / kTrials / kCount == doctest::Approx(1).epsilon(0.002));
}

TEST_CASE("quantiles are within their stated error, and the same however they are split") {
  std::mt19937_64 random(7);
  const auto draw = [](size_t count, auto next) {
    std::vector<decltype(next())> values(count);
    std::generate(values.begin(), values.end(), next);
    return values;
  };
  SUBCASE("exact up to 2048 distinct values") {
    check_quantiles(draw(10'000, [&] { return static_cast<int>(random() % 2048) - 1000; }), [](double) { return 0.0; });
  }
  SUBCASE("1.1% over three orders of magnitude") {
    check_quantiles(draw(50'000, [&] { return std::pow(10, std::uniform_real_distribution(0.0, 3.0)(random)); }),
                    [](double truth) { return 0.011 * truth; });
  }
  SUBCASE("both signs") {
    check_quantiles(draw(50'000, [&] { return std::normal_distribution()(random); }),
                    [](double truth) { return 0.02 * std::abs(truth); });
  }
  SUBCASE("a narrow range far from zero, with outliers") {
    constexpr int64_t kStart = 1'700'000'000'000'000'001;
    std::vector<int64_t> times = draw(50'000, [&] { return kStart + static_cast<int64_t>(random() % 1'000'000'000); });
    times.insert(times.end(), {0, INT64_MAX});
    check_quantiles(times, [](double) { return 1e6; });
  }
}

TEST_CASE("infinities and NaN sort at the ends of a quantile sketch") {
  const double infinity = std::numeric_limits<double>::infinity();
  const auto sketch = built<mr::QuantileSketch>(std::vector{-std::nan(""), infinity, 0.0, -infinity});
  const std::vector<double> found = sketch.quantiles<double>(std::vector{0.25, 0.5, 0.75, 1.0});
  CHECK(std::vector(found.begin(), found.end() - 1) == std::vector{-infinity, 0.0, infinity});
  CHECK(std::isnan(found.back()));
}
