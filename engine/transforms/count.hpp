#pragma once

#include <millrace/engine/transforms/combine.hpp>

namespace millrace {

struct CountFn {
  /// So strings need not be copied for it.
  static constexpr bool kIgnoresValues = true;

  int64_t create() const { return 0; }
  template <class T>
  void add(int64_t& count, const T& /*value*/) const {
    ++count;
  }
  void merge(int64_t& count, int64_t other) const { count += other; }
  int64_t extract(int64_t count) const { return count; }
};

struct Count {
  /// T to KV<T, int64_t>.
  static CombinePerElement<CountFn> per_element() { return {{}, "Count"}; }
  /// KV<K, V> to KV<K, int64_t>.
  static CombinePerKey<CountFn> per_key() { return {{}, "Count"}; }
  static CombineGlobally<CountFn> globally() { return {{}, "Count"}; }
};

}  // namespace millrace
