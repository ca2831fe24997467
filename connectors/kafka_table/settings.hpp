#pragma once

#include <millrace/connectors/kafka/avro.hpp>
#include <millrace/connectors/kafka/read_options.hpp>
#include <millrace/connectors/tables/text_properties.hpp>
#include <millrace/engine/sql/catalog/table.hpp>

namespace millrace::kafka_table {

inline constexpr std::string_view kScheme = "kafka://";

/// What a table's LOCATION and TBLPROPERTIES say. Only `location` and `format_properties` may be shown or stored.
struct Settings {
  /// Throws GraphError, or IoError for a properties file.
  explicit Settings(const sql::TableDefinition& definition);

  /// With commas between.
  std::string topic_names() const;

  /// HOST:PORT/TOPIC
  std::string location;
  /// It has an end unless the table is endless.
  KafkaReadOptions read;
  tables::TextProperties text;
  /// Those that went into `text`, as they were written.
  std::string format_properties;
  /// It is there if the format is Avro.
  std::optional<SchemaRegistry> registry;
  AvroOptions avro;
  std::optional<tables::Format> key_format;
  /// Inferred columns are followed by those of the message itself.
  bool has_metadata = false;
  std::optional<bool> is_at_least_once;
};

}  // namespace millrace::kafka_table
