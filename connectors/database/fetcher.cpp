#include <millrace/connectors/database/fetcher.hpp>
#include <millrace/connectors/database/retries.hpp>

#include <algorithm>

namespace millrace::database {
namespace {

constexpr size_t kChunkBytes = size_t{128} << 10;
constexpr size_t kQueueBytes = size_t{4} << 20;

size_t count_unread(const std::vector<Range>& ranges) {
  return static_cast<size_t>(std::ranges::count(ranges, false, &Range::is_done));
}

}  // namespace

Fetcher::Fetcher(const ReadPlan& plan, Progress progress, Settings settings)
    : plan_(plan),
      settings_(std::move(settings)),
      taken_(std::move(progress)),
      queued_(taken_.ranges),
      ranges_left_(count_unread(queued_)) {
  if (!is_finished()) thread_ = std::thread([this] { guarded([this] { run_rounds(); }); });
}

Fetcher::~Fetcher() {
  stop_.request_stop();
  if (thread_.joinable()) thread_.join();
}

std::unique_ptr<Chunk> Fetcher::take() {
  const std::lock_guard lock(mutex_);
  for (const auto& [level, text] : std::exchange(notes_, {})) log::write(level, "{}", fmt::make_format_args(text));
  if (failure_) std::rethrow_exception(failure_);
  is_awaited_ = queue_.empty();
  if (queue_.empty()) return nullptr;
  std::unique_ptr<Chunk> chunk = std::move(queue_.front());
  queue_.pop_front();
  queued_bytes_ -= chunk->bytes.size();
  if (queued_bytes_ < kQueueBytes / 2) has_room_.notify_all();
  taken_.ranges[chunk->range].position = chunk->position;
  taken_.ranges[chunk->range].is_done = chunk->is_last;
  return chunk;
}

void Fetcher::recycle(std::unique_ptr<Chunk> chunk) {
  // One that has held a huge row gives its memory back.
  if (chunk->bytes.size() > 2 * kChunkBytes) return;
  chunk->bytes.clear();
  chunk->ends.clear();
  const std::lock_guard lock(mutex_);
  spare_.push_back(std::move(chunk));
}

bool Fetcher::is_finished() const {
  const std::lock_guard lock(mutex_);
  return !queued_.empty() && ranges_left_ == 0 && queue_.empty();
}

Progress Fetcher::progress() const {
  const std::lock_guard lock(mutex_);
  return taken_;
}

uint64_t Fetcher::steps() const {
  const std::lock_guard lock(mutex_);
  return steps_;
}

/// All of a thread's work. What goes wrong after a stop is of no interest.
void Fetcher::guarded(FunctionRef<void()> action) {
  try {
    action();
  } catch (...) {
    if (!stop_.request_stop()) return;
    const std::lock_guard lock(mutex_);
    failure_ = std::current_exception();
    settings_.wake();
  }
}

void Fetcher::run_rounds() {
  for (http::Backoff backoff = backoff_of(plan_.connection);;) {
    const uint64_t steps_before = steps();
    try {
      run_round();
    } catch (const DatabaseError& error) {
      if (!error.is_transient()) throw;
      abandon(0, std::nullopt, error);
    }
    if (steps() != steps_before) backoff = backoff_of(plan_.connection);
    if (backoff.wait({}, stop_.get_token())) continue;
    if (stop_.stop_requested()) return;
    throw DatabaseError(last_fault_);
  }
}

/// Returns when all is queued, or no session is left.
void Fetcher::run_round() {
  std::unique_ptr<Session> session = open_session(plan_, stop_.get_token());
  const Session::Entered entered = session->enter(progress().snapshot);
  if (queued_.empty()) {
    const Division division = session->divide();
    const std::lock_guard lock(mutex_);
    if (!division.note.empty()) notes_.emplace_back(LogLevel::info, division.note);
    notes_.emplace_back(LogLevel::debug, fmt::format("reading {} ranges", division.ranges.size()));
    taken_.divide(division);
    queued_ = taken_.ranges;
    ranges_left_ = queued_.size();
  }
  plan_round(entered);
  std::vector<std::jthread> others;
  guarded([&] {
    for (size_t thread = 1; thread < round_.sessions.size(); ++thread)
      others.emplace_back([this, thread] { guarded([&] { work(thread, nullptr); }); });
    work(0, std::move(session));
  });
}

void Fetcher::plan_round(const Session::Entered& entered) {
  if (!entered.is_same && taken_.is_part) {
    throw DatabaseError(fmt::format(
        "the snapshot that the splits of {} share is gone, and the database has changed since. The process that "
        "submitted the job holds it, and must stay connected until the read ends",
        plan_.options.relation.description()));
  }
  const std::lock_guard lock(mutex_);
  round_ = {.contents = entered.snapshot.contents};
  for (size_t range = 0; range < queued_.size(); ++range) {
    const bool is_begun = queued_[range].is_done || queued_[range].position.rows > 0;
    // A lone range is proved as it is read on.
    if (is_begun && !entered.is_same && queued_.size() > 1) round_.to_prove.push_back(range);
    if (!queued_[range].is_done) round_.to_read.push_back(range);
  }
  round_.proofs_left = round_.to_prove.size();
  round_.sessions.resize(std::min(settings_.connections, std::max(ranges_left_, round_.proofs_left)));
  round_.sessions[0] = entered.snapshot.ids;
  if (round_.proofs_left > 0) {
    notes_.emplace_back(LogLevel::warn, "the snapshot is gone; checking that the rows read so far have not changed");
  } else if (!entered.is_same) {
    taken_.snapshot = {.contents = round_.contents};
  }
}

void Fetcher::work(size_t thread, std::unique_ptr<Session> session) {
  for (http::Backoff backoff = backoff_of(plan_.connection);;) {
    const uint64_t steps_before = steps();
    std::optional<Task> task;
    try {
      if (!session) session = join_round(thread);
      if (!session) return;
      // A thread without work waits here, and so keeps the snapshot alive for the others.
      while ((task = claim())) fetch(*session, *task);
      return;
    } catch (const DatabaseError& error) {
      if (!error.is_transient()) throw;
      session.reset();
      if (!abandon(thread, task, error)) return;
      if (task && steps() != steps_before) backoff = backoff_of(plan_.connection);
      if (backoff.wait({}, stop_.get_token())) continue;
      // The others can do without a session that the server has no room for.
      if (task) throw;
      return;
    }
  }
}

/// Null if the round's snapshot is gone.
std::unique_ptr<Session> Fetcher::join_round(size_t thread) {
  std::unique_ptr<Session> session = open_session(plan_, stop_.get_token());
  std::unique_lock lock(mutex_);
  Snapshot wanted{.contents = round_.contents};
  for (const auto& ids : round_.sessions) {
    if (ids) wanted.ids.insert(wanted.ids.end(), ids->begin(), ids->end());
  }
  lock.unlock();
  Session::Entered entered = session->enter(wanted);
  if (!entered.is_same) return nullptr;
  lock.lock();
  round_.sessions[thread] = std::move(entered.snapshot.ids);
  return session;
}

std::optional<Fetcher::Task> Fetcher::claim() {
  std::unique_lock lock(mutex_);
  const auto due = [&]() -> std::deque<size_t>& { return round_.proofs_left > 0 ? round_.to_prove : round_.to_read; };
  has_work_.wait(lock, stop_.get_token(), [&] { return !due().empty(); });
  if (stop_.stop_requested()) return std::nullopt;
  const Task task{due().front(), round_.proofs_left > 0};
  due().pop_front();
  return task;
}

/// After a passing fault. Returns whether the round still has a session.
bool Fetcher::abandon(size_t thread, const std::optional<Task>& task, const DatabaseError& error) {
  const std::lock_guard lock(mutex_);
  if (last_fault_ != error.what()) notes_.emplace_back(LogLevel::warn, fmt::format("trying again: {}", error.what()));
  last_fault_ = error.what();
  if (task) (task->is_proof ? round_.to_prove : round_.to_read).push_front(task->range);
  has_work_.notify_all();
  if (thread < round_.sessions.size()) round_.sessions[thread].reset();
  return std::ranges::any_of(round_.sessions, [](const auto& ids) { return ids.has_value(); });
}

void Fetcher::fetch(Session& session, const Task& task) {
  // Only the thread that has claimed a range changes it.
  const Range known = queued_[task.range];
  Position seen;
  std::unique_ptr<Chunk> chunk = empty_chunk();
  const auto pass_on = [&](bool is_last) {
    chunk->range = task.range;
    chunk->position = seen;
    chunk->is_last = is_last;
    push(std::exchange(chunk, empty_chunk()));
  };
  session.fetch(known.condition, settings_.is_repeatable, [&](std::string_view row) {
    seen.advance(row);
    if (seen.rows <= known.position.rows || task.is_proof) {
      const bool must_match = seen.rows == known.position.rows || (known.is_done && seen.rows > known.position.rows);
      if (must_match && seen != known.position) fail_to_resume();
      return;
    }
    chunk->bytes.raw(row);
    chunk->ends.push_back(chunk->bytes.size());
    if (chunk->bytes.size() >= kChunkBytes) pass_on(false);
  });
  if (seen.rows < known.position.rows) fail_to_resume();
  if (!task.is_proof) pass_on(true);
  recycle(std::move(chunk));
  if (!task.is_proof) return;
  const std::lock_guard lock(mutex_);
  ++steps_;
  if (--round_.proofs_left > 0) return;
  taken_.snapshot = {.contents = round_.contents};
  has_work_.notify_all();
}

std::unique_ptr<Chunk> Fetcher::empty_chunk() {
  const std::lock_guard lock(mutex_);
  if (spare_.empty()) return std::make_unique<Chunk>();
  std::unique_ptr<Chunk> chunk = std::move(spare_.back());
  spare_.pop_back();
  return chunk;
}

void Fetcher::push(std::unique_ptr<Chunk> chunk) {
  std::unique_lock lock(mutex_);
  if (!has_room_.wait(lock, stop_.get_token(), [&] { return queued_bytes_ < kQueueBytes; })) throw Stopped();
  queued_[chunk->range].position = chunk->position;
  queued_[chunk->range].is_done = chunk->is_last;
  const bool is_end = chunk->is_last && --ranges_left_ == 0;
  ++steps_;
  queued_bytes_ += chunk->bytes.size();
  queue_.push_back(std::move(chunk));
  // A step costs the same however little there is to do.
  if ((is_end || queued_bytes_ >= kQueueBytes / 2) && std::exchange(is_awaited_, false)) settings_.wake();
  lock.unlock();
  if (is_end) stop_.request_stop();
}

void Fetcher::fail_to_resume() const {
  throw DatabaseError(fmt::format(
      "the read of {} was interrupted, and cannot go on without losing or repeating rows: those read so far have "
      "changed since, or now come in another order. Run the job again{}",
      plan_.options.relation.description(), settings_.is_repeatable ? " with --reset" : ""));
}

}  // namespace millrace::database
