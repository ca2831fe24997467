#pragma once

#include <millrace/engine/runtime/implementation.hpp>

namespace millrace {

/// The stage that runs the operator of `fused` on up to `threads` threads of its own, and passes the results on in the
/// order of the input. When the job stops, it waits for the calls that are under way.
Implementation run_outside_steps(const Implementation& fused, size_t threads);

}  // namespace millrace
