#include <millrace/engine/base/error.hpp>
#include <millrace/engine/base/wording.hpp>
#include <millrace/engine/model/runner.hpp>
#include <millrace/engine/portable/parts/limits.hpp>
#include <millrace/engine/portable/staging.hpp>

#include <google/protobuf/struct.pb.h>

#include <filesystem>

namespace millrace::portable {
namespace {

using google::protobuf::Struct;
using google::protobuf::Value;

Value& option(Struct& options, const std::string& name) {
  return (*options.mutable_fields())["beam:option:" + name + ":v1"];
}

/// Runners read a number from text, as Beam's Python SDK sends it.
void set(Value& value, const std::string& text) {
  if (text == "true" || text == "false") return value.set_bool_value(text == "true");
  value.set_string_value(text);
}

bool is_on_this_machine(std::string_view endpoint) {
  return endpoint.starts_with("localhost:") || endpoint.starts_with("127.") || endpoint.starts_with("[::1]:");
}

std::string as_url(const std::string& path) {
  return path.find("://") != std::string::npos ? path : "file://" + std::filesystem::absolute(path).string();
}

void add_flink_options(const PipelineOptions& options, bool is_bounded, std::map<std::string, std::string>& out) {
  if (!options.flink_master.empty()) out["flink_master"] = options.flink_master;
  // Elements are bytes that nobody changes.
  out["object_reuse"] = out["faster_copy"] = "true";
  // In one process there is no machine to lose, and an error would only come again.
  const bool is_local =
      options.flink_master == "[local]" || (options.job_endpoint.empty() && has_local_master(options));
  if (is_local) out["number_of_execution_retries"] = "0";
  if (is_bounded) return;
  out["checkpointing_interval"] = std::to_string(options.checkpoint_interval.value_or(std::chrono::seconds(1)).count());
  // Otherwise the output of a bundle that a checkpoint ends waits for the next bundle, while the watermark goes on. An
  // endless source's splits, which come in one bundle, would never be read.
  out["finish_bundle_before_checkpointing"] = "true";
  // Otherwise the cluster's own settings say where checkpoints go.
  if (options.checkpoint_dir.empty() && !is_local) return;
  out["state_backend"] = "filesystem";
  out["state_backend_storage_path"] = as_url(job_directory(options)) + "/flink";
  out["externalized_checkpoints_enabled"] = out["retain_externalized_checkpoints_on_cancellation"] = "true";
}

void add_runner_options(const std::vector<std::string>& pairs, std::vector<std::string> experiments, Struct& out) {
  std::map<std::string, std::vector<std::string>> given{{"experiments", std::move(experiments)}};
  for (const std::string& pair : pairs) {
    const size_t equals = pair.find('=');
    if (equals == 0 || equals == std::string::npos) throw OptionError("--runnerOptions takes NAME=VALUE");
    given[pair.substr(0, equals)].push_back(pair.substr(equals + 1));
  }
  for (const auto& [name, texts] : given) {
    if (texts.size() == 1 && name != "experiments") {
      set(option(out, name), texts[0]);
    } else {
      for (const std::string& text : texts) set(*option(out, name).mutable_list_value()->add_values(), text);
    }
  }
}

}  // namespace

std::string savepoint_path(const PipelineOptions& options) {
  constexpr std::string_view kName = "savepoint_path=";
  for (const std::string& pair : options.runner_options) {
    if (pair.starts_with(kName)) return pair.substr(kName.size());
  }
  return {};
}

bool has_local_master(const PipelineOptions& options) {
  return (options.flink_master.empty() || options.flink_master.starts_with('[')) &&
         (options.spark_master.empty() || options.spark_master == "local" ||
          options.spark_master.starts_with("local["));
}

EnvironmentType environment_type(const PipelineOptions& options) {
  const std::string name = fold_name(options.environment_type);
  const bool has_config = !options.environment_config.empty();
  if (name == "process") return EnvironmentType::process;
  if (name == "docker") {
    if (has_config) return EnvironmentType::docker;
    throw OptionError("--environmentType=DOCKER needs an image: --environmentConfig=IMAGE");
  }
  if (!name.empty() && name != "loopback") {
    throw OptionError("--environmentType: \"" + printable(options.environment_type) +
                      "\" is not LOOPBACK, PROCESS or DOCKER");
  }
  if (has_config) throw OptionError("--environmentConfig needs --environmentType=PROCESS or DOCKER");
  const bool is_here =
      has_local_master(options) && (options.job_endpoint.empty() || is_on_this_machine(options.job_endpoint));
  return is_here || !name.empty() ? EnvironmentType::loopback : EnvironmentType::process;
}

Struct beam_options(const PipelineOptions& options, bool is_bounded) {
  std::map<std::string, std::string> texts{{"streaming", is_bounded ? "false" : "true"}};
  if (options.parallelism > 0) texts["parallelism"] = std::to_string(options.parallelism);
  const bool may_be_any = uses_runner(options, "PortableRunner");
  const bool may_be_flink = may_be_any || uses_runner(options, "FlinkRunner");
  const bool may_be_spark = may_be_any || uses_runner(options, "SparkRunner");
  if (may_be_flink) add_flink_options(options, is_bounded, texts);
  if (may_be_spark && !options.spark_master.empty()) texts["spark_master"] = options.spark_master;
  // Keeps workers from one stage to the next.
  if (may_be_flink || may_be_spark) texts["environment_cache_millis"] = "5000";

  Struct out;
  for (const auto& [name, text] : texts) set(option(out, name), text);
  option(out, "job_name").set_string_value(options.job_name);
  std::vector<std::string> experiments{"beam_fn_api"};
  if (!is_bounded && RunnerLimits(options).takes_watermark_from_one_bundle())
    experiments.emplace_back("prism_disable_sdf_split");
  add_runner_options(options.runner_options, std::move(experiments), out);
  return out;
}

}  // namespace millrace::portable
