#include "windows/scenario.hpp"

#include <millrace/engine/testing/test_stream.hpp>

#include "support/collect.hpp"

#include <atomic>

namespace scenario {

namespace {

using Input = mr::KV<std::string, int64_t>;
using Group = mr::KV<std::string, mr::Iterable<int64_t>>;

/// Follows each event, so that panes can be told apart by the event that caused them.
constexpr std::string_view kMarker = "#";

/// A combiner whose result shows any value that was lost or counted twice.
struct Gather {
  std::vector<int64_t> create() const { return {}; }
  void add(std::vector<int64_t>& all, int64_t value) const { all.push_back(value); }
  void merge(std::vector<int64_t>& all, const std::vector<int64_t>& more) const {
    all.insert(all.end(), more.begin(), more.end());
  }
  mr::Iterable<int64_t> extract(std::vector<int64_t> all) const { return mr::Iterable<int64_t>(std::move(all)); }
};

mr::WindowInto window_into(const mr::WindowingStrategy& strategy) {
  const auto into = mr::WindowInto(strategy.window_fn)
                        .triggering(strategy.trigger)
                        .allowing_unsafe_trigger()
                        .with_allowed_lateness(strategy.allowed_lateness)
                        .with_timestamp_combiner(strategy.timestamp_combiner)
                        .with_closing_behavior(strategy.closing_behavior)
                        .with_on_time_behavior(strategy.on_time_behavior);
  const bool discards = strategy.accumulation_mode == mr::AccumulationMode::discarding;
  return discards ? into.discarding_fired_panes() : into.accumulating_fired_panes();
}

mr::PCollection<Input> stream_of(mr::Pipeline& pipeline, const std::vector<Event>& events,
                                 std::atomic<size_t>& played) {
  mr::TestStream<Input> stream;
  int64_t clock = 0;
  for (const Event& event : events) {
    if (event.kind == Event::Kind::watermark) {
      stream.advance_watermark_to(mr::Timestamp::from_millis(event.time));
    } else if (event.kind == Event::Kind::clock) {
      stream.advance_processing_time(mr::Duration(event.time - std::exchange(clock, event.time)));
    } else {
      std::vector<mr::Timestamped<Input>> elements;
      for (const auto& [key, value, time] : event.elements) {
        elements.push_back({{key, value}, mr::Timestamp::from_millis(time)});
      }
      stream.add_elements(elements);
    }
    stream.add_element({std::string(kMarker), 0}, {});
  }
  return pipeline | stream | mr::Filter([&played](const Input& input) {
           if (input.key == kMarker) ++played;
           return input.key != kMarker;
         });
}

/// The values must be the elements' indexes.
mr::PCollection<Input> collection_of(mr::Pipeline& pipeline, const std::vector<Element>& elements) {
  std::vector<Input> inputs;
  for (const Element& element : elements) inputs.push_back({element.key, element.value});
  return pipeline | mr::Create(inputs) | mr::WithTimestamps([&elements](const Input& input) {
           return mr::Timestamp::from_millis(elements.at(input.value).time);
         });
}

std::string millis(mr::Timestamp time) { return std::to_string(time.millis()); }

}  // namespace

Outcome run_on_engine(const Scenario& scenario, const Way& way) {
  mr::PipelineOptions options = way.options;
  options.log_level = mr::LogLevel::error;
  mr::Pipeline pipeline(options);
  std::atomic<size_t> played = way.finite ? 1 : 0;
  const auto input = way.finite ? collection_of(pipeline, scenario.events.at(0).elements)
                                : stream_of(pipeline, scenario.events, played);
  const auto windowed = input | window_into(scenario.strategy);
  const auto [groups, rejects] = way.combines ? windowed | mr::with_dead_letters(mr::Combine::per_key(Gather()))
                                              : windowed | mr::with_dead_letters(mr::GroupByKey());
  const support::Collected<Pane> panes;
  groups | mr::ParDo([&](const Group& group, mr::Window window, mr::PaneInfo info, mr::Timestamp timestamp) {
    std::vector<int64_t> values(group.value.begin(), group.value.end());
    std::sort(values.begin(), values.end());
    panes.add({played, group.key, window, info, timestamp, values});
  });
  const auto rejected = support::collect(rejects);
  support::run(pipeline);

  Outcome outcome{.panes = panes.values()};
  for (const mr::Reject& reject : rejected.values()) outcome.rejected.push_back(reject.element_as<Input>().value);
  return outcome;
}

std::vector<std::string> lines_of(const Outcome& outcome) {
  std::vector<std::string> lines;
  for (const Pane& pane : outcome.panes) {
    std::string line = "event " + std::to_string(pane.event) + ": " + pane.key + " [" + millis(pane.window.start) +
                       ", " + millis(pane.window.end) + ") at " + millis(pane.timestamp) + " " +
                       "EOLU"[static_cast<int>(pane.info.timing)] + std::to_string(pane.info.index) + "/" +
                       std::to_string(pane.info.on_time_index) + (pane.info.is_first ? " first" : "") +
                       (pane.info.is_last ? " last" : "") + ":";
    for (const int64_t value : pane.values) line += " " + std::to_string(value);
    lines.push_back(line);
  }
  for (const int64_t value : outcome.rejected) lines.push_back("rejected " + std::to_string(value));
  std::sort(lines.begin(), lines.end());
  return lines;
}

std::string describe(const Scenario& scenario) {
  constexpr size_t kMostShown = 12;
  std::string text = to_string(scenario.strategy);
  for (size_t index = 0; index < scenario.events.size(); ++index) {
    const Event& event = scenario.events[index];
    text += "\n" + std::to_string(index) + ":";
    if (event.kind != Event::Kind::elements) {
      text += (event.kind == Event::Kind::clock ? " clock " : " watermark ") + std::to_string(event.time);
    }
    for (size_t i = 0; i < std::min(event.elements.size(), kMostShown); ++i) {
      const Element& element = event.elements[i];
      text += " " + element.key + "=" + std::to_string(element.value) + "@" + std::to_string(element.time);
    }
    if (event.elements.size() > kMostShown) text += " ...";
  }
  return text;
}

}  // namespace scenario
