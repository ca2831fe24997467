#pragma once

#include <millrace/engine/state/key_group.hpp>

namespace millrace {

/// The key group of a reduction whose windows each fire once: see WindowingStrategy::fires_once(). It has a table for
/// each window and no timer or trigger state for each key; closing a window is a walk over its table.
std::unique_ptr<KeyGroup> make_single_pane_group(const Reduction& reduction);

}  // namespace millrace
