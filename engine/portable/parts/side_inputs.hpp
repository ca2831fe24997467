#pragma once

#include <millrace/engine/model/graph.hpp>
#include <millrace/engine/portable/parts/bundle.hpp>
#include <millrace/engine/transforms/side_input_stage.hpp>

namespace millrace::portable {

/// From the elements of a side input to Bytes that each hold many. Those of finite input are in the global window, so
/// that one request brings them all. The others stay in their own.
Implementation pack_side_input(const CollectionNode& input);
/// The other way, for what the runner serves of that side input in that window.
void unpack_side_input(Bundle& bundle, size_t index, const Window& window, const ElementType& type,
                       FunctionRef<void(const Batch&)> take);

/// Runs a DoFn whose side inputs the runner serves. `sides` are the collections before they were packed. A worker keeps
/// one copy of each finite one, under `name`.
Implementation run_with_views(std::string name, std::shared_ptr<const detail::ViewSharing> views,
                              std::vector<CollectionNode> sides, Bundle& bundle);

}  // namespace millrace::portable
