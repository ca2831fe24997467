#pragma once

#include <millrace/engine/transforms/map.hpp>

// Into and out of KVs.

namespace millrace {

namespace detail {

/// For a function to return in place of a KV. References in it are copied straight into the memory that the output's
/// slot already has.
template <class K, class V>
struct PairOf {
  K key;
  V value;
};

template <class K, class V>
struct OwnedType<PairOf<K, V>> {
  using type = KV<Owned<K>, Owned<V>>;
};

}  // namespace detail

/// KV<K, V> to K.
struct Keys {
  template <class K, class V>
  PCollection<K> expand(const PCollection<KV<K, V>>& input) const {
    return Map([](const KV<K, V>& pair) -> const K& { return pair.key; }).expand(input);
  }
};

/// KV<K, V> to V.
struct Values {
  template <class K, class V>
  PCollection<V> expand(const PCollection<KV<K, V>>& input) const {
    return Map([](const KV<K, V>& pair) -> const V& { return pair.value; }).expand(input);
  }
};

/// KV<K, V> to KV<V, K>.
struct KvSwap {
  template <class K, class V>
  PCollection<KV<V, K>> expand(const PCollection<KV<K, V>>& input) const {
    return Map([](const KV<K, V>& pair) { return detail::PairOf<const V&, const K&>{pair.value, pair.key}; })
        .expand(input);
  }
};

/// T to KV<K, T>, with the key that `fn` returns.
template <class Fn>
class WithKeys {
 public:
  explicit WithKeys(Fn fn) : fn_(std::move(fn)) {}

  template <class T>
    requires detail::FunctionOf<Fn, T>
  auto expand(const PCollection<T>& input) const {
    using Argument = typename detail::ArgumentFor<Fn, T>::type;
    using Pair = detail::PairOf<detail::ResultOf<Fn, T>, Argument>;
    return Map([fn = fn_](Argument element) { return Pair{fn(element), element}; }).expand(input);
  }

 private:
  Fn fn_;
};

}  // namespace millrace
