#pragma once

#include <millrace/connectors/formats/csv_header.hpp>
#include <millrace/connectors/formats/json_reader.hpp>

namespace millrace::csv {

/// Reads the records of one file. Used by one thread at a time. Borrows the header, which is complete.
class Reader {
 public:
  explicit Reader(const Header& header);

  /// Overwrites `slot` from a record, which kPadding readable bytes follow. Returns false for a blank record or a
  /// repeated header. Throws BadRecord, naming the field and the cause.
  bool read(std::string_view record, void* slot);

 private:
  void read_cell(Cell cell, const Layout& layout, const TextRules& rules, void* slot);

  const Header& header_;
  Splitter splitter_;
  JsonReader json_;
  std::string number_;
};

}  // namespace millrace::csv
