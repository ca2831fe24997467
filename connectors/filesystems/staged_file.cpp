#include <millrace/connectors/filesystems/staged_file.hpp>
#include <millrace/engine/files/local.hpp>

#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <utility>

namespace millrace {

StagedFile::StagedFile(FileSystem& files, const std::string& directory, std::string label)
    : files_(files), label_(std::move(label)) {
  std::array<uint64_t, 2> random{};
  if (::getentropy(random.data(), sizeof random) != 0) throw_errno("write", label_);
  path_ = fmt::format("{}.millrace-{:016x}{:016x}.tmp", directory, random[0], random[1]);
}

StagedFile::~StagedFile() {
  try {
    if (!path_.empty()) files_.remove(path_);
  } catch (const IoError&) {  // NOLINT(bugprone-empty-catch): the failure that led here is the one to report.
  }
}

template <class Action>
void StagedFile::with_file(Action action) {
  try {
    action(*files_.append(path_));
  } catch (const IoError& error) {
    std::string text = error.what();
    if (const size_t at = text.find(path_); at != std::string::npos) text.replace(at, path_.size(), label_);
    throw IoError(text);
  }
}

void StagedFile::write(std::string_view bytes) {
  with_file([&](OutputFile& file) { file.write(bytes); });
  constexpr size_t kWorthSyncing = size_t{8} << 20;
  unsynced_ += bytes.size();
  if (unsynced_ >= kWorthSyncing) start_sync();
}

void StagedFile::start_sync() {
  with_file([](OutputFile& file) { file.start_sync(); });
  unsynced_ = 0;
}

void StagedFile::sync() {
  with_file([](OutputFile& file) { file.sync(); });
}

void StagedFile::publish(const std::string& path) {
  files_.rename(path_, path);
  path_.clear();
}

}  // namespace millrace
