#pragma once

#include <millrace/connectors/kafka/connection.hpp>

namespace millrace {

/// How to reach a schema registry that has Confluent's REST interface. None of it goes into a graph's payload or a
/// checkpoint.
struct SchemaRegistry {
  /// Such as https://registry.example:8081.
  std::string url;
  /// For basic authentication.
  std::string user;
  Secret password;
  Secret bearer_token;
  /// PEM files: the authorities to trust in place of the system's, and this client's own certificate and key.
  std::string ca_file;
  std::string certificate_file;
  std::string key_file;
};

}  // namespace millrace
