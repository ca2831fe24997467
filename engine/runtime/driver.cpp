#include <millrace/engine/base/interruption.hpp>
#include <millrace/engine/runtime/driver.hpp>
#include <millrace/engine/runtime/plan_status.hpp>

#include <algorithm>
#include <set>

namespace millrace {

namespace {

/// The wall clock may be set while we sleep, and a timer may be too far off for the steady clock to count.
constexpr Duration kLongestClockSleep = std::chrono::minutes(1);

void take_earlier(std::optional<SteadyTime>& deadline, std::optional<SteadyTime> other) {
  if (other && (!deadline || *other < *deadline)) deadline = other;
}

void time_fullness(PlanNode& node, bool is_full) {
  if (is_full == node.full_since.has_value()) return;
  const SteadyTime now = std::chrono::steady_clock::now();
  node.full_time += now - node.full_since.value_or(now);
  node.full_since = is_full ? std::optional(now) : std::nullopt;
}

}  // namespace

JobState Driver::run() noexcept {
  JobState outcome = JobState::cancelled;
  try {
    outcome = run_to_the_end();
    if (outcome == JobState::done) return outcome;
  } catch (const Unwind&) {  // NOLINT(bugprone-empty-catch): the reason is on record.
  } catch (...) {
    job_.fail(std::current_exception());
  }
  if (checkpointer_) checkpointer_->wait();
  abort();
  try {
    // With checkpoints, the next run meets the records that were rejected since the last one again.
    if (!job_.checkpointed) job_.rejects.flush();
    if (!job_.checkpointed || outcome == JobState::stopped) job_.rejects.finish();
  } catch (...) {
    job_.fail(std::current_exception());
  }
  return job_.failure() ? JobState::failed : outcome;
}

JobState Driver::run_to_the_end() {
  if (job_.checkpointed) checkpointer_ = std::make_unique<Checkpointer>(job_, plan_);
  start();
  if (job_.has_resumed()) {
    // A stage that was behind catches up before it gets more input.
    for (PlanNode& node : plan_.nodes()) {
      if (node.stage) node.agenda = node.stage->agenda();
    }
    abandon_unwanted();
    apply_back_pressure();
  }
  for (size_t steps = 1;; ++steps) {
    const Timestamp began = job_.now();
    step();
    if (all_are_finished()) break;
    // A drain takes none: after a crash, the job goes on from before it.
    if (checkpointer_ && !draining_) {
      if (stop_requested_ || steps == job_.experiments.stop_after_steps) {
        take_last_checkpoint();
        return JobState::stopped;
      }
      const std::optional<SteadyTime> due = checkpointer_->deadline();
      if (due && *due <= std::chrono::steady_clock::now()) take_checkpoint(Step::Purpose::checkpoint);
      // The first one shows that the folder can be written, before any record is read.
      if (steps == 1) checkpointer_->wait();
      if (all_are_finished()) break;
    }
    await_next_step(began);
  }
  finish();
  return JobState::done;
}

void Driver::step() {
  const Ticket before = job_.next_ticket();
  for (PlanNode& node : plan_.nodes()) {
    if (!node.paused) visit(node, Step::Purpose::work);
  }
  if (!checkpointer_) {
    job_.rejects.flush();
  } else if (job_.next_ticket() != before) {
    checkpointer_->note_progress();
  }
}

bool Driver::all_are_finished() {
  return std::all_of(plan_.nodes().begin(), plan_.nodes().end(),
                     [](const PlanNode& node) { return node.output_watermark == Timestamp::max(); });
}

void Driver::finish() {
  teardown();
  if (checkpointer_) checkpointer_->wait();
  if (!checkpointer_) job_.rejects.finish();
  for_each_stage(&Stage::prepare);
  if (checkpointer_) {
    take_last_checkpoint();
    job_.rejects.finish();
  }
  // From here on a cancel comes too late: it would leave some outputs committed and others not.
  const std::stop_token never;
  const InterruptibleScope scope(never);
  for (PlanNode& node : plan_.nodes()) {
    if (node.stage) run_guarded(*node.contexts[0], [&] { node.stage->commit(); });
    if (job_.failure()) throw Unwind();
  }
  if (checkpointer_ && !draining_) checkpointer_->forget();
}

bool Driver::take_checkpoint(Step::Purpose purpose) {
  checkpointer_->begin();
  for (PlanNode& node : plan_.nodes()) {
    visit(node, purpose);
    attempt(node, [&] { checkpointer_->save(node, purpose); });
  }
  return checkpointer_->submit();
}

void Driver::take_last_checkpoint() {
  // The second records that the first one's output is committed, so that users may then move it away.
  if (take_checkpoint(Step::Purpose::last_checkpoint)) take_checkpoint(Step::Purpose::last_checkpoint);
  checkpointer_->wait();
  if (job_.failure()) throw Unwind();
}

void Driver::attempt(PlanNode& node, FunctionRef<void()> work) {
  if (!job_.is_stopping()) run_guarded(*node.contexts[0], work);
  if (job_.is_stopping()) throw Unwind();
}

void Driver::for_each_stage(void (Stage::*action)()) {
  for (PlanNode& node : plan_.nodes()) {
    if (node.stage) attempt(node, [&] { (*node.stage.*action)(); });
  }
}

void Driver::drain() {
  if (job_.bounded || std::exchange(draining_, true)) return;
  if (checkpointer_) checkpointer_->note_drain();
  for_each_stage(&Stage::drain);
}

JobStatus Driver::status(bool is_running) {
  JobStatus status{.now = job_.now(),
                   .has_wall_clock = job_.has_wall_clock(),
                   .lanes = job_.pool.size(),
                   .is_bounded = job_.bounded,
                   .idle_timeout = job_.options.idle_timeout,
                   .nodes = status_of(plan_, job_, is_running),
                   .memory_limit = job_.memory.limit().bytes};
  if (job_.checkpointed) status.checkpoints.emplace();
  if (checkpointer_) checkpointer_->report_status(status);
  return status;
}

void Driver::visit(PlanNode& node, Step::Purpose purpose) {
  if (node.output_watermark == Timestamp::max()) return;
  Timestamp watermark = Timestamp::max();
  for (const PlanInput& input : node.inputs) {
    if (!input.is_side_input) watermark = std::min(watermark, input.watermark());
  }
  // What is upstream may be new since a checkpoint, and its watermark still behind.
  watermark = std::max(watermark, node.input_watermark);
  end_bundles_if_due(node,
                     watermark > node.input_watermark || node.precedes_event_time || purpose != Step::Purpose::work);
  const bool sink_may_commit = node.implementation().is_durable_sink && watermark > node.input_watermark;
  if (checkpointer_ && sink_may_commit) checkpointer_->note_progress();
  node.input_watermark = watermark;

  if (node.stage) {
    attempt(node, [&] {
      Step step(job_, node, purpose);
      node.stage->run(step);
      node.agenda = node.stage->agenda();
      if (purpose == Step::Purpose::work) node.busy_turns = node.agenda.busy ? node.busy_turns + 1 : 0;
      watermark = std::min(watermark, node.stage->hold());
    });
  } else if (node.event_time && watermark < Timestamp::max()) {
    watermark = event_time_watermark(node);
  }
  // Nothing is ever late in finite input, whatever becomes of its timestamps.
  if (!node.bounded || watermark == Timestamp::max())
    node.output_watermark = std::max(node.output_watermark, watermark);
}

void Driver::end_bundles_if_due(PlanNode& node, bool at_once) {
  const auto is_open = [](const auto& op) { return op->has_open_bundle(); };
  if (std::none_of(node.operators.begin(), node.operators.end(), is_open)) {
    node.bundle_deadline.reset();
    return;
  }
  const SteadyTime now = std::chrono::steady_clock::now();
  if (!node.bundle_deadline) node.bundle_deadline = now + kBundleLinger;
  if (!at_once && now < *node.bundle_deadline) return;

  node.bundle_deadline.reset();
  const auto end_on_lane = [&](size_t lane) {
    const InterruptibleScope scope(job_.interruption());
    for (const auto& op : node.operators) {
      NodeContext& context = op->context();
      if (context.lane().index != lane || !op->has_open_bundle()) continue;
      run_guarded(context, [&] { Step::run_task(context, job_.take_tickets(1), kNoSplit, [&] { op->end_bundle(); }); });
    }
  };
  job_.pool.run(end_on_lane);
  if (job_.is_stopping()) throw Unwind();
}

Timestamp Driver::event_time_watermark(PlanNode& node) {
  EventTimeTracker& tracker = *node.event_time;
  observed_.clear();
  for (const auto& context : node.contexts) {
    observed_.insert(observed_.end(), context->observed_event_times().begin(), context->observed_event_times().end());
    context->observed_event_times().clear();
  }
  std::stable_sort(observed_.begin(), observed_.end(),
                   [](const auto& a, const auto& b) { return a.ticket < b.ticket; });
  for (const EventTimes& times : observed_) tracker.observe(times);
  splits_.clear();
  node.list_upstream_splits(splits_);
  // The splits that a drain ends go on in the next run.
  if (!draining_) tracker.forget_all_but(splits_);
  const auto steady = job_.has_wall_clock() ? std::optional(std::chrono::steady_clock::now()) : std::nullopt;
  return tracker.watermark(splits_, {job_.now(), steady});
}

bool Driver::apply_back_pressure() {
  std::deque<PlanNode>& nodes = plan_.nodes();
  for (PlanNode& node : nodes) node.was_paused = std::exchange(node.paused, false);
  for (PlanNode& node : nodes) {
    const bool is_full = node.agenda.full && node.output_watermark != Timestamp::max();
    time_fullness(node, is_full);
    if (!is_full) continue;
    for (PlanNode* feeder : node.feeders) feeder->paused = true;
  }
  return std::any_of(nodes.begin(), nodes.end(), [](const auto& node) { return node.was_paused && !node.paused; });
}

bool Driver::abandon_unwanted() {
  std::deque<PlanNode>& nodes = plan_.nodes();
  const size_t sated = std::count_if(nodes.begin(), nodes.end(), [](const auto& node) { return node.agenda.sated; });
  if (std::exchange(sated_, sated) == sated) return false;
  std::set<const PlanNode*> consumed;
  std::set<const PlanNode*> wanted;
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    const bool is_wanted = wanted.contains(&*node) || !consumed.contains(&*node);
    if (!is_wanted && node->stage) attempt(*node, [&] { node->stage->abandon(); });
    for (const PlanInput& input : node->inputs) {
      consumed.insert(input.producers.begin(), input.producers.end());
      if (is_wanted && !node->agenda.sated) wanted.insert(input.producers.begin(), input.producers.end());
    }
  }
  return true;
}

bool Driver::await_next_step(Timestamp step_began, std::optional<SteadyTime> latest) {
  std::deque<PlanNode>& nodes = plan_.nodes();
  bool busy = abandon_unwanted();
  busy |= apply_back_pressure();
  std::vector<Duration> clock_lags;
  std::optional<SteadyTime> deadline = latest;
  if (checkpointer_ && !draining_) take_earlier(deadline, checkpointer_->deadline());
  Timestamp clock_due = Timestamp::max();
  for (const PlanNode& node : nodes) {
    if (node.paused || node.output_watermark == Timestamp::max()) continue;
    if (node.event_time) {
      take_earlier(deadline, node.event_time->alarm());
      if (const auto lag = node.event_time->clock_lag()) clock_lags.push_back(*lag);
    }
    busy |= node.agenda.busy;
    take_earlier(deadline, node.agenda.alarm);
    take_earlier(deadline, node.bundle_deadline);
    clock_due = std::min(clock_due, node.agenda.processing_time);
    // An event timer that the clock had passed before this step waits for something else.
    for (const Duration lag : clock_lags) {
      if (node.agenda.event_time + lag >= step_began) clock_due = std::min(clock_due, node.agenda.event_time + lag);
    }
  }
  if (clock_due < Window::global().max_timestamp() && job_.has_wall_clock()) {
    const Duration wait = std::clamp(clock_due - job_.now() + Duration(1), Duration(0), kLongestClockSleep);
    take_earlier(deadline, std::chrono::steady_clock::now() + wait);
  }

  if (busy || (latest && *latest <= std::chrono::steady_clock::now())) {
    job_.loop.poll();
  } else {
    job_.loop.sleep(deadline);
  }
  if (job_.is_stopping()) throw Unwind();
  return busy;
}

void Driver::end_bundles() {
  for (PlanNode& node : plan_.nodes()) end_bundles_if_due(node, true);
}

void Driver::abort() noexcept {
  teardown();
  for (PlanNode& node : plan_.nodes()) {
    if (node.stage) node.stage->abort();
  }
}

void Driver::teardown() {
  if (std::exchange(torn_down_, true)) return;
  for (PlanNode& node : plan_.nodes()) {
    for (const auto& op : node.operators) run_guarded(op->context(), [&] { op->teardown(); });
  }
}

}  // namespace millrace
