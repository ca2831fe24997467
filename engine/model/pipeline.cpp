#include <millrace/engine/checkpoint/job_directory.hpp>
#include <millrace/engine/files/local.hpp>
#include <millrace/engine/model/pipeline.hpp>
#include <millrace/engine/model/runner.hpp>

namespace millrace {

Pipeline::Pipeline(PipelineOptions options) : options_(std::move(options)), builder_(std::make_unique<GraphBuilder>()) {
  validate(options_);
  Experiments::parse(options_.experiments);
  builder_->is_distributed = is_distributed(options_);
  if (builder_->is_distributed && ProgramReplay::instance() != nullptr) ProgramReplay::instance()->adopt(*builder_);
  if (options_.reset || builder_->is_distributed) return;
  builder_->recall = [files = options_.file_system, folder = job_directory(options_)] {
    return JobDirectory::recall(files ? *files : *local_file_system(), folder);
  };
}

PipelineResult Pipeline::run() const {
  if (options_.log_level <= LogLevel::debug) {
    Logger(options_.log_level, options_.log_sink)
        .write(LogLevel::debug, {}, "graph fingerprint " + graph().fingerprint());
  }
  return PipelineResult(start_job(graph(), options_));
}

}  // namespace millrace
