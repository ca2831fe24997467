#pragma once

#include <millrace/engine/transforms/aggregate.hpp>
#include <millrace/engine/transforms/few.hpp>

#include <algorithm>

namespace millrace {

/// The first `count` values in the order of `before`, in that order.
template <class T, class Before = Descending<>>
struct TopFn {
  size_t count;
  [[no_unique_address]] Before before;

  /// A heap, with the value that would be dropped next in front.
  using Kept = detail::Few<T>;

  Kept create() const { return {}; }
  void add(Kept& kept, const T& value) const {
    if (kept.size() < count || before(value, kept.front())) admit(kept, value);
  }
  void merge(Kept& kept, const Kept& others) const {
    if (kept.empty()) {
      kept = others;
    } else {
      for (const T& other : others) add(kept, other);
    }
  }
  std::vector<T> extract(const Kept& kept) const {
    std::vector<T> sorted(kept.data(), kept.data() + kept.size());
    std::sort(sorted.begin(), sorted.end(), std::cref(before));
    return sorted;
  }

 private:
  void admit(Kept& kept, const T& value) const {
    if (kept.size() < count) {
      kept.push_back(value);
    } else {
      std::pop_heap(kept.data(), kept.data() + count, std::cref(before));
      kept.back() = value;
    }
    std::push_heap(kept.data(), kept.data() + kept.size(), std::cref(before));
  }
};

namespace detail {

template <class Before>
struct TopChoice {
  TopChoice(int64_t how_many, Before order) : count(static_cast<size_t>(how_many)), before(std::move(order)) {
    check_argument("Top: the count", how_many, 1);
  }

  template <class T>
    requires std::predicate<const Before&, const T&, const T&>
  TopFn<T, Before> of() const {
    return {count, before};
  }

  size_t count;
  Before before;
};

}  // namespace detail

/// Up to `count` elements or values as a std::vector, with the most extreme first. They are ordered by operator< or by
/// `less`, and any of those that tie for last place may be the ones kept.
struct Top {
  template <class Less = Ascending>
  static detail::AggregateGlobally<detail::TopChoice<Descending<Less>>> largest(int64_t count, Less less = {}) {
    return {{count, {std::move(less)}}, "Top"};
  }
  template <class Less = Ascending>
  static detail::AggregatePerKey<detail::TopChoice<Descending<Less>>> largest_per_key(int64_t count, Less less = {}) {
    return {{count, {std::move(less)}}, "Top"};
  }
  template <class Less = Ascending>
  static detail::AggregateGlobally<detail::TopChoice<Less>> smallest(int64_t count, Less less = {}) {
    return {{count, std::move(less)}, "Top"};
  }
  template <class Less = Ascending>
  static detail::AggregatePerKey<detail::TopChoice<Less>> smallest_per_key(int64_t count, Less less = {}) {
    return {{count, std::move(less)}, "Top"};
  }
};

}  // namespace millrace
