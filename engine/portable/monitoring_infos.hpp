#pragma once

#include <millrace/engine/base/metrics.hpp>

#include <org/apache/beam/model/pipeline/v1/metrics.pb.h>

#include <string>
#include <string_view>

// Metrics as Beam's protocols carry them.

namespace millrace::portable {

using MonitoringInfos = google::protobuf::RepeatedPtrField<org::apache::beam::model::pipeline::v1::MonitoringInfo>;

/// The URN of a user metric starts so.
inline constexpr std::string_view kUserMetric = "beam:metric:user:";

/// The counters `bad` and `late` in this namespace count rejects.
inline constexpr std::string_view kRejectsNamespace = "millrace.rejects";

/// Adds `metric` as a user metric of `transform_id`, which is the name of one of the program's own transforms.
void add_monitoring_info(const MetricResult& metric, const std::string& transform_id, MonitoringInfos& out);

/// The user metrics among `infos`.
MetricResults metric_results(const MonitoringInfos& infos);

}  // namespace millrace::portable
