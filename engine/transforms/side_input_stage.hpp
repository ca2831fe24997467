#pragma once

#include <millrace/engine/transforms/side_input.hpp>

namespace millrace::detail {

/// A stage that runs the DoFn in the chain, like any ParDo, for elements whose side inputs are ready. It keeps the
/// others, holding the watermark, and runs them in read order when they are.
Implementation run_with_side_inputs(ParDoDefinition definition, const std::vector<ViewDefinition>& views);

}  // namespace millrace::detail
