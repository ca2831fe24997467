#include <millrace/engine/runtime/job_services.hpp>

namespace millrace {

JobServices::JobServices(PipelineOptions chosen, bool is_bounded)
    : options(std::move(chosen)),
      experiments(Experiments::parse(options.experiments)),
      bounded(is_bounded),
      logger(options.log_level, options.log_sink),
      rejects(job_directory(options), logger),
      pool(options.threads) {}

Timestamp JobServices::now() const { return manual_time_ ? *manual_time_ : std::chrono::system_clock::now(); }

void JobServices::fail(std::exception_ptr error) {
  const std::lock_guard lock(mutex_);
  if (!failure_) failure_ = std::move(error);
  stop();
}

std::exception_ptr JobServices::failure() const {
  const std::lock_guard lock(mutex_);
  return failure_;
}

}  // namespace millrace
