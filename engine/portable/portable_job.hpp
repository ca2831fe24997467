#pragma once

#include <millrace/engine/model/graph.hpp>
#include <millrace/engine/model/pipeline_result.hpp>
#include <millrace/engine/options/pipeline_options.hpp>

namespace millrace::portable {

/// Translates the graph, and then submits it to a Beam job server and follows it, from a thread of its own.
std::shared_ptr<Job> start_portable_job(const Graph& graph, const PipelineOptions& options);

}  // namespace millrace::portable
