#pragma once

#include <millrace/engine/transforms/combine.hpp>
#include <millrace/engine/transforms/keys.hpp>

#include <tuple>
#include <variant>

namespace millrace {

namespace detail {

/// Collects values into one list for each of the inputs that they came from.
template <class Indexes, class... V>
struct CollectEach;
template <size_t... I, class... V>
struct CollectEach<std::index_sequence<I...>, V...> {
  using Tagged = std::variant<V...>;
  using Lists = std::tuple<Iterable<V>...>;

  static constexpr bool kKeepsEveryValue = true;

  Lists create() const { return {}; }
  void add(Lists& lists, const Tagged& value) const {
    ((value.index() == I ? Paging<V>::add(std::get<I>(lists), std::get<I>(value)) : void()), ...);
  }
  void merge(Lists& lists, const Lists& others) const {
    (Paging<V>::append(std::get<I>(lists), std::get<I>(others)), ...);
  }
  Lists extract(Lists lists) const { return lists; }

  /// The inputs as one, in which each value says where it came from.
  template <class K>
  static PCollection<KV<K, Tagged>> unite(const std::tuple<PCollection<KV<K, V>>...>& inputs) {
    return std::vector{tag<I>(std::get<I>(inputs))...} | Flatten();
  }

  template <size_t kIndex, class K, class Value>
  static PCollection<KV<K, Tagged>> tag(const PCollection<KV<K, Value>>& input) {
    return input | named("Tag" + std::to_string(kIndex), Map([](const KV<K, Value>& pair) {
                           return PairOf<const K&, Tagged>{pair.key, Tagged(std::in_place_index<kIndex>, pair.value)};
                         }));
  }
};

}  // namespace detail

/// Groups several PCollections of KVs with one key type and windowing: `std::tuple(a, b) | CoGroupByKey()` gives, for
/// each key and window, a tuple with an Iterable of the values from each.
struct CoGroupByKey {
  template <class K, class... V>
  PCollection<KV<K, std::tuple<Iterable<V>...>>> expand(const std::tuple<PCollection<KV<K, V>>...>& inputs) const {
    using Collector = detail::CollectEach<std::index_sequence_for<V...>, V...>;
    return Collector::unite(inputs) | CombinePerKey<Collector>{{}, "Group"};
  }
};

}  // namespace millrace
