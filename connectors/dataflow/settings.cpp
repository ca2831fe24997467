#include <millrace/connectors/cloud/credentials.hpp>
#include <millrace/connectors/dataflow/settings.hpp>
#include <millrace/engine/base/random_name.hpp>
#include <millrace/engine/base/wording.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <climits>
#include <set>

namespace millrace::dataflow {
namespace {

constexpr std::string_view kNameCharacters = "abcdefghijklmnopqrstuvwxyz0123456789-";

enum class Kind : uint8_t { text, count, list, label, public_ips, staging, endpoint, detach };

struct RunnerOption {
  /// As Beam's Python SDK and its Java SDK spell it, where they differ by more than letter case and `_`.
  std::string_view name;
  std::string_view java_name;
  Kind kind = Kind::text;
  /// In the environment. One without a leading slash is in its worker pool.
  std::string_view field;
};

constexpr auto kRunnerOptions = std::to_array<RunnerOption>({
    {"machine_type", "workerMachineType", Kind::text, "machineType"},
    {"disk_size_gb", "", Kind::count, "diskSizeGb"},
    {"disk_type", "workerDiskType", Kind::text, "diskType"},
    {"network", "", Kind::text, "network"},
    {"subnetwork", "", Kind::text, "subnetwork"},
    {"use_public_ips", "", Kind::public_ips, "ipConfiguration"},
    {"number_of_worker_harness_threads", "", Kind::count, "numThreadsPerWorker"},
    {"service_account_email", "serviceAccount", Kind::text, "/serviceAccountEmail"},
    {"worker_region", "", Kind::text, "/workerRegion"},
    {"worker_zone", "", Kind::text, "/workerZone"},
    {"dataflow_kms_key", "", Kind::text, "/serviceKmsKeyName"},
    {"experiments", "", Kind::list, "/experiments/-"},
    {"dataflow_service_options", "", Kind::list, "/serviceOptions/-"},
    {"labels", "", Kind::label},
    {"staging_location", "", Kind::staging},
    {"dataflow_endpoint", "", Kind::endpoint},
    {"detach", "", Kind::detach},
});

[[noreturn]] void refuse(std::string_view flag, std::string_view value, std::string_view wanted) {
  throw OptionError(fmt::format("{}: \"{}\" is not {}", flag, printable(value), wanted));
}

bool consists_of(std::string_view text, std::string_view more_characters = {}) {
  return text.find_first_not_of(std::string(kNameCharacters).append(more_characters)) == std::string_view::npos;
}

std::string pointer_to(std::string_view field) {
  return fmt::format("/environment{}{}", field.starts_with('/') ? "" : "/workerPools/0/", field);
}

/// Sets a field, and lists the option behind it among the job's pipeline options.
void set(Settings& settings, std::string_view field, JobField::Value value, std::string_view option,
         JobField::Value shown) {
  settings.fields.push_back({pointer_to(field), std::move(value)});
  settings.fields.push_back({pointer_to("/sdkPipelineOptions/options/").append(option), std::move(shown)});
}

std::string read_location(std::string_view flag, std::string_view given) {
  constexpr std::string_view kScheme = "gs://";
  const std::string_view path = given.starts_with(kScheme) ? given.substr(kScheme.size()) : "";
  const std::string_view bucket = path.substr(0, path.find('/'));
  if (bucket.empty() || !consists_of(bucket, "._")) refuse(flag, given, "of the form gs://BUCKET/FOLDER");
  return std::string(given.substr(0, given.find_last_not_of('/') + 1));
}

std::string read_endpoint(std::string_view flag, const std::string& given) {
  std::string url = cloud::base_url(given, "https");
  if (http::origin_of(url).empty()) refuse(flag, given, "an http or https URL");
  return url;
}

bool read_switch(std::string_view flag, std::string_view given) {
  const std::string word = http::lower_case(given);
  if (word != "true" && word != "false") refuse(flag, given, "true or false");
  return word == "true";
}

int read_count(std::string_view flag, std::string_view given) {
  const uint64_t count = http::parse_number(given).value_or(0);
  if (count == 0 || count > INT_MAX) refuse(flag, given, "a number above 0");
  return static_cast<int>(count);
}

/// Letters of other scripts are left for the service to judge.
JobField read_label(std::string_view flag, std::string_view given) {
  const auto is_allowed = [](std::string_view text) {
    constexpr ptrdiff_t kLongest = 63;
    const auto is_ascii = [](char c) { return static_cast<unsigned char>(c) < 0x80; };
    return std::count_if(text.begin(), text.end(), is_ascii) <= kLongest &&
           std::all_of(text.begin(), text.end(), [&](char c) { return !is_ascii(c) || consists_of({&c, 1}, "_"); });
  };
  const std::string_view key = given.substr(0, given.find('='));
  const std::string_view value = given.substr(std::min(key.size() + 1, given.size()));
  if (key.find_first_not_of("0123456789_-") != 0 || !is_allowed(key) || !is_allowed(value)) {
    refuse(flag, given, "KEY=VALUE, each of up to 63 small letters, digits, _ and -, with a letter first in the key");
  }
  return {"/labels/" + std::string(key), std::string(value)};
}

const RunnerOption& find_option(std::string_view name) {
  const std::string folded = fold_name(name);
  std::vector<std::string> names;
  for (const RunnerOption& option : kRunnerOptions) {
    if (folded == fold_name(option.name) || (!folded.empty() && folded == fold_name(option.java_name))) return option;
    names.emplace_back(option.name);
  }
  const std::string guess = did_you_mean(name, names);
  throw OptionError(fmt::format("--runnerOptions: DataflowRunner has no option \"{}\"{}", printable(name),
                                guess.empty() ? fmt::format("; it has {}", fmt::join(names, ", ")) : guess));
}

void apply(const RunnerOption& option, const std::string& value, Settings& settings) {
  const std::string flag = fmt::format("--runnerOptions={}", option.name);
  if (value.empty()) throw OptionError(flag + " needs a value, as in NAME=VALUE");
  switch (option.kind) {
    case Kind::text:
      return set(settings, option.field, value, option.name, value);
    case Kind::list:
      return settings.fields.push_back({pointer_to(option.field), value});
    case Kind::count: {
      const int count = read_count(flag, value);
      return set(settings, option.field, count, option.name, count);
    }
    case Kind::label:
      return settings.fields.push_back(read_label(flag, value));
    case Kind::public_ips: {
      const bool is_public = read_switch(flag, value);
      return set(settings, option.field, is_public ? "WORKER_IP_PUBLIC" : "WORKER_IP_PRIVATE", option.name, is_public);
    }
    case Kind::staging:
      settings.staging_location = read_location(flag, value);
      return;
    case Kind::endpoint:
      settings.endpoint = read_endpoint(flag, value);
      return;
    case Kind::detach:
      settings.detaches = read_switch(flag, value);
      return;
  }
}

void read_runner_options(const std::vector<std::string>& pairs, Settings& settings) {
  std::set<std::string_view> given;
  for (const std::string& pair : pairs) {
    const std::string name = pair.substr(0, pair.find('='));
    const RunnerOption& option = find_option(name);
    if (!given.insert(option.name).second && option.kind != Kind::list && option.kind != Kind::label) {
      throw OptionError(fmt::format("--runnerOptions={} is given twice, but takes one value", option.name));
    }
    apply(option, pair.substr(std::min(name.size() + 1, pair.size())), settings);
  }
  if (given.contains("worker_region") && given.contains("worker_zone")) {
    throw OptionError("--runnerOptions: give either worker_region or worker_zone, and not both");
  }
}

void read_scaling(const PipelineOptions& options, Settings& settings) {
  const auto add = [&](std::string_view flag, int count, std::string_view field, std::string_view option) {
    if (count != 0) set(settings, field, read_count(flag, std::to_string(count)), option, count);
  };
  add("--numWorkers", options.num_workers, "numWorkers", "num_workers");
  add("--maxNumWorkers", options.max_num_workers, "autoscalingSettings/maxNumWorkers", "max_num_workers");
  if (options.max_num_workers != 0 && options.num_workers > options.max_num_workers) {
    throw OptionError(
        fmt::format("--numWorkers={} is more than --maxNumWorkers={}", options.num_workers, options.max_num_workers));
  }
  if (options.autoscaling_algorithm.empty()) return;
  const std::string algorithm = fold_name(options.autoscaling_algorithm);
  if (algorithm != "none" && algorithm != "throughputbased") {
    refuse("--autoscalingAlgorithm", options.autoscaling_algorithm, "NONE or THROUGHPUT_BASED");
  }
  const bool scales = algorithm != "none";
  set(settings, "autoscalingSettings/algorithm", scales ? "AUTOSCALING_ALGORITHM_BASIC" : "AUTOSCALING_ALGORITHM_NONE",
      "autoscaling_algorithm", scales ? "THROUGHPUT_BASED" : "NONE");
}

void check_which_are_given(const PipelineOptions& options) {
  std::vector<std::string_view> missing;
  if (options.project.empty()) missing.emplace_back("--project=ID");
  if (options.region.empty()) missing.emplace_back("--region=NAME");
  if (options.temp_location.empty()) missing.emplace_back("--tempLocation=gs://BUCKET/FOLDER");
  if (options.environment_config.empty()) missing.emplace_back("--environmentConfig=IMAGE");
  if (!missing.empty()) throw OptionError(fmt::format("DataflowRunner needs {}", fmt::join(missing, " and ")));

  const auto refuse_if = [](bool is_given, std::string_view flag) {
    if (is_given) throw OptionError(fmt::format("{} is not for DataflowRunner", flag));
  };
  refuse_if(!options.job_endpoint.empty(), "--jobEndpoint");
  refuse_if(!options.job_server.empty(), "--jobServer");
  refuse_if(!options.flink_master.empty(), "--flinkMaster");
  refuse_if(!options.spark_master.empty(), "--sparkMaster");
  refuse_if(options.parallelism != 0, "--parallelism");
  if (!options.environment_type.empty() && fold_name(options.environment_type) != "docker") {
    refuse("--environmentType", options.environment_type, "DOCKER, the only one that Dataflow has");
  }
}

}  // namespace

Settings Settings::read(const PipelineOptions& options) {
  check_which_are_given(options);
  const auto starts_with_letter = [](const std::string& name) { return name[0] >= 'a' && name[0] <= 'z'; };
  if (!starts_with_letter(options.project) || !consists_of(options.project, ".:")) {
    refuse("--project", options.project, "a project's id, such as my-project; its name or number will not do");
  }
  if (!starts_with_letter(options.region) || !consists_of(options.region) || options.region.back() > '9') {
    refuse("--region", options.region, "a region, such as us-central1");
  }
  if (options.environment_config.find_first_of(" \t\r\n") != std::string::npos) {
    refuse("--environmentConfig", options.environment_config, "the name of a container image");
  }
  Settings settings{.project = options.project,
                    .region = options.region,
                    .temp_location = read_location("--tempLocation", options.temp_location),
                    .image = options.environment_config};
  settings.staging_location = settings.temp_location;
  read_scaling(options, settings);
  read_runner_options(options.runner_options, settings);
  if (settings.endpoint.empty()) {
    constexpr const char* kVariable = "CLOUDSDK_API_ENDPOINT_OVERRIDES_DATAFLOW";
    const std::string named = environment({kVariable});
    settings.endpoint = named.empty() ? std::string(kUsualEndpoint) : read_endpoint(kVariable, named);
  }
  return settings;
}

std::string job_name_for(const PipelineOptions& options, bool is_bounded) {
  constexpr size_t kLongest = 200;
  constexpr size_t kRandomDigits = 8;
  std::string name;
  for (const char c : http::lower_case(options.job_name.substr(0, kLongest))) {
    if (consists_of({&c, 1})) {
      name += c;
    } else if (!name.empty() && name.back() != '-') {
      name += '-';
    }
  }
  if (name.empty() || name[0] < 'a') name.insert(0, "job-");
  name.erase(name.find_last_not_of('-') + 1);
  return is_bounded && options.job_name == program_name() ? name + '-' + random_name(kRandomDigits) : name;
}

}  // namespace millrace::dataflow
