#pragma once

#include <millrace/engine/state/key_group.hpp>
#include <millrace/windowing/pane_machine.hpp>

namespace millrace {

/// The key group of a reduction under any windowing strategy. It has a record, timers and an accumulator for each key
/// and window. The trigger of each window that got elements is asked once per step, before the watermark moves. Windows
/// then fire in the order of their timers, and the output watermark waits until all that are due have.
std::unique_ptr<KeyGroup> make_triggered_group(std::shared_ptr<const PaneMachine> machine, const Reduction& reduction);

}  // namespace millrace
