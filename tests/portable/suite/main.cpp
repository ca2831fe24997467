// One suite of model tests for every runner. A job costs seconds there, so a group's cases share one. It prints a line
// for each case, with why the runner refuses it if it does, and then the job's metrics.

#include <millrace/engine/model/runner.hpp>
#include <millrace/engine/options/option_set.hpp>
#include <millrace/engine/options/program.hpp>
#include <millrace/engine/portable/parts/lowering.hpp>

#include "cases.hpp"

namespace {

struct Options {
  std::string group;
  /// Runs only the cases whose names have this in them.
  std::string only;
};
BOOST_DESCRIBE_STRUCT(Options, (), (group, only))

void apply(const suite::Case& one, suite::Inputs& inputs) {
  mr::GraphBuilder::Scope scope(inputs.begin().builder(), one.name, true);
  one.apply(inputs);
  scope.finish({}, {});
}

std::string why_refused(const suite::Case& one, const mr::PipelineOptions& options) {
  mr::AssertionLedger never_run;
  mr::Pipeline pipeline(options);
  pipeline.begin().builder().assertions = &never_run;
  suite::Inputs inputs(pipeline);
  try {
    apply(one, inputs);
    if (mr::is_distributed(options)) mr::portable::lower(pipeline.graph(), options);
  } catch (const mr::GraphError& error) {
    return error.what();
  }
  return {};
}

int run(std::span<const char* const> arguments) {
  if (const std::optional<int> code = mr::boot_worker(arguments)) return *code;
  mr::PipelineOptions options;
  Options own;
  mr::OptionSet flags(options);
  flags.add(own);
  if (flags.parse(arguments) == mr::OptionSet::Request::help) return 2;
  const std::map<std::string, std::vector<suite::Case>> groups{{"finite", suite::finite_cases()},
                                                               {"scripted", suite::scripted_cases()},
                                                               {"endless", suite::endless_cases()},
                                                               {"scattered", suite::scattered_cases()}};

  mr::TestPipeline pipeline(options);
  suite::Inputs inputs(pipeline);
  std::string report;
  for (const suite::Case& one : groups.at(own.group)) {
    if (std::string_view(one.name).find(own.only) == std::string_view::npos) continue;
    const std::string refusal = why_refused(one, options);
    if (refusal.empty()) apply(one, inputs);
    report += fmt::format("case\t{}\t{}\n", one.name, refusal);
  }
  const mr::MetricResults metrics =
      pipeline.graph().transforms.empty() ? mr::MetricResults() : pipeline.run().metrics();
  for (const mr::MetricResult& metric : metrics.all()) {
    const mr::DistributionResult& values = metric.distribution;
    report += fmt::format("metric\t{}\t{}\t{} {} {} {} {}\n", metric.name, metric.transform, metric.value, values.count,
                          values.sum, values.min, values.max);
  }
  fmt::print("{}", report);
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  return mr::detail::report_errors([&] { return run(std::span(argv, argc).subspan(1)); });
}
