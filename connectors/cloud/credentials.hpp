#pragma once

#include <millrace/connectors/http/backoff.hpp>
#include <millrace/engine/base/environment.hpp>
#include <millrace/engine/base/error.hpp>
#include <millrace/engine/base/function_ref.hpp>

#include <chrono>
#include <optional>
#include <string>

// What Google's and Amazon's chains of credentials have in common.

namespace millrace::cloud {

/// Credentials that cannot be read, or that their issuer refuses. The text holds no secret.
class CredentialsError : public Error {
 public:
  using Error::Error;
};

/// The issuer has answered, and will answer the same again.
class CredentialsRefused : public CredentialsError {
 public:
  using CredentialsError::CredentialsError;
};

/// Whether that environment variable is `true`, in any letter case.
bool is_switched_on(const char* name);
/// Empty if there is no home.
std::string path_in_home(std::string_view name);
/// Nothing if there is no such file. Throws CredentialsError.
std::optional<std::string> read_settings(const std::string& path);

/// With `scheme` unless it has one, and without a final slash.
std::string base_url(std::string address, std::string_view scheme);
/// For a server on this machine or its link, which answers at once or is not there.
http::ClientOptions metadata_client_options();
/// For the servers that issue credentials.
inline constexpr http::BackoffPolicy kIssuerBackoff{.attempts = 7};
/// "HTTP 400: DETAIL", or why no answer came.
std::string describe_failure(const http::Response& response, std::string_view detail = {});

/// Says when credentials that expire are fetched again. Not thread-safe.
class Lease {
 public:
  using Clock = std::chrono::system_clock;

  /// Calls `fetch`, which returns the new credentials' expiry, if the old ones have little time left. While they have
  /// any, a CredentialsError only puts the next try off.
  void renew_if_due(FunctionRef<Clock::time_point()> fetch);
  void end() { due_ = expiry_ = {}; }

 private:
  Clock::time_point due_;
  Clock::time_point expiry_;
};

}  // namespace millrace::cloud
