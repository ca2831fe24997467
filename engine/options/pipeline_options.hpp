#pragma once

#include <millrace/engine/base/log.hpp>
#include <millrace/engine/options/quantities.hpp>

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace millrace {

class FileSystem;

/// What follows a record that cannot be parsed or processed: the job fails, or the record goes to rejects/.
enum class OnBadRecord : uint8_t { fail, reject };

enum class GraphFormat : uint8_t { dot, mermaid };

/// The last part of the path that this process was started by.
std::string program_name();

/// The options of every pipeline. Set them in code, or let mr::main read them from flags.
struct PipelineOptions {
  std::string runner = "DirectRunner";
  /// 0 means every core that the process may use.
  int threads = 0;
  std::string job_name = program_name();
  /// The job directory. Empty means .millrace/<job_name>.
  std::string checkpoint_dir;
  /// Unset, an endless job takes a checkpoint each second if it has a durable sink or a checkpoint_dir, and any other
  /// job takes none.
  std::optional<std::chrono::milliseconds> checkpoint_interval;
  /// Discards the checkpoint in the job directory, and starts over.
  bool reset = false;
  /// The process's resident memory beyond which state spills to disk. Unset, a share of the machine's or the cgroup's.
  std::optional<ByteSize> memory_limit;
  /// Once all input has been caught up and quiet for this long, the watermark follows the clock, so that the last
  /// window closes.
  std::optional<std::chrono::milliseconds> idle_timeout;
  /// Unset, a finite job fails and an endless one rejects.
  std::optional<OnBadRecord> on_bad_record;
  LogLevel log_level = LogLevel::info;
  std::vector<std::string> experiments;
  /// Takes the log in place of stderr.
  LogSink log_sink;
  /// Where the job directory is, in place of this machine's files.
  std::shared_ptr<FileSystem> file_system;
  /// Serves the dashboard at this HOST:PORT, or if that is empty on the loopback address.
  std::optional<std::string> ui;
  /// mr::main prints the pipeline's graph instead of running it.
  std::optional<GraphFormat> print_graph;

  // For distributed runners; docs/runners.md explains them.
  /// The HOST:PORT of a job server that is running.
  std::string job_endpoint;
  /// The path of one to start.
  std::string job_server;
  /// LOOPBACK, PROCESS or DOCKER. Empty leaves the choice to the runner.
  std::string environment_type;
  /// The command or the image that starts a worker.
  std::string environment_config;
  std::string flink_master;
  std::string spark_master;
  /// How many bundles run at once. 0 leaves it to the runner.
  int parallelism = 0;
  /// NAME=VALUE pairs that the runner gets as they are.
  std::vector<std::string> runner_options;

  // For Dataflow.
  std::string project;
  std::string region;
  std::string temp_location;
  int num_workers = 0;
  int max_num_workers = 0;
  std::string autoscaling_algorithm;
};

/// Whether the runner is another than the embedded engine.
bool is_distributed(const PipelineOptions& options);

/// Where the job keeps its own files. Without checkpoint_dir, every job name has its own folder right inside .millrace.
std::string job_directory(const PipelineOptions& options);

/// Throws OptionError if no job could run with these options.
void validate(const PipelineOptions& options);

}  // namespace millrace
