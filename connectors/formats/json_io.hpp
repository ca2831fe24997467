#pragma once

#include <millrace/connectors/formats/json.hpp>
#include <millrace/connectors/formats/records.hpp>

// JSON Lines, from and to files and strings. docs/schemas.md has the details.

namespace millrace {
namespace detail {

FileFormat json_format(const LaidOut& target, const TextRules& rules);
AnyCollection parse_json_strings(const AnyCollection& input, const LaidOut& target, const TextRules& rules);
FormatRecord json_formatter(const LaidOut& source);

}  // namespace detail

/// Parses each string as one JSON value. One that does not fit T is a bad record.
template <Element T>
class ParseJson {
 public:
  explicit ParseJson(TextRules rules = {}) : target_(detail::LaidOut::of<T>()), rules_(std::move(rules)) {}
  explicit ParseJson(const Schema& schema, TextRules rules = {})
    requires std::same_as<T, Row>
      : target_(detail::LaidOut::rows(schema)), rules_(std::move(rules)) {}

  PCollection<T> expand(const PCollection<std::string>& input) const {
    return PCollection<T>(detail::parse_json_strings(input, target_, rules_));
  }

 private:
  detail::LaidOut target_;
  TextRules rules_;
};

/// One line of JSON for each element.
struct ToJson {
  template <Element T>
    requires(!std::same_as<T, std::string>)
  PCollection<std::string> expand(const PCollection<T>& input) const {
    return detail::format_records(input, detail::json_formatter(detail::LaidOut::of(input)), "json");
  }
};

namespace JsonIO {

class Write : public FileWriteSettings<Write> {
 public:
  explicit Write(std::string prefix) : prefix_(std::move(prefix)) {}

  static std::string_view name() { return "JsonIO.Write"; }
  template <Element T>
    requires(!std::same_as<T, std::string>)
  void expand(const PCollection<T>& input) const {
    detail::write_records(input, detail::json_formatter(detail::LaidOut::of(input)), "json", prefix_, write_options(),
                          std::nullopt);
  }

 private:
  std::string prefix_;
};

/// A T for each line that is not blank, from the files that `pattern` matches, or from standard input for "-".
template <Element T>
ReadRecords<T> read(std::string pattern, const TextRules& rules = {}) {
  return {"JsonIO.Read", std::move(pattern), detail::json_format(detail::LaidOut::of<T>(), rules)};
}
inline ReadRecords<Row> read(std::string pattern, const Schema& schema, const TextRules& rules = {}) {
  return {"JsonIO.Read", std::move(pattern), detail::json_format(detail::LaidOut::rows(schema), rules)};
}

/// Writes a line for each element to PREFIX-00000-of-00001, or to standard output for "-".
inline Write write(std::string prefix) { return Write(std::move(prefix)); }

}  // namespace JsonIO
}  // namespace millrace
