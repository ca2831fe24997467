#pragma once

#include <compare>

namespace millrace {

template <class K, class V>
struct KV {
  using key_type = K;
  using value_type = V;

  K key{};
  V value{};

  auto operator<=>(const KV&) const = default;
};

template <class K, class V>
KV(K, V) -> KV<K, V>;

template <class T>
inline constexpr bool is_kv = false;
template <class K, class V>
inline constexpr bool is_kv<KV<K, V>> = true;

/// The value of a KV of which only the key matters, or the key that puts everything in one group.
struct Unit {
  auto operator<=>(const Unit&) const = default;
};

}  // namespace millrace
