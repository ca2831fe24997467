#pragma once

#include <string>

namespace millrace::portable {

/// Cancels the job of this name through the REST address of its Flink cluster: Beam's job server only stops waiting for
/// it. Returns false if the cluster has no such job yet. Throws Error if it cannot be asked.
bool cancel_flink_job(const std::string& master, const std::string& job_name);

}  // namespace millrace::portable
