#pragma once

#include <millrace/engine/runtime/operator.hpp>
#include <millrace/windowing/window_fn.hpp>

#include <memory>
#include <vector>

// What the planner puts on edges, between the transforms.

namespace millrace {

/// Pushes each batch to all of `consumers`, of which there may be none.
std::unique_ptr<Receiver> make_fan_out(std::vector<Receiver*> consumers);

/// Replaces each value by what its coder decodes from its encoding.
std::unique_ptr<Receiver> make_coder_check(const ElementType& type, Receiver& next);

/// Gives each element its window, and repeats one that has several. It fails in the name of the consumer's `context`.
std::unique_ptr<Receiver> make_window_assigner(NodeContext& context, WindowFn window_fn, const ElementType& type,
                                               Receiver& next);

/// Whether all of `times` lie from `first` to `last`, both included.
bool all_between(std::span<const Timestamp> times, Timestamp first, Timestamp last);

}  // namespace millrace
