#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>

namespace millrace {

enum class LogLevel : uint8_t { debug, info, warn, error, off };

/// One line of a job's log. The views last for the call that receives them, and hold no control characters.
struct LogRecord {
  LogLevel level;
  /// Empty for a message about the whole job.
  std::string_view transform;
  std::string_view message;
};

/// Takes a job's log in place of stderr. It is called from any thread, one call at a time, and must not itself log.
using LogSink = std::function<void(const LogRecord&)>;

/// One pipeline's log. Any thread may call it.
class Logger {
 public:
  explicit Logger(LogLevel level, LogSink sink = {});
  Logger(const Logger&) = delete;
  Logger& operator=(const Logger&) = delete;
  ~Logger();

  bool enabled(LogLevel level) const { return level >= level_ && level != LogLevel::off; }
  /// Writes one line, with control characters escaped, if `level` is enabled.
  void write(LogLevel level, std::string_view transform, std::string_view message);

 private:
  struct Destination;

  LogLevel level_;
  std::unique_ptr<Destination> destination_;
};

/// Logging for user code, with fmt's syntax. A message goes to the log of the job that is running the caller, under
/// the transform's name. Outside a job, info and above go to stderr.
namespace log {

void write(LogLevel level, fmt::string_view format, fmt::format_args args);

template <class... Args>
void debug(fmt::format_string<const Args&...> format, const Args&... args) {
  write(LogLevel::debug, format, fmt::make_format_args(args...));
}
template <class... Args>
void info(fmt::format_string<const Args&...> format, const Args&... args) {
  write(LogLevel::info, format, fmt::make_format_args(args...));
}
template <class... Args>
void warn(fmt::format_string<const Args&...> format, const Args&... args) {
  write(LogLevel::warn, format, fmt::make_format_args(args...));
}
template <class... Args>
void error(fmt::format_string<const Args&...> format, const Args&... args) {
  write(LogLevel::error, format, fmt::make_format_args(args...));
}

}  // namespace log
}  // namespace millrace
