#include <millrace/engine/base/log.hpp>
#include <millrace/engine/base/user_context.hpp>
#include <millrace/engine/base/wording.hpp>

#include <spdlog/pattern_formatter.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <array>
#include <mutex>

namespace millrace {
namespace {

LogSink stderr_sink() {
  auto sink = std::make_shared<spdlog::sinks::stderr_sink_mt>();
  sink->set_formatter(
      std::make_unique<spdlog::pattern_formatter>("%Y-%m-%dT%H:%M:%S.%eZ %l %v", spdlog::pattern_time_type::utc));
  return [sink](const LogRecord& record) {
    constexpr std::array kLevels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn, spdlog::level::err};
    const std::string text = record.transform.empty() ? std::string(record.message)
                                                      : fmt::format("[{}] {}", record.transform, record.message);
    sink->log(spdlog::details::log_msg({}, kLevels.at(static_cast<size_t>(record.level)), text));
  };
}

}  // namespace

struct Logger::Destination {
  std::mutex mutex;
  LogSink sink;
};

Logger::Logger(LogLevel level, LogSink sink) : level_(level), destination_(std::make_unique<Destination>()) {
  destination_->sink = std::move(sink);
}

Logger::~Logger() = default;

void Logger::write(LogLevel level, std::string_view transform, std::string_view message) {
  if (!enabled(level)) return;
  const std::string name = printable(transform);
  const std::string line = printable(message);
  const std::scoped_lock lock(destination_->mutex);
  if (!destination_->sink) destination_->sink = stderr_sink();
  destination_->sink({.level = level, .transform = name, .message = line});
}

void log::write(LogLevel level, fmt::string_view format, fmt::format_args args) {
  const UserContext* context = current_user_context;
  if (context == nullptr || context->logger == nullptr) {
    Logger(LogLevel::info).write(level, {}, fmt::vformat(format, args));
  } else if (context->logger->enabled(level)) {
    context->logger->write(level, context->transform, fmt::vformat(format, args));
  }
}

}  // namespace millrace
