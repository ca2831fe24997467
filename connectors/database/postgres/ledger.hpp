#pragma once

#include <millrace/connectors/database/postgres/loader.hpp>
#include <millrace/engine/runtime/stage.hpp>

// How a sink learns whether a transaction was committed, when it never heard the answer. One thread at a time uses
// each of these, and their calls throw as a Connection's do.

namespace millrace::database::pq {

/// An advisory lock that each of a writer's transactions holds. It lets a new session end what an earlier one has left
/// open, which the server may otherwise keep, with its row locks, for hours.
class WriterLock {
 public:
  explicit WriterLock(std::string_view writer);

  /// Begins a transaction that has it.
  void begin(Loader& loader) const;
  /// The same, after which every earlier transaction of the writer is over.
  void seize(Loader& loader) const;
  const std::vector<Parameter>& key() const { return key_; }

 private:
  std::vector<Parameter> key_;
};

/// For a job that takes checkpoints: its row in the marker table. That holds the id of the last block which is
/// committed, and the *claim* of the one run that may commit more. docs/database-output.md has the table's form.
class Marker {
 public:
  Marker(const StageContext& stage, const Target& target, const std::string& marker_table);

  /// For each new session. The first fences the earlier runs. Gives the last block, if there has been one. Throws
  /// Error, and fences none, if the job does not expect that block.
  std::optional<uint64_t> take_over(Loader& loader, FunctionRef<bool(uint64_t)> is_expected);
  /// Begins a transaction that will end with that block.
  void begin(Loader& loader, uint64_t last_block) const;

 private:
  void create_table(Loader& loader) const;
  std::optional<uint64_t> read(Connection& server) const;
  [[noreturn]] void stop_as_fenced() const;
  [[noreturn]] void stop_as_out_of_step() const;

  std::string table_;
  std::string job_id_;
  std::string transform_;
  std::string job_name_;
  std::string target_;
  std::string claim_;
  WriterLock lock_;
  bool has_claimed_ = false;
};

/// For a job that takes none: its one transaction, whose outcome the server remembers.
class SoleTransaction {
 public:
  explicit SoleTransaction(std::string_view job_id);

  /// For each new session: whether it has been committed. Throws Error if that cannot be known.
  bool take_over(Loader& loader);
  void begin(Loader& loader);
  void commit(Loader& loader);
  /// Any thread may call it, and it throws no Error. Returns false at a stop, and true once this transaction
  /// waits for another of its job's. The job commits those last, and the server cannot know that.
  bool await_deadlock(const DatabaseConnection& connection, const std::stop_token& stop) const;

 private:
  WriterLock lock_;
  /// The job's transactions all share it, and are known by it.
  WriterLock job_lock_;
  std::string id_;
  /// Changes when the server restarts or recovers from a crash.
  std::string epoch_;
  bool is_in_doubt_ = false;
};

}  // namespace millrace::database::pq
