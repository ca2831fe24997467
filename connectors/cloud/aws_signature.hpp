#pragma once

#include <millrace/connectors/http/client.hpp>

#include <map>
#include <string>

namespace millrace::cloud {

struct AwsKeys {
  /// Empty for anonymous access.
  std::string id;
  Secret secret;
  Secret session_token;
};

using Query = std::map<std::string, std::string>;

/// NAME=VALUE&..., escaped and in order, as a signature needs it.
std::string to_string(const Query& query);

/// Adds the headers of Signature Version 4, which covers all that the request has. Its URL has a path, and a query
/// only from to_string(). `payload` is the body's SHA-256 in hex, or UNSIGNED-PAYLOAD.
void sign(http::Request& request, const AwsKeys& keys, std::string_view region, std::string_view service,
          std::string_view payload);

}  // namespace millrace::cloud
