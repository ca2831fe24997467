#pragma once

#include <millrace/engine/model/pcollection.hpp>
#include <millrace/engine/model/pipeline_result.hpp>
#include <millrace/engine/options/pipeline_options.hpp>

#include <memory>

namespace millrace {

/// A graph of transforms. Applying them only builds it; nothing is read before run().
class Pipeline {
 public:
  /// Throws OptionError if the options make no sense.
  explicit Pipeline(PipelineOptions options = {});

  const PipelineOptions& options() const { return options_; }
  const Graph& graph() const { return builder_->graph(); }
  PBegin begin() const { return PBegin(*builder_); }

  /// Starts the job and returns at once. A pipeline can be run again, and each run starts afresh.
  PipelineResult run() const;

 private:
  PipelineOptions options_;
  std::unique_ptr<GraphBuilder> builder_;
};

template <TransformOf<PBegin> Transform>
auto operator|(Pipeline& pipeline, const Transform& transform) {
  return pipeline.begin() | transform;
}

}  // namespace millrace
