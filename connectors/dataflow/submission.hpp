#pragma once

#include <millrace/connectors/dataflow/settings.hpp>
#include <millrace/engine/portable/staging.hpp>

namespace millrace::dataflow {

/// All that Dataflow is given for one job. It does not need the graph.
struct Submission {
  std::string name;
  /// Tells this job from others of its name, and so makes it safe to ask for it again.
  std::string request_id;
  /// The Job resource, in JSON.
  std::string description;
  /// Each has its URL. Secret ones and the pipeline lie in a folder of this job's, and others where jobs share them.
  std::vector<portable::StagedFile> files;

  /// Uses no network. Throws GraphError or OptionError.
  static Submission prepare(const Graph& graph, const PipelineOptions& options, const Settings& settings);
};

}  // namespace millrace::dataflow
