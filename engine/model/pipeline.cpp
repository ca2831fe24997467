#include <millrace/engine/model/pipeline.hpp>
#include <millrace/engine/runtime/job.hpp>

namespace millrace {

Pipeline::Pipeline(PipelineOptions options) : options_(std::move(options)), builder_(std::make_unique<GraphBuilder>()) {
  validate(options_);
  Experiments::parse(options_.experiments);
}

PipelineResult Pipeline::run() const {
  if (options_.log_level <= LogLevel::debug) {
    Logger(options_.log_level, options_.log_sink)
        .write(LogLevel::debug, {}, "graph fingerprint " + graph().fingerprint());
  }
  return PipelineResult(start_embedded_job(graph(), options_));
}

}  // namespace millrace
