#pragma once

#include <millrace/connectors/formats/log_time.hpp>
#include <millrace/engine/base/function_ref.hpp>

#include <span>

// The layer between a log's syntax and its elements: a Splitter finds the text of each column, and a ColumnWriter
// stores the wanted ones in a struct or a Row.

namespace millrace::logs {

/// The text of one column. Without data, as by default, it is null.
using Cell = std::string_view;

/// Used by one thread at a time.
class Splitter {
 public:
  virtual ~Splitter() = default;

  /// Sets the cells, one for each column, which are null at the call. They last as long as the line, or until the next
  /// call. The line is not blank. Throws BadRecord.
  virtual void split(std::string_view line, std::span<Cell> cells) = 0;
  /// Says that only these columns are read. The cells of the others may then be left null, or hold anything.
  virtual void need_only(std::span<const size_t> /*columns*/) {}
};

/// Calls `visit` with each key=value of a logfmt line, whose escapes are not undone. Throws BadRecord.
void for_each_pair(std::string_view line, FunctionRef<void(std::string_view key, std::string_view value)> visit);

/// Used by one thread at a time. Borrows the layout, which is a row's.
class ColumnWriter {
 public:
  /// Throws GraphError for a field that has no column, or that no text can fill.
  ColumnWriter(const Schema& columns, const Layout& layout, const TimeRules& rules);

  /// Overwrites `slot`. Throws BadRecord, naming the field and the cause.
  void write(std::span<const Cell> cells, void* slot);
  std::vector<size_t> columns_read() const;

 private:
  struct Source {
    size_t column;
    /// Set for a timestamp.
    std::unique_ptr<TimeReader> times;
  };

  void write_cell(Cell text, const Layout& layout, const Source& source, void* slot) const;

  const Layout& layout_;
  TextRules rules_;
  std::vector<Source> sources_;
};

/// Reads lines into anything that has a row's Layout, which it borrows. Used by one thread at a time.
class Reader {
 public:
  /// Throws as ColumnWriter does.
  Reader(const LogFormat& format, const Layout& layout);

  /// Overwrites `slot`, or returns false for a blank line. Throws BadRecord.
  bool read(std::string_view line, void* slot);

 private:
  Schema columns_;
  std::unique_ptr<Splitter> splitter_;
  ColumnWriter writer_;
  std::vector<Cell> cells_;
};

}  // namespace millrace::logs
