#pragma once

#include <millrace/connectors/database/read.hpp>
#include <millrace/engine/base/function_ref.hpp>

#include <stop_token>

// What reading needs of each kind of server.

namespace millrace::database {

/// One read. It never changes, and outlives all that is made for it.
struct ReadPlan {
  DatabaseConnection connection;
  ReadOptions options;
  Description description;
  std::shared_ptr<const Layout> layout;

  const Column& column_of(const Layout::Member& member) const { return description.at(member.name, options.relation); }
  /// A WHERE clause for the read's own condition and a range's, or nothing if both are empty.
  std::string where(const std::string& range = {}) const;
};

/// A state of the database that several sessions can see.
struct Snapshot {
  /// Each lets another session in, for as long as the session that it came from lasts.
  std::vector<std::string> ids;
  /// Which transactions it shows.
  std::string contents;
};

/// Conditions of which each row satisfies exactly one. An empty one is true.
struct Division {
  std::vector<std::string> ranges{""};
  /// Why there is only one, if the user should know.
  std::string note;
};

/// One connection, used by one thread. Its calls wait for the server, and throw DatabaseError or Stopped. After any
/// exception it is destroyed, which cancels its query.
class Session {
 public:
  Session() = default;
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  virtual ~Session() = default;

  struct Entered {
    /// With this session's id.
    Snapshot snapshot;
    /// It sees what the wanted one shows.
    bool is_same = true;
  };
  /// Called first: enters `wanted` if it can, and otherwise a new snapshot. A server that has none stays as it is.
  virtual Entered enter(const Snapshot& /*wanted*/) { return {}; }
  virtual Division divide() = 0;
  /// Gives each row of a range as bytes for a RowDecoder. Equal rows have equal bytes. With `is_repeatable` it pays
  /// what it costs to give them in the same order each time.
  virtual void fetch(const std::string& range, bool is_repeatable, FunctionRef<void(std::string_view)> take) = 0;
};

/// Used by one thread at a time.
class RowDecoder {
 public:
  RowDecoder() = default;
  RowDecoder(const RowDecoder&) = delete;
  RowDecoder& operator=(const RowDecoder&) = delete;
  virtual ~RowDecoder() = default;

  /// Overwrites `slot` from a row, which kPadding readable bytes follow. Throws BadRecord.
  virtual void decode(std::string_view row, void* slot) = 0;
};

std::unique_ptr<Session> open_session(const ReadPlan& plan, const std::stop_token& stop);
std::unique_ptr<RowDecoder> make_decoder(const ReadPlan& plan);

namespace pq {
std::unique_ptr<Session> open_session(const ReadPlan& plan, const std::stop_token& stop);
std::unique_ptr<RowDecoder> make_decoder(const ReadPlan& plan);
}  // namespace pq

namespace trino {
Description describe(const DatabaseConnection& connection, const Relation& relation);
std::unique_ptr<Session> open_session(const ReadPlan& plan, const std::stop_token& stop);
std::unique_ptr<RowDecoder> make_decoder(const ReadPlan& plan);
}  // namespace trino

}  // namespace millrace::database
