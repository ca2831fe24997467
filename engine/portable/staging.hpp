#pragma once

#include <millrace/engine/base/function_ref.hpp>
#include <millrace/engine/portable/translation.hpp>

#include <span>
#include <string>
#include <vector>

namespace google::protobuf {
class Struct;
}

// What a runner is given besides the graph.

namespace millrace::portable {

/// A file that workers need.
struct StagedFile {
  /// What the runner calls it. It starts with the hash, and has no slash.
  std::string name;
  /// Where it is on this machine. Empty if `bytes` holds it.
  std::string path;
  std::string bytes;
  /// 64 hex digits.
  std::string sha256;
  /// It holds the program's arguments and secrets, so it should not outlast the job.
  bool is_secret = false;
  /// Set by a runner that uploads the file itself.
  std::string url;
};

/// This program, its loader, its shared libraries, and the file that tells a worker how to rebuild `graph`. A runner
/// calls it before its start function returns.
std::vector<StagedFile> files_to_stage(const Graph& graph);
/// Tells the workers of those files which runner PortableRunner has turned out to be. Any thread may call it, once.
void name_runner(const std::string& runner, std::span<StagedFile> files);

/// Hands over the contents in pieces.
void read_staged(const StagedFile& file, FunctionRef<void(std::string_view)> take);

enum class EnvironmentType : uint8_t { loopback, process, docker };

/// --environmentType, or else the one that works with these options. Throws OptionError.
EnvironmentType environment_type(const PipelineOptions& options);

/// Of PROCESS or DOCKER, whose `config` is the command or the image. A WorkerPool makes LOOPBACK's.
beam::Environment make_environment(EnvironmentType type, const std::string& config, std::span<const StagedFile> files);

/// The options under Beam's names, such as beam:option:job_name:v1. Runners display them; none is secret. Throws
/// OptionError for a malformed --runnerOptions.
google::protobuf::Struct beam_options(const PipelineOptions& options, bool is_bounded);

/// What --runnerOptions gives as savepoint_path, or nothing.
std::string savepoint_path(const PipelineOptions& options);

/// Whether Flink or Spark runs inside its job server, as far as the options tell.
bool has_local_master(const PipelineOptions& options);

}  // namespace millrace::portable
