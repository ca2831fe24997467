#include <millrace/connectors/dataflow/submission.hpp>
#include <millrace/engine/base/error.hpp>
#include <millrace/engine/base/random_name.hpp>
#include <millrace/engine/base/wording.hpp>
#include <millrace/engine/files/schemes.hpp>
#include <millrace/engine/portable/sha256.hpp>
#include <millrace/engine/runtime/implementation.hpp>

#include <fmt/core.h>
#include <nlohmann/json.hpp>
#include <org/apache/beam/model/pipeline/v1/beam_runner_api.pb.h>

#include <algorithm>

namespace millrace::dataflow {
namespace {

using nlohmann::json;

/// Of the contract between the service and its workers.
constexpr const char* kEnvironmentVersion = "8";

void refuse_local_output(const Graph& graph) {
  for (const TransformNode& transform : graph.transforms) {
    if (!transform.implementation) continue;
    for (const std::string& prefix : transform.implementation->output_prefixes) {
      if (!scheme_of(prefix).empty()) continue;
      throw GraphError(fmt::format(
          "{}: {} would be on the disk of one of Dataflow's workers, which goes when the job ends; write to gs://",
          transform.name, printable(prefix)));
    }
  }
}

/// The service's own spelling of gs://BUCKET/NAME.
std::string resource_of(const std::string& url) { return "storage.googleapis.com" + url.substr(url.find('/') + 1); }

json describe_workers(const Settings& settings, const portable::beam::Environment& environment,
                      const std::vector<portable::StagedFile>& files) {
  const std::vector<std::string> capabilities(environment.capabilities().begin(), environment.capabilities().end());
  const bool uses_all_cores =
      std::count(capabilities.begin(), capabilities.end(), "beam:protocol:multi_core_bundle_processing:v1") > 0;
  json pool{{"kind", "harness"}, {"workerHarnessContainerImage", settings.image}};
  pool["autoscalingSettings"] = json::object();
  pool["taskrunnerSettings"]["parallelWorkerSettings"] = {{"baseUrl", kUsualEndpoint},
                                                          {"servicePath", settings.endpoint}};
  pool["sdkHarnessContainerImages"][0] = {{"containerImage", settings.image},
                                          {"environmentId", portable::kEnvironmentId},
                                          {"capabilities", capabilities},
                                          {"useSingleCorePerContainer", !uses_all_cores}};
  for (const portable::StagedFile& file : files) {
    pool["packages"].push_back({{"name", file.name}, {"location", resource_of(file.url)}});
  }
  return pool;
}

json describe_environment(json pool, bool is_bounded) {
  json environment{
      {"clusterManagerApiService", "compute.googleapis.com"},
      {"dataset", "bigquery.googleapis.com/cloud_dataflow"},
      {"userAgent", {{"name", "Millrace"}, {"version", MILLRACE_VERSION}}},
      {"version", {{"job_type", is_bounded ? "FNAPI_BATCH" : "FNAPI_STREAMING"}, {"major", kEnvironmentVersion}}},
      {"experiments", {"beam_fn_api", "use_unified_worker", "use_runner_v2", "use_portable_job_submission"}}};
  if (!is_bounded) {
    environment["experiments"].push_back("enable_streaming_engine");
    environment["experiments"].push_back("enable_windmill_service");
    pool["dataDisks"].push_back(json::object());
  }
  environment["workerPools"].push_back(std::move(pool));
  return environment;
}

void add_fields(const std::vector<JobField>& fields, json& job) {
  for (const JobField& field : fields) {
    std::visit([&](const auto& value) { job[json::json_pointer(field.pointer)] = value; }, field.value);
  }
  json& pool = job["environment"]["workerPools"][0];
  if (pool.contains("dataDisks") && pool.contains("diskType")) pool["dataDisks"][0]["diskType"] = pool["diskType"];
}

portable::StagedFile pipeline_file(const portable::beam::Pipeline& pipeline, const std::string& folder) {
  portable::StagedFile file{.name = "pipeline.pb", .bytes = pipeline.SerializeAsString()};
  portable::Sha256 digest;
  digest.add(file.bytes);
  file.sha256 = digest.finish();
  file.url = folder + '/' + file.name;
  return file;
}

}  // namespace

Submission Submission::prepare(const Graph& graph, const PipelineOptions& options, const Settings& settings) {
  constexpr size_t kIdDigits = 20;
  const bool is_bounded = graph.is_bounded();
  if (settings.detaches && is_bounded) {
    throw OptionError("--runnerOptions=detach is for endless jobs; a program must know whether a finite one has ended");
  }
  refuse_local_output(graph);
  Submission submission{.name = job_name_for(options, is_bounded),
                        .request_id = random_name(kIdDigits),
                        .files = portable::files_to_stage(graph)};
  const std::string folder = fmt::format("/{}.{}", submission.name, submission.request_id);
  const std::string staging = settings.staging_location + folder;
  const std::string shared = settings.staging_location + "/millrace";
  const std::string temp = settings.temp_location + folder;
  for (portable::StagedFile& file : submission.files) {
    file.url = fmt::format("{}/{}", file.is_secret ? staging : shared, file.name);
  }
  const portable::beam::Pipeline pipeline = portable::translate(
      graph, options, portable::make_environment(portable::EnvironmentType::docker, settings.image, submission.files));
  const auto& workers = pipeline.components().environments().at(std::string(portable::kEnvironmentId));

  json job{{"name", submission.name},
           {"type", is_bounded ? "JOB_TYPE_BATCH" : "JOB_TYPE_STREAMING"},
           {"clientRequestId", submission.request_id},
           {"environment", describe_environment(describe_workers(settings, workers, submission.files), is_bounded)}};
  add_fields(settings.fields, job);
  const portable::StagedFile& staged = submission.files.emplace_back(pipeline_file(pipeline, staging));
  json& environment = job["environment"];
  environment["tempStoragePrefix"] = resource_of(temp);
  json& shown = environment["sdkPipelineOptions"]["options"];
  shown.update({{"pipelineUrl", staged.url},
                {"pipelineProtoHash", staged.sha256},
                {"runner", "DataflowRunner"},
                {"project", settings.project},
                {"region", settings.region},
                {"job_name", submission.name},
                {"streaming", !is_bounded},
                {"temp_location", temp},
                {"staging_location", staging},
                {"dataflow_endpoint", settings.endpoint},
                {"sdk_container_image", settings.image},
                {"worker_harness_container_image", settings.image},
                {"experiments", environment["experiments"]}});
  if (environment.contains("serviceOptions")) shown["dataflow_service_options"] = environment["serviceOptions"];
  try {
    submission.description = job.dump();
  } catch (const json::type_error&) {
    throw OptionError("one of Dataflow's options is not UTF-8");
  }
  return submission;
}

}  // namespace millrace::dataflow
