#include <millrace/engine/base/progress.hpp>
#include <millrace/engine/monitor/report.hpp>
#include <millrace/engine/monitor/screen.hpp>

#include <nlohmann/json.hpp>

#include <array>

namespace millrace::monitor {

namespace {

using Json = nlohmann::json;

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}
Json or_null(const std::optional<Seconds>& span) { return span ? Json(span->count()) : Json(); }
Json or_null(Timestamp time) { return is_instant(time) ? Json(to_string(time)) : Json(); }

Json json_of(const Answer& answer) {
  constexpr std::array kLevels{"fine", "notice", "trouble"};
  return {{"level", kLevels.at(static_cast<size_t>(answer.level))},
          {"headline", answer.headline},
          {"details", answer.details},
          {"advice", answer.advice},
          {"transform", or_null(answer.transform)}};
}

Json graph_of(const Outline& outline) {
  constexpr std::array kKinds{"main", "side_input", "dead_letters"};
  Json boxes = Json::array();
  for (const Outline::Box& box : outline.boxes()) {
    boxes.push_back({{"id", box.id},
                     {"parent", or_null(box.parent)},
                     {"label", box.label},
                     {"name", outline.name(box.id)},
                     {"composite", box.is_composite}});
  }
  Json edges = Json::array();
  for (const Outline::Edge& edge : outline.edges())
    edges.push_back({{"from", edge.from}, {"to", edge.to}, {"kind", kKinds.at(static_cast<size_t>(edge.kind))}});
  return {{"boxes", std::move(boxes)}, {"edges", std::move(edges)}};
}

Json transforms_of(const Report& report) {
  const JobStatus& status = report.interval.later;
  Json all = Json::array();
  for (size_t i = 0; i < status.nodes.size(); ++i) {
    const NodeStatus& node = status.nodes[i];
    const Pace pace = report.interval.pace(i);
    all.push_back({{"id", node.transform},
                   {"name", report.outline.full_name(node.transform)},
                   {"source", node.is_source},
                   {"finished", has_finished(node)},
                   {"received", node.received},
                   {"sent", node.sent},
                   {"received_per_second", pace.received},
                   {"sent_per_second", pace.sent},
                   {"busy", pace.busy},
                   {"full", pace.full},
                   {"watermark", or_null(node.output_watermark)},
                   {"lag", or_null(lag_of(node, status))},
                   {"entries", or_null(node.stage.entries)},
                   {"checkpoint_bytes", node.saved_bytes},
                   {"inputs", node.input_count}});
  }
  return all;
}

Json inputs_of(const JobStatus& status, const std::vector<Answer>& answers) {
  Json all = Json::array();
  for (const NodeStatus& node : status.nodes) {
    for (const InputStatus& input : node.stage.inputs) {
      const auto blames = [&](const Answer& answer) { return answer.input == input.id; };
      all.push_back({{"transform", node.transform},
                     {"name", show(input.name).text},
                     {"backlog", or_null(input.backlog)},
                     {"unit", input.unit == InputStatus::Unit::bytes ? "bytes" : "records"},
                     {"event_time", or_null(input.event_time)},
                     {"quiet_for", or_null(input.quiet_for)},
                     {"idle", input.is_idle},
                     {"holds_watermark", std::any_of(answers.begin(), answers.end(), blames)}});
    }
  }
  return all;
}

Json checkpoints_of(const JobStatus& status) {
  if (!status.checkpoints) return {};
  const CheckpointStatus& last = *status.checkpoints;
  return {{"count", last.count},
          {"completed", or_null(last.completed)},
          {"pause", last.pause.count()},
          {"duration", last.duration.count()},
          {"bytes", last.bytes}};
}

Json rejects_of(const JobStatus& status) {
  Json all = Json::array();
  for (const RejectStatus& group : status.rejects) {
    Json latest = Json::array();
    for (const auto& [reason, origin, record] : group.latest)
      latest.push_back({{"reason", show(reason).text}, {"origin", show(origin).text}, {"record", show(record).text}});
    all.push_back({{"transform", show(group.transform).text},
                   {"kind", group.late ? "late" : "bad"},
                   {"count", group.count},
                   {"latest", std::move(latest)}});
  }
  return all;
}

Json metrics_of(const MetricResults& metrics) {
  constexpr std::array kKinds{"counter", "distribution", "gauge"};
  Json all = Json::array();
  for (const MetricResult& metric : metrics.all()) {
    const auto& [count, sum, min, max] = metric.distribution;
    all.push_back({{"transform", show(metric.transform).text},
                   {"namespace", show(metric.name_space).text},
                   {"name", show(metric.name).text},
                   {"kind", kKinds.at(static_cast<size_t>(metric.kind))},
                   {"value", metric.kind == MetricKind::distribution
                                 ? Json{{"count", count}, {"sum", sum}, {"min", min}, {"max", max}}
                                 : Json(metric.value)}});
  }
  return all;
}

Json history_of(const std::deque<Point>& history) {
  Json columns = Json::object();
  const auto add = [&](const char* name, Json (*read)(const Point&)) {
    Json& column = columns[name] = Json::array();
    for (const Point& point : history) column.push_back(read(point));
  };
  add("elapsed", [](const Point& point) { return Json(point.elapsed.count()); });
  add("records_per_second", [](const Point& point) { return Json(point.records_per_second); });
  add("busy", [](const Point& point) { return Json(point.busy); });
  add("lag", [](const Point& point) { return or_null(point.totals.lag); });
  add("backlog_bytes", [](const Point& point) { return Json(point.totals.backlog_bytes); });
  add("backlog_records", [](const Point& point) { return Json(point.totals.backlog_records); });
  add("entries", [](const Point& point) { return Json(point.totals.entries); });
  add("resident_bytes", [](const Point& point) { return Json(point.resident_bytes); });
  return columns;
}

}  // namespace

std::string as_json(const Report& report) {
  const JobStatus& status = report.interval.later;
  const std::vector<Answer> answers = explain_windows(report.outline, report.interval);
  Json windows = Json::array();
  for (const Answer& answer : answers) windows.push_back(json_of(answer));
  const Progress progress = Progress::of(report.metrics);
  const Json all{{"name", show(report.job_name).text},
                 {"state", name_of(status.state)},
                 {"bounded", status.is_bounded},
                 {"threads", status.lanes},
                 {"elapsed", status.elapsed.count()},
                 {"now", or_null(status.now)},
                 {"records_read", Totals(status).records_read},
                 {"bytes_read", progress.done},
                 {"bytes_expected", progress.expected},
                 {"memory_limit", status.memory_limit},
                 {"spilled", status.has_spilled},
                 {"windows", std::move(windows)},
                 {"bottleneck", json_of(find_bottleneck(report.outline, report.interval))},
                 {"graph", graph_of(report.outline)},
                 {"transforms", transforms_of(report)},
                 {"inputs", inputs_of(status, answers)},
                 {"checkpoints", checkpoints_of(status)},
                 {"rejects", rejects_of(status)},
                 {"metrics", metrics_of(report.metrics)},
                 {"history", history_of(report.history)}};
  return all.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace millrace::monitor
