#include <millrace/connectors/tail/sync.hpp>

#include <dirent.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <set>
#include <system_error>

namespace millrace::tail {
namespace {

/// Beyond this many files, their file systems are synced as a whole.
constexpr size_t kMaxSingleSyncs = 256;

/// Other errors say that there is no syncing here, as on a read-only mount.
void check_sync(int result, const std::string& path) {
  const int error = errno;
  if (result == 0 || (error != EIO && error != ENOSPC && error != EDQUOT)) return;
  throw IoError(fmt::format("cannot sync {}: {}", path, std::generic_category().message(error)));
}

/// False if it is not to be had at its path.
bool sync_file(FileSystem& files, const TailedFile::Place& place) {
  std::unique_ptr<InputFile> file;
  try {
    file = files.open(place.path);
  } catch (const IoError&) {
    return false;
  }
  if (!file->info().is_same_file(place.info)) return false;
  if (file->descriptor() >= 0) check_sync(::fdatasync(file->descriptor()), place.path);
  return true;
}

/// False if the file's folder is gone. The path may be a link from another file system.
bool sync_file_system(const std::string& path) {
  std::error_code error;
  const std::string directory = std::filesystem::weakly_canonical(path, error).parent_path() / ".";
  const auto close = [](DIR* open) { ::closedir(open); };
  const std::unique_ptr<DIR, decltype(close)> folder(::opendir(directory.c_str()), close);
  if (folder) check_sync(::syncfs(::dirfd(folder.get())), path);
  return folder != nullptr;
}

}  // namespace

void sync_files(FileSystem& files, const std::vector<TailedFile::Place>& places) {
  std::set<uint64_t> synced_devices;
  for (const TailedFile::Place& place : places) {
    if (synced_devices.contains(place.info.device)) continue;
    if (places.size() <= kMaxSingleSyncs && sync_file(files, place)) continue;
    if (sync_file_system(place.path)) synced_devices.insert(place.info.device);
  }
}

}  // namespace millrace::tail
