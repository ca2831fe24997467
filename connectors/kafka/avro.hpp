#pragma once

#include <millrace/connectors/kafka/message_format.hpp>
#include <millrace/connectors/kafka/schema_registry.hpp>

namespace millrace {

/// For writing. Reading takes each message's schema from the registry.
struct AvroOptions {
  /// The default is TOPIC-value or TOPIC-key.
  std::string subject;
  /// Writes under the subject's latest schema, and registers none. The rest is for a schema that is registered.
  bool use_latest_schema = false;
  std::string record_name = "Record";
  /// The digits after a decimal's point. A value that has more is a bad record.
  int decimal_scale = 9;
};

namespace detail {

AnyMessageFormat avro_messages(const LaidOut& elements, const SchemaRegistry& registry, const AvroOptions& options);
/// Of a string as a batch holds it.
LaidOut laid_out_view();

}  // namespace detail

namespace KafkaFormat {

/// Avro's binary encoding, behind a zero byte and the id of its schema in a registry.
template <Element T>
MessageFormat<T> avro(const SchemaRegistry& registry, const AvroOptions& options = {}) {
  if constexpr (std::same_as<T, std::string>) {
    return {detail::avro_messages(detail::laid_out_view(), registry, options)};
  } else {
    return {detail::avro_messages(detail::LaidOut::of<T>(), registry, options)};
  }
}
MessageFormat<Row> avro(const Schema& schema, const SchemaRegistry& registry, const AvroOptions& options = {});

}  // namespace KafkaFormat
}  // namespace millrace
