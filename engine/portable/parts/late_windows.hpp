#pragma once

#include <millrace/engine/model/graph.hpp>

namespace millrace::portable {

/// A runner may cut any edge, and an element that crosses a cut has its windows. One in several windows would from
/// there on be several elements, and one in none would be gone, also for transforms that ignore windows (WindowUse).
/// So this moves such a WindowInto down to where the embedded engine assigns the windows, and what lies between comes
/// to be in the global window.
///
/// `transforms` are those that run, in order. One that it adds comes just before the one that needs the windows, has
/// that one's id, and adds to `collections`.
std::vector<TransformNode> assign_windows_late(std::vector<TransformNode> transforms,
                                               std::vector<CollectionNode>& collections);

}  // namespace millrace::portable
