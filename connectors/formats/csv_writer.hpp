#pragma once

#include <millrace/connectors/formats/csv_options.hpp>

namespace millrace::csv {

/// Writes records that Reader gives back unchanged. A nested field is a cell of JSON. Any thread may use it.
class Writer {
 public:
  /// The layout is a row's. Its first `unguarded` members hold the program's own text, which is never taken for a
  /// formula.
  Writer(Layout layout, const CsvOptions& options, size_t unguarded = 0);

  /// The fields' names. Neither it nor a record has a line end.
  const std::string& header() const { return header_; }
  /// Throws BadRecord for text that is not UTF-8.
  void write(const void* slot, Encoder& out) const;

 private:
  void write_cell(const Layout& layout, const void* slot, bool guards, Encoder& out) const;
  void write_text(std::string_view text, bool guards, Encoder& out) const;

  Layout layout_;
  char separator_;
  bool guards_formulas_;
  size_t unguarded_;
  /// The separator could be part of a number or a time.
  bool has_odd_separator_;
  std::string header_;
};

}  // namespace millrace::csv
