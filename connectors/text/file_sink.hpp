#pragma once

#include <millrace/connectors/filesystems/compression.hpp>
#include <millrace/engine/files/local.hpp>
#include <millrace/engine/files/schemes.hpp>
#include <millrace/engine/model/pcollection.hpp>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>

namespace millrace {

/// How elements become the bytes of a file.
struct RecordFormat {
  /// The format's name and settings, for the graph's fingerprint.
  std::string description;
  /// Starts every file. It has its own terminator.
  std::string header;
  /// Appends the rows from `begin` up to `end`, each with its terminator. Lanes call it concurrently.
  std::function<void(const Batch& batch, size_t begin, size_t end, Encoder& out)> append;
};

struct FileWriteOptions {
  std::string suffix;
  size_t shards = 1;
  bool numbers_shards = true;
  /// Without it, the one that the file's name ends in.
  std::optional<Compression> compression;
  bool is_windowed = false;
  std::optional<uint64_t> roll_size;
  std::optional<Duration> roll_interval;
  std::shared_ptr<FileSystem> files = any_file_system();
};

/// The settings that all transforms which write files share. Each returns a changed copy.
template <class Transform>
class FileWriteSettings {
 public:
  Transform with_suffix(std::string suffix) const { return with(&FileWriteOptions::suffix, std::move(suffix)); }
  Transform with_num_shards(size_t count) const { return with(&FileWriteOptions::shards, count); }
  /// One file, with no shard number in its name.
  Transform without_sharding() const { return with(&FileWriteOptions::numbers_shards, false); }
  Transform with_compression(Compression compression) const {
    return with(&FileWriteOptions::compression, std::optional(compression));
  }
  /// Each window gets files of its own.
  Transform with_windowed_writes(bool enabled = true) const { return with(&FileWriteOptions::is_windowed, enabled); }
  /// Of endless input without windows: a file is complete once it has this many bytes before compression (128 MiB), or
  /// this long after its first record (a minute).
  Transform with_roll_size(uint64_t bytes) const { return with(&FileWriteOptions::roll_size, std::optional(bytes)); }
  Transform with_roll_interval(Duration age) const {
    return with(&FileWriteOptions::roll_interval, std::optional(age));
  }
  Transform with_file_system(std::shared_ptr<FileSystem> files) const {
    return with(&FileWriteOptions::files, std::move(files));
  }

  /// All the settings at once, for a transform that writes through this one.
  Transform with_write_options(FileWriteOptions options) const {
    Transform changed = static_cast<const Transform&>(*this);
    static_cast<FileWriteSettings&>(changed).options_ = std::move(options);
    return changed;
  }

 protected:
  const FileWriteOptions& write_options() const { return options_; }

 private:
  template <class Value>
  Transform with(Value FileWriteOptions::* setting, Value value) const {
    Transform changed = static_cast<const Transform&>(*this);
    static_cast<FileWriteSettings&>(changed).options_.*setting = std::move(value);
    return changed;
  }

  FileWriteOptions options_;
};

/// For a transform's expand(), which it defines: writes `input` to files whose names start with `prefix`, or to
/// standard output for "-".
void write_files(const AnyCollection& input, const std::string& prefix, const FileWriteOptions& options,
                 RecordFormat format);

}  // namespace millrace
