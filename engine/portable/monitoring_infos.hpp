#pragma once

#include <millrace/engine/base/metrics.hpp>

#include <org/apache/beam/model/pipeline/v1/metrics.pb.h>

#include <string>
#include <string_view>

// Metrics as Beam's protocols carry them.

namespace millrace::portable {

using MonitoringInfos = google::protobuf::RepeatedPtrField<org::apache::beam::model::pipeline::v1::MonitoringInfo>;

/// The counters `bad` and `late` in this namespace count rejects.
inline constexpr std::string_view kRejectsNamespace = "millrace.rejects";

/// Adds `metric` as a user metric of the proto's transform `transform_id`.
void add_monitoring_info(const MetricResult& metric, const std::string& transform_id, MonitoringInfos& out);
void add_monitoring_infos(const MetricResults& metrics, const std::string& transform_id, MonitoringInfos& out);

/// The user metrics among `infos`, under the names of the program's own transforms.
MetricResults metric_results(const MonitoringInfos& infos);

/// The name of the transform that a proto's transform was made from.
std::string original_transform(std::string_view transform_id);

}  // namespace millrace::portable
