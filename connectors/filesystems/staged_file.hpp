#pragma once

#include <millrace/connectors/filesystems/file_system.hpp>

#include <memory>
#include <string>
#include <string_view>

namespace millrace {

/// A file that is written under a hidden name and then put in place in one step. If it never is, it is removed.
/// Borrows the file system. Used by one thread at a time.
class StagedFile {
 public:
  /// Errors speak of `label`, since the hidden name means nothing to the user.
  StagedFile(FileSystem& files, const std::string& directory, std::string label);
  StagedFile(const StagedFile&) = delete;
  StagedFile& operator=(const StagedFile&) = delete;
  ~StagedFile();

  void write(std::string_view bytes);
  /// Gives up its descriptor until the next write.
  void close() { file_.reset(); }
  /// Makes the contents durable, and closes.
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
  std::unique_ptr<OutputFile> file_;
};

}  // namespace millrace
