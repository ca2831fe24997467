#include <millrace/engine/coders/bytes.hpp>
#include <millrace/engine/portable/monitoring_infos.hpp>

#include <algorithm>
#include <array>
#include <chrono>

namespace millrace::portable {
namespace {

using std::chrono::milliseconds;
using std::chrono::steady_clock;
using std::chrono::system_clock;

/// In the order of MetricKind.
constexpr std::array<std::string_view, 3> kTypes{"sum_int64:v1", "distribution_int64:v1", "latest_int64:v1"};
/// Java's runners refuse a metric without a namespace.
constexpr const char* kNoNamespace = "millrace.default";

/// What to add to the steady clock to get the time since 1970.
steady_clock::duration steady_clock_epoch() {
  return system_clock::now().time_since_epoch() - steady_clock::now().time_since_epoch();
}

}  // namespace

void add_monitoring_info(const MetricResult& metric, const std::string& transform_id, MonitoringInfos& out) {
  Encoder payload;
  if (metric.kind == MetricKind::distribution) {
    const DistributionResult& values = metric.distribution;
    // Its minimum and maximum mean nothing, but a runner would merge them.
    if (values.count == 0) return;
    for (const int64_t part : {values.count, values.sum, values.min, values.max}) payload.varint(part);
  } else {
    if (metric.kind == MetricKind::gauge) {
      payload.varint(floor<milliseconds>(steady_clock::duration(metric.set_at) + steady_clock_epoch()).count());
    }
    payload.varint(metric.value);
  }
  const std::string type(kTypes[static_cast<size_t>(metric.kind)]);
  auto& info = *out.Add();
  info.set_urn(std::string(kUserMetric) + type);
  info.set_type("beam:metrics:" + type);
  info.set_payload(std::string(payload.view()));
  auto& labels = *info.mutable_labels();
  labels["PTRANSFORM"] = transform_id;
  labels["NAMESPACE"] = metric.name_space.empty() ? kNoNamespace : metric.name_space;
  labels["NAME"] = metric.name;
}

MetricResults metric_results(const MonitoringInfos& infos) {
  const steady_clock::duration epoch = steady_clock_epoch();
  std::vector<MetricResult> results;
  for (const auto& info : infos) {
    if (!info.urn().starts_with(kUserMetric)) continue;
    const auto* type = std::find(kTypes.begin(), kTypes.end(), info.urn().substr(kUserMetric.size()));
    if (type == kTypes.end()) continue;
    const auto label = [&](const std::string& name) {
      const auto found = info.labels().find(name);
      return found == info.labels().end() ? std::string() : found->second;
    };
    MetricResult result{.transform = label("PTRANSFORM"),
                        .name_space = label("NAMESPACE"),
                        .name = label("NAME"),
                        .kind = static_cast<MetricKind>(type - kTypes.begin())};
    if (result.name_space == kNoNamespace) result.name_space.clear();
    Decoder payload(info.payload());
    const auto next = [&] { return static_cast<int64_t>(payload.varint()); };
    if (result.kind == MetricKind::distribution) {
      const int64_t count = next();
      if (count == 0) continue;
      result.distribution = {count, next(), next(), next()};
    } else {
      if (result.kind == MetricKind::gauge) {
        const milliseconds since_1970(next());
        if (since_1970.count() <= 0) continue;
        result.set_at = (since_1970 - epoch).count();
      }
      result.value = next();
    }
    results.push_back(std::move(result));
  }
  return MetricResults(std::move(results));
}

}  // namespace millrace::portable
