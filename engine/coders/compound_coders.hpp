#pragma once

#include <millrace/engine/coders/paging.hpp>
#include <millrace/engine/coders/scalar_coders.hpp>

#include <optional>
#include <tuple>
#include <variant>

namespace millrace {

template <Codable K, Codable V>
struct Coder<KV<K, V>> {
  static CoderSpec spec() { return {coder_urn::kKv, {}, {Coder<K>::spec(), Coder<V>::spec()}}; }
  static constexpr bool deterministic = Coder<K>::deterministic && Coder<V>::deterministic;
  static void encode(const KV<K, V>& kv, Encoder& out) {
    Coder<K>::encode(kv.key, out);
    Coder<V>::encode(kv.value, out);
  }
  static void decode(Decoder& in, KV<K, V>& kv) {
    Coder<K>::decode(in, kv.key);
    Coder<V>::decode(in, kv.value);
  }
};

template <Codable A, Codable B>
struct Coder<std::pair<A, B>> {
  static CoderSpec spec() { return Coder<KV<A, B>>::spec(); }
  static constexpr bool deterministic = Coder<KV<A, B>>::deterministic;
  /// Also takes the entries of a map, whose keys are const.
  template <class First = A>
  static void encode(const std::pair<First, B>& pair, Encoder& out) {
    Coder<A>::encode(pair.first, out);
    Coder<B>::encode(pair.second, out);
  }
  static void decode(Decoder& in, std::pair<A, B>& pair) {
    Coder<A>::decode(in, pair.first);
    Coder<B>::decode(in, pair.second);
  }
};

template <Codable... Ts>
struct Coder<std::tuple<Ts...>> {
  static CoderSpec spec() { return {coder_urn::kTuple, {}, {Coder<Ts>::spec()...}}; }
  static constexpr bool deterministic = (Coder<Ts>::deterministic && ...);
  static void encode(const std::tuple<Ts...>& tuple, Encoder& out) {
    std::apply([&](const Ts&... parts) { (Coder<Ts>::encode(parts, out), ...); }, tuple);
  }
  static void decode(Decoder& in, std::tuple<Ts...>& tuple) {
    std::apply([&](Ts&... parts) { (Coder<Ts>::decode(in, parts), ...); }, tuple);
  }
};

template <Codable T>
struct Coder<std::optional<T>> {
  static CoderSpec spec() { return {coder_urn::kNullable, {}, {Coder<T>::spec()}}; }
  static constexpr bool deterministic = Coder<T>::deterministic;
  static void encode(const std::optional<T>& value, Encoder& out) {
    Coder<bool>::encode(value.has_value(), out);
    if (value) Coder<T>::encode(*value, out);
  }
  static void decode(Decoder& in, std::optional<T>& value) {
    bool present = false;
    Coder<bool>::decode(in, present);
    if (!present) return value.reset();
    Coder<T>::decode(in, value ? *value : value.emplace());
  }
};

template <>
struct Coder<std::monostate> : Coder<Unit> {
  static void encode(std::monostate, Encoder& out) { Coder<Unit>::encode({}, out); }
  static void decode(Decoder& in, std::monostate&) {
    Unit unit;
    Coder<Unit>::decode(in, unit);
  }
};

/// The index of the alternative, then its value.
template <Codable... Ts>
struct Coder<std::variant<Ts...>> {
  static CoderSpec spec() { return {coder_urn::kVariant, {}, {Coder<Ts>::spec()...}}; }
  static constexpr bool deterministic = (Coder<Ts>::deterministic && ...);
  static void encode(const std::variant<Ts...>& value, Encoder& out) {
    out.varint(value.index());
    std::visit([&]<class T>(const T& held) { Coder<T>::encode(held, out); }, value);
  }
  static void decode(Decoder& in, std::variant<Ts...>& value) { decode_from<0>(in.varint(), in, value); }

 private:
  template <size_t I>
  static void decode_from(uint64_t index, Decoder& in, std::variant<Ts...>& value) {
    if constexpr (I == sizeof...(Ts)) {
      Decoder::fail("a variant has no such alternative");
    } else if (index != I) {
      decode_from<I + 1>(index, in, value);
    } else {
      auto& held = value.index() == I ? std::get<I>(value) : value.template emplace<I>();
      Coder<std::remove_reference_t<decltype(held)>>::decode(in, held);
    }
  }
};

/// Vectors, arrays, Iterables, sets and the like. A map is an iterable of KVs.
template <detail::Collection T>
  requires Codable<detail::Item<T>>
struct Coder<T> {
  using Item = detail::Item<T>;

  static CoderSpec spec() { return {coder_urn::kIterable, {}, {Coder<Item>::spec()}}; }
  static constexpr bool deterministic = Coder<Item>::deterministic && !detail::Unordered<T>;
  static void encode(const T& values, Encoder& out) {
    if constexpr (detail::is_iterable<T>) {
      detail::Paging<Item>::encode(values, out);
    } else {
      detail::encode_count(values.size(), out);
      for (const auto& item : values) Coder<Item>::encode(item, out);
    }
  }
  static void decode(Decoder& in, T& values) {
    if constexpr (detail::is_iterable<T>) {
      detail::Paging<Item>::decode(in, values);
    } else {
      detail::decode_items(in, values, [](Decoder& from, Item& item) { Coder<Item>::decode(from, item); });
    }
  }
};

}  // namespace millrace
