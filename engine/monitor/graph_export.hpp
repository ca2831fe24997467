#pragma once

#include <millrace/engine/model/graph.hpp>
#include <millrace/engine/options/pipeline_options.hpp>

namespace millrace {

/// The graph as the dashboard shows it, in Graphviz's or Mermaid's language. Composites are clusters, and the edges of
/// side inputs and dead letters are dashed.
std::string export_graph(const Graph& graph, GraphFormat format);

}  // namespace millrace
