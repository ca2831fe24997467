#pragma once

#include <millrace/engine/transforms/aggregate.hpp>
#include <millrace/engine/transforms/few.hpp>

namespace millrace {

namespace detail {

/// Uniform from 0 to `limit` - 1, by this thread's generator, which the operating system seeds.
uint64_t random_below(uint64_t limit);
/// Of `draws` things taken at random from two piles, how many are from the first.
size_t draws_from_first(size_t draws, uint64_t first, uint64_t second);

}  // namespace detail

/// A uniform sample without replacement.
template <class T>
struct SampleFn {
  size_t count;

  /// How many values there have been, and a sample of them.
  using Reservoir = std::pair<uint64_t, detail::Few<T>>;

  Reservoir create() const { return {}; }
  void add(Reservoir& reservoir, const T& value) const {
    auto& [seen, kept] = reservoir;
    if (++seen <= count) {
      kept.push_back(value);
    } else if (const uint64_t at = detail::random_below(seen); at < count) {
      kept[at] = value;
    }
  }
  void merge(Reservoir& reservoir, const Reservoir& other) const {
    if (other.first <= count) {
      for (const T& value : other.second) add(reservoir, value);
      return;
    }
    auto& [seen, kept] = reservoir;
    detail::Few<T> theirs = other.second;
    thin(kept, detail::draws_from_first(count, seen, other.first));
    thin(theirs, count - kept.size());
    for (T& value : theirs) kept.push_back(std::move(value));
    seen += other.first;
  }
  std::vector<T> extract(const Reservoir& reservoir) const {
    return std::vector<T>(reservoir.second.begin(), reservoir.second.end());
  }

 private:
  static void thin(detail::Few<T>& values, size_t size) {
    for (; values.size() > size; values.pop_back())
      std::swap(values[detail::random_below(values.size())], values.back());
  }
};

namespace detail {

struct SampleChoice {
  explicit SampleChoice(int64_t how_many) : count(static_cast<size_t>(how_many)) {
    check_argument("Sample: the count", how_many, 1);
  }

  template <class T>
  SampleFn<T> of() const {
    return {count};
  }

  size_t count;
};

struct SampleElements {
  SampleChoice choice;

  static const char* name() { return "Sample"; }

  template <class T>
  PCollection<T> expand(const PCollection<T>& input) const {
    return input | CombineAll<SampleFn<T>>{choice.of<T>()} |
           FlatMap([](const KV<Unit, std::vector<T>>& sample) -> const std::vector<T>& { return sample.value; });
  }
};

}  // namespace detail

/// `count` elements or values chosen uniformly at random, or all if there are fewer. Each run draws afresh.
struct Sample {
  /// As one std::vector.
  static detail::AggregateGlobally<detail::SampleChoice> globally(int64_t count) {
    return {detail::SampleChoice(count), "Sample"};
  }
  static detail::AggregatePerKey<detail::SampleChoice> per_key(int64_t count) {
    return {detail::SampleChoice(count), "Sample"};
  }
  /// As separate elements.
  static detail::SampleElements any(int64_t count) { return {detail::SampleChoice(count)}; }
};

}  // namespace millrace
