#pragma once

#include <millrace/connectors/tables/text_properties.hpp>
#include <millrace/connectors/text/file_sink.hpp>
#include <millrace/engine/sql/catalog/table.hpp>

namespace millrace::tables {

/// How the cells of a record are written as a row: its columns, after an `op` if it is updating. Throws GraphError if
/// that name is taken.
Layout output_layout(const sql::Result& result);

/// Applies a transform that writes `records` to a location: exactly there if they are finite and it has an extension,
/// and otherwise to files whose names start with it.
void write_to(const AnyCollection& records, const std::string& location, RecordFormat format,
              std::optional<Duration> roll_interval);

/// The same for rows, in the format that the properties or the name say, or else as CSV.
void write_rows(const sql::Result& result, const std::string& location, const TextProperties& properties);

/// A pattern for the files that such a write may make, the very one that is named included.
std::string shards_of(const std::string& location);

}  // namespace millrace::tables
