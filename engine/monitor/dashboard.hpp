#pragma once

#include <millrace/engine/runtime/job.hpp>

namespace millrace::monitor {

/// start_embedded_job(), with the dashboard if the options ask for it. That is served for as long as the Job lives.
/// Throws OptionError, and starts nothing, if its address cannot be used.
std::shared_ptr<Job> start_watched_job(const Graph& graph, const PipelineOptions& options);

}  // namespace millrace::monitor
