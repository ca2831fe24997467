#pragma once

#include <millrace/connectors/database/connection.hpp>
#include <millrace/engine/transforms/convert.hpp>

// Writing to a table of PostgreSQL. docs/database-output.md is the manual.

namespace millrace {
namespace database {

struct WriteOptions {
  /// See split_table_name().
  std::string table;
  /// Set for upserts: the fields by which rows are replaced, or none for those of the table's primary key.
  std::optional<std::vector<std::string>> key;
  /// Where a job that takes checkpoints notes what it has committed. By default millrace_commits, beside the table.
  std::string marker_table;
  /// Lets a runner's workers append, although a bundle that is tried again then repeats its rows.
  bool allows_repeats = false;
};

/// Whether the element in a slot deletes the row that has its key. Lanes call it concurrently.
using IsDeletion = std::function<bool(const void* slot)>;

/// For a transform's expand(), which it defines. `layout` describes the slots of `input` as a row, each member of which
/// goes to the column that Description::find() gives. Asks the server for the columns. `is_deletion` may be unset.
void write_rows(const AnyCollection& input, const DatabaseConnection& connection, const WriteOptions& options,
                Layout layout, IsDeletion is_deletion);

}  // namespace database

namespace DatabaseIO {

/// Each setting returns a changed copy. Applying it asks the server for the columns, and throws DatabaseError if the
/// server refuses.
class Write {
 public:
  Write(DatabaseConnection connection, std::string table)
      : connection_(std::move(connection)), options_{.table = std::move(table)} {}

  /// Each element replaces the row that has its key: these fields, or else those of the table's primary key.
  Write upserting(std::vector<std::string> key = {}) const;
  /// An upsert, in which an element whose `field` is true deletes its row. That bool is written to no column.
  Write deleting_if(std::string field) const;
  Write with_marker_table(std::string table) const;
  /// Lets the workers of another runner append. A bundle that is tried again then repeats its rows.
  Write at_least_once(bool enabled = true) const;

  static std::string_view name() { return "DatabaseIO.Write"; }
  template <detail::HasFields T>
  void expand(const PCollection<T>& input) const {
    define(input, detail::LaidOut::of(input));
  }

 private:
  void define(const AnyCollection& input, const detail::LaidOut& elements) const;

  DatabaseConnection connection_;
  database::WriteOptions options_;
  std::string deletion_field_;
};

/// Appends structs or Rows to TABLE or SCHEMA.TABLE, each field to the column of its name.
inline Write write(DatabaseConnection connection, std::string table) {
  return {std::move(connection), std::move(table)};
}

}  // namespace DatabaseIO
}  // namespace millrace
