#include <millrace/engine/base/error.hpp>
#include <millrace/engine/options/option_set.hpp>
#include <millrace/engine/portable/followed_job.hpp>
#include <millrace/engine/portable/monitoring_infos.hpp>
#include <millrace/engine/portable/sha256.hpp>
#include <millrace/engine/portable/staging.hpp>

#include <doctest/doctest.h>
#include <google/protobuf/struct.pb.h>

using namespace mr::portable;

namespace {

using Flags = std::vector<const char*>;

mr::PipelineOptions parsed(const Flags& flags) {
  mr::PipelineOptions options;
  CHECK(mr::OptionSet(options).parse(flags) == mr::OptionSet::Request::run);
  return options;
}

std::string option_of(const google::protobuf::Struct& options, const std::string& name) {
  const auto found = options.fields().find("beam:option:" + name + ":v1");
  return found == options.fields().end() ? "unset" : found->second.ShortDebugString();
}

}  // namespace

TEST_CASE("options that no job could run with are refused") {
  const std::vector<std::pair<Flags, const char*>> cases{
      {{"--runner=Storm"}, "this program has DirectRunner, FlinkRunner, PortableRunner, PrismRunner, SparkRunner"},
      {{"--runner=DataflowRunner"}, "link it with millrace::dataflow"},
      {{"--runner=PortableRunner"}, "needs --jobEndpoint"},
      {{"--runner=spark"}, "`./run fetch spark`"},
      {{"--runner=flink", "--jobServer=a", "--jobEndpoint=b:1"}, "not both"},
      {{"--runner=spark", "--jobServer=a", "--sparkMaster=spark://b:1"}, "give --jobEndpoint"},
      {{"--runner=prism", "--jobServer=a", "--flinkMaster=b:1"}, "--flinkMaster is for FlinkRunner"},
      {{"--runner=prism", "--jobServer=a", "--environmentType=DOCKER"}, "needs an image"},
      {{"--runner=prism", "--jobServer=a", "--environmentType=VM"}, "is not LOOPBACK, PROCESS or DOCKER"},
      {{"--runner=prism", "--jobServer=a", "--environmentConfig=b"}, "needs --environmentType"},
      {{"--runner=prism", "--jobServer=a", "--runnerOptions=b"}, "takes NAME=VALUE"},
      {{"--runner=flink", "--jobEndpoint=b:1", "--runnerOptions=savepoint_path=c"}, "would start afresh"},
  };
  for (const auto& entry : cases)
    CHECK_THROWS_WITH_AS(parsed(entry.first), doctest::Contains(entry.second), mr::OptionError);
}

TEST_CASE("workers are threads only if the whole runner is on this machine") {
  CHECK(environment_type(parsed({"--runner=flink", "--jobServer=a"})) == EnvironmentType::loopback);
  CHECK(environment_type(parsed({"--runner=portable", "--jobEndpoint=localhost:1"})) == EnvironmentType::loopback);
  CHECK(environment_type(parsed({"--runner=flink", "--jobServer=a", "--flinkMaster=b:1"})) == EnvironmentType::process);
  CHECK(environment_type(parsed({"--runner=portable", "--jobEndpoint=b:1"})) == EnvironmentType::process);
}

TEST_CASE("options go by Beam's names, and --runnerOptions have the last word") {
  const mr::PipelineOptions options = parsed({"--runner=flink", "--jobServer=a", "--flinkMaster=b:1", "--parallelism=4",
                                              "--runnerOptions=object_reuse=false,experiments=c"});
  const auto finite = beam_options(options, true);
  CHECK(option_of(finite, "parallelism") == R"(string_value: "4")");
  CHECK(option_of(finite, "object_reuse") == "bool_value: false");
  CHECK(option_of(finite, "experiments") ==
        R"(list_value { values { string_value: "beam_fn_api" } values { string_value: "c" } })");
  CHECK(option_of(finite, "checkpointing_interval") == "unset");
  const auto endless = beam_options(options, false);
  CHECK(option_of(endless, "streaming") == "bool_value: true");
  CHECK(option_of(endless, "checkpointing_interval") == R"(string_value: "1000")");
  CHECK(option_of(endless, "number_of_execution_retries") == "unset");
}

TEST_CASE("a runner's report is cut down to its cause") {
  CHECK(cause_in("java.lang.RuntimeException: Error received from SDK harness for instruction 12: Act: no\n\tat a.B") ==
        "Act: no");
  CHECK(cause_in("bundle inst003 stage-001 failed:Act: no") == "Act: no");
  CHECK(cause_in("a.OuterException: x\n\tat a.B\nCaused by: a.MidException: y\nCaused by: java.io.IOException: disk: "
                 "full\n\tat c") == "disk: full");
  CHECK(cause_in("java.lang.OutOfMemoryError: Java heap space") == "java.lang.OutOfMemoryError: Java heap space");
}

TEST_CASE("metrics come back from MonitoringInfos under their transform's own name") {
  const int64_t now = std::chrono::steady_clock::now().time_since_epoch().count();
  const auto metrics_at = [](int64_t time, int64_t level) {
    return mr::MetricResults({{.name = "change", .value = -3},
                              {.name = "size", .kind = mr::MetricKind::distribution, .distribution = {2, 1, -4, 5}},
                              {.name = "level", .kind = mr::MetricKind::gauge, .value = level, .set_at = time}});
  };
  MonitoringInfos infos;
  for (const mr::MetricResults& metrics : {metrics_at(now, 7), metrics_at(now - 1'000'000'000, 8)}) {
    for (const mr::MetricResult& metric : metrics.all()) add_monitoring_info(metric, "Load/Parse #1", infos);
  }
  CHECK(infos[0].urn() == "beam:metric:user:sum_int64:v1");
  const mr::MetricResults results = metric_results(infos);
  CHECK(results.all().size() == 3);
  CHECK(results.counter("change", {.name_space = "", .transform = "Load/Parse #1"}) == -6);
  CHECK(results.distribution("size") == mr::DistributionResult{4, 2, -4, 5});
  CHECK(results.gauge("level") == 7);
}

TEST_CASE("SHA-256 gives the standard's example") {
  Sha256 digest;
  digest.add("a");
  digest.add("bc");
  CHECK(digest.finish() == "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}
