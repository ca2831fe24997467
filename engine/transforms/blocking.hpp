#pragma once

#include <millrace/engine/model/pcollection.hpp>

namespace millrace {

namespace detail {
/// Moves the transform that is being applied out of the chains.
void make_blocking(GraphBuilder& builder, int concurrency);
}  // namespace detail

template <class Transform>
struct Blocking {
  Transform transform;
  int concurrency;

  std::string name() const { return name_of(transform); }

  template <class Input>
    requires TransformOf<Transform, Input>
  auto expand(const Input& input) const {
    auto result = transform.expand(input);
    detail::make_blocking(input.builder(), concurrency);
    return result;
  }
};

/// Runs a Map, Filter, FlatMap or ParDo whose function waits, for a query or an HTTP call, on up to `concurrency`
/// threads of its own, one element at a time on each. Results come in the order of the input. When it falls behind,
/// only what is upstream of it slows down. Each thread has its own copy of a DoFn, and takes it through its whole life.
template <class Transform>
Blocking<Transform> blocking(Transform transform, int concurrency) {
  return {std::move(transform), concurrency};
}

}  // namespace millrace
