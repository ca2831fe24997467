#pragma once

#include <millrace/engine/options/pipeline_options.hpp>
#include <millrace/windowing/strategy.hpp>

namespace millrace::portable {

/// What the chosen runner cannot do. PortableRunner is taken to do all that Beam defines.
class RunnerLimits {
 public:
  /// It borrows the options.
  explicit RunnerLimits(const PipelineOptions& options) : options_(options) {}

  /// Why it takes no endless input, or nothing.
  std::optional<std::string> why_not_endless() const;
  /// Why a job that has endless input cannot have the runner serve such a side input, or nothing.
  std::optional<std::string> why_no_side_input(bool is_bounded) const;
  /// Whether its own grouping gives the right panes of endless input.
  bool can_group(const WindowingStrategy& windowing) const;
  /// Whether it runs what a dynamic split has left of a bundle again after a failure.
  bool repeats_split_bundles() const;
  /// Whether, of the bundles that report under a metric's short id before it has asked what that means, it counts only
  /// the last.
  bool loses_counts_of_new_metrics() const;
  /// Whether a read's watermark is the earliest that its latest bundle states, whatever other bundles and its input
  /// hold. All of an endless read's splits must then stay in one bundle, and each must state a watermark.
  bool takes_watermark_from_one_bundle() const;
  /// Into how many parts a source is divided.
  size_t workers() const;

 private:
  const PipelineOptions& options_;
};

}  // namespace millrace::portable
