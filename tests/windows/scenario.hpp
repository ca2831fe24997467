#pragma once

#include <millrace/engine/options/pipeline_options.hpp>
#include <millrace/windowing/pane.hpp>
#include <millrace/windowing/strategy.hpp>

#include <string>
#include <vector>

namespace scenario {

/// Times are milliseconds.
struct Element {
  std::string key;
  int64_t value = 0;
  int64_t time = 0;
};

struct Event {
  enum class Kind : uint8_t { elements, watermark, clock };
  Kind kind = Kind::elements;
  std::vector<Element> elements;
  /// Where the watermark or the clock moves to.
  int64_t time = 0;
};

/// One grouping and its input. After the last event the watermark goes to the end of time.
struct Scenario {
  mr::WindowingStrategy strategy;
  std::vector<Event> events;
};

struct Pane {
  /// The index of the event that caused it.
  size_t event = 0;
  std::string key;
  mr::Window window;
  mr::PaneInfo info;
  mr::Timestamp timestamp;
  /// Sorted.
  std::vector<int64_t> values;
};

struct Outcome {
  std::vector<Pane> panes;
  /// The value of each element that was too late, once for each window that it missed.
  std::vector<int64_t> rejected;
};

/// How the engine is to run a scenario.
struct Way {
  mr::PipelineOptions options;
  /// A Combine in place of a GroupByKey.
  bool combines = false;
  /// From a finite collection; the scenario has one event, of elements.
  bool finite = false;
};

/// Through the public API. The job fails if any state is left at its end.
Outcome run_on_engine(const Scenario& scenario, const Way& way);
/// Beam's rules, written down as plainly as possible. It shares only WindowFn with the engine.
Outcome run_on_model(const Scenario& scenario);

/// A line for each pane and rejected element, sorted.
std::vector<std::string> lines_of(const Outcome& outcome);
std::string describe(const Scenario& scenario);

}  // namespace scenario
