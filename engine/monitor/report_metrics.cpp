#include <millrace/engine/monitor/report.hpp>
#include <millrace/engine/monitor/screen.hpp>

#include <fmt/core.h>

#include <map>

namespace millrace::monitor {

namespace {

std::string label(std::string_view name, std::string_view value) {
  std::string text = fmt::format("{}=\"", name);
  for (const char c : show(value).text) text.append(c == '"' || c == '\\' ? 1 : 0, '\\') += c;
  return text + '"';
}

double unix_seconds(Timestamp time) { return static_cast<double>(time.millis()) / 1000; }

/// Prometheus wants the samples of a family together, and no series twice: values under equal labels are added.
class Exposition {
 public:
  void counter(const char* name, const char* help, const std::string& labels, auto value) {
    add(name, "counter", help, "_total", labels, static_cast<double>(value));
  }
  void gauge(const char* name, const char* help, const std::string& labels, auto value) {
    add(name, "gauge", help, "", labels, static_cast<double>(value));
  }
  void summary(const char* name, const char* help, const std::string& labels, const DistributionResult& values) {
    add(name, "summary", help, "_sum", labels, static_cast<double>(values.sum));
    add(name, "summary", help, "_count", labels, static_cast<double>(values.count));
  }

  std::string text() const {
    std::string text;
    for (const auto& [head, samples] : families_) {
      text += head;
      for (const auto& [series, value] : samples) text += fmt::format("{} {}\n", series, value);
    }
    return text;
  }

 private:
  void add(std::string_view name, std::string_view type, std::string_view help, std::string_view suffix,
           const std::string& labels, double value) {
    const std::string head = fmt::format("# HELP millrace_{0}{1} {2}\n# TYPE millrace_{0}{1} {3}\n", name,
                                         type == "counter" ? suffix : "", help, type);
    families_[head][fmt::format("millrace_{}{}{}", name, suffix, labels.empty() ? "" : '{' + labels + '}')] += value;
  }

  std::map<std::string, std::map<std::string, double>> families_;
};

void add_job(const std::string& name, const JobStatus& status, Exposition& out) {
  const Totals totals(status);
  out.gauge("job_info", "The job's name and state.", label("name", name) + ',' + label("state", name_of(status.state)),
            1);
  out.gauge("job_elapsed_seconds", "The time since this run began.", "", status.elapsed.count());
  out.gauge("job_threads", "The threads that run transforms.", "", status.lanes);
  out.gauge("job_stalled_seconds", "How long the job has been stuck in one step.", "",
            status.stall ? status.stall->duration.count() : 0);
  out.counter("job_records_read", "Records that sources have read.", "", totals.records_read);
  out.gauge("job_backlog_bytes", "What is unread of files.", "", totals.backlog_bytes);
  out.gauge("job_backlog_records", "What is unread of topics.", "", totals.backlog_records);
  if (totals.lag)
    out.gauge("job_watermark_lag_seconds", "How far event time is behind the clock.", "", totals.lag->count());
  out.gauge("memory_resident_bytes", "The process's memory.", "", status.resident_bytes);
  out.gauge("memory_limit_bytes", "The memory within which the job keeps by spilling.", "", status.memory_limit);
  // A series that appears only with the first reject would hide that one from increase().
  out.counter("job_records_rejected", "Records that were bad or late.", "", totals.rejected);
  for (const RejectStatus& group : status.rejects) {
    out.counter("transform_records_rejected", "Records that were bad or late.",
                label("transform", group.transform) + ',' + label("kind", group.late ? "late" : "bad"), group.count);
  }
}

void add_checkpoints(const CheckpointStatus& last, Exposition& out) {
  out.counter("checkpoints", "Checkpoints that this run has made durable.", "", last.count);
  if (last.count == 0) return;
  out.gauge("checkpoint_timestamp_seconds", "When the last one was complete.", "", unix_seconds(last.completed));
  out.gauge("checkpoint_pause_seconds", "How long the last one paused the job.", "", last.pause.count());
  out.gauge("checkpoint_duration_seconds", "How long the last one took to commit.", "", last.duration.count());
  out.gauge("checkpoint_size_bytes", "The state that the last one refers to.", "", last.bytes);
}

void add_input(const InputStatus& input, const std::string& transform, Exposition& out) {
  const std::string labels = transform + ',' + label("input", input.name);
  if (input.backlog) {
    out.gauge(input.unit == InputStatus::Unit::bytes ? "input_backlog_bytes" : "input_backlog_records",
              "What is there and has not been read.", labels, *input.backlog);
  }
  out.gauge("input_quiet_seconds", "How long it has been caught up without a record.", labels,
            input.quiet_for.value_or(Seconds()).count());
}

void add_node(const NodeStatus& node, const Report& report, Exposition& out) {
  const JobStatus& status = report.interval.later;
  const std::string labels = label("transform", report.outline.full_name(node.transform));
  out.counter("transform_records_received", "Elements that came in.", labels, node.received);
  out.counter("transform_records_sent", "Elements that went out.", labels, node.sent);
  out.counter("transform_busy_seconds", "The time that threads spent in it, by sampling.", labels, node.busy.count());
  if (node.is_stage)
    out.counter("transform_full_seconds", "The time for which it held its input back.", labels, node.full.count());
  if (const std::optional<Seconds> lag = lag_of(node, status))
    out.gauge("transform_watermark_lag_seconds", "How far its output watermark is behind the clock.", labels,
              lag->count());
  if (node.stage.entries) out.gauge("transform_state_entries", "Keys or rows in memory.", labels, *node.stage.entries);
  if (node.is_stage && status.checkpoints)
    out.gauge("transform_state_bytes", "Its share of the last checkpoint.", labels, node.saved_bytes);
  for (const InputStatus& input : node.stage.inputs) add_input(input, labels, out);
}

void add_metric(const MetricResult& metric, Exposition& out) {
  const std::string labels = fmt::format("{},{},{}", label("transform", metric.transform),
                                         label("group", metric.name_space), label("name", metric.name));
  switch (metric.kind) {
    case MetricKind::counter:
      return out.counter("user", "A Counter of the pipeline.", labels, metric.value);
    case MetricKind::gauge:
      return out.gauge("user_value", "A Gauge of the pipeline.", labels, metric.value);
    case MetricKind::distribution:
      out.summary("user_distribution", "A Distribution of the pipeline.", labels, metric.distribution);
      out.gauge("user_distribution_min", "The least value of a Distribution.", labels, metric.distribution.min);
      out.gauge("user_distribution_max", "The greatest value of a Distribution.", labels, metric.distribution.max);
  }
}

}  // namespace

std::string as_metrics(const Report& report) {
  const JobStatus& status = report.interval.later;
  Exposition out;
  add_job(report.job_name, status, out);
  if (status.checkpoints) add_checkpoints(*status.checkpoints, out);
  for (const NodeStatus& node : status.nodes) add_node(node, report, out);
  for (const MetricResult& metric : report.metrics.all()) add_metric(metric, out);
  return out.text();
}

}  // namespace millrace::monitor
