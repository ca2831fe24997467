#include <millrace/engine/base/log.hpp>
#include <millrace/engine/runtime/reject_log.hpp>
#include <millrace/engine/schema/json_writer.hpp>

#include <boost/beast/core/detail/base64.hpp>
#include <fcntl.h>
#include <fmt/core.h>
#include <simdjson.h>
#include <unistd.h>

#include <filesystem>
#include <system_error>

namespace millrace {

namespace {

constexpr int kFormatVersion = 1;
constexpr std::chrono::seconds kWarningInterval(10);

void add_base64(std::string_view name, std::string_view bytes, Encoder& out) {
  namespace base64 = boost::beast::detail::base64;
  out.raw(fmt::format(R"(,"{}_base64":")", name));
  base64::encode(out.extend(base64::encoded_size(bytes.size())), bytes.data(), bytes.size());
  out.byte('"');
}

/// JSON strings hold only UTF-8, so other bytes go under NAME_base64.
void add_text(std::string_view name, std::string_view text, Encoder& out) {
  if (!simdjson::validate_utf8(text.data(), text.size())) {
    add_base64(name, text, out);
    return;
  }
  out.raw(fmt::format(R"(,"{}":)", name));
  write_json_string(text, out);
}

}  // namespace

RejectLog::RejectLog(std::string job_directory, Logger& logger)
    : path_(std::move(job_directory) + "/rejects"), logger_(&logger) {}

void RejectLog::fail() const {
  throw Error(fmt::format("cannot keep rejected records in {}: {} (--checkpointDir chooses another place)", path_,
                          std::generic_category().message(errno)));
}

void RejectLog::open() {
  std::error_code error;
  std::filesystem::create_directories(path_, error);
  errno = error.value();
  if (error) fail();
  std::string started = to_string(Timestamp(std::chrono::system_clock::now()));
  std::erase_if(started, [](char c) { return c == ':' || c == '-'; });
  constexpr std::string_view kSuffix = ".jsonl";
  std::string name = fmt::format("{}/{}-XXXXXX{}", path_, started, kSuffix);
  const int fd = mkostemps(name.data(), kSuffix.size(), O_CLOEXEC);
  if (fd < 0) fail();
  file_.reset(fdopen(fd, "w"));
  if (!file_) fail();
  path_ = name;
}

void RejectLog::write(const Reject& reject, Timestamp timestamp) {
  Encoder line;
  line.raw(fmt::format(R"({{"version":{},"kind":"{}")", kFormatVersion, reject.late ? "late" : "bad"));
  add_text("transform", reject.transform, line);
  add_text("reason", reject.reason, line);
  if (timestamp != Timestamp::min()) add_text("timestamp", to_string(timestamp), line);
  if (!reject.origin.empty()) {
    add_text("origin", reject.origin, line);
    add_text("record", reject.record.data, line);
  }
  if (reject.origin.empty() || (!reject.element.empty() && reject.element != reject.record.data)) {
    add_text("element", reject.element, line);
    add_base64("encoded_element", reject.encoded_element.data, line);
  }
  line.raw("}\n");

  const std::lock_guard lock(mutex_);
  if (!file_) open();
  if (std::fwrite(line.view().data(), line.size(), 1, file_.get()) != 1) fail();
  ++written_;
  if (const SteadyTime now = std::chrono::steady_clock::now(); now >= next_warning_) {
    next_warning_ = now + kWarningInterval;
    logger_->write(LogLevel::warn, reject.transform,
                   fmt::format("rejected {}: {} ({} so far, in {})", reject.origin.empty() ? "a record" : reject.origin,
                               reject.reason, written_, path_));
  }
}

void RejectLog::flush() {
  const std::lock_guard lock(mutex_);
  if (file_ && std::fflush(file_.get()) != 0) fail();
}

void RejectLog::finish() {
  flush();
  if (!file_) return;
  if (fsync(fileno(file_.get())) != 0) fail();
  file_.reset();
  logger_->write(LogLevel::warn, "",
                 fmt::format("{} rejected {} in {}", written_, written_ == 1 ? "record is" : "records are", path_));
}

}  // namespace millrace
