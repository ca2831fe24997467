#pragma once

#include <millrace/engine/transforms/top.hpp>

namespace millrace {

namespace detail {

/// From this thread's generator, which the operating system seeds.
uint64_t random_lot();

struct ByLot {
  template <class Drawn>
  bool operator()(const Drawn& a, const Drawn& b) const {
    return a.key < b.key;
  }
};

}  // namespace detail

/// Each value draws a lot, and the `count` lowest are kept: a uniform sample without replacement.
template <class T>
class SampleFn {
  using Drawn = KV<uint64_t, T>;

 public:
  explicit SampleFn(size_t count) : top_{count} {}

  std::vector<Drawn> create() const { return {}; }
  void add(std::vector<Drawn>& kept, const T& value) const {
    const uint64_t lot = detail::random_lot();
    if (kept.size() < top_.count || lot < kept.front().key) top_.admit(kept, {lot, value});
  }
  void merge(std::vector<Drawn>& kept, const std::vector<Drawn>& others) const { top_.merge(kept, others); }
  std::vector<T> extract(const std::vector<Drawn>& kept) const {
    std::vector<T> sample;
    sample.reserve(kept.size());
    for (const Drawn& drawn : kept) sample.push_back(drawn.value);
    return sample;
  }

 private:
  TopFn<Drawn, detail::ByLot> top_;
};

namespace detail {

struct SampleChoice {
  explicit SampleChoice(int64_t how_many) : count(static_cast<size_t>(how_many)) {
    check_argument("Sample: the count", how_many, 1);
  }

  template <class T>
  SampleFn<T> of() const {
    return SampleFn<T>(count);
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
