#pragma once

#include <millrace/engine/transforms/combine.hpp>
#include <millrace/engine/transforms/keys.hpp>
#include <millrace/engine/transforms/orders.hpp>
#include <millrace/engine/transforms/par_do.hpp>

// What the built-in aggregations share. Each is a CombineFn that depends on the type of its input, so it is given as a
// `Choice`: a struct with `template <class T> Fn of() const`, which is constrained to the types that it can combine.

namespace millrace::detail {

template <class T>
concept Number = std::is_arithmetic_v<T> && !std::is_same_v<T, bool> && sizeof(T) <= sizeof(uint64_t);

template <class Choice, class T>
concept Chooses = requires(const Choice& choice) { choice.template of<T>(); };

/// Throws GraphError unless `value` is from `least` to `most`.
void check_argument(std::string_view what, int64_t value, int64_t least, int64_t most = INT64_MAX);

template <class Choice>
struct AggregatePerKey {
  Choice choice;
  const char* default_name;

  const char* name() const { return default_name; }

  template <class K, class V>
    requires Chooses<Choice, V>
  auto expand(const PCollection<KV<K, V>>& input) const {
    return Combine::per_key(choice.template of<V>()).expand(input);
  }
};

template <class Choice>
struct AggregateGlobally {
  Choice choice;
  const char* default_name;
  bool has_default = true;

  const char* name() const { return default_name; }
  /// See CombineGlobally.
  AggregateGlobally without_defaults() const { return {choice, default_name, false}; }

  template <class T>
    requires Chooses<Choice, T>
  auto expand(const PCollection<T>& input) const {
    auto combine = Combine::globally(choice.template of<T>());
    combine.has_default = has_default;
    return combine.expand(input);
  }
};

/// For an aggregation that has no answer for an empty pane, whose CombineFn therefore gives an optional: emits the
/// answers that there are.
template <class Choice>
struct PresentPerKey {
  Choice choice;
  const char* default_name;

  const char* name() const { return default_name; }

  template <class K, class V>
    requires Chooses<Choice, V>
  auto expand(const PCollection<KV<K, V>>& input) const {
    const auto combine = choice.template of<V>();
    using Maybe = CombinedBy<decltype(combine)>;
    using Result = typename Maybe::value_type;
    return input | Combine::per_key(combine) |
           named("SkipEmpty", ParDo([](const KV<K, Maybe>& pair, Output<KV<K, Result>>& out) {
                   if (pair.value) out(PairOf<const K&, const Result&>{pair.key, *pair.value});
                 }));
  }
};

template <class Choice>
struct PresentGlobally {
  Choice choice;
  const char* default_name;

  const char* name() const { return default_name; }
  /// There is no default to leave out. This lets every global aggregation be written the same way.
  PresentGlobally without_defaults() const { return *this; }

  template <class T>
    requires Chooses<Choice, T>
  auto expand(const PCollection<T>& input) const {
    const auto combine = choice.template of<T>();
    using Maybe = CombinedBy<decltype(combine)>;
    return input | CombineAll<std::remove_const_t<decltype(combine)>>{combine} |
           named("SkipEmpty", ParDo([](const KV<Unit, Maybe>& pair, Output<typename Maybe::value_type>& out) {
                   if (pair.value) out(*pair.value);
                 }));
  }
};

}  // namespace millrace::detail
