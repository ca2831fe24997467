#pragma once

#include <millrace/engine/files/file_system.hpp>

#include <memory>
#include <string>
#include <string_view>

namespace millrace {

/// A file that is written under a hidden name and then put in place in one step. If it never is, it is removed.
/// It holds no descriptor between calls, so a job may have any number. Borrows the file system. Used by one thread at a
/// time.
class StagedFile {
 public:
  /// Errors speak of `label`, since the hidden name means nothing to the user.
  StagedFile(FileSystem& files, const std::string& directory, std::string label);
  StagedFile(const StagedFile&) = delete;
  StagedFile& operator=(const StagedFile&) = delete;
  ~StagedFile();

  void write(std::string_view bytes);
  /// Starting many syncs before waiting for any is far quicker than one after another.
  void start_sync();
  /// Makes the contents durable.
  void sync();
  /// `path` is in the same directory, which the caller syncs.
  void publish(const std::string& path);

 private:
  template <class Action>
  void with_file(Action action);

  FileSystem& files_;
  /// Empty once published.
  std::string path_;
  std::string label_;
  size_t unsynced_ = 0;
};

}  // namespace millrace
