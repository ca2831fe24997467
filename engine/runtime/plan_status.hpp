#pragma once

#include <millrace/engine/runtime/plan.hpp>
#include <millrace/engine/runtime/status.hpp>

namespace millrace {

/// Whether read_splits() made it.
bool reads_splits(const Stage& stage);

/// The plan's nodes, between steps. Stages are asked about themselves only while the job `is_running`.
std::vector<NodeStatus> status_of(Plan& plan, JobServices& job, bool is_running);

}  // namespace millrace
