#pragma once

#include <millrace/engine/transforms/aggregate.hpp>

namespace millrace {

namespace detail {

/// Holds the sum of 2^63 64-bit integers.
struct WideSum {
  __int128_t value = 0;

  void operator+=(__int128_t other) { value += other; }
  operator __int128_t() const { return value; }  // NOLINT(google-explicit-constructor)
};

[[noreturn]] void refuse_sum(__int128_t sum, int bits, bool is_signed);

}  // namespace detail

template <>
struct Coder<detail::WideSum> {
  static CoderSpec spec() { return Coder<KV<int64_t, uint64_t>>::spec(); }
  static constexpr bool deterministic = true;
  static void encode(const detail::WideSum& sum, Encoder& out);
  static void decode(Decoder& in, detail::WideSum& sum);
};

/// Only the final sum of integers must fit in T; if it does not, the job fails.
template <detail::Number T>
struct SumFn {
  using Total = std::conditional_t<std::is_integral_v<T>, detail::WideSum, double>;

  Total create() const { return {}; }
  void add(Total& total, T value) const { total += value; }
  void merge(Total& total, const Total& other) const { total += other; }
  T extract(const Total& total) const {
    if constexpr (std::is_integral_v<T>) {
      if (static_cast<T>(total.value) != total.value)
        detail::refuse_sum(total.value, 8 * sizeof(T), std::is_signed_v<T>);
    }
    return static_cast<T>(total);
  }
};

template <detail::Number T>
struct MeanFn {
  /// The count, and the sum.
  using Accumulator = KV<int64_t, typename SumFn<T>::Total>;

  Accumulator create() const { return {}; }
  void add(Accumulator& into, T value) const {
    ++into.key;
    into.value += value;
  }
  void merge(Accumulator& into, const Accumulator& other) const {
    into.key += other.key;
    into.value += other.value;
  }
  std::optional<double> extract(const Accumulator& all) const {
    if (all.key == 0) return std::nullopt;
    return static_cast<double>(all.value) / static_cast<double>(all.key);
  }
};

/// The sum of numbers, in their own type.
struct Sum {
  struct Choice {
    template <detail::Number T>
    SumFn<T> of() const {
      return {};
    }
  };
  static detail::AggregateGlobally<Choice> globally() { return {{}, "Sum"}; }
  static detail::AggregatePerKey<Choice> per_key() { return {{}, "Sum"}; }
};

/// The mean of numbers, as a double. No input gives no output.
struct Mean {
  struct Choice {
    template <detail::Number T>
    MeanFn<T> of() const {
      return {};
    }
  };
  static detail::PresentGlobally<Choice> globally() { return {{}, "Mean"}; }
  static detail::PresentPerKey<Choice> per_key() { return {{}, "Mean"}; }
};

}  // namespace millrace
