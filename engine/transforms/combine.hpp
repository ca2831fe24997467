#pragma once

#include <millrace/engine/transforms/create.hpp>
#include <millrace/engine/transforms/flatten.hpp>
#include <millrace/engine/transforms/group_by_key.hpp>
#include <millrace/engine/transforms/map.hpp>

namespace millrace {

namespace detail {

/// The CombineFn of a function that makes one T of two.
template <class T, class Fn>
struct Fold {
  Fn fn;

  std::optional<T> create() const { return {}; }
  void add(std::optional<T>& into, const T& value) const { into = into ? T(fn(*into, value)) : value; }
  void merge(std::optional<T>& into, const std::optional<T>& other) const {
    if (other) add(into, *other);
  }
  T extract(const std::optional<T>& result) const { return result.value_or(T()); }
};

template <class Fn, class T>
concept Combines = CombineFnOf<Fn, T> || std::is_invocable_r_v<T, const Fn&, const T&, const T&>;

template <class T, class Fn>
auto as_combine_fn(const Fn& fn) {
  if constexpr (CombineFnOf<Fn, T>) {
    return fn;
  } else {
    return Fold<T, Fn>{fn};
  }
}

/// Puts the result for no input into a global combine's output if that is empty.
template <class T>
struct DefaultIfEmpty {
  T fallback;

  PCollection<T> expand(const PCollection<T>& results) const {
    using Candidate = KV<Unit, std::optional<T>>;
    const auto found = results | Map([](const T& result) { return Candidate{{}, result}; });
    return std::vector{found, results.pipeline() | Create<Candidate>({Candidate()})} | Flatten() | GroupByKey() |
           Map([fallback = fallback](const KV<Unit, Iterable<std::optional<T>>>& all) {
             for (const std::optional<T>& candidate : all.value) {
               if (candidate) return *candidate;
             }
             return fallback;
           });
  }
};

}  // namespace detail

/// For each key and window, the combination of its values.
template <class Fn>
struct CombinePerKey {
  Fn fn;
  std::string default_name = "Combine";

  const std::string& name() const { return default_name; }

  template <class K, class V>
    requires detail::Combines<Fn, V>
  auto expand(const PCollection<KV<K, V>>& input) const {
    detail::check_groupable(input, Coder<K>::deterministic);
    const auto combine = detail::as_combine_fn<V>(fn);
    const auto output =
        input | GroupByKey() | named("CombineValues", Map([combine](const KV<K, Iterable<V>>& group) {
                                       auto accumulator = combine.create();
                                       for (const V& value : group.value) combine.add(accumulator, value);
                                       KV<K, detail::CombinedBy<decltype(combine)>> result{group.key};
                                       detail::assign_owned(result.value, combine.extract(std::as_const(accumulator)));
                                       return result;
                                     }));
    detail::define_reduction(urn::kCombinePerKey, input, output,
                             detail::reduction_of<detail::KeyAndValue<KV<K, V>>>(combine));
    return output;
  }
};

/// For each distinct element and window, the combination of a Unit for each time that it occurs.
template <class Fn>
struct CombinePerElement {
  Fn fn;
  std::string default_name = "Combine";

  const std::string& name() const { return default_name; }

  template <class T>
    requires CombineFnOf<Fn, Unit>
  auto expand(const PCollection<T>& input) const {
    detail::check_groupable(input, Coder<T>::deterministic);
    const auto output = input | named("AsKey", Map([](const Slot<T>& element) { return KV<Slot<T>, Unit>{element}; })) |
                        CombinePerKey<Fn>{fn};
    detail::define_reduction({}, input, output, detail::reduction_of<detail::OnlyKey<T>>(fn));
    return output;
  }
};

namespace detail {

template <class Fn>
struct CombineAll {
  Fn fn;

  template <class T>
  auto expand(const PCollection<T>& input) const {
    check_groupable(input, true);
    const auto output = input |
                        named("AsValue", Map([](const Slot<T>& element) { return KV<Unit, Slot<T>>{{}, element}; })) |
                        CombinePerKey<Fn>{fn};
    define_reduction({}, input, output, reduction_of<OnlyValue<T, requires { Fn::kIgnoresValues; }>>(fn));
    return output;
  }
};

}  // namespace detail

/// For each window, the combination of all its elements. In the global window with the default trigger, empty input
/// gives the result of combining nothing. Other windows give nothing when empty, which without_defaults() acknowledges.
template <class Fn>
struct CombineGlobally {
  Fn fn;
  std::string default_name = "Combine";
  bool has_default = true;

  const std::string& name() const { return default_name; }
  CombineGlobally without_defaults() const { return {fn, default_name, false}; }

  template <class T>
    requires detail::Combines<Fn, T>
  auto expand(const PCollection<T>& input) const {
    const WindowingStrategy windowing = input.windowing();
    if (has_default && windowing.window_fn.kind() != WindowFn::Kind::global) {
      input.builder().refuse("a window without elements cannot give a default result; add .without_defaults()");
    }
    const auto combine = detail::as_combine_fn<T>(fn);
    using Result = detail::CombinedBy<decltype(combine)>;
    const auto results =
        input | detail::CombineAll<std::remove_const_t<decltype(combine)>>{combine} |
        named("DropKey", Map([](const KV<Unit, Result>& pair) -> const Result& { return pair.value; }));
    if (!has_default || !windowing.fires_once() || results.windowing().why_not_flattenable_with({})) return results;
    detail::DefaultIfEmpty<Result> or_default{};
    const auto nothing = combine.create();
    detail::assign_owned(or_default.fallback, combine.extract(nothing));
    return results | or_default;
  }
};

/// Takes a CombineFn (see CombineFnOf), or a function that makes one value of two.
struct Combine {
  template <class Fn>
  static CombinePerKey<Fn> per_key(Fn fn) {
    return {std::move(fn)};
  }
  template <class Fn>
  static CombineGlobally<Fn> globally(Fn fn) {
    return {std::move(fn)};
  }
};

}  // namespace millrace
