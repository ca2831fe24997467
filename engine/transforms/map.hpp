#pragma once

#include <millrace/engine/model/pcollection.hpp>
#include <millrace/engine/transforms/row_operators.hpp>

namespace millrace {

/// One result for each element. Threads share `fn` and call it as const. A function of strings gets them without a copy
/// if it takes a std::string_view, and may return one.
template <class Fn>
class Map {
 public:
  explicit Map(Fn fn) : fn_(new Fn(std::move(fn))) {}
  static const char* name() { return "Map"; }

  template <class T>
    requires detail::FunctionOf<Fn, T> && Element<detail::Owned<detail::ResultOf<Fn, T>>>
  auto expand(const PCollection<T>& input) const {
    using Out = detail::Owned<detail::ResultOf<Fn, T>>;
    return PCollection<Out>(input.then(element_type<Out>(), detail::map_rows(detail::row_function<T, Out>(fn_))));
  }

  /// `fn` takes these after the element.
  template <class... Views>
  WithSideInputs<Map, Views...> with_side_inputs(const SideInput<Views>&... views) const {
    return {fn_, views...};
  }

 private:
  std::shared_ptr<const Fn> fn_;
};

/// The elements for which `fn` is true.
template <class Fn>
class Filter {
 public:
  explicit Filter(Fn fn) : fn_(new Fn(std::move(fn))) {}
  static const char* name() { return "Filter"; }

  template <class T>
    requires detail::FunctionOf<Fn, T> && std::is_convertible_v<detail::ResultOf<Fn, T>, bool>
  PCollection<T> expand(const PCollection<T>& input) const {
    return PCollection<T>(input.then(input.node().type, detail::filter_rows(detail::row_function<T, bool>(fn_))));
  }

  /// `fn` takes these after the element.
  template <class... Views>
  WithSideInputs<Filter, Views...> with_side_inputs(const SideInput<Views>&... views) const {
    return {fn_, views...};
  }

 private:
  std::shared_ptr<const Fn> fn_;
};

}  // namespace millrace
