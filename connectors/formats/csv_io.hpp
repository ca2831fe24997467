#pragma once

#include <millrace/connectors/formats/csv_options.hpp>
#include <millrace/connectors/formats/records.hpp>

namespace millrace {
namespace detail {

FileFormat csv_format(const LaidOut& target, const CsvOptions& options);

}  // namespace detail

/// CSV, from and to files. docs/schemas.md has the details.
namespace CsvIO {

class Write : public FileWriteSettings<Write> {
 public:
  Write(std::string prefix, const CsvOptions& options) : prefix_(std::move(prefix)), csv_(options) {}

  static std::string_view name() { return "CsvIO.Write"; }
  template <detail::HasFields T>
  void expand(const PCollection<T>& input) const {
    write(input, detail::LaidOut::of(input));
  }

 private:
  void write(const AnyCollection& input, const detail::LaidOut& source) const;

  std::string prefix_;
  CsvOptions csv_;
};

/// A T for each record of the files that `pattern` matches, or of standard input for "-".
template <detail::Record T>
ReadRecords<T> read(std::string pattern, const CsvOptions& options = {}) {
  return {"CsvIO.Read", std::move(pattern), detail::csv_format(detail::LaidOut::of<T>(), options)};
}
inline ReadRecords<Row> read(std::string pattern, const Schema& schema, const CsvOptions& options = {}) {
  return {"CsvIO.Read", std::move(pattern), detail::csv_format(detail::LaidOut::rows(schema), options)};
}

/// Writes a header and then a record for each element to PREFIX-00000-of-00001, or to standard output for "-".
inline Write write(std::string prefix, const CsvOptions& options = {}) { return {std::move(prefix), options}; }

}  // namespace CsvIO
}  // namespace millrace
