#pragma once

#include <millrace/engine/model/pcollection.hpp>

namespace millrace {

namespace detail {
AnyCollection flatten(const std::vector<AnyCollection>& inputs);
/// Passes every batch on as it is.
Implementation pass_through(WindowUse windows);
}  // namespace detail

/// All the elements of several PCollections of one type and windowing: `std::vector{a, b} | Flatten()`.
struct Flatten {
  template <class T>
  PCollection<T> expand(const std::vector<PCollection<T>>& inputs) const {
    return PCollection<T>(detail::flatten({inputs.begin(), inputs.end()}));
  }
  template <class T, std::same_as<PCollection<T>>... Others>
  PCollection<T> expand(const std::tuple<PCollection<T>, Others...>& inputs) const {
    return PCollection<T>(std::apply([](const auto&... each) { return detail::flatten({each...}); }, inputs));
  }
};

}  // namespace millrace
