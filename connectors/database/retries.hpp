#pragma once

#include <millrace/connectors/database/connection.hpp>
#include <millrace/connectors/http/backoff.hpp>

namespace millrace::database {

/// Thrown out of a wait for a server once a stop has been requested.
class Stopped : public Error {
 public:
  Stopped() : Error("the query was cancelled") {}
};

/// The pauses between tries, of which `attempts` may fail in a row.
inline http::Backoff backoff_of(const DatabaseConnection& connection) {
  return http::Backoff({.longest = std::chrono::seconds(15), .attempts = connection.attempts});
}

/// Calls `action`, which is safe to repeat, until it throws no transient DatabaseError. This is for a first contact: a
/// server that is not there is given up within a second, since its address is probably wrong.
template <class Action>
auto with_retries(const DatabaseConnection& connection, Action action, const std::stop_token& stop = {}) {
  constexpr int kUnreachableAttempts = 3;
  int unreachable = 0;
  for (http::Backoff backoff = backoff_of(connection);;) {
    try {
      return action();
    } catch (const DatabaseError& error) {
      if (error.cause() == DatabaseError::Cause::unreachable && ++unreachable == kUnreachableAttempts) throw;
      if (!error.is_transient() || !backoff.wait({}, stop)) throw;
    }
  }
}

}  // namespace millrace::database
