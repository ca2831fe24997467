#pragma once

#include <millrace/connectors/formats/log_format.hpp>
#include <millrace/engine/transforms/convert.hpp>

// The lines of a log as structs or Rows. docs/logs.md has the details.

namespace millrace {

/// Every column of LogFormat::access().
struct AccessLogEntry {
  std::string host;
  std::optional<std::string> ident;
  std::optional<std::string> user;
  Timestamp ts;
  std::optional<std::string> method;
  std::optional<std::string> path;
  std::optional<std::string> protocol;
  int32_t status = 0;
  std::optional<int64_t> bytes;
  std::optional<std::string> referer;
  std::optional<std::string> agent;
};
BOOST_DESCRIBE_STRUCT(AccessLogEntry, (),
                      (host, ident, user, ts, method, path, protocol, status, bytes, referer, agent))

/// Every column of LogFormat::syslog().
struct SyslogEntry {
  std::optional<int32_t> facility;
  std::optional<int32_t> severity;
  Timestamp ts;
  std::optional<std::string> host;
  std::optional<std::string> app;
  std::optional<std::string> pid;
  std::optional<std::string> msgid;
  std::optional<std::string> structured_data;
  std::string message;
};
BOOST_DESCRIBE_STRUCT(SyslogEntry, (), (facility, severity, ts, host, app, pid, msgid, structured_data, message))

namespace detail {

AnyCollection parse_log_lines(const AnyCollection& lines, const LogFormat& format, const LaidOut& target);

}  // namespace detail

/// A T for each line that is not blank, whose fields are the columns of their names. A line that does not fit is a bad
/// record.
template <detail::HasFields T>
class ParseLog {
 public:
  /// Rows get all the format's columns.
  explicit ParseLog(LogFormat format) : format_(std::move(format)) {
    if constexpr (std::same_as<T, Row>) {
      target_ = detail::LaidOut::rows(format_.schema());
    } else {
      target_ = detail::LaidOut::of<T>();
    }
  }
  ParseLog(LogFormat format, const Schema& schema)
    requires std::same_as<T, Row>
      : format_(std::move(format)), target_(detail::LaidOut::rows(schema)) {}

  static const char* name() { return "ParseLog"; }
  PCollection<T> expand(const PCollection<std::string>& lines) const {
    return PCollection<T>(detail::parse_log_lines(lines, format_, target_));
  }

 private:
  LogFormat format_;
  detail::LaidOut target_;
};

}  // namespace millrace
