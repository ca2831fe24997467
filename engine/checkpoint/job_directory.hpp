#pragma once

#include <millrace/engine/checkpoint/manifest.hpp>
#include <millrace/engine/files/file_system.hpp>

#include <optional>

namespace millrace {

/// The folder of a job that takes checkpoints, locked for as long as this lives. It holds one checkpoint, which is
/// replaced atomically: an older one would repeat committed output, so there is none to fall back to. One thread at a
/// time calls it.
class JobDirectory {
 public:
  /// `store` must keep its files in the folder. Throws Error if another job is using it.
  JobDirectory(std::shared_ptr<FileSystem> files, const std::string& path, SegmentStore& store);
  JobDirectory(const JobDirectory&) = delete;
  JobDirectory& operator=(const JobDirectory&) = delete;
  ~JobDirectory();

  /// Where a SegmentStore for the folder at `path` keeps its files.
  static std::string segment_prefix(const std::string& path) { return path + "/state-"; }

  /// What the pipeline had learned that wrote the checkpoint in a folder, if one can be read. It takes no lock.
  static StateSignature recall(FileSystem& files, const std::string& path);

  /// Nothing if there is no checkpoint. It changes no file.
  std::optional<Manifest> read();
  /// Throws the Error that says why the checkpoint cannot be used, and how to go on.
  [[noreturn]] void refuse(const std::string& cause) const;
  /// Returns when the checkpoint is durable. The same one again costs no I/O.
  void write(const Manifest& manifest);
  /// The next run starts afresh.
  void forget();

 private:
  std::shared_ptr<FileSystem> files_;
  std::string folder_;
  std::string path_;
  SegmentStore& store_;
  std::unique_ptr<FileLock> lock_;
  /// Of the checkpoint on disk. After a failed write that may be either of two, and then these are of both.
  std::vector<SegmentPlace> places_;
  Encoder written_;
};

}  // namespace millrace
