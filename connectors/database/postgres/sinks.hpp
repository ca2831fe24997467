#pragma once

#include <millrace/connectors/database/postgres/copy_text.hpp>

namespace millrace::database::pq {

struct SinkPlan {
  Target target;
  CopyText text;
  std::string marker_table;
};
using SinkPlanPtr = std::shared_ptr<const SinkPlan>;

/// For the embedded engine: exactly once, and in order.
Implementation transactional_sink(const SinkPlanPtr& plan);
/// For a runner's workers: each commits what it has when that is enough, and before its bundle ends.
Implementation bundle_sink(const SinkPlanPtr& plan);

}  // namespace millrace::database::pq
