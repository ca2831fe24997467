#pragma once

#include <millrace/engine/files/file_system.hpp>
#include <millrace/windowing/time.hpp>

#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>

namespace support {

/// Files in memory that can fail any call that changes them, and lose what was not synced. Paths are taken as they are
/// written, and folders exist as soon as they are asked for.
class MemoryFiles final : public mr::FileSystem {
 public:
  /// Every file's contents, by path.
  std::map<std::string, std::string> contents() const;
  void overwrite(const std::string& path, std::string bytes);

  /// The Nth call from now that changes anything fails, a write after storing half of its bytes. With `for_good` all
  /// later ones fail too, as if the process had died there.
  void fail_at(size_t n, bool for_good);
  bool has_failed() const;
  /// Calls succeed again.
  void recover();
  /// Forgets unsynced bytes, and with `names` also unsynced creations, renames and removals.
  void lose_power(bool names = true);
  size_t bytes_written() const;

  std::optional<mr::FileInfo> info(const std::string& path) override;
  std::vector<mr::DirectoryEntry> list(const std::string& directory) override;
  std::unique_ptr<mr::InputFile> open(const std::string& path) override;
  std::unique_ptr<mr::OutputFile> append(const std::string& path) override;
  void truncate(const std::string& path, uint64_t size) override;
  std::unique_ptr<mr::FileLock> try_lock(const std::string& path) override;
  void rename(const std::string& from, const std::string& to) override;
  void remove(const std::string& path) override;
  void create_directory(const std::string& path) override;
  void sync_directory(const std::string& path) override;

 private:
  struct File {
    uint64_t inode = 0;
    std::string bytes;
    std::string synced;
  };
  using Names = std::map<std::string, std::shared_ptr<File>>;
  class Input;
  class Output;
  class Lock;

  bool fails_now();
  void change(const std::string& path);
  std::shared_ptr<File> find(const std::string& path) const;
  std::shared_ptr<File>& make(const std::string& path);

  mutable std::recursive_mutex mutex_;
  Names names_;
  Names synced_names_;
  std::set<std::string> folders_;
  std::set<std::string> locked_;
  uint64_t inodes_ = 0;
  size_t bytes_written_ = 0;
  size_t calls_until_failure_ = 0;
  bool for_good_ = false;
  bool has_failed_ = false;
};

}  // namespace support
