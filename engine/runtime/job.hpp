#pragma once

#include <millrace/engine/model/graph.hpp>
#include <millrace/engine/model/pipeline_result.hpp>
#include <millrace/engine/options/pipeline_options.hpp>

#include <memory>

namespace millrace {

/// Starts `graph` on the embedded engine, on a thread of its own.
std::shared_ptr<Job> start_embedded_job(Graph graph, const PipelineOptions& options);

}  // namespace millrace
