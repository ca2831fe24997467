#pragma once

#include <millrace/engine/transforms/min_max.hpp>

namespace millrace {

namespace detail {

struct NothingFn {
  Unit create() const { return {}; }
  void add(Unit& /*into*/, Unit /*value*/) const {}
  void merge(Unit& /*into*/, Unit /*other*/) const {}
  Unit extract(Unit nothing) const { return nothing; }
};

template <class Fn>
struct DistinctBy {
  Fn fn;

  static const char* name() { return "Distinct"; }

  template <class T>
    requires FunctionOf<Fn, T>
  PCollection<T> expand(const PCollection<T>& input) const {
    using Chosen = KV<Owned<ResultOf<Fn, T>>, std::optional<T>>;
    return input | WithKeys(fn) | Combine::per_key(MinFn<T, AscendingIfOrdered>()) |
           named("FirstPane", ParDo([](const Chosen& chosen, PaneInfo pane, Output<T>& out) {
                   if (pane.is_first && chosen.value) out(*chosen.value);
                 }));
  }
};

}  // namespace detail

/// Each element once in each window, however often its trigger fires.
struct Distinct {
  /// One element for each key that `fn` returns: the least if they have an operator<, else any.
  template <class Fn>
  static detail::DistinctBy<Fn> by(Fn fn) {
    return {std::move(fn)};
  }

  template <class T>
  PCollection<T> expand(const PCollection<T>& input) const {
    return input | CombinePerElement<detail::NothingFn>() |
           named("FirstPane", ParDo([](const KV<T, Unit>& seen, PaneInfo pane, Output<T>& out) {
                   if (pane.is_first) out(seen.key);
                 }));
  }
};

}  // namespace millrace
