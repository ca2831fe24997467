#include <millrace/connectors/dataflow/metrics.hpp>
#include <millrace/engine/portable/monitoring_infos.hpp>

#include <charconv>
#include <map>
#include <tuple>

namespace millrace::dataflow {
namespace {

/// The service keeps numbers as doubles, and may write a large one with an exponent.
int64_t number_in(const cloud::Document& value) {
  constexpr double kBeyondRange = 0x1p63;
  const std::string& text = value.text();
  const char* const end = text.data() + text.size();
  if (int64_t whole = 0; std::from_chars(text.data(), end, whole) == std::from_chars_result{end, {}}) return whole;
  double real = 0;
  std::from_chars(text.data(), end, real);
  if (real > -kBeyondRange && real < kBeyondRange) return static_cast<int64_t>(real);
  return real < 0 ? INT64_MIN : INT64_MAX;
}

MetricResult metric_of(const cloud::Document& update) {
  const cloud::Document context = update["name"]["context"];
  MetricResult metric{.transform = context["step"].text(),
                      .name_space = context["namespace"].text(),
                      .name = update["name"]["name"].text(),
                      .value = number_in(update["scalar"])};
  if (const cloud::Document values = update["distribution"]; !values.empty()) {
    metric.kind = MetricKind::distribution;
    metric.distribution = {number_in(values["count"]), number_in(values["sum"]), number_in(values["min"]),
                           number_in(values["max"])};
  }
  return metric;
}

}  // namespace

MetricResults read_metrics(const cloud::Document& job_metrics) {
  using Key = std::tuple<std::string, std::string, std::string, MetricKind>;
  std::map<Key, MetricResult> metrics;
  for (const cloud::Document& update : job_metrics.all("metrics")) {
    if (update["name"]["origin"].text() != "user" || (update["scalar"].empty() && update["distribution"].empty()))
      continue;
    const MetricResult metric = metric_of(update);
    const Key key{metric.transform, metric.name_space, metric.name, metric.kind};
    if (update["name"]["context"]["tentative"].text() != "true" || !metrics.contains(key)) metrics[key] = metric;
  }
  portable::MonitoringInfos infos;
  for (const auto& [key, metric] : metrics) {
    // The service also lists a distribution's parts as if they were counters.
    const size_t mark = std::min(metric.name.rfind('_'), metric.name.size());
    const std::string part = metric.name.substr(mark);
    if ((part == "_MIN" || part == "_MAX" || part == "_MEAN" || part == "_COUNT") &&
        metric.kind == MetricKind::counter &&
        metrics.contains(
            {metric.transform, metric.name_space, metric.name.substr(0, mark), MetricKind::distribution})) {
      continue;
    }
    portable::add_monitoring_info(metric, metric.transform, infos);
  }
  // Steps and namespaces have the names that workers gave them, as on any runner.
  return portable::metric_results(infos);
}

}  // namespace millrace::dataflow
