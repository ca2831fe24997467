#include <millrace/engine/base/error.hpp>
#include <millrace/engine/base/wording.hpp>
#include <millrace/engine/model/runner.hpp>
#include <millrace/engine/portable/portable_job.hpp>
#include <millrace/engine/portable/replay.hpp>
#include <millrace/engine/portable/staging.hpp>

#include <fmt/core.h>
#include <google/protobuf/struct.pb.h>

namespace millrace::portable {
namespace {

void validate_server(const PipelineOptions& options) {
  const bool starts_server = !options.job_server.empty();
  if (uses_runner(options, "PortableRunner") && (starts_server || options.job_endpoint.empty())) {
    throw OptionError(
        "PortableRunner needs --jobEndpoint=HOST:PORT; FlinkRunner, SparkRunner and PrismRunner can start a "
        "--jobServer");
  }
  if (!starts_server && options.job_endpoint.empty()) {
    throw OptionError(
        fmt::format("{} needs --jobEndpoint=HOST:PORT, or --jobServer=PATH, which `./run fetch {}` prints",
                    options.runner, fold_name(options.runner).substr(0, 5)));
  }
  if (!starts_server) return;
  if (!options.job_endpoint.empty()) throw OptionError("give either --jobEndpoint or --jobServer, and not both");
  if (!options.spark_master.empty() && !has_local_master(options)) {
    throw OptionError(
        "a Spark cluster must be able to reach its job server, and one from --jobServer is kept from other "
        "hosts. Start one yourself, and give --jobEndpoint");
  }
  if (options.temp_location.find("://") != std::string::npos && !uses_runner(options, "PrismRunner")) {
    throw OptionError("--tempLocation: a job server from --jobServer stages files in a folder, not at a URL");
  }
}

void validate_portable(const PipelineOptions& options) {
  validate_server(options);
  const auto only_for = [&](const char* runner, const char* flag, const std::string& value) {
    if (value.empty() || uses_runner(options, runner) || uses_runner(options, "PortableRunner")) return;
    throw OptionError(fmt::format("{} is for {}", flag, runner));
  };
  only_for("FlinkRunner", "--flinkMaster", options.flink_master);
  only_for("SparkRunner", "--sparkMaster", options.spark_master);
  if (!savepoint_path(options).empty() && options.job_server.empty() && has_local_master(options)) {
    throw OptionError(
        "--runnerOptions: a Flink inside its job server ignores savepoint_path, and would start afresh. Name the "
        "cluster with --flinkMaster, or use --jobServer");
  }
  if (options.parallelism < 0) throw OptionError("--parallelism: it cannot be negative");
  environment_type(options);
  beam_options(options, true);
}

}  // namespace
}  // namespace millrace::portable

/// glibc gives constructors the arguments that main() will get. This one comes before the program's own.
extern "C" [[gnu::constructor(101)]] void millrace_register_portable(int argc, char** argv) {
  using namespace millrace::portable;
  install_replay({argv, static_cast<size_t>(argc)});
  for (const char* name : {"PortableRunner", "FlinkRunner", "SparkRunner", "PrismRunner"}) {
    millrace::register_runner({name, validate_portable, start_portable_job});
  }
}
