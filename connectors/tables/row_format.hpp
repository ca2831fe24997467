#pragma once

#include <millrace/connectors/tables/text_shape.hpp>
#include <millrace/connectors/text/file_source.hpp>
#include <millrace/engine/schema/layout.hpp>
#include <millrace/engine/sql/catalog/table.hpp>

namespace millrace::tables {

/// The part of a table that a query reads, as the formats see it. It is never moved, since it points into itself.
class WantedRows {
 public:
  WantedRows(const TextShape& shape, const std::vector<sql::Wanted>& wanted, const std::vector<size_t>& not_null);
  WantedRows(const WantedRows&) = delete;
  WantedRows& operator=(const WantedRows&) = delete;

  /// Of a record of the wanted columns, which lacks the members of nested rows that are not wanted.
  const Layout& layout() const { return layout_; }
  const std::vector<size_t>& positions() const { return positions_; }
  /// The rows of guessed columns that are wanted whole, and so must not lose a field that the sample lacked.
  const std::vector<const Layout*>& whole_rows() const { return whole_rows_; }
  /// The record itself is one of them.
  bool is_whole() const { return !whole_rows_.empty() && whole_rows_.back() == &layout_; }

 private:
  void narrow(Layout& row, const std::vector<sql::Wanted>& fields, bool is_guessed);
  void add_whole(const Layout& layout);

  Layout layout_;
  std::vector<size_t> positions_;
  std::vector<const Layout*> whole_rows_;
};

/// How the files at `definition.location` become records of the wanted columns.
FileFormat row_format(const sql::TableDefinition& definition, const TextProperties& properties, const TextShape& shape,
                      const std::vector<sql::Wanted>& wanted);

/// Overwrites a record from padded text, under a CellStorage, or throws BadRecord. Used by one thread at a time.
using ReadMessage = std::function<void(std::string_view text, void* slot)>;
/// The same for records that stand alone, as messages do, in a table of this TYPE. Any thread may call the result.
std::function<ReadMessage()> message_readers(std::string_view type, const sql::TableDefinition& definition,
                                             const TextProperties& properties, TextShape shape,
                                             const std::vector<sql::Wanted>& wanted);

/// For a graph's fingerprint.
std::string describe(const sql::Columns& columns, const std::vector<sql::Wanted>& wanted);

}  // namespace millrace::tables
