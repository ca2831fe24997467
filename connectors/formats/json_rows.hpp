#pragma once

#include <millrace/connectors/formats/json_reader.hpp>

namespace millrace {

/// Reads many JSON texts into one Layout, which it borrows, with the results and errors of JsonReader. Used by one
/// thread at a time.
///
/// Texts from one writer differ in their values, and hardly in what stands between them. So it remembers that from the
/// texts that JsonReader has accepted, and of a text that is made of such pieces it reads only the values.
class JsonRows {
 public:
  /// As for JsonReader.
  JsonRows(const Layout& layout, const TextRules& rules, std::vector<const Layout*> whole_rows = {});
  /// A copy remembers nothing.
  JsonRows(const JsonRows& other);
  JsonRows& operator=(const JsonRows&) = delete;
  ~JsonRows();

  /// As JsonReader::read_padded().
  void read(std::string_view text, void* slot);
  /// The same for a line of JSON Lines that is known to be UTF-8. Returns false if it is blank.
  bool read_line(std::string_view line, void* slot);

 private:
  class Memory;

  void parse(std::string_view text, void* slot);

  const Layout& layout_;
  JsonReader reader_;
  std::unique_ptr<Memory> memory_;
};

}  // namespace millrace
