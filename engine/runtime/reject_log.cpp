#include <millrace/engine/base/log.hpp>
#include <millrace/engine/base/random_name.hpp>
#include <millrace/engine/files/file_system.hpp>
#include <millrace/engine/runtime/reject_log.hpp>
#include <millrace/engine/runtime/reject_tally.hpp>
#include <millrace/engine/schema/json_writer.hpp>

#include <boost/beast/core/detail/base64.hpp>
#include <fmt/core.h>
#include <simdjson.h>

namespace millrace {

namespace {

thread_local const RejectLog::Diversion::Take* diverted = nullptr;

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

Encoder line_of(const Reject& reject, Timestamp timestamp) {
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
  return line;
}

std::string new_file_name() {
  std::string name = to_string(Timestamp(std::chrono::system_clock::now()));
  std::erase_if(name, [](char c) { return c == ':' || c == '-'; });
  return name + "-" + random_name(8) + ".jsonl";
}

}  // namespace

RejectLog::Diversion::Diversion(Take take) : take_(std::move(take)) { diverted = &take_; }
RejectLog::Diversion::~Diversion() { diverted = nullptr; }

RejectLog::RejectLog(FileSystem& files, const std::string& job_directory, Logger& logger)
    : files_(&files), folder_(job_directory + "/rejects/"), logger_(&logger), tally_(std::make_shared<RejectTally>()) {
  // An object cannot grow, so in a bucket each flush makes one of its own.
  if (!files.is_object_store(folder_)) name_ = new_file_name();
}

void RejectLog::count(const Reject& reject) {
  ++(reject.late ? late_ : bad_);
  tally_->add(reject);
}

size_t RejectLog::write(const Reject& reject, Timestamp timestamp) {
  if (diverted != nullptr) {
    (*diverted)(reject, timestamp);
    return 0;
  }
  const Encoder line = line_of(reject, timestamp);

  const std::lock_guard lock(mutex_);
  held_.raw(line.view());
  warn(reject, name_);
  return held_.size();
}

void RejectLog::write_alone(const Reject& reject, const std::string& name) {
  put(name + ".jsonl", 0, line_of(reject, Timestamp::min()).view());
  const std::lock_guard lock(mutex_);
  has_written_alone_ = true;
  warn(reject, name + ".jsonl");
}

void RejectLog::warn(const Reject& reject, const std::string& file) {
  ++written_;
  const SteadyTime now = std::chrono::steady_clock::now();
  if (now < next_warning_) return;
  next_warning_ = now + kWarningInterval;
  logger_->write(LogLevel::warn, reject.transform,
                 fmt::format("rejected {}: {} ({} so far, in {})", reject.origin.empty() ? "a record" : reject.origin,
                             reject.reason, written_, folder_ + file));
}

void RejectLog::put(const std::string& name, std::optional<uint64_t> offset, std::string_view bytes) const {
  try {
    files_->create_directory(folder_);
    const std::optional<FileInfo> info = files_->info(folder_ + name);
    if (offset && info && info->size > *offset && !files_->is_object_store(folder_))
      files_->truncate(folder_ + name, *offset);
    const std::unique_ptr<OutputFile> file = files_->append(folder_ + name);
    file->write(bytes);
    if (!offset && !bytes.empty()) return;
    file->sync();
    files_->sync_directory(folder_);
  } catch (const IoError& error) {
    throw IoError(fmt::format("cannot keep rejected records: {} ({} chooses another place)", error.what(),
                              name_.empty() ? "--tempLocation" : "--checkpointDir"));
  }
}

void RejectLog::flush() {
  const std::lock_guard lock(mutex_);
  if (held_.size() == 0) return;
  if (name_.empty()) return put(new_file_name(), 0, std::exchange(held_, {}).view());
  put(name_, std::nullopt, std::exchange(held_, {}).view());
  is_unsynced_ = true;
}

void RejectLog::finish() {
  if (std::exchange(is_unsynced_, false)) put(name_, std::nullopt, "");
  const std::lock_guard lock(mutex_);
  if (const uint64_t count = std::exchange(written_, 0); count > 0) {
    logger_->write(LogLevel::warn, "",
                   fmt::format("{} rejected {} in {}{}", count, count == 1 ? "record is" : "records are", folder_,
                               has_written_alone_ ? "" : name_));
  }
}

void RejectLog::set_aside(SegmentStore& store) {
  const std::lock_guard lock(mutex_);
  store.write_out(*set_aside_.emplace_back(std::make_shared<const Segment>(std::exchange(held_, {}))));
}

void RejectLog::commit(const std::string& name, uint64_t offset, const std::vector<SegmentPtr>& segments) const {
  for (const SegmentPtr& lines : segments)
    put(name, std::exchange(offset, offset + lines->size()), lines->read()->view());
}

// Saved: the names of the transforms that fit their input, an empty name, and if there are lines to commit, which are
// the segments, the file's name and their offset in it.
void RejectLog::save(SavedState& state) {
  for (const auto& [transform, fits] : fits_) {
    if (fits) state.bytes.sized(transform);
  }
  state.bytes.sized("");
  state.segments = std::exchange(set_aside_, {});
  if (held_.size() > 0) state.segments.push_back(std::make_shared<const Segment>(std::exchange(held_, {})));
  if (state.segments.empty()) return;
  const std::optional<FileInfo> info = files_->info(folder_ + name_);
  const uint64_t offset = info ? info->size : 0;
  state.bytes.sized(name_);
  state.bytes.varint(offset);
  state.after_durable = [this, offset, segments = state.segments] { commit(name_, offset, segments); };
}

void RejectLog::restore(const SavedState& state) {
  Decoder in(state.bytes.view());
  for (std::string transform; !(transform = in.sized()).empty();) {
    if (const auto found = fits_.find(transform); found != fits_.end()) found->second = true;
  }
  if (state.segments.empty()) return;
  const std::string name(in.sized());
  commit(name, in.varint(), state.segments);
}

}  // namespace millrace
