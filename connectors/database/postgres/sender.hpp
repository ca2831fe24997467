#pragma once

#include <millrace/connectors/database/postgres/ledger.hpp>
#include <millrace/connectors/http/backoff.hpp>
#include <millrace/connectors/text/spool.hpp>

#include <condition_variable>
#include <set>
#include <thread>

namespace millrace::database::pq {

/// A thread that loads a spool's released blocks into a table, and removes them once they are committed.
///
/// With checkpoints, a transaction takes all that are released, and moves the job's marker. Without, one transaction
/// takes them as they come and waits for commit(). After a lost connection, a new session ends what the old one left,
/// learns what was committed, and sends the rest. What that cannot mend fails the job.
class Sender {
 public:
  /// It borrows the target and the spool, whose blocks it leaves alone until allow_sending().
  Sender(const StageContext& stage, const Target& target, const std::string& marker_table, Spool& spool);
  Sender(const Sender&) = delete;
  Sender& operator=(const Sender&) = delete;
  /// Rolls back what is not committed.
  ~Sender() = default;

  // Any thread may call these. Those that wait return false if the job stops first.

  /// Waits until the table is checked, and the spool has lost the blocks that an earlier run committed.
  bool await_start();
  void allow_sending();
  void notice_release();
  /// Of the released blocks.
  size_t unsent_bytes() const;
  /// No more will be released. Waits until all is committed, or without checkpoints until only commit() is lacking.
  bool finish();
  bool commit();

 private:
  /// What the stage has allowed, and how far the thread has got.
  enum class Phase : uint8_t { none, started, sending, finished, committed };

  void run(const std::stop_token& stop);
  void connect(const std::stop_token& stop);
  bool recover(const DatabaseError& error, const std::stop_token& stop);
  /// Each returns whether there was anything to do.
  bool send_checkpoints(Phase allowed);
  bool send_sole_transaction(Phase allowed);
  std::jthread watch_for_deadlock() const;
  void send_batch(uint64_t end);
  void set_aside(const Loader::Refusal& refusal, const std::string& name);
  void allow(Phase phase);
  void reach(Phase phase);
  bool await(Phase phase);

  const StageContext stage_;
  const std::string name_;
  const Target& target_;
  Spool& spool_;
  const std::function<void()> wake_driver_;
  const bool rejects_rows_;
  /// Set if the job takes checkpoints.
  std::optional<Marker> marker_;
  SoleTransaction sole_;

  std::optional<Loader> loader_;
  std::optional<http::Backoff> backoff_;
  /// The position of the next block to send, and the furthest that it has been.
  uint64_t next_ = 0;
  uint64_t furthest_ = 0;
  /// Of the blocks that the sole transaction has.
  std::atomic<size_t> sent_bytes_ = 0;
  /// The rejects of blocks that are not committed, which another try must not count again.
  std::set<std::string> set_aside_;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  bool has_news_ = false;
  Phase allowed_ = Phase::started;
  Phase reached_ = Phase::none;
  std::jthread thread_;
};

}  // namespace millrace::database::pq
