#pragma once

#include <millrace/connectors/cloud/document.hpp>
#include <millrace/engine/base/metrics.hpp>

namespace millrace::dataflow {

/// The user's counters and distributions in a JobMetrics resource. Each has its committed value, or without one its
/// tentative value, which counts failed attempts too.
MetricResults read_metrics(const cloud::Document& job_metrics);

}  // namespace millrace::dataflow
