#pragma once

#include <millrace/engine/transforms/co_group_by_key.hpp>
#include <millrace/engine/transforms/par_do.hpp>

#include <optional>

namespace millrace {

namespace detail {

/// Left and Right are L and R, or optionals of them on a side that may be missing.
template <class K, class L, class R, class Left, class Right>
struct Pairing {
  void operator()(const KV<K, std::tuple<Iterable<L>, Iterable<R>>>& groups,
                  Output<KV<K, KV<Left, Right>>>& out) const {
    const auto emit = [&](const Left& left, const Right& right) {
      out(PairOf<const K&, PairOf<const Left&, const Right&>>{groups.key, {left, right}});
    };
    const auto& [lefts, rights] = groups.value;
    for (const L& left : lefts) {
      for (const R& right : rights) emit(left, right);
      if constexpr (!std::is_same_v<Right, R>) {
        if (rights.empty()) emit(left, std::nullopt);
      }
    }
    if constexpr (!std::is_same_v<Left, L>) {
      if (!lefts.empty()) return;
      for (const R& right : rights) emit(std::nullopt, right);
    }
  }
};

template <bool kKeepsLeft, bool kKeepsRight>
struct JoinByKey {
  static const char* name() { return "Join"; }

  template <class K, class L, class R>
  auto expand(const std::tuple<PCollection<KV<K, L>>, PCollection<KV<K, R>>>& inputs) const {
    using Left = std::conditional_t<kKeepsRight, std::optional<L>, L>;
    using Right = std::conditional_t<kKeepsLeft, std::optional<R>, R>;
    return inputs | CoGroupByKey() | named("Pair", ParDo(Pairing<K, L, R, Left, Right>()));
  }
};

}  // namespace detail

/// `std::tuple(left, right) | Join::inner()` gives KV{key, KV{left value, right value}} for every pair with the same
/// key and window. An outer join also keeps values without a partner, so the partner's type is a std::optional.
struct Join {
  static detail::JoinByKey<false, false> inner() { return {}; }
  static detail::JoinByKey<true, false> left_outer() { return {}; }
  static detail::JoinByKey<false, true> right_outer() { return {}; }
  static detail::JoinByKey<true, true> full_outer() { return {}; }
};

}  // namespace millrace
