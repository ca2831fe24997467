#pragma once

#include <millrace/engine/runtime/stage.hpp>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace millrace {

/// WindowInto costs nothing by itself: its output's windows stay unassigned, and follow from each element's timestamp,
/// until an edge leads to a transform that needs them.
enum class WindowUse : uint8_t {
  /// It neither looks at windows nor changes timestamps. An operator's output is then unassigned if its input is.
  ignores,
  needs,
  /// It leaves its output unassigned, whatever its input was.
  replaces,
};

/// How a transform that gives elements their event time makes a watermark on endless input.
struct EventTimeRule {
  /// Each split's watermark trails its latest timestamp by this. Without it the watermark is the clock.
  std::optional<Duration> max_delay;
};

struct Sharing;

/// The functions behind a node of the graph: a link of chains, or a stage. Exactly one of the two makers is set.
struct Implementation {
  std::function<std::unique_ptr<Operator>(NodeContext&)> make_operator;
  std::function<std::unique_ptr<Stage>(const StageContext&)> make_stage;
  WindowUse windows = WindowUse::needs;
  /// For a stage whose results keep the windows of its input, assigned or not, as an operator's do.
  bool passes_windows_on = false;
  std::optional<EventTimeRule> event_time;
  /// Its output outlives the process, so an endless job that has it takes checkpoints.
  bool is_durable_sink = false;
  /// The path of every file that it writes starts with one of these, each as long as can be known beforehand. A #
  /// in them also matches any digit. A job does not tail such files.
  std::vector<std::string> output_prefixes;
  /// How many workers can share a stage's work. Without it, one takes all of a finite input, and endless input is
  /// refused.
  std::shared_ptr<const Sharing> sharing;
};

}  // namespace millrace
