#pragma once

#include <millrace/engine/transforms/aggregate.hpp>

namespace millrace {

/// The least value by `less`, if there is one.
template <class T, class Less = Ascending>
struct MinFn {
  [[no_unique_address]] Less less;

  std::optional<T> create() const { return {}; }
  void add(std::optional<T>& least, const T& value) const {
    if constexpr (std::is_arithmetic_v<T>) {
      // With few values for each key, a branch on the comparison would be a coin toss.
      const T rival = least.value_or(value);
      least.emplace(less(value, rival) ? value : rival);
    } else if (!least || less(value, *least)) {
      least = value;
    }
  }
  void merge(std::optional<T>& least, const std::optional<T>& other) const {
    if (other) add(least, *other);
  }
  const std::optional<T>& extract(const std::optional<T>& least) const { return least; }
};

namespace detail {

template <class Less>
struct MinChoice {
  Less less;

  template <class T>
    requires std::predicate<const Less&, const T&, const T&>
  MinFn<T, Less> of() const {
    return {less};
  }
};

}  // namespace detail

/// The least element or value, by operator< or by `less`. No input gives no output.
struct Min {
  template <class Less = Ascending>
  static detail::PresentGlobally<detail::MinChoice<Less>> globally(Less less = {}) {
    return {{std::move(less)}, "Min"};
  }
  template <class Less = Ascending>
  static detail::PresentPerKey<detail::MinChoice<Less>> per_key(Less less = {}) {
    return {{std::move(less)}, "Min"};
  }
};

/// The greatest element or value, by operator< or by `less`. No input gives no output.
struct Max {
  template <class Less = Ascending>
  static detail::PresentGlobally<detail::MinChoice<Descending<Less>>> globally(Less less = {}) {
    return {{{std::move(less)}}, "Max"};
  }
  template <class Less = Ascending>
  static detail::PresentPerKey<detail::MinChoice<Descending<Less>>> per_key(Less less = {}) {
    return {{{std::move(less)}}, "Max"};
  }
};

}  // namespace millrace
