#include <millrace/engine/base/interruption.hpp>
#include <millrace/engine/files/file_system.hpp>
#include <millrace/engine/runtime/bad_record_policy.hpp>
#include <millrace/engine/runtime/event_time.hpp>
#include <millrace/engine/runtime/job_services.hpp>
#include <millrace/engine/runtime/node_context.hpp>

#include <algorithm>
#include <bit>

namespace millrace {

namespace {

/// An endless job gives up when a transform rejects this many records on a lane before it has ever accepted that many.
constexpr uint64_t kHopelessAfter = 1000;
constexpr uint64_t kProofOfFit = 10;
constexpr size_t kRejectBytesHeld = size_t{4} << 20;

std::string current_cause() {
  try {
    throw;
  } catch (const std::exception& error) {
    return error.what();
  } catch (...) {
    return "an exception that is not a std::exception";
  }
}

/// Call it in a handler. It throws Unwind if the exception may only mean that the job is stopping.
void pass_on_stop() {
  try {
    throw;
  } catch (const Unwind&) {
    throw;
  } catch (const IoError&) {
    if (InterruptibleScope::token().stop_requested()) throw Unwind();
  } catch (...) {  // NOLINT(bugprone-empty-catch): the caller's handler still has it.
  }
}

size_t parent_row(const Lineage& lineage, size_t row) {
  if (lineage.rows != nullptr) return lineage.first + lineage.rows[row];
  if (lineage.ends.empty()) return lineage.first + row;
  return lineage.first + (std::upper_bound(lineage.ends.begin(), lineage.ends.end(), row) - lineage.ends.begin());
}

std::pair<const RecordOrigin*, size_t> trace(const Batch& batch, size_t row) {
  const Batch* at = &batch;
  for (; at->origin == nullptr && at->lineage.parent != nullptr; at = at->lineage.parent) {
    row = parent_row(at->lineage, row);
  }
  return {at->origin, row};
}

std::string with_place(const std::string& place, const std::string& cause) {
  return place.empty() ? cause : place + ": " + cause;
}

}  // namespace

NodeContext::NodeContext(JobServices& job, Lane& lane, Wiring wiring)
    : job_(&job),
      lane_(&lane),
      wiring_(std::move(wiring)),
      fits_(&job.rejects.fit_of(std::string(wiring_.name))),
      user_{wiring_.name, &job.logger, &job.metrics.add(std::string(wiring_.name))} {}

void NodeContext::flush() {
  for (Outlet& outlet : wiring_.outputs) outlet.flush();
  if (!wiring_.outputs.empty()) note_fit(bad_ + output().sent());
}

Timestamp NodeContext::now() const { return job_->now(); }

void NodeContext::add_backlog(size_t bytes) { job_->backlog.fetch_add(bytes, std::memory_order_relaxed); }

void NodeContext::request_checkpoint() { job_->wants_checkpoint = true; }

void NodeContext::observe_event_times(std::span<const Timestamp> times, Timestamp earliest, Timestamp latest,
                                      Duration max_delay) {
  const Timestamp wall = job_->has_wall_clock() ? now() : Timestamp::max();
  EventTimes& summary = observed_.emplace_back(summarise_event_times(times, earliest, latest, max_delay, wall));
  summary.ticket = lane_->ticket;
  summary.split = lane_->split;
  lane_->event_time = std::min(summary.first, summary.last);
  if (summary.in_future == 0) return;
  static const Counter future_records("millrace", "future_records");
  future_records.inc(static_cast<int64_t>(summary.in_future));
  const uint64_t before = std::exchange(in_future_, in_future_ + summary.in_future);
  if (std::bit_width(before) == std::bit_width(in_future_)) return;
  log::warn("a record is dated {}, which is in the future, and does not move the watermark ({} so far)",
            to_string(latest), in_future_);
}

void NodeContext::admit(const Batch& batch) {
  if (job_->is_stopping()) throw Unwind();
  received_ += batch.size;
}

void NodeContext::note_fit(uint64_t seen) {
  if (seen >= bad_ + kProofOfFit && !fits_->load(std::memory_order_relaxed)) *fits_ = true;
}

void NodeContext::fail_with(const std::string& cause) {
  job_->fail(std::make_exception_ptr(JobError(std::string(wiring_.name), cause)));
  throw Unwind();
}

void NodeContext::fail() {
  pass_on_stop();
  fail_with(current_cause());
}

void NodeContext::recover(const Batch& batch, size_t row, bool undone, std::optional<uint64_t> seen) {
  bool rejectable = false;
  try {
    throw;
  } catch (const BadRecord&) {
    rejectable = true;
  } catch (const std::bad_alloc&) {
    rejectable = false;
  } catch (...) {
    pass_on_stop();
    rejectable = wiring_.dead_letters.has_value();
  }
  const Reject reject = describe(batch, row, current_cause());
  if (!rejectable) fail_with(with_place(reject.origin, reject.reason));
  if (!undone) fail_with(with_place(reject.origin, reject.reason + " (after the record had had effects)"));
  reject_bad(reject, batch.timestamps[row],
             seen.value_or(received_ - std::min<uint64_t>(received_, batch.size) + row + 1));
}

void NodeContext::reject_record(std::string place, std::string_view record, std::string reason) {
  const Reject reject{.transform = std::string(wiring_.name),
                      .reason = std::move(reason),
                      .origin = std::move(place),
                      .record = {std::string(record)}};
  // The good records of the chunk in hand may not have been sent yet.
  const uint64_t good = wiring_.outputs.empty() ? 0 : output().sent();
  try {
    throw BadRecord(reject.reason);
  } catch (const BadRecord&) {
    reject_bad(reject, Timestamp::min(), good + bad_ + 1);
  }
}

void NodeContext::reject_late(const Batch& batch, size_t row, std::string reason) {
  Reject reject = describe(batch, row, std::move(reason));
  reject.late = true;
  deliver(reject, batch.timestamps[row]);
}

Reject NodeContext::describe(const Batch& batch, size_t row, std::string reason) const {
  Reject reject{.transform = std::string(wiring_.name), .reason = std::move(reason)};
  if (const auto [origin, source_row] = trace(batch, row); origin != nullptr) {
    reject.origin = origin->place(source_row);
    reject.record.data = origin->record(source_row);
  }
  Encoder bytes;
  wiring_.input_type->print(batch, row, bytes);
  reject.element = bytes.view();
  bytes.clear();
  wiring_.input_type->encode(batch, row, bytes);
  reject.encoded_element.data = bytes.view();
  return reject;
}

void NodeContext::reject_bad(const Reject& reject, Timestamp timestamp, uint64_t seen) {
  ++bad_;
  if (!wiring_.dead_letters) {
    const std::string cause = with_place(reject.origin, reject.reason);
    if (!rejects_bad_records(job_->options, job_->bounded)) {
      fail_with(cause + " (--onBadRecord=reject sets such records aside and carries on)");
    }
    note_fit(seen);
    if (!job_->options.on_bad_record && bad_ >= kHopelessAfter && !*fits_) {
      fail_with(cause + " (nearly every record is being rejected; --onBadRecord=reject carries on regardless)");
    }
  }
  deliver(reject, timestamp);
}

void NodeContext::deliver(const Reject& reject, Timestamp timestamp) {
  job_->rejects.count(reject);
  if (!wiring_.dead_letters) {
    if (job_->rejects.write(reject, timestamp) < kRejectBytesHeld) return;
    if (job_->checkpointed) {
      job_->rejects.set_aside(job_->segments);
      request_checkpoint();
    } else {
      job_->rejects.flush();
    }
    return;
  }
  // A dead letter is never late itself.
  Outlet& outlet = *wiring_.dead_letters;
  outlet.stamp(std::min(std::max(timestamp, output_watermark()), Window::global().max_timestamp()), Window::global(),
               {});
  outlet.add<Reject>() = reject;
  outlet.flush();
}

}  // namespace millrace
