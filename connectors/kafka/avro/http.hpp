#pragma once

#include <millrace/connectors/kafka/schema_registry.hpp>

#include <optional>

namespace millrace::avro {

struct Answer {
  /// 0 if none came, and then the body says why.
  long status = 0;
  std::string body;
};

/// One request to a registry: a POST if it has a body. It follows no redirection, and refuses an answer of over 8 MiB.
/// The first call loads libcurl, which would cost every program's start some milliseconds if it were linked.
Answer send_request(const SchemaRegistry& registry, const std::string& path,
                    const std::optional<std::string>& body = std::nullopt);

/// As one segment of a path.
std::string escape(const std::string& text);

}  // namespace millrace::avro
