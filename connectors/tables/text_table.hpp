#pragma once

#include <millrace/engine/sql/catalog/table.hpp>

// Files as SQL tables. docs/sql-tables.md has the details.

namespace millrace {

/// TYPE text, which also takes every quoted location that no other type claims. It keeps what it has sampled of
/// standard input for the statement that reads it, so use one for all the statements of a process.
sql::TableType text_table_type();

/// What opening a followed table throws while it has no rows to infer its columns from. A later try may succeed.
class NoRowsYet : public GraphError {
 public:
  using GraphError::GraphError;
};

enum class PrintFormat : uint8_t { csv, json_lines };

/// Applies a transform that writes the rows to standard output as they come. CSV has a header. An updating result is a
/// changelog, whose first column is `op`.
void print_result(const sql::Result& result, PrintFormat format);

}  // namespace millrace
