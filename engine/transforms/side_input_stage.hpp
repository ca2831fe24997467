#pragma once

#include <millrace/engine/runtime/sharing.hpp>
#include <millrace/engine/transforms/side_input.hpp>

namespace millrace::detail {

/// A DoFn with side inputs, for a runner that serves those itself.
struct ViewSharing final : Sharing {
  DoFnMaker maker;
  /// For each side input.
  std::vector<ViewMaker> make_contents;
};

/// A stage that runs the DoFn in the chain, like any ParDo, for elements whose side inputs are ready. It keeps the
/// others, holding the watermark, and runs them in read order when they are.
Implementation run_with_side_inputs(ParDoDefinition definition, const std::vector<ViewDefinition>& views);

}  // namespace millrace::detail
