#pragma once

#include <millrace/engine/transforms/aggregate.hpp>
#include <millrace/engine/transforms/sketches/distinct_sketch.hpp>
#include <millrace/engine/transforms/sketches/quantile_sketch.hpp>

namespace millrace {

template <class T>
  requires Coder<T>::deterministic
struct ApproximateDistinctFn {
  int precision = DistinctSketch::kDefaultPrecision;

  DistinctSketch create() const { return DistinctSketch(precision); }
  void add(DistinctSketch& sketch, const T& value) const {
    if constexpr (std::is_same_v<T, std::string>) {
      sketch.add(value);
    } else if constexpr (std::is_integral_v<T>) {
      sketch.add_word(static_cast<uint64_t>(value));
    } else {
      thread_local Encoder bytes;
      bytes.clear();
      Coder<T>::encode(value, bytes);
      sketch.add(bytes.view());
    }
  }
  void merge(DistinctSketch& sketch, const DistinctSketch& other) const { sketch.merge(other); }
  int64_t extract(const DistinctSketch& sketch) const { return sketch.estimate(); }
};

template <detail::Number T>
struct ApproximateQuantilesFn {
  std::vector<double> fractions;
  int buckets = QuantileSketch::kDefaultBuckets;

  QuantileSketch create() const { return QuantileSketch(buckets); }
  void add(QuantileSketch& sketch, T value) const { sketch.add(value); }
  void merge(QuantileSketch& sketch, const QuantileSketch& other) const { sketch.merge(other); }
  std::vector<T> extract(const QuantileSketch& sketch) const { return sketch.quantiles<T>(fractions); }
};

/// How many distinct elements or values there are, as an int64_t, in 2^precision bytes. It is exact up to
/// 2^precision / 16, and beyond that has a standard error of 1.04 / sqrt(2^precision).
struct ApproximateDistinct {
  struct Choice {
    explicit Choice(int precision);

    template <class T>
      requires Coder<T>::deterministic
    ApproximateDistinctFn<T> of() const {
      return {precision_};
    }

   private:
    int precision_;
  };

  static detail::AggregateGlobally<Choice> globally(int precision = DistinctSketch::kDefaultPrecision) {
    return {Choice(precision), "ApproximateDistinct"};
  }
  static detail::AggregatePerKey<Choice> per_key(int precision = DistinctSketch::kDefaultPrecision) {
    return {Choice(precision), "ApproximateDistinct"};
  }
};

/// Which quantiles are wanted.
class Quantiles {
 public:
  /// As in Beam: the minimum, `count` - 2 evenly spaced ones, and the maximum.
  Quantiles(int count);  // NOLINT(google-explicit-constructor)
  /// One fraction needs braces too: {0.5}.
  Quantiles(double fraction) = delete;
  /// Fractions from 0 to 1, such as {0.5, 0.99}.
  Quantiles(std::initializer_list<double> fractions) : Quantiles(std::vector(fractions)) {}
  Quantiles(std::vector<double> fractions);  // NOLINT(google-explicit-constructor)

  const std::vector<double>& fractions() const { return fractions_; }

 private:
  std::vector<double> fractions_;
};

/// Quantiles of numbers, as a std::vector of values from the input, which is empty if that is. They are exact up to
/// `buckets` distinct values; see QuantileSketch.
struct ApproximateQuantiles {
  struct Choice {
    Choice(Quantiles wanted, int buckets);

    template <detail::Number T>
    ApproximateQuantilesFn<T> of() const {
      return {wanted_.fractions(), buckets_};
    }

   private:
    Quantiles wanted_;
    int buckets_;
  };

  static detail::AggregateGlobally<Choice> globally(Quantiles wanted, int buckets = QuantileSketch::kDefaultBuckets) {
    return {{std::move(wanted), buckets}, "ApproximateQuantiles"};
  }
  static detail::AggregatePerKey<Choice> per_key(Quantiles wanted, int buckets = QuantileSketch::kDefaultBuckets) {
    return {{std::move(wanted), buckets}, "ApproximateQuantiles"};
  }
};

}  // namespace millrace
