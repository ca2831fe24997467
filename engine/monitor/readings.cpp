#include <millrace/engine/monitor/readings.hpp>

#include <algorithm>
#include <set>

namespace millrace::monitor {

bool is_instant(Timestamp time) { return time > Timestamp::min() && time < Window::global().max_timestamp(); }

bool has_finished(const NodeStatus& node) { return node.output_watermark == Timestamp::max(); }

const NodeStatus& node_of(const JobStatus& status, TransformId transform) {
  return *std::lower_bound(status.nodes.begin(), status.nodes.end(), transform,
                           [](const NodeStatus& node, TransformId id) { return node.transform < id; });
}

std::optional<Seconds> lag_of(const NodeStatus& node, const JobStatus& status) {
  if (!is_instant(node.output_watermark)) return std::nullopt;
  return std::max(status.now - node.output_watermark, Duration());
}

Totals::Totals(const JobStatus& status) {
  std::set<TransformId> feeding_sources;
  for (auto node = status.nodes.rbegin(); node != status.nodes.rend(); ++node) {
    const bool feeds_source = feeding_sources.contains(node->transform);
    if (node->is_source || feeds_source) feeding_sources.insert(node->producers.begin(), node->producers.end());
    if (node->is_source && !feeds_source) records_read += node->sent;
    if (node->is_source || node->event_time) lag = std::max(lag, lag_of(*node, status));
    backlog_bytes += node->backlog_bytes;
    backlog_records += node->backlog_records;
    entries += node->stage.entries.value_or(0);
    busy += node->busy;
  }
  for (const RejectStatus& group : status.rejects) rejected += group.count;
}

double Interval::per_second(double change) const { return length() > Seconds() ? change / length().count() : 0; }

double Interval::share(Seconds busy) const {
  const Seconds capacity = (later.sampled - earlier.sampled) * static_cast<double>(later.lanes);
  return capacity > Seconds() ? busy / capacity : 0;
}

Pace Interval::pace(size_t index) const {
  const NodeStatus& before = earlier.nodes[index];
  const NodeStatus& after = later.nodes[index];
  return {.received = per_second(static_cast<double>(after.received - before.received)),
          .sent = per_second(static_cast<double>(after.sent - before.sent)),
          .busy = share(after.busy - before.busy),
          .full = std::min(per_second((after.full - before.full).count()), 1.0)};
}

}  // namespace millrace::monitor
