#pragma once

#include <millrace/engine/portable/fn_api/streams.hpp>
#include <millrace/engine/portable/parts/lowering.hpp>

namespace millrace::portable {

/// A piece of the pipeline that the runner has cut out, as a graph of operators.
struct StageGraph {
  /// A transform of the descriptor, under the runner's id.
  struct Link {
    std::string id;
    /// Null for a port or a Flatten.
    const Part* part = nullptr;
    /// The runner's ids of its output collections. One that it has left out is empty.
    std::vector<std::string> outputs;
    /// Of a port.
    std::string endpoint;
  };

  /// The first transform is the port that elements come in by.
  Graph graph;
  /// One for each transform.
  std::vector<Link> links;
};

/// What a transform of a stage runs with. Each is given its place in the graph.
struct StageHooks {
  std::function<Bundle&(size_t link)> bundle_of;
  std::function<Implementation(size_t link, const CollectionNode& input)> make_sink;
};

/// Throws Error if the descriptor has something that is not of this pipeline.
StageGraph build_stage(const fn::ProcessBundleDescriptor& descriptor, const Graph& program, const Lowered& lowered,
                       const StageHooks& hooks);

}  // namespace millrace::portable
