#include <millrace/engine/model/runner.hpp>
#include <millrace/engine/portable/parts/limits.hpp>

#include <algorithm>
#include <thread>

namespace millrace::portable {

namespace {

/// Of a machine that the options only count.
constexpr size_t kBundlesPerMachine = 4;

}  // namespace

size_t RunnerLimits::workers() const {
  if (options_.parallelism > 0) return options_.parallelism;
  const size_t machines = std::max({options_.num_workers, options_.max_num_workers, 0});
  return machines > 0 ? kBundlesPerMachine * machines : std::max(std::thread::hardware_concurrency(), 1U);
}

std::optional<std::string> RunnerLimits::why_not_endless() const {
  if (!uses_runner(options_, "SparkRunner")) return std::nullopt;
  return "its output is endless, and Spark's portable runner cannot read endless input; use Flink, Prism or Dataflow";
}

std::optional<std::string> RunnerLimits::why_no_side_input(bool is_bounded) const {
  if (uses_runner(options_, "PrismRunner") && !is_bounded)
    return "Prism does not wait for the window of an endless side input to be complete";
  if (!uses_runner(options_, "FlinkRunner")) return std::nullopt;
  return "Flink's portable runner cannot take a checkpoint of a side input, so in a job with endless input side "
         "inputs must be finite";
}

bool RunnerLimits::can_group(const WindowingStrategy& windowing) const {
  // A runner drops what comes after a trigger has finished, where we keep it as a reject.
  if (windowing.allows_unsafe_trigger) return false;
  if (windowing.needs_merging() && windowing.window_fn.kind() != WindowFn::Kind::sessions) return false;
  if (!uses_runner(options_, "PrismRunner")) return true;
  // It merges no sessions across bundles, and stamps every pane with the end of its window.
  return !windowing.needs_merging() && windowing.timestamp_combiner == TimestampCombiner::end_of_window;
}

bool RunnerLimits::loses_counts_of_new_metrics() const { return uses_runner(options_, "PrismRunner"); }

bool RunnerLimits::takes_watermark_from_one_bundle() const { return uses_runner(options_, "PrismRunner"); }

bool RunnerLimits::repeats_split_bundles() const { return uses_runner(options_, "DataflowRunner"); }

}  // namespace millrace::portable
