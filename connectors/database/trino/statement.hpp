#pragma once

#include <millrace/connectors/database/description.hpp>
#include <millrace/connectors/http/client.hpp>
#include <millrace/engine/base/function_ref.hpp>

#include <thread>

namespace millrace::database::trino {

/// Runs statements by the HTTP protocol of Trino or Presto, in UTC. Used by one thread at a time.
class Client {
 public:
  /// It borrows `settings`. Throws DatabaseError if they cannot work.
  Client(const DatabaseConnection& settings, std::stop_token stop);

  /// Gives `take` each row as a JSON array, and returns the columns. A page is asked for only when the one before has
  /// been taken, and again if it does not arrive. Throws DatabaseError, which is transient if it is worth running the
  /// statement anew, or Stopped. Any exception cancels the statement. `take` may wait for any time.
  std::vector<Column> run(const std::string& sql, FunctionRef<void(std::string_view)> take) const;

 private:
  http::Response send(const http::Request& request) const;
  std::jthread keep_alive(const std::string& page_url) const;
  void cancel(const std::string& url) const;

  const DatabaseConnection& settings_;
  std::stop_token stop_;
  std::string origin_;
  http::Headers headers_;
  http::Client client_;
};

}  // namespace millrace::database::trino
