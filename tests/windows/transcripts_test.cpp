// Beam's own trigger_transcripts.yaml. There is one key, and each value is its own timestamp.

#include "support/files.hpp"
#include "windows/scenario.hpp"

#include <doctest/doctest.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>

namespace {

using scenario::Event;
using scenario::Pane;
using Timing = mr::PaneInfo::Timing;

int64_t number_after(const std::string& text, const std::string& prefix) {
  return std::stoll(text.substr(text.find(prefix) + prefix.size()));
}

mr::Trigger parse_trigger(const std::string& text) {
  const auto count_after = [&](const std::string& prefix) {
    return mr::AfterPane::element_count_at_least(number_after(text, prefix + "AfterCount("));
  };
  if (text == "Default") return {};
  if (text.starts_with("AfterCount")) return count_after("");
  const auto early = mr::AfterWatermark::past_end_of_window().with_early_firings(count_after("AfterWatermark(early="));
  return text.find("late=") == std::string::npos ? early : early.with_late_firings(count_after("late="));
}

mr::WindowingStrategy parse_strategy(const YAML::Node& spec) {
  const auto windows = spec["window_fn"].as<std::string>("");
  const auto combiner = spec["timestamp_combiner"].as<std::string>("");
  mr::WindowingStrategy strategy{.trigger = parse_trigger(spec["trigger_fn"].as<std::string>("Default")),
                                 .allowed_lateness = mr::Duration(spec["allowed_lateness"].as<int64_t>(0))};
  if (windows.starts_with("Sessions")) {
    strategy.window_fn = mr::Sessions::with_gap(mr::Duration(number_after(windows, "(")));
  } else if (!windows.empty()) {
    strategy.window_fn = mr::FixedWindows::of(mr::Duration(number_after(windows, "(")));
  } else {
    strategy.trigger =
        mr::Never::ever();  // The default trigger of the global window, in a form that endless input takes.
  }
  if (spec["accumulation_mode"].as<std::string>("") != "discarding") {
    strategy.accumulation_mode = mr::AccumulationMode::accumulating;
  }
  if (combiner == "OUTPUT_AT_EARLIEST") strategy.timestamp_combiner = mr::TimestampCombiner::earliest;
  if (combiner == "OUTPUT_AT_LATEST") strategy.timestamp_combiner = mr::TimestampCombiner::latest;
  return strategy;
}

bool matches(const Pane& pane, const YAML::Node& expected) {
  using Numbers = std::vector<int64_t>;
  const auto agrees = [&]<class T>(const char* name, const T& value) {
    return !expected[name] || expected[name].as<T>() == value;
  };
  return agrees("window", Numbers{pane.window.start.millis(), pane.window.max_timestamp().millis()}) &&
         agrees("values", pane.values) && agrees("timestamp", pane.timestamp.millis()) &&
         agrees("index", pane.info.index) && agrees("nonspeculative_index", pane.info.on_time_index) &&
         agrees("early", pane.info.timing == Timing::early) && agrees("late", pane.info.timing == Timing::late) &&
         agrees("final", pane.info.is_last);
}

template <class Run>
bool follows_transcript(const YAML::Node& spec, Run run) {
  scenario::Scenario played{parse_strategy(spec)};
  std::vector<std::pair<size_t, YAML::Node>> expected;
  for (const YAML::Node& step : spec["transcript"]) {
    if (step["watermark"])
      played.events.push_back({.kind = Event::Kind::watermark, .time = step["watermark"].as<int64_t>()});
    if (step["input"]) played.events.emplace_back();
    for (const YAML::Node& value : step["input"]) {
      played.events.back().elements.push_back({"key", value.as<int64_t>(), value.as<int64_t>()});
    }
    for (const YAML::Node& pane : step["expect"]) expected.emplace_back(played.events.size() - 1, pane);
  }
  std::vector<Pane> panes = run(played).panes;
  // A transcript stops short of the end of time.
  std::erase_if(panes, [&](const Pane& pane) { return pane.event == played.events.size(); });
  return panes.size() == expected.size() && std::all_of(expected.begin(), expected.end(), [&](const auto& wanted) {
           return std::erase_if(panes, [&](const Pane& pane) {
                    return pane.event == wanted.first && matches(pane, wanted.second);
                  }) == 1;
         });
}

TEST_CASE("Beam's trigger transcripts" * doctest::skip(!support::has_shared_data())) {
  std::string text = support::read_file(support::shared_data() / "beam/trigger_transcripts.yaml");
  text.replace(text.find("values:["), 8, "values: [");
  int usable = 0;
  int wrong_on_purpose = 0;
  for (const YAML::Node& spec : YAML::LoadAll(text)) {
    // Only the Python SDK has this combiner.
    if (spec["timestamp_combiner"].as<std::string>("") == "OUTPUT_AT_EARLIEST_TRANSFORMED") continue;
    INFO(spec["name"].as<std::string>());
    const bool is_right = !spec["error"];
    ++(is_right ? usable : wrong_on_purpose);
    CHECK(follows_transcript(spec, scenario::run_on_model) == is_right);
    for (const scenario::Way& way : {scenario::Way(), {{.experiments = {"no_fast_paths", "restore_state"}}, true}}) {
      CHECK(follows_transcript(spec, [&](const auto& played) { return run_on_engine(played, way); }) == is_right);
    }
  }
  CHECK(usable == 12);
  CHECK(wrong_on_purpose == 5);
}

}  // namespace
