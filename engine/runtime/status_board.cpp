#include <millrace/engine/runtime/driver.hpp>
#include <millrace/engine/runtime/in_hand.hpp>
#include <millrace/engine/runtime/reject_tally.hpp>
#include <millrace/engine/runtime/status_board.hpp>

#include <algorithm>
#include <ctime>

namespace millrace {

namespace {

using Clock = std::chrono::steady_clock;

/// No multiple of a turn's length, or of a timer's usual period.
constexpr std::chrono::microseconds kSampleEvery(9700);

}  // namespace

StatusBoard::StatusBoard(JobServices& job, Driver& driver)
    : job_(job), driver_(driver), request_(job.loop.make_waker([this] { post(driver_.status(true)); })) {
  for (const PlanNode& node : driver.plan().nodes()) {
    for (const auto& context : node.contexts) {
      node_of_.emplace(context.get(), busy_.size());
      if (busy_.empty()) lanes_.push_back(&context->lane());
    }
    busy_.emplace_back();
  }
  post(driver.status(false));
}

std::shared_ptr<const JobStatus> StatusBoard::ask(Duration patience) {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<const JobStatus> last = latest_;
  if (last->state != JobState::running) return latest_;
  if (!sampler_.joinable()) sampler_ = std::thread([this] { sample(); });
  if (!asked_at_) {
    asked_at_ = Clock::now();
    request_();
  }
  if (posted_.wait_for(lock, std::min<Duration>(patience, std::chrono::years(100)), [&] { return latest_ != last; }))
    return latest_;

  auto stale = std::make_shared<JobStatus>(*last);
  refresh(*stale);
  JobStatus::Stall& stall = stale->stall.emplace(JobStatus::Stall{});
  stall.duration = Clock::now() - *asked_at_;
  for (const size_t node : nodes_in_hand()) stall.transforms.push_back(stale->nodes[node].transform);
  std::sort(stall.transforms.begin(), stall.transforms.end());
  stall.transforms.erase(std::unique(stall.transforms.begin(), stall.transforms.end()), stall.transforms.end());
  return stale;
}

void StatusBoard::close(JobState outcome) {
  JobStatus last = driver_.status(false);
  last.state = outcome;
  post(std::move(last));
  closed_.notify_all();
  if (sampler_.joinable()) sampler_.join();
}

void StatusBoard::post(JobStatus status) {
  const std::lock_guard lock(mutex_);
  refresh(status);
  latest_ = std::make_shared<const JobStatus>(std::move(status));
  asked_at_.reset();
  posted_.notify_all();
}

void StatusBoard::sample() {
  std::unique_lock lock(mutex_);
  const auto has_ended = [&] { return latest_->state != JobState::running; };
  for (SteadyTime last = Clock::now(); !closed_.wait_for(lock, kSampleEvery, has_ended);) {
    const SteadyTime now = Clock::now();
    const Seconds span = now - std::exchange(last, now);
    sampled_ += span;
    for (const size_t node : nodes_in_hand()) busy_[node] += span;
  }
}

std::vector<size_t> StatusBoard::nodes_in_hand() const {
  std::vector<size_t> nodes;
  for (Lane* lane : lanes_) {
    if (const auto found = node_of_.find(InHand::of(*lane)); found != node_of_.end()) nodes.push_back(found->second);
  }
  return nodes;
}

void StatusBoard::refresh(JobStatus& status) const {
  status.elapsed = Clock::now() - began_;
  status.sampled = sampled_;
  status.process_cpu = Seconds(static_cast<double>(std::clock()) / CLOCKS_PER_SEC);
  for (size_t node = 0; node < busy_.size(); ++node) status.nodes[node].busy = busy_[node];
  if (status.has_wall_clock) status.now = std::chrono::system_clock::now();
  status.rejects = job_.rejects.tally().read();
  status.resident_bytes = job_.memory.measure();
  status.has_spilled = job_.memory.has_spilled();
}

}  // namespace millrace
