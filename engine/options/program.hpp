#pragma once

#include <millrace/engine/base/function_ref.hpp>
#include <millrace/engine/base/log.hpp>
#include <millrace/engine/model/pipeline_result.hpp>

// The parts of mr::main, for a program that runs several jobs.

namespace millrace::detail {

/// Returns the exit code that `program` does, or reports what it throws and returns the code for that.
int report_errors(FunctionRef<int()> program);

struct Ending {
  /// To exit with.
  int code = 0;
  /// The one that asked the job to end, or 0.
  int signal = 0;
};

/// Starts a job and handles signals for it while `wait` waits for its end. Throws why it failed.
Ending supervise(FunctionRef<PipelineResult()> start, bool is_endless, Logger& logger,
                 FunctionRef<void(const PipelineResult&)> wait);

}  // namespace millrace::detail
