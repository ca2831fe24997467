#include <millrace/connectors/database/postgres/sender.hpp>
#include <millrace/connectors/database/retries.hpp>
#include <millrace/engine/base/wording.hpp>
#include <millrace/engine/runtime/bad_record_policy.hpp>
#include <millrace/engine/runtime/job_services.hpp>

#include <fmt/format.h>

namespace millrace::database::pq {
namespace {

using namespace std::chrono_literals;

/// Besides what passes for any session: a server that is out of disk or memory, or is a standby until it is promoted.
bool may_pass(const DatabaseError& error) {
  return error.is_transient() || error.code().starts_with("53") || error.code() == "25006";
}

}  // namespace

Sender::Sender(const StageContext& stage, const Target& target, const std::string& marker_table, Spool& spool)
    : stage_(stage),
      name_(stage.on_lane(0).user().transform),
      target_(target),
      spool_(spool),
      wake_driver_(stage.loop().make_waker([] {})),
      rejects_rows_(rejects_bad_records(stage.options(), stage.job().bounded)),
      marker_(stage.is_checkpointed() ? std::optional(Marker(stage, target, marker_table)) : std::nullopt),
      sole_(stage.job_id()),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

bool Sender::await_start() { return await(Phase::started); }
void Sender::allow_sending() { allow(Phase::sending); }
void Sender::notice_release() { allow(Phase::none); }

size_t Sender::unsent_bytes() const {
  const size_t released = spool_.released().bytes;
  return released - std::min(released, sent_bytes_.load());
}

bool Sender::finish() {
  allow(Phase::finished);
  return await(Phase::finished);
}

bool Sender::commit() {
  allow(Phase::committed);
  return await(Phase::committed);
}

void Sender::allow(Phase phase) {
  const std::lock_guard lock(mutex_);
  allowed_ = std::max(allowed_, phase);
  has_news_ = true;
  changed_.notify_all();
}

void Sender::reach(Phase phase) {
  const std::lock_guard lock(mutex_);
  reached_ = std::max(reached_, phase);
  changed_.notify_all();
}

bool Sender::await(Phase phase) {
  std::unique_lock lock(mutex_);
  while (reached_ < phase) {
    // Nothing announces that a job is cancelled.
    if (stage_.job().is_stopping()) return false;
    changed_.wait_for(lock, 50ms);
  }
  return true;
}

void Sender::run(const std::stop_token& stop) {
  try {
    with_retries(target_.connection, [&] { connect(stop); }, stop);
    reach(Phase::started);
    for (std::unique_lock lock(mutex_); reached_ < Phase::committed; lock.lock()) {
      if (!changed_.wait(lock, stop, [&] { return has_news_ && allowed_ >= Phase::sending; })) break;
      has_news_ = false;
      const Phase allowed = allowed_;
      lock.unlock();
      try {
        if (!loader_) connect(stop);
        if (marker_ ? send_checkpoints(allowed) : send_sole_transaction(allowed)) notice_release();
      } catch (const DatabaseError& error) {
        if (!recover(error, stop)) throw;
        notice_release();
      }
      if (stop.stop_requested()) break;
    }
  } catch (const std::exception& error) {
    if (!stop.stop_requested()) stage_.job().fail(std::make_exception_ptr(JobError(name_, error.what())));
    wake_driver_();
  }
  loader_.reset();
}

void Sender::connect(const std::stop_token& stop) {
  loader_.emplace(target_, stop);
  // Before the claim, so that a job that cannot work does not fence one that does. Only this thread writes `reached_`.
  if (reached_ == Phase::none) loader_->check();
  if (marker_) {
    const auto is_expected = [&](uint64_t block) { return spool_.agrees_with(block); };
    spool_.remove_through(marker_->take_over(*loader_, is_expected).value_or(0));
  } else if (sole_.take_over(*loader_)) {
    spool_.remove(spool_.end());
  }
  next_ = spool_.begin();
  sent_bytes_ = 0;
  wake_driver_();
}

bool Sender::recover(const DatabaseError& error, const std::stop_token& stop) {
  if (!may_pass(error)) return false;
  loader_.reset();
  if (!backoff_) {
    DatabaseConnection settings = target_.connection;
    if (!stage_.job().bounded) settings.attempts = INT32_MAX;
    backoff_ = backoff_of(settings);
  }
  stage_.job().logger.write(LogLevel::warn, name_, fmt::format("{}; trying again", error.what()));
  return backoff_->wait({}, stop);
}

bool Sender::send_checkpoints(Phase allowed) {
  const uint64_t end = spool_.begin() + spool_.released().blocks;
  if (next_ == end) {
    backoff_.reset();
    if (allowed >= Phase::finished) reach(allowed);
    return false;
  }
  marker_->begin(*loader_, spool_.at(end - 1)->id);
  loader_->check_constraints();
  while (next_ < end) send_batch(end);
  loader_->server().execute("COMMIT");
  spool_.remove(end);
  set_aside_.clear();
  backoff_.reset();
  wake_driver_();
  return true;
}

bool Sender::send_sole_transaction(Phase allowed) {
  const uint64_t end = spool_.begin() + spool_.released().blocks;
  const bool is_open = next_ > spool_.begin();
  const std::jthread watcher = watch_for_deadlock();
  if (next_ < end) {
    if (!is_open) sole_.begin(*loader_);
    if (!is_open && rejects_rows_) loader_->check_constraints();
    send_batch(end);
    if (next_ > furthest_) backoff_.reset();
    furthest_ = std::max(furthest_, next_);
    wake_driver_();
    return true;
  }
  if (allowed < Phase::finished) return false;
  if (is_open) allowed == Phase::finished ? loader_->check_constraints() : sole_.commit(*loader_);
  reach(allowed);
  return false;
}

std::jthread Sender::watch_for_deadlock() const {
  return std::jthread([this](const std::stop_token& stop) {
    if (!sole_.await_deadlock(target_.connection, stop)) return;
    const std::string cause = fmt::format(
        "the write to table {} waits for a row that another write of this job has changed, and a finite job commits "
        "only at its end; flatten their inputs into one write",
        printable(target_.table));
    stage_.job().fail(std::make_exception_ptr(JobError(name_, cause)));
    wake_driver_();
  });
}

void Sender::send_batch(uint64_t end) {
  std::vector<std::shared_ptr<const Encoder>> held;
  std::vector<std::string_view> pieces;
  size_t size = 0;
  while (next_ + pieces.size() < end && size < Loader::kBatchSize) {
    held.push_back(spool_.at(next_ + pieces.size())->records->read());
    size += pieces.emplace_back(held.back()->view()).size();
  }
  loader_->load(pieces, [&](const Loader::Refusal& refusal) {
    for (size_t at = 0; at < pieces.size(); ++at) {
      const uintptr_t offset =
          std::bit_cast<uintptr_t>(refusal.line.data()) - std::bit_cast<uintptr_t>(pieces[at].data());
      if (offset < pieces[at].size())
        set_aside(refusal, fmt::format("postgresql-{:016x}-{}", spool_.at(next_ + at)->id, offset));
    }
  });
  next_ += pieces.size();
  if (!marker_) sent_bytes_ += size;
}

void Sender::set_aside(const Loader::Refusal& refusal, const std::string& name) {
  if (!rejects_rows_ || (!refusal.blames_row && !stage_.options().on_bad_record))
    throw Error(refusal.reason + " (--onBadRecord=reject sets such records aside and carries on)");
  if (!set_aside_.insert(name).second) return;
  const Reject reject{.transform = name_, .reason = refusal.reason, .element = show_line(refusal.line, target_)};
  RejectLog& rejects = stage_.job().rejects;
  if (marker_) {
    rejects.write_alone(reject, name);
  } else {
    rejects.write(reject, Timestamp::min());
    rejects.flush();
  }
  rejects.count(reject);
}

}  // namespace millrace::database::pq
