#include <millrace/engine/model/job_outcome.hpp>

#include <algorithm>

namespace millrace {

JobState JobOutcome::state() const {
  const std::lock_guard lock(mutex_);
  return state_;
}

JobState JobOutcome::wait(std::optional<Duration> timeout) {
  constexpr Duration kForever = std::chrono::years(100);
  std::unique_lock lock(mutex_);
  ended_.wait_for(lock, std::min(timeout.value_or(kForever), kForever), [&] { return state_ != JobState::running; });
  if (failure_) std::rethrow_exception(failure_);
  return state_;
}

void JobOutcome::on_finish(const FinishHandler& handler) {
  std::unique_lock lock(mutex_);
  if (state_ == JobState::running) return handlers_.push_back(handler);
  lock.unlock();
  handler(state_, failure_);
}

void JobOutcome::announce(JobState state, const std::exception_ptr& failure) {
  std::unique_lock lock(mutex_);
  state_ = state;
  failure_ = failure;
  ended_.notify_all();
  const std::vector<FinishHandler> handlers = std::move(handlers_);
  lock.unlock();
  for (const FinishHandler& handler : handlers) handler(state, failure);
}

void JobOutcome::release(std::thread& thread) {
  thread.get_id() == std::this_thread::get_id() ? thread.detach() : thread.join();
}

}  // namespace millrace
