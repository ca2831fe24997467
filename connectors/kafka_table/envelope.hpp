#pragma once

#include <millrace/connectors/kafka/outgoing.hpp>
#include <millrace/connectors/kafka/read.hpp>
#include <millrace/engine/sql/catalog/table.hpp>

namespace millrace::kafka_table {

/// What a column holds of a message.
enum class Part : uint8_t {
  /// One field of its value.
  field,
  /// All the fields of its value, as a ROW.
  row,
  /// Its value as it is.
  bytes,
  key,
  timestamp,
  topic,
  partition,
  offset,
  headers,
};

/// How a table's columns divide between a message's value and the rest of it.
struct Envelope {
  /// Of declared columns. Throws GraphError for one whose type does not suit its name.
  explicit Envelope(const sql::Columns& declared);

  void add_field(const sql::Column& column);
  /// Adds a column for each part of a message other than its value. Throws GraphError if a name is taken.
  void add_metadata();
  std::optional<size_t> find(Part part) const;
  /// Of the field that a column holds.
  size_t field_at(size_t position) const;

  sql::Columns columns;
  /// One for each column.
  std::vector<Part> parts;
  /// What the format reads and writes. There may be none.
  sql::Columns fields;
};

/// Any part but a field or a row, under a CellStorage. Throws BadRecord.
Cell read_part(Part part, const sql::Column& column, const kafka::Fetched& message);
/// The reverse. NULLs, and the parts that say where a message came from, are passed over.
void write_part(Part part, const sql::Type& type, const Cell& cell, MessageDraft& message);

}  // namespace millrace::kafka_table
