#pragma once

#include <millrace/engine/state/key_group.hpp>
#include <millrace/windowing/window_fn.hpp>

namespace millrace {

/// The key group of a Combine in sliding windows that each fire once. Its input is in the windows of
/// `sliding.slices()`, so an element is added once however many windows hold it, and a result takes a constant number
/// of merges, amortised. A slice counts only in those of its windows that had not expired when it came.
std::unique_ptr<KeyGroup> make_sliding_group(const WindowFn& sliding, const Reduction& reduction);

}  // namespace millrace
