#include <millrace/connectors/filesystems/staged_file.hpp>

#include <fmt/core.h>

#include <utility>

namespace millrace {

StagedFile::StagedFile(FileSystem& files, std::string path, std::string label)
    : files_(files), path_(std::move(path)), label_(std::move(label)), is_object_(files.is_object_store(path_)) {}

StagedFile::~StagedFile() {
  try {
    if (!is_kept_) files_.remove(path_);
  } catch (const IoError&) {  // NOLINT(bugprone-empty-catch): the failure that led here is the one to report.
  }
}

template <class Action>
void StagedFile::with_file(Action action) const {
  try {
    if (!is_object_) return action(*files_.append(path_));
    if (!upload_) upload_ = files_.append(path_);
    action(*upload_);
  } catch (const IoError& error) {
    std::string text = error.what();
    if (const size_t at = text.find(path_); at != std::string::npos) text.replace(at, path_.size(), label_);
    throw IoError(text);
  }
}

void StagedFile::resume_at(uint64_t size) {
  keep();
  size_ = size;
  const std::optional<FileInfo> info = files_.info(path_);
  if (!info || info->size < size) {
    throw IoError(
        fmt::format("cannot go on writing {}: its first {} bytes were in {}, which is {}. Put that back, or "
                    "start over with --reset",
                    label_, size, path_, info ? "cut short" : "gone"));
  }
  if (info->size > size) files_.truncate(path_, size);
}

void StagedFile::write(std::string_view bytes) {
  with_file([&](OutputFile& file) { file.write(bytes); });
  size_ += bytes.size();
  constexpr size_t kWorthSyncing = size_t{8} << 20;
  unsynced_ += bytes.size();
  if (unsynced_ < kWorthSyncing) return;
  start_sync();
  unsynced_ = 0;
}

void StagedFile::check_is_whole() const {
  if (is_object_) return;
  if (const std::optional<FileInfo> info = files_.info(path_); !info || info->size != size_) {
    throw IoError(fmt::format("cannot write {}: something else has removed or changed {}", label_, path_));
  }
}

void StagedFile::start_sync() const {
  with_file([](OutputFile& file) { file.start_sync(); });
}

void StagedFile::sync() const {
  if (is_object_ && !upload_) return;
  with_file([](OutputFile& file) { file.sync(); });
}

void StagedFile::publish(const std::string& path) {
  files_.rename(path_, path);
  keep();
}

bool StagedFile::publish_if_free(const std::string& path) {
  if (!files_.rename_if_free(path_, path)) return false;
  keep();
  return true;
}

}  // namespace millrace
