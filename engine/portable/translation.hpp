#pragma once

#include <millrace/engine/model/graph.hpp>
#include <millrace/engine/options/pipeline_options.hpp>

namespace org::apache::beam::model::pipeline::v1 {
class Environment;
class Pipeline;
}  // namespace org::apache::beam::model::pipeline::v1

namespace millrace::portable {

namespace beam = org::apache::beam::model::pipeline::v1;

/// The id of the one environment.
inline constexpr std::string_view kEnvironmentId = "millrace";

/// A program's graph as a Runner API pipeline. `environment` says how workers start and what they need; their
/// capabilities are added here. Throws a GraphError that names a transform which the runner cannot run.
beam::Pipeline translate(const Graph& graph, const PipelineOptions& options, const beam::Environment& environment);

}  // namespace millrace::portable
