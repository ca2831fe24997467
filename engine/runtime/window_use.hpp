#pragma once

#include <millrace/engine/model/graph.hpp>
#include <millrace/engine/runtime/implementation.hpp>

namespace millrace {

/// Whether windows that are unassigned in all of a transform's main inputs stay so in all that it makes. A stage that
/// ignores windows and makes its own output, as a grouping does, assigns them itself.
inline bool leaves_windows_unassigned(const TransformNode& node) {
  const Implementation& how = *node.implementation;
  return how.windows == WindowUse::ignores && (how.make_operator || how.passes_windows_on || node.outputs.empty());
}

}  // namespace millrace
