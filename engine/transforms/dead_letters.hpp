#pragma once

#include <millrace/engine/model/pcollection.hpp>
#include <millrace/engine/runtime/reject.hpp>

namespace millrace {

namespace detail {
/// Gives one dead-letter output to the transform that is being applied and to all its parts that have none yet.
PCollection<Reject> attach_dead_letters(GraphBuilder& builder);
}  // namespace detail

template <class Transform>
struct WithDeadLetters {
  Transform transform;

  std::string name() const { return name_of(transform); }

  template <class Input>
    requires TransformOf<Transform, Input>
  auto expand(const Input& input) const {
    auto result = transform.expand(input);
    return std::pair(std::move(result), detail::attach_dead_letters(detail::builder_of(input)));
  }
};

/// Returns a pair: what `transform` returns, and a PCollection<Reject> in the global window. That gets every element on
/// which the transform or a part of it throws, whatever the exception, and every one that is too late for its window.
/// Only an exception in a CombineFn, or after state has changed, still fails the job.
template <class Transform>
WithDeadLetters<Transform> with_dead_letters(Transform transform) {
  return {std::move(transform)};
}

}  // namespace millrace
