#pragma once

#include <millrace/engine/base/kv.hpp>

#include <concepts>
#include <type_traits>

// Comparators for Min, Max and Top.

namespace millrace {

/// operator<, except that NaN is greater than every number, so that an order is total.
struct Ascending {
  template <class T>
  bool operator()(const T& a, const T& b) const
    requires requires { a < b; }
  {
    if constexpr (std::is_floating_point_v<T>) {
      return !(a >= b) && !__builtin_isnan(a);
    } else {
      return a < b;
    }
  }
};

template <class Less = Ascending>
struct Descending {
  [[no_unique_address]] Less less;

  template <class T>
    requires std::predicate<const Less&, const T&, const T&>
  bool operator()(const T& a, const T& b) const {
    return less(b, a);
  }
};

namespace detail {

/// By operator< if T has one; otherwise all are equal.
struct AscendingIfOrdered {
  template <class T>
  bool operator()([[maybe_unused]] const T& a, [[maybe_unused]] const T& b) const {
    if constexpr (std::predicate<Ascending, const T&, const T&>) return Ascending()(a, b);
    return false;
  }
};

}  // namespace detail

/// Orders KVs by value. Of equal values, Top::largest puts the lesser key first.
struct ByValue {
  template <class K, class V>
  bool operator()(const KV<K, V>& a, const KV<K, V>& b) const {
    const Ascending less;
    return less(a.value, b.value) || (!less(b.value, a.value) && detail::AscendingIfOrdered()(b.key, a.key));
  }
};

}  // namespace millrace
