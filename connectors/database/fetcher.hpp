#pragma once

#include <millrace/connectors/database/progress.hpp>
#include <millrace/engine/base/log.hpp>

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

namespace millrace::database {

/// Consecutive rows of one range.
struct Chunk {
  size_t range = 0;
  /// The range's, after these rows.
  Position position;
  bool is_last = false;
  Encoder bytes;
  /// Where each row ends.
  std::vector<size_t> ends;
};

/// Reads the ranges that are not done, on threads of its own, into a queue of a few megabytes. Thread-safe.
///
/// No row is queued twice. A range that was cut short is run again, and goes on once its Position has been met again.
/// All sessions share a snapshot, which lasts while any of them does. If it is lost and the database has moved on,
/// every range that was begun must give its old rows in the new snapshot before any new row is queued. Otherwise it
/// fails.
class Fetcher {
 public:
  struct Settings {
    size_t connections = 1;
    /// See Session::fetch.
    bool is_repeatable = false;
    /// Called from any thread, after take() gave nothing, when there is much to take or an end.
    std::function<void()> wake;
  };

  /// It borrows the plan.
  Fetcher(const ReadPlan& plan, Progress progress, Settings settings);
  Fetcher(const Fetcher&) = delete;
  Fetcher& operator=(const Fetcher&) = delete;
  /// Cancels the queries.
  ~Fetcher();

  /// Null if nothing is queued. Throws what ended the read, and logs what the threads have to say.
  std::unique_ptr<Chunk> take();
  void recycle(std::unique_ptr<Chunk> chunk);
  /// Whether every row has been taken.
  bool is_finished() const;
  /// As of what has been taken.
  Progress progress() const;

 private:
  /// The sessions in one snapshot, and their work.
  struct Round {
    std::string contents;
    /// For each thread, its session's ids, if it has a session.
    std::vector<std::optional<std::vector<std::string>>> sessions;
    std::deque<size_t> to_prove;
    std::deque<size_t> to_read;
    /// Those that a thread has claimed count too.
    size_t proofs_left = 0;
  };
  struct Task {
    size_t range;
    bool is_proof;
  };

  void guarded(FunctionRef<void()> action);
  void run_rounds();
  void run_round();
  void plan_round(const Session::Entered& entered);
  void work(size_t thread, std::unique_ptr<Session> session);
  std::unique_ptr<Session> join_round(size_t thread);
  std::optional<Task> claim();
  bool abandon(size_t thread, const std::optional<Task>& task, const DatabaseError& error);
  void fetch(Session& session, const Task& task);
  std::unique_ptr<Chunk> empty_chunk();
  void push(std::unique_ptr<Chunk> chunk);
  uint64_t steps() const;
  [[noreturn]] void fail_to_resume() const;

  const ReadPlan& plan_;
  const Settings settings_;
  std::stop_source stop_;

  mutable std::mutex mutex_;
  std::condition_variable_any has_room_;
  std::condition_variable_any has_work_;
  Progress taken_;
  /// The same ranges, as of what has been queued.
  std::vector<Range> queued_;
  size_t ranges_left_ = 0;
  /// Chunks queued and proofs given.
  uint64_t steps_ = 0;
  Round round_;
  std::deque<std::unique_ptr<Chunk>> queue_;
  size_t queued_bytes_ = 0;
  std::vector<std::unique_ptr<Chunk>> spare_;
  bool is_awaited_ = false;
  std::vector<std::pair<LogLevel, std::string>> notes_;
  std::string last_fault_;
  std::exception_ptr failure_;

  std::thread thread_;
};

}  // namespace millrace::database
