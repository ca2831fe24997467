#include <millrace/connectors/filesystems/staging_area.hpp>
#include <millrace/engine/base/random_name.hpp>

#include <boost/crc.hpp>
#include <fmt/core.h>

#include <chrono>

namespace millrace {
namespace {

constexpr size_t kIdLength = 16;
constexpr std::string_view kLockSuffix = ".lock";

std::string read_or_make_id(FileSystem& files, const std::string& directory) {
  const std::string path = directory + "/id";
  std::string id(kIdLength, '\0');
  const bool is_whole = files.info(path) && files.open(path)->read_at(0, id) == kIdLength &&
                        id.find_first_not_of("0123456789abcdef") == std::string::npos;
  if (!is_whole) {
    id = random_name(kIdLength);
    files.remove(path);
    files.append(path)->write(id);
  }
  // Also an old one: the run that wrote it may have died before it was durable.
  files.append(path)->sync();
  files.sync_directory(directory);
  return id;
}

}  // namespace

std::string staged_prefix(const std::string& output) {
  const std::string directory = directory_of(output);
  boost::crc_32_type name;
  name.process_bytes(output.data() + directory.size(), output.size() - directory.size());
  return fmt::format("{}{}{:08x}-", directory, kStagedPrefix, name.checksum());
}

StagingArea::StagingArea(FileSystem& files, const std::string& output)
    : files_(files), label_(output), output_(staged_prefix(output)) {}

void StagingArea::claim_for_job(FileSystem& job_files, const std::string& job_directory,
                                const std::set<std::string>& in_use) {
  owner_ = output_ + read_or_make_id(job_files, job_directory);
  remove_files_of(owner_, in_use);
}

void StagingArea::claim_for_run() {
  if (files_.is_object_store(output_)) {
    owner_ = output_ + random_name(kIdLength);
    return remove_old_objects();
  }
  remove_files_of_dead_runs();
  // Another run that starts now may find the lock before we hold it, and remove it.
  while (!lock_ || !files_.info(lock_file_->path())) {
    owner_ = output_ + random_name(kIdLength);
    lock_file_ = std::make_unique<StagedFile>(files_, owner_ + std::string(kLockSuffix), label_);
    lock_file_->write("");
    try {
      lock_ = files_.try_lock(lock_file_->path());
    } catch (const IoError&) {
      // Not every file system has locks. Files whose owner has none are never taken for a dead run's.
      lock_file_.reset();
      return;
    }
  }
}

std::string StagingArea::new_path() const { return fmt::format("{}-{}.tmp", owner_, random_name(kIdLength)); }

void StagingArea::remove_files_of(const std::string& owner, const std::set<std::string>& in_use) const {
  const std::string directory = directory_of(output_);
  for (const DirectoryEntry& entry : files_.list(directory)) {
    const std::string path = directory + entry.name;
    if (path.starts_with(owner) && path.ends_with(".tmp") && !in_use.contains(path)) files_.remove(path);
  }
}

void StagingArea::remove_old_objects() const {
  const std::string directory = directory_of(output_);
  const std::chrono::nanoseconds oldest =
      (std::chrono::system_clock::now() - std::chrono::hours(24)).time_since_epoch();
  for (const DirectoryEntry& entry : files_.list_starting(directory, output_.substr(directory.size()))) {
    // The names of a distributed job's pieces, which may be in use for longer, have no id in that place.
    const std::string path = directory + entry.name;
    const bool has_id = path.find_first_not_of("0123456789abcdef", output_.size()) == output_.size() + kIdLength;
    if (has_id && path.ends_with(".tmp") && entry.info && entry.info->modified < oldest.count()) files_.remove(path);
  }
}

void StagingArea::remove_files_of_dead_runs() const {
  const std::string directory = directory_of(output_);
  for (const DirectoryEntry& entry : files_.list(directory)) {
    const std::string path = directory + entry.name;
    if (!path.starts_with(output_) || !path.ends_with(kLockSuffix)) continue;
    try {
      const std::unique_ptr<FileLock> lock = files_.try_lock(path);
      if (!lock) continue;
      remove_files_of(path.substr(0, path.size() - kLockSuffix.size()) + "-", {});
      files_.remove(path);
    } catch (const IoError&) {  // NOLINT(bugprone-empty-catch): they are another user's, and do no harm.
    }
  }
}

}  // namespace millrace
