#pragma once

#include <millrace/engine/base/iterable.hpp>
#include <millrace/engine/model/pcollection.hpp>
#include <millrace/engine/transforms/combine_fn.hpp>

namespace millrace {

namespace detail {

/// Throws unless such a key can be told by its bytes.
void check_key(const AnyCollection& input, bool key_is_deterministic);
/// Throws unless `input` can be grouped by such a key.
void check_groupable(const AnyCollection& input, bool key_is_deterministic);
/// Makes a reduction the implementation of the transform that is being applied.
void define_reduction(std::string_view urn, const AnyCollection& input, const AnyCollection& output,
                      Reduction reduction);
AnyCollection grouped_collection(const AnyCollection& input, ElementTypePtr type);

template <class Parts, class Fn>
Reduction reduction_of(const Fn& fn) {
  constexpr bool shrinks = !requires { requires Fn::kKeepsEveryValue; };
  return {Parts::read_keys, std::unique_ptr<const Accumulators>(new TypedAccumulators<Parts, Fn>(fn)), shrinks};
}

template <class V>
struct Collect {
  static constexpr bool kKeepsEveryValue = true;

  Iterable<V> create() const { return {}; }
  void add(Iterable<V>& values, const V& value) const { Paging<V>::add(values, value); }
  void merge(Iterable<V>& values, const Iterable<V>& others) const { Paging<V>::append(values, others); }
  Iterable<V> extract(Iterable<V> values) const { return values; }
};

}  // namespace detail

/// For each key and window, all its values. Those of one file or partition are in the order in which they were read.
struct GroupByKey {
  template <class K, class V>
  PCollection<KV<K, Iterable<V>>> expand(const PCollection<KV<K, V>>& input) const {
    using Grouped = KV<K, Iterable<V>>;
    detail::check_groupable(input, Coder<K>::deterministic);
    const AnyCollection output = detail::grouped_collection(input, element_type<Grouped>());
    detail::define_reduction(urn::kGroupByKey, input, output,
                             detail::reduction_of<detail::KeyAndValue<KV<K, V>>>(detail::Collect<V>()));
    return PCollection<Grouped>(output);
  }
};

}  // namespace millrace
