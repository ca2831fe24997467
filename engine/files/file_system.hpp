#pragma once

#include <millrace/engine/base/error.hpp>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace millrace {

/// A file that cannot be found, read, understood or written. The text names its path and the cause.
class IoError : public Error {
 public:
  using Error::Error;
};

struct FileInfo {
  /// A stream is a pipe, a terminal or a device: it has no size and can be read only once.
  enum class Kind : uint8_t { regular, directory, stream };

  Kind kind = Kind::regular;
  uint64_t size = 0;
  /// Together these tell one file from another while both exist.
  uint64_t device = 0;
  uint64_t inode = 0;
  /// When it was last written, in nanoseconds since 1970.
  int64_t modified = 0;

  bool is_same_file(const FileInfo& other) const { return device == other.device && inode == other.inode; }
};

/// Bytes that are read once, in order, by one thread at a time.
class ByteStream {
 public:
  virtual ~ByteStream() = default;

  /// Fills the start of `into`, which is not empty, and never waits for a writer.
  /// Returns the count, 0 at the end, or nothing if there are no bytes yet.
  virtual std::optional<size_t> read(std::span<char> into) = 0;
};

/// An open file. It stays the same file if its path is renamed or removed.
class InputFile : public ByteStream {
 public:
  virtual FileInfo info() const = 0;
  /// Fills `into` unless the file ends first, and returns the count. Only for regular files. Thread-safe.
  virtual size_t read_at(uint64_t offset, std::span<char> into) const = 0;
  /// A descriptor that becomes readable when read() has bytes again. Needed only if read() can return nothing.
  virtual int descriptor() const { return -1; }
};

/// A file being written, by one thread at a time. Its contents are safe only once sync() has returned.
class OutputFile {
 public:
  virtual ~OutputFile() = default;

  virtual void write(std::string_view bytes) = 0;
  /// A hint that sync() will come: the disk can work while the caller does.
  virtual void start_sync() {}
  virtual void sync() = 0;
};

struct DirectoryEntry {
  std::string name;
  /// False for a link to a directory.
  bool is_directory = false;
  /// What info() would say, where a listing tells it at no cost.
  std::optional<FileInfo> info = std::nullopt;
};

/// Held until it is destroyed, or its process dies.
class FileLock {
 public:
  virtual ~FileLock() = default;
};

/// Where files live. Thread-safe. Every failure is an IoError. The empty path is the current directory.
class FileSystem {
 public:
  virtual ~FileSystem() = default;

  /// Follows links. Returns nothing if there is no such file.
  virtual std::optional<FileInfo> info(const std::string& path) = 0;
  /// In no particular order.
  virtual std::vector<DirectoryEntry> list(const std::string& directory) = 0;
  /// Refuses a directory.
  virtual std::unique_ptr<InputFile> open(const std::string& path) = 0;
  /// Opens a file for writing at its end, creating it if need be.
  virtual std::unique_ptr<OutputFile> append(const std::string& path) = 0;
  /// Cuts a file off after `size` bytes. That is durable after the file's next sync().
  virtual void truncate(const std::string& path, uint64_t size) = 0;
  /// Null if another holder, in this process or another, has it. Creates the file if need be.
  virtual std::unique_ptr<FileLock> try_lock(const std::string& path) = 0;
  /// Atomic. Replaces `to`.
  virtual void rename(const std::string& from, const std::string& to) = 0;
  /// Returns false, and changes nothing, if `to` exists. Override it where the two can be one atomic step.
  virtual bool rename_if_free(const std::string& from, const std::string& to) {
    if (info(to)) return false;
    rename(from, to);
    return true;
  }
  /// A file that does not exist is no error.
  virtual void remove(const std::string& path) = 0;
  /// Also creates its parents.
  virtual void create_directory(const std::string& path) = 0;
  /// Makes earlier creations, renames and removals in a directory durable.
  virtual void sync_directory(const std::string& path) = 0;

  /// Whether `path` is in a bucket, where every call is a round trip and these rules differ:
  /// - A file is written once, through one OutputFile. It appears whole at sync(), in place of any of that name, and
  ///   never if the OutputFile is destroyed first. StagedFile knows this.
  /// - A directory exists while it holds a file. There is no truncate() and no try_lock().
  /// - rename() is a copy that appears in one step, and then a removal. It also takes a local file into the bucket.
  /// - An open file is one version of an object, and reading fails once that is gone. Versions differ in `modified`.
  virtual bool is_object_store(const std::string& /*path*/) { return false; }
  /// The entries of a directory whose names start with `start`.
  virtual std::vector<DirectoryEntry> list_starting(const std::string& directory, const std::string& start) {
    std::vector<DirectoryEntry> entries = list(directory);
    std::erase_if(entries, [&](const DirectoryEntry& entry) { return !entry.name.starts_with(start); });
    return entries;
  }
  /// Starts to open a file that will be read soon, without waiting: a failure is thrown when the file is used. Null
  /// where opening is quick anyway.
  virtual std::unique_ptr<InputFile> open_ahead(const std::string& /*path*/) { return nullptr; }
};

/// The part of `path` up to and including its last slash; empty if it has none.
inline std::string directory_of(const std::string& path) { return path.substr(0, path.rfind('/') + 1); }

}  // namespace millrace
