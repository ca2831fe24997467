#pragma once

#include <millrace/engine/files/local.hpp>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>

namespace millrace {

/// Follows the local file at one path as it grows. Its contents come in generations: one ends, and the next starts at
/// byte 0, when the file is truncated or another takes its path. Used by one thread at a time.
class FileFollower {
 public:
  FileFollower(std::shared_ptr<FileSystem> files, std::string path);

  /// Call when the previous generation has ended. It borrows the follower. Null once a drain is complete.
  std::unique_ptr<InputFile> next_generation();
  /// Ends with what the file, and any that has replaced it, holds now.
  void drain();
  /// How soon to read again without being woken.
  std::chrono::seconds recheck_interval() const { return recheck_interval_; }

 private:
  class Generation;
  struct OpenFile {
    std::unique_ptr<InputFile> file;
    int watch = -1;
    /// Its size when the drain began.
    uint64_t end = UINT64_MAX;

    uint64_t size() const { return std::min(end, file->info().size); }
  };

  OpenFile open();
  std::optional<size_t> read(std::span<char> into);
  bool still_holds_what_was_read() const;
  void look_around();
  int take_notices();

  std::shared_ptr<FileSystem> files_;
  std::string path_;
  Descriptor notices_;
  std::chrono::seconds recheck_interval_;
  OpenFile current_;
  /// The files that have taken the path since, oldest first.
  std::deque<OpenFile> successors_;
  /// Below zero when a file was opened before its notice was taken.
  int unopened_arrivals_ = 0;
  uint64_t offset_ = 0;
  /// The bytes just before `offset_`. The size alone would miss a file that was truncated and has grown again.
  std::string last_bytes_;
  bool has_next_generation_ = true;
  bool is_draining_ = false;
};

}  // namespace millrace
