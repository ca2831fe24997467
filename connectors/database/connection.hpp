#pragma once

#include <millrace/engine/base/error.hpp>
#include <millrace/engine/options/secret.hpp>
#include <millrace/windowing/time.hpp>

#include <map>
#include <string>
#include <string_view>

namespace millrace {

/// A database cannot be reached, or refuses what it was asked.
class DatabaseError : public Error {
 public:
  enum class Cause : uint8_t {
    /// Asking again would get the same answer.
    refused,
    /// No connection was made.
    unreachable,
    /// The connection broke, or the server is busy or restarting. It may have acted on the request.
    interrupted,
  };

  explicit DatabaseError(const std::string& message, Cause cause = Cause::refused, std::string code = {})
      : Error(message), cause_(cause), code_(std::move(code)) {}

  Cause cause() const { return cause_; }
  bool is_transient() const { return cause_ != Cause::refused; }
  /// PostgreSQL's SQLSTATE or Trino's name for the error, if the server gave one.
  const std::string& code() const { return code_; }

 private:
  Cause cause_;
  std::string code_;
};

enum class DatabaseKind : uint8_t { postgresql, trino, presto };

enum class DatabaseTls : uint8_t {
  /// As `verify`, except to a Unix socket or a loopback address without a CA file, where TLS is not asked for.
  automatic,
  /// Checks the server's certificate and name.
  verify,
  /// Encrypts, but trusts whoever answers. Only for PostgreSQL.
  unverified,
  off,
};

/// How to reach a database. None of it goes into a graph's payload or a checkpoint, so a job can resume with another
/// address or password.
struct DatabaseConnection {
  DatabaseKind kind = DatabaseKind::postgresql;
  /// A name, an address, or the folder of PostgreSQL's Unix socket. Without one, PostgreSQL takes PGHOST or its socket.
  std::string host;
  /// 0 is the usual one: 5432 for PostgreSQL, and otherwise 443 with TLS and 8080 without.
  int port = 0;
  std::string user;
  /// Without one, PostgreSQL takes PGPASSWORD or ~/.pgpass, and Trino and Presto take TRINO_PASSWORD.
  Secret password;
  /// PostgreSQL's database; Trino's and Presto's catalog.
  std::string catalog;
  /// Of tables whose names have none.
  std::string schema;
  DatabaseTls tls = DatabaseTls::automatic;
  /// The authorities to trust in place of the system's, in PEM.
  std::string ca_file;
  /// For making one connection.
  Duration timeout = std::chrono::seconds(10);
  /// How many tries in a row may fail for a passing cause, with growing pauses. Twelve take about a minute.
  int attempts = 12;
  /// libpq's keepalives_idle, keepalives_interval, keepalives_count and tcp_user_timeout, by name. Those that are not
  /// here or in PGSERVICE's entry get values by which a server that has vanished is noticed within a minute.
  std::map<std::string, int> tcp;

  /// Reads KIND://[USER[:PASSWORD]@]HOST[:PORT][/CATALOG[/SCHEMA]][?NAME=VALUE&...]. KIND is postgresql, postgres,
  /// trino or presto, perhaps after "jdbc:". The names are those of set(). Throws OptionError, which never quotes the
  /// URL.
  static DatabaseConnection from_url(std::string_view url);

  /// Changes a setting by name, in any letter case and with or without `_` and `-`: host, port, user or username,
  /// password, password_env, password_file, catalog or database or dbname, schema, tls or sslmode or ssl, ca_file or
  /// sslrootcert, timeout or connect_timeout, attempts, and those of `tcp`. Returns false for another name. Throws
  /// Error for a bad value.
  bool set(std::string_view name, std::string_view value);

  DatabaseConnection with_password(Secret secret) const;
  /// These two read the password now, and throw Error if it is not there. A file's last line end is no part of it.
  DatabaseConnection with_password_from_environment(const std::string& variable) const;
  DatabaseConnection with_password_from_file(const std::string& path) const;

  /// `tls`, where `automatic` is left only if the server is on this machine.
  DatabaseTls effective_tls() const;
  /// Such as "PostgreSQL at db.example.com:5432", for messages.
  std::string description() const;
};

}  // namespace millrace
