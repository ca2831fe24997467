#pragma once

#include <millrace/engine/schema/scalar_text.hpp>

#include <functional>
#include <memory>

namespace millrace {
namespace logs {

class Splitter;

/// How to read the times in a log.
struct TimeRules {
  TextRules text;
  /// Empty for this machine's.
  std::string zone;
  std::optional<int> year;
  /// Empty for the clock's time.
  std::optional<Timestamp> now;
};

}  // namespace logs

/// How a line of a log divides into named columns. It never changes: each setting returns a changed copy. What cannot
/// work throws GraphError. docs/logs.md has the columns.
class LogFormat {
 public:
  /// The common and combined formats of Apache and nginx.
  static LogFormat access();
  /// The string of an nginx log_format directive, or the whole directive.
  static LogFormat nginx(std::string_view log_format);
  /// RFC 3164, RFC 5424, and the files that rsyslog writes.
  static LogFormat syslog();
  /// key=value pairs. Its columns are whichever are asked for.
  static LogFormat logfmt();
  /// A column for each named group. Throws PatternError.
  static LogFormat regex(std::string_view pattern);

  /// For times without an offset: a name such as "Europe/Paris" or "UTC". The default is this machine's zone.
  LogFormat in_zone(std::string zone) const;
  /// For times without a year. The default is the year that brings each nearest to now.
  LogFormat in_year(int year) const;
  /// Takes `time` for now, which suits an old log that runs over New Year.
  LogFormat written_near(Timestamp time) const;
  LogFormat with_rules(const TextRules& rules) const;
  /// Of logfmt: a key that is not asked for makes a bad record.
  LogFormat refusing_other_keys() const;

  /// Empty for logfmt.
  const Schema& schema() const { return schema_; }
  const logs::TimeRules& time_rules() const { return times_; }
  /// For a graph's fingerprint.
  std::string description() const;
  /// `columns` is schema(), unless that is empty.
  std::unique_ptr<logs::Splitter> make_splitter(const Schema& columns) const;

 private:
  using MakeSplitter = std::function<std::unique_ptr<logs::Splitter>(const Schema& columns)>;

  LogFormat(std::string syntax, Schema schema, MakeSplitter make)
      : syntax_(std::move(syntax)), schema_(std::move(schema)), make_(std::move(make)) {}

  std::string syntax_;
  Schema schema_;
  MakeSplitter make_;
  logs::TimeRules times_;
};

}  // namespace millrace
