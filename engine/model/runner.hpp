#pragma once

#include <millrace/engine/base/function_ref.hpp>
#include <millrace/engine/model/graph_builder.hpp>
#include <millrace/engine/model/pipeline_result.hpp>
#include <millrace/engine/options/pipeline_options.hpp>

#include <span>

// What can run a pipeline besides the embedded engine. A library registers its runners before main() starts.

namespace millrace {

struct RunnerType {
  /// As in "FlinkRunner". Letter case and the word Runner make no difference.
  std::string_view name;
  /// Throws OptionError if the runner can do nothing with these options. May be null.
  void (*validate)(const PipelineOptions& options) = nullptr;
  /// Returns soon. The job must not need its arguments afterwards.
  std::shared_ptr<Job> (*start)(const Graph& graph, const PipelineOptions& options) = nullptr;
};

void register_runner(RunnerType type);

/// Whether --runner names this one.
bool uses_runner(const PipelineOptions& options, std::string_view name);

/// Throws OptionError unless the runner is linked in and takes the options.
void validate_runner(const PipelineOptions& options);

/// Starts a job on the runner that the options name. In a worker, it skips the job or serves it and never returns.
std::shared_ptr<Job> start_job(const Graph& graph, const PipelineOptions& options);

/// A worker in a process of its own runs the program again, up to the pipeline that it is to serve. This keeps what the
/// program finds out on its way, and in a worker gives it back. Any thread may call it.
class ProgramReplay {
 public:
  virtual ~ProgramReplay() = default;

  /// Null unless millrace::portable is linked in.
  static ProgramReplay*& instance();

  /// If these are a runner's flags for starting a worker, runs one and returns its exit code.
  virtual std::optional<int> boot(std::span<const char* const> arguments) = 0;
  virtual bool is_worker() const = 0;
  virtual std::string remember(const std::string& question, FunctionRef<std::string()> ask) = 0;
  /// Is told of each new pipeline for a distributed runner.
  virtual void adopt(GraphBuilder& builder) = 0;
  /// Is told of each job that is to start. Returns false if that must be skipped.
  virtual bool admit(const Graph& graph, const PipelineOptions& options) = 0;
};

/// For the start of main(), with the arguments after the program's name. If a runner started this process to be a
/// worker, it does that work and returns the code to exit with.
std::optional<int> boot_worker(std::span<const char* const> arguments);

/// Whether this process is running the program again, as a worker.
bool is_worker();

/// For what a program reads before it builds a pipeline, such as a variable or a file. Returns ask(); a worker gets
/// the last answer that the submitting process had. It may be a secret.
std::string remember(const std::string& question, FunctionRef<std::string()> ask);
/// The same for an environment variable. Empty if it is not set.
std::string remember_variable(const std::string& name);

}  // namespace millrace
