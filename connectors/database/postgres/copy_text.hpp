#pragma once

#include <millrace/connectors/database/description.hpp>
#include <millrace/connectors/database/write.hpp>

// Output waits as lines of COPY's text format, and checkpoints hold it so. A line has a field for each of the target's
// columns. That of an upsert begins with one more, `t` if it deletes its key and otherwise `f`.

namespace millrace::database::pq {

/// The table that a sink writes to.
struct Target {
  DatabaseConnection connection;
  std::string table;
  /// Those that are written, the key's first.
  std::vector<Column> columns;
  /// 0 for appends.
  size_t key_size = 0;

  /// All that the meaning of a line depends on.
  std::string shape() const;
};

/// Any thread may use it.
class CopyText {
 public:
  /// How a scalar, or any value that becomes JSON, is written.
  enum class Form : uint8_t { plain, moment, interval, text, bytea, json };

  /// The layout has a member for each of the target's columns. Throws Error if one does not fit.
  CopyText(Layout layout, size_t slot_size, const Target& target, IsDeletion is_deletion);

  /// Appends the line of a row, or hands the row to NodeContext::recover().
  void write(const Batch& batch, size_t row, NodeContext& context, Encoder& out) const;

 private:
  struct Field {
    Form form;
    /// Of the arrays around the values that have that form.
    int dimensions;
  };

  void write_line(const void* slot, Encoder& out) const;

  Layout layout_;
  size_t slot_size_;
  std::vector<Field> fields_;
  size_t key_size_;
  IsDeletion is_deletion_;
};

/// The fields of an upsert's line that are its key.
std::string_view key_of(std::string_view line, const Target& target);
/// A line for people: a JSON object of each column's text.
std::string show_line(std::string_view line, const Target& target);

}  // namespace millrace::database::pq
