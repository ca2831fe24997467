#pragma once

#include <millrace/engine/files/file_system.hpp>

#include <memory>
#include <string>
#include <string_view>

namespace millrace {

/// A file that is written under a hidden name and then put in place in one step. If it never is, it is removed, unless
/// it is kept. It holds no descriptor between calls, so a job may have any number. Borrows the file system. Used by one
/// thread at a time, except that another may sync it meanwhile. In a bucket it is an upload, which sync() ends: it can
/// then only be published.
class StagedFile {
 public:
  /// Errors speak of `label`, since the hidden name means nothing to the user.
  StagedFile(FileSystem& files, std::string path, std::string label);
  StagedFile(const StagedFile&) = delete;
  StagedFile& operator=(const StagedFile&) = delete;
  ~StagedFile();

  const std::string& path() const { return path_; }
  uint64_t size() const { return size_; }

  /// Goes on after the first `size` bytes of a file that an earlier run kept.
  void resume_at(uint64_t size);
  /// A checkpoint may refer to it from now on, so it outlives this object.
  void keep() { is_kept_ = true; }

  void write(std::string_view bytes);
  /// Throws if something else has removed or cut the file.
  void check_is_whole() const;
  /// Starting many syncs before waiting for any is far quicker than one after another.
  void start_sync() const;
  /// Makes the contents durable.
  void sync() const;

  /// `path` is in the same directory, which the caller syncs, or in a bucket.
  void publish(const std::string& path);
  /// Returns false if `path` is taken.
  bool publish_if_free(const std::string& path);

 private:
  template <class Action>
  void with_file(Action action) const;

  FileSystem& files_;
  std::string path_;
  std::string label_;
  bool is_object_;
  mutable std::unique_ptr<OutputFile> upload_;
  uint64_t size_ = 0;
  size_t unsynced_ = 0;
  bool is_kept_ = false;
};

}  // namespace millrace
