#include <millrace/engine/files/local.hpp>
#include <millrace/engine/files/schemes.hpp>

#include <fmt/core.h>

#include <map>
#include <mutex>
#include <utility>

namespace millrace {
namespace {

struct Registry {
  struct Entry {
    std::shared_ptr<FileSystem> (*make)();
    std::weak_ptr<FileSystem> in_use;
  };

  std::mutex mutex;
  std::map<std::string, Entry, std::less<>> entries;
};

Registry& registry() {
  static Registry one;
  return one;
}

std::shared_ptr<FileSystem> registered_for(std::string_view scheme) {
  const std::scoped_lock lock(registry().mutex);
  const auto found = registry().entries.find(scheme);
  if (found == registry().entries.end()) {
    if (scheme != "gs" && scheme != "s3") {
      throw IoError(
          fmt::format("there is no file system for {}://; a path is local, or starts with gs:// or s3://", scheme));
    }
    throw IoError(fmt::format("{}:// paths need millrace::cloud, which this program is not linked with", scheme));
  }
  std::shared_ptr<FileSystem> files = found->second.in_use.lock();
  if (!files) found->second.in_use = files = found->second.make();
  return files;
}

class AnyFileSystem final : public FileSystem {
 public:
  std::optional<FileInfo> info(const std::string& path) override { return of(path).info(path); }
  std::vector<DirectoryEntry> list(const std::string& directory) override { return of(directory).list(directory); }
  std::unique_ptr<InputFile> open(const std::string& path) override { return of(path).open(path); }
  std::unique_ptr<OutputFile> append(const std::string& path) override { return of(path).append(path); }
  void truncate(const std::string& path, uint64_t size) override { of(path).truncate(path, size); }
  std::unique_ptr<FileLock> try_lock(const std::string& path) override { return of(path).try_lock(path); }
  void rename(const std::string& from, const std::string& to) override { of(to).rename(from, to); }
  bool rename_if_free(const std::string& from, const std::string& to) override {
    return of(to).rename_if_free(from, to);
  }
  void remove(const std::string& path) override { of(path).remove(path); }
  void create_directory(const std::string& path) override { of(path).create_directory(path); }
  void sync_directory(const std::string& path) override { of(path).sync_directory(path); }
  bool is_object_store(const std::string& path) override { return of(path).is_object_store(path); }
  std::vector<DirectoryEntry> list_starting(const std::string& directory, const std::string& start) override {
    return of(directory).list_starting(directory, start);
  }
  std::unique_ptr<InputFile> open_ahead(const std::string& path) override { return of(path).open_ahead(path); }

 private:
  FileSystem& of(const std::string& path) {
    const std::string_view scheme = scheme_of(path);
    if (scheme.empty()) return *local_;
    const std::scoped_lock lock(mutex_);
    std::shared_ptr<FileSystem>& files = others_[std::string(scheme)];
    if (!files) files = registered_for(scheme);
    return *files;
  }

  const std::shared_ptr<FileSystem> local_ = local_file_system();
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<FileSystem>> others_;
};

}  // namespace

std::string_view scheme_of(std::string_view path) {
  // With colons, so that jdbc:mysql://host is not taken for a folder.
  const size_t end = path.find_first_not_of("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+-.:");
  const bool is_url = end != std::string_view::npos && end > 0 && path.substr(end - 1).starts_with("://");
  return is_url ? path.substr(0, end - 1) : "";
}

std::shared_ptr<FileSystem> any_file_system() { return std::make_shared<AnyFileSystem>(); }

void register_file_system(std::string scheme, std::shared_ptr<FileSystem> (*make)()) {
  const std::scoped_lock lock(registry().mutex);
  registry().entries.insert_or_assign(std::move(scheme), Registry::Entry{make, {}});
}

}  // namespace millrace
