#pragma once

#include <millrace/connectors/database/connection.hpp>
#include <millrace/engine/base/function_ref.hpp>

#include <memory>
#include <optional>
#include <stop_token>
#include <vector>

struct pg_conn;
struct pg_result;

// libpq, which is loaded by the first connection.

namespace millrace::database::pq {

enum class Format : uint8_t { text, binary };

/// The value of $1, $2 and so on. Its type is what the statement makes of it.
struct Parameter {
  // NOLINTBEGIN(google-explicit-constructor)
  Parameter(std::nullopt_t) {}
  Parameter(std::string value, Format its_format = Format::text) : bytes(std::move(value)), format(its_format) {}
  Parameter(const char* text) : bytes(text) {}
  // NOLINTEND(google-explicit-constructor)

  std::optional<std::string> bytes;
  Format format = Format::text;
};

/// What a statement gave. The views last as long as it does.
class Result {
 public:
  struct ColumnInfo {
    std::string_view name;
    uint32_t type = 0;
    int modifier = -1;
    /// The table and its column that this is a plain copy of, or 0.
    uint32_t table = 0;
    int table_column = 0;
  };

  size_t rows() const;
  size_t columns() const;
  ColumnInfo column(size_t position) const;
  /// Nothing for NULL.
  std::optional<std::string_view> get(size_t row, size_t position) const;
  /// Empty for NULL.
  std::string text(size_t row, size_t position) const { return std::string(get(row, position).value_or("")); }
  /// Of a value in text format. NULL is 0.
  int64_t integer(size_t row, size_t position) const;
  /// How many rows the statement changed or copied.
  uint64_t affected_rows() const;

 private:
  friend class Connection;
  struct Clear {
    void operator()(pg_result* result) const;
  };
  explicit Result(pg_result* result) : result_(result) {}

  std::unique_ptr<pg_result, Clear> result_;
};

/// One session, used by one thread at a time. Its text is UTF-8, its time zone UTC and its date style ISO, and names
/// are looked up first in the connection's schema.
///
/// Every call waits for the server, and throws DatabaseError, or Stopped soon after a stop is requested. After a
/// transient error, a stop or an exception from a callback it can only be destroyed. That cancels a statement that is
/// still running, and rolls back an open transaction.
class Connection {
 public:
  /// Tries once: see retries.hpp.
  explicit Connection(const DatabaseConnection& settings, std::stop_token stop = {});
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  /// One statement.
  Result execute(const std::string& sql, const std::vector<Parameter>& parameters = {}, Format results = Format::text);
  /// Several statements with semicolons between them, in one round trip. Gives the result of the last.
  Result execute_script(const std::string& sql);

  /// Runs a COPY ... TO STDOUT. `take` gets each message, which is one row; the first also has the format's header.
  void copy_out(const std::string& sql, FunctionRef<void(std::string_view)> take);

  /// A COPY ... FROM STDIN, whose bytes may be cut anywhere. end_copy_in() gives the number of rows.
  void begin_copy_in(const std::string& sql);
  void put(std::string_view bytes);
  uint64_t end_copy_in();

  /// Such as 150004.
  int server_version() const;

 private:
  struct Waiter;
  struct Finish {
    void operator()(pg_conn* connection) const;
  };

  void connect(const DatabaseConnection& settings);
  void send(const std::string& sql, const std::vector<Parameter>& parameters, Format results);
  void flush();
  void receive();
  Result next_result();
  Result last_result(std::optional<Result> first = std::nullopt);
  void begin_copy(const std::string& sql, int expected_status);
  [[noreturn]] void fail_to_connect(const DatabaseConnection& settings) const;
  [[noreturn]] void fail(const Result* result = nullptr) const;

  std::string description_;
  std::unique_ptr<Waiter> waiter_;
  std::unique_ptr<pg_conn, Finish> connection_;
};

}  // namespace millrace::database::pq
