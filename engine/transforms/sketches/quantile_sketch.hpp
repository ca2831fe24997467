#pragma once

#include <millrace/engine/coders/coder.hpp>

#include <bit>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <span>
#include <vector>

namespace millrace {
namespace detail {

inline constexpr uint64_t kSignBit = uint64_t{1} << 63;

/// An unsigned number that sorts as `value` does. NaN sorts last.
template <class T>
uint64_t to_ordinal(T value) {
  if constexpr (std::floating_point<T>) {
    const auto bits = std::bit_cast<uint64_t>(static_cast<double>(value));
    return std::isnan(value) ? ~uint64_t{0} : bits ^ ((bits & kSignBit) != 0 ? ~uint64_t{0} : kSignBit);
  } else {
    return static_cast<uint64_t>(value) ^ (std::signed_integral<T> ? kSignBit : 0);
  }
}

template <class T>
T from_ordinal(uint64_t ordinal) {
  if constexpr (std::floating_point<T>) {
    return static_cast<T>(std::bit_cast<double>(ordinal ^ ((ordinal & kSignBit) != 0 ? kSignBit : ~uint64_t{0})));
  } else {
    return static_cast<T>(ordinal ^ (std::signed_integral<T> ? kSignBit : 0));
  }
}

}  // namespace detail

/// A histogram of numbers of one type, in which a bucket holds those whose doubles begin with the same bits. It uses as
/// many bits as `max_buckets` occupied buckets allow. So it is exact while there are few distinct values, its error is
/// relative to the value after that, and it does not depend on the order of adds and merges.
class QuantileSketch {
 public:
  static constexpr int kMinBuckets = 16;
  static constexpr int kMaxBuckets = 1 << 20;
  static constexpr int kDefaultBuckets = 2048;

  explicit QuantileSketch(int max_buckets = kDefaultBuckets) : max_buckets_(static_cast<uint32_t>(max_buckets)) {}

  template <class T>
  void add(T value) {
    const uint64_t ordinal = detail::to_ordinal(value);
    add_bucket({.key = detail::to_ordinal(static_cast<double>(value)), .count = 1, .low = ordinal, .high = ordinal});
  }
  void merge(const QuantileSketch& other);

  /// For each fraction from 0 to 1, a value that was added, from the bucket of the least value that has that fraction
  /// of all at or below it. 0 and 1 give the exact extremes. An empty sketch gives nothing.
  template <class T>
  std::vector<T> quantiles(std::span<const double> fractions) const {
    std::vector<T> values;
    for (const uint64_t ordinal : ordinals_at(fractions)) values.push_back(detail::from_ordinal<T>(ordinal));
    return values;
  }

 private:
  friend struct Coder<QuantileSketch>;

  struct Bucket {
    /// The ordinal of any member's double.
    uint64_t key = 0;
    uint64_t count = 0;
    /// The ordinals of the least and greatest members.
    uint64_t low = 0;
    uint64_t high = 0;
  };

  void add_bucket(const Bucket& bucket);
  void place(const Bucket& bucket);
  void rebuild(size_t slots);
  std::vector<uint64_t> ordinals_at(std::span<const double> fractions) const;

  /// An open table by key >> shift_, at most half full, in which a count of 0 marks a free slot.
  std::vector<Bucket> slots_;
  uint32_t occupied_ = 0;
  uint32_t max_buckets_;
  uint8_t shift_ = 0;
};

template <>
struct Coder<QuantileSketch> {
  static CoderSpec spec() { return {"millrace:coder:quantile_sketch:v1"}; }
  static constexpr bool deterministic = false;
  static void encode(const QuantileSketch& sketch, Encoder& out);
  static void decode(Decoder& in, QuantileSketch& sketch);
};

}  // namespace millrace
