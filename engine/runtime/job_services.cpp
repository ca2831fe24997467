#include <millrace/engine/base/random_name.hpp>
#include <millrace/engine/checkpoint/job_directory.hpp>
#include <millrace/engine/files/local.hpp>
#include <millrace/engine/files/schemes.hpp>
#include <millrace/engine/runtime/implementation.hpp>
#include <millrace/engine/runtime/job_services.hpp>

#include <algorithm>

namespace millrace {

namespace {

bool takes_checkpoints(const PipelineOptions& options, const Graph& graph) {
  if (options.checkpoint_interval) return true;
  const auto is_durable = [](const TransformNode& node) {
    return node.implementation && node.implementation->is_durable_sink;
  };
  const bool is_asked_for =
      !options.checkpoint_dir.empty() && std::ranges::count(options.experiments, "scratch_directory") == 0;
  return !graph.is_bounded() &&
         (is_asked_for || std::any_of(graph.transforms.begin(), graph.transforms.end(), is_durable));
}

std::vector<std::string> output_prefixes_of(const PipelineOptions& options, const Graph& graph) {
  std::vector<std::string> prefixes{job_directory(options) + "/"};
  for (const TransformNode& node : graph.transforms) {
    if (!node.implementation) continue;
    const std::vector<std::string>& own = node.implementation->output_prefixes;
    prefixes.insert(prefixes.end(), own.begin(), own.end());
  }
  return prefixes;
}

/// A worker's disk may go when the job ends, so a distributed job keeps its rejects in its bucket, if it has one.
bool rejects_into_bucket(const PipelineOptions& options) {
  const std::string_view scheme = scheme_of(options.temp_location);
  return (scheme == "gs" || scheme == "s3") && is_distributed(options);
}

std::shared_ptr<FileSystem> files_of(const PipelineOptions& options) {
  if (options.file_system) return options.file_system;
  return rejects_into_bucket(options) ? any_file_system() : local_file_system();
}

std::string folder_above_rejects(const PipelineOptions& options) {
  if (!rejects_into_bucket(options)) return job_directory(options);
  return options.temp_location.substr(0, options.temp_location.find_last_not_of('/') + 1) + '/' + options.job_name;
}

}  // namespace

JobServices::JobServices(PipelineOptions chosen, const Graph& graph)
    : options(std::move(chosen)),
      experiments(Experiments::parse(options.experiments)),
      bounded(graph.is_bounded()),
      checkpointed(takes_checkpoints(options, graph)),
      files(files_of(options)),
      output_prefixes(output_prefixes_of(options, graph)),
      learned(graph.learned),
      logger(options.log_level, options.log_sink),
      // Without checkpoints the folder is not locked, and other jobs may be using it.
      segments(files,
               checkpointed ? JobDirectory::segment_prefix(job_directory(options))
                            : job_directory(options) + "/spill-" + random_name(8) + "-",
               checkpointed ? SegmentStore::Lifetime::durable : SegmentStore::Lifetime::process),
      rejects(*files, folder_above_rejects(options), logger),
      pool(options.threads),
      memory(options.memory_limit, pool.size()),
      id_(random_name(16)) {}

void JobServices::resume(std::string id, SplitId next_split) {
  id_ = std::move(id);
  next_split_ = next_split;
  has_resumed_ = true;
}

Timestamp JobServices::now() const { return manual_time_ ? *manual_time_ : std::chrono::system_clock::now(); }

void JobServices::fail(std::exception_ptr error) {
  const std::lock_guard lock(mutex_);
  if (!failure_) failure_ = std::move(error);
  stopping_ = true;
}

void JobServices::cancel() {
  stopping_ = true;
  interrupter_.request_stop();
}

std::exception_ptr JobServices::failure() const {
  const std::lock_guard lock(mutex_);
  return failure_;
}

}  // namespace millrace
