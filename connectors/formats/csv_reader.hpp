#pragma once

#include <millrace/connectors/formats/csv_header.hpp>
#include <millrace/connectors/formats/json_reader.hpp>
#include <millrace/connectors/formats/usual_values.hpp>

namespace millrace::csv {

/// Whether `text` stands for null in a field that is not text, where it could not be a value.
bool means_null(std::string_view text);

/// Reads the records of one file. Used by one thread at a time. Borrows the header, which is complete.
class Reader {
 public:
  explicit Reader(const Header& header);
  /// Reads into another row, which it borrows, whose members stand for these of the header's.
  Reader(const Header& header, const Layout& layout, std::span<const size_t> positions);

  /// Makes reading these records, in this order, faster. Borrows the list.
  void expect(std::span<const std::string_view> records) { splitter_.expect(records, header_.cell_count()); }
  /// Overwrites `slot` from a record, which kPadding readable bytes follow. Returns false for a blank record or a
  /// repeated header. Throws BadRecord, naming the field and the cause.
  bool read(std::string_view record, void* slot);

 private:
  struct Field {
    const Layout::Member* member;
    const Header::Source* source;
    usual::FieldReader usual;
    bool is_text;
  };

  void add_field(const Layout::Member& member, size_t position);
  void read_text(Cell cell, const Field& field, void* slot) const;
  void read_value(std::string_view text, const Field& field, void* slot);
  void check_refused_columns();

  const Header& header_;
  const Layout& layout_;
  std::vector<Field> fields_;
  Splitter splitter_;
  JsonReader json_;
  std::string number_;
};

}  // namespace millrace::csv
