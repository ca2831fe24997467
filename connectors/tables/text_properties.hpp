#pragma once

#include <millrace/connectors/formats/csv_options.hpp>
#include <millrace/connectors/formats/log_format.hpp>

namespace millrace::tables {

/// Checkpoints hold these numbers.
enum class Format : uint8_t { csv, json, lines, access, syslog, logfmt, nginx, regex };

std::string_view name_of(Format format);

/// What a user has said about text. The rest is inferred.
struct TextProperties {
  std::optional<Format> format;
  /// All but its `header`. Its rules for times are those of every format.
  CsvOptions csv;
  std::optional<bool> header;
  /// A regular expression, or nginx's log_format.
  std::string pattern;
  std::optional<int> year;
  std::string encoding;
  std::optional<bool> follow;
  std::string dead_letter_file;
  std::optional<Duration> roll_interval;

  /// Takes one of TBLPROPERTIES, or returns false if it has none of that name. Throws GraphError for a wrong value.
  bool set(std::string_view name, const std::string& value);
  /// The format says what its columns are.
  bool has_own_columns() const {
    return format == Format::lines || format == Format::access || format == Format::syslog || format == Format::nginx;
  }
  /// The names that set() takes.
  static std::vector<std::string> names();
  /// `kind` is a log's. Throws GraphError.
  LogFormat log_format(Format kind) const;
};

/// From a JSON object, or from nothing. Throws GraphError, also for an unknown name.
TextProperties parse_text_properties(std::string_view json);

/// What the end of a file's name says, compression aside.
struct NamedFormat {
  std::optional<Format> format;
  /// 0 if the name leaves it open.
  char separator = '\0';
  /// With its dot and the compression's suffix, such as ".csv.gz". It may be empty.
  std::string extension;
};
NamedFormat format_named_by(std::string_view path);

}  // namespace millrace::tables
