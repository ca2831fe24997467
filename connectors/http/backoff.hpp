#pragma once

#include <millrace/connectors/http/client.hpp>

#include <chrono>
#include <stop_token>

namespace millrace::http {

struct BackoffPolicy {
  /// Each pause is twice the one before, up to `longest`, and is then cut by a random part of up to half.
  std::chrono::milliseconds first{100};
  std::chrono::milliseconds longest = std::chrono::seconds(32);
  /// The first try counts.
  int attempts = 12;
};

/// The pauses between the tries of one request. Used by one thread.
///
///   Backoff backoff;
///   do response = client.send(request); while (response.is_transient() && backoff.wait(response, request.stop));
class Backoff {
 public:
  explicit Backoff(BackoffPolicy policy = {}) : policy_(policy) {}

  /// Pauses after a try that ended in `failed`, and for at least as long as its Retry-After asks, up to five minutes.
  /// Returns false, without waiting further, if no try is left or a stop is requested.
  bool wait(const Response& failed, const std::stop_token& stop = {});
  /// How many times wait() was called.
  int failures() const { return failures_; }

 private:
  BackoffPolicy policy_;
  int failures_ = 0;
};

/// Sends a request that is safe to repeat until its answer is not transient, or the tries are spent.
Response send_with_retries(const Client& client, const Request& request, BackoffPolicy policy = {});

}  // namespace millrace::http
