#include <millrace/engine/runtime/driver.hpp>

#include <algorithm>

namespace millrace {

namespace {

/// The wall clock may be set while we sleep, and a timer may be too far off for the steady clock to count.
constexpr Duration kLongestClockSleep = std::chrono::minutes(1);

void take_earlier(std::optional<SteadyTime>& deadline, std::optional<SteadyTime> other) {
  if (other && (!deadline || *other < *deadline)) deadline = other;
}

}  // namespace

bool Driver::run() noexcept {
  try {
    run_to_the_end();
    return true;
  } catch (const Unwind&) {  // NOLINT(bugprone-empty-catch): the reason is on record.
  } catch (...) {
    job_.fail(std::current_exception());
  }
  teardown();
  for (PlanNode& node : plan_.nodes()) {
    if (node.stage) node.stage->abort();
  }
  try {
    job_.rejects.finish();
  } catch (...) {
    job_.fail(std::current_exception());
  }
  return false;
}

void Driver::run_to_the_end() {
  std::deque<PlanNode>& nodes = plan_.nodes();
  for_each_stage(&Stage::start);
  for (;;) {
    const Timestamp began = job_.now();
    for (PlanNode& node : nodes) visit(node);
    job_.rejects.flush();
    if (std::all_of(nodes.begin(), nodes.end(),
                    [](const auto& node) { return node.output_watermark == Timestamp::max(); })) {
      break;
    }
    await_next_step(began);
  }
  teardown();
  job_.rejects.finish();
  for_each_stage(&Stage::prepare);
  // From here on a cancel comes too late: it would leave some outputs committed and others not.
  for (PlanNode& node : nodes) {
    if (node.stage) run_guarded(*node.contexts[0], [&] { node.stage->commit(); });
    if (job_.failure()) throw Unwind();
  }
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

void Driver::drain() { for_each_stage(&Stage::drain); }

void Driver::visit(PlanNode& node) {
  if (node.paused || node.output_watermark == Timestamp::max()) return;
  Timestamp watermark = Timestamp::max();
  for (const PlanInput& input : node.inputs) {
    if (!input.is_side_input) watermark = std::min(watermark, input.watermark());
  }
  end_bundles_if_due(node, watermark > node.input_watermark);
  node.input_watermark = watermark;

  if (node.stage) {
    attempt(node, [&] {
      Step step(job_, node);
      node.stage->run(step);
      node.agenda = node.stage->agenda();
      watermark = std::min(watermark, node.stage->hold());
    });
  } else if (node.event_time && watermark < Timestamp::max()) {
    watermark = event_time_watermark(node);
  }
  // Nothing is ever late in finite input, whatever becomes of its timestamps.
  if (!node.bounded || watermark == Timestamp::max())
    node.output_watermark = std::max(node.output_watermark, watermark);
}

void Driver::end_bundles_if_due(PlanNode& node, bool watermark_moves) {
  const auto is_open = [](const auto& op) { return op->has_open_bundle(); };
  if (std::none_of(node.operators.begin(), node.operators.end(), is_open)) {
    node.bundle_deadline.reset();
    return;
  }
  const SteadyTime now = std::chrono::steady_clock::now();
  if (!node.bundle_deadline) node.bundle_deadline = now + kBundleLinger;
  if (!watermark_moves && now < *node.bundle_deadline) return;

  node.bundle_deadline.reset();
  const auto end_on_lane = [&](size_t lane) {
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
  EventTimeTracker& tracker = *node.event_time;  // NOLINT(bugprone-unchecked-optional-access)
  for (const auto& context : node.contexts) {
    for (const auto& [split, latest] : context->observed_event_times()) tracker.observe(split, latest);
    context->observed_event_times().clear();
  }
  splits_.clear();
  node.list_upstream_splits(splits_);
  return tracker.watermark(splits_, job_.now());
}

bool Driver::apply_back_pressure() {
  std::deque<PlanNode>& nodes = plan_.nodes();
  for (PlanNode& node : nodes) node.was_paused = std::exchange(node.paused, false);
  for (const PlanNode& node : nodes) {
    if (!node.agenda.full || node.output_watermark == Timestamp::max()) continue;
    for (PlanNode* feeder : node.feeders) feeder->paused = true;
  }
  return std::any_of(nodes.begin(), nodes.end(), [](const auto& node) { return node.was_paused && !node.paused; });
}

void Driver::await_next_step(Timestamp step_began) {
  std::deque<PlanNode>& nodes = plan_.nodes();
  bool busy = apply_back_pressure();
  bool watermark_follows_clock = false;
  std::optional<SteadyTime> deadline;
  Timestamp clock_due = Timestamp::max();
  for (const PlanNode& node : nodes) {
    if (node.paused || node.output_watermark == Timestamp::max()) continue;
    watermark_follows_clock |= node.event_time && node.event_time->follows_clock();
    busy |= node.agenda.busy;
    take_earlier(deadline, node.agenda.alarm);
    take_earlier(deadline, node.bundle_deadline);
    clock_due = std::min(clock_due, node.agenda.processing_time);
    // An event timer that the clock had passed before this step waits for something else.
    if (watermark_follows_clock && node.agenda.event_time >= step_began) {
      clock_due = std::min(clock_due, node.agenda.event_time);
    }
  }
  if (clock_due < Window::global().max_timestamp() && job_.has_wall_clock()) {
    const Duration wait = std::clamp(clock_due - job_.now() + Duration(1), Duration(0), kLongestClockSleep);
    take_earlier(deadline, std::chrono::steady_clock::now() + wait);
  }

  if (busy) {
    job_.loop.poll();
  } else {
    job_.loop.sleep(deadline);
  }
  if (job_.is_stopping()) throw Unwind();
}

void Driver::teardown() {
  if (std::exchange(torn_down_, true)) return;
  for (PlanNode& node : plan_.nodes()) {
    for (const auto& op : node.operators) run_guarded(op->context(), [&] { op->teardown(); });
  }
}

}  // namespace millrace
