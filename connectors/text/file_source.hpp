#pragma once

#include <millrace/connectors/text/chunk_stream.hpp>
#include <millrace/engine/files/local.hpp>
#include <millrace/engine/model/pcollection.hpp>

#include <functional>
#include <memory>
#include <string>
#include <utility>

namespace millrace {

/// Turns the records of one file into elements. The default is lines, as strings.
class FileDecoder {
 public:
  virtual ~FileDecoder() = default;

  /// Asked once, first.
  virtual std::shared_ptr<const Framing> framing() const { return line_framing(); }

  /// Gets the file's first chunks, one call at a time, until it returns true to say that the header is complete. It
  /// removes the header from the front of `records`, which are whole and have their terminators. The first chunk of a
  /// file on disk is 256 KiB or all of it. What it throws fails the job, after the file's name.
  virtual bool take_header(std::string_view& /*records*/) { return true; }

  /// The file has no more chunks, though its last may be yet to decode. What this throws fails the job likewise.
  virtual void end_file() const {}

  /// Emits to context.output(), and flushes it. `records` holds strings: consecutive records of one chunk, without
  /// their terminators, checked for length and UTF-8. Its origin names the place of each. Lanes call this concurrently.
  virtual void decode(const Batch& records, NodeContext& context) const { context.output().send(records); }
};

/// What the records of files become.
struct FileFormat {
  ElementTypePtr type;
  /// The format's name and settings, for the graph's fingerprint.
  std::string description;
  /// Called for each file, from any thread.
  std::function<std::unique_ptr<FileDecoder>(const std::string& path)> make_decoder;
};

struct FileReadOptions {
  bool follow = false;
  std::string encoding;
  bool checks_utf8 = true;
  ChunkLimits limits;
  std::shared_ptr<FileSystem> files = local_file_system();
};

/// The settings that all transforms which read files share. Each returns a changed copy.
template <class Transform>
class FileReadSettings {
 public:
  /// Keeps reading as the file grows, which makes the collection endless.
  Transform follow(bool enabled = true) const { return with(&FileReadOptions::follow, enabled); }
  /// The files' encoding, if it is not UTF-8: any that `iconv -l` lists.
  Transform with_encoding(std::string name) const { return with(&FileReadOptions::encoding, std::move(name)); }
  Transform with_limits(ChunkLimits limits) const { return with(&FileReadOptions::limits, limits); }
  Transform with_file_system(std::shared_ptr<FileSystem> files) const {
    return with(&FileReadOptions::files, std::move(files));
  }

 protected:
  const FileReadOptions& read_options() const { return options_; }

  template <class Value>
  Transform with(Value FileReadOptions::* setting, Value value) const {
    Transform changed = static_cast<const Transform&>(*this);
    static_cast<FileReadSettings&>(changed).options_.*setting = std::move(value);
    return changed;
  }

 private:
  FileReadOptions options_;
};

/// For a transform's expand(): reads the files that `pattern` matches, or standard input for "-".
AnyCollection read_files(const PBegin& begin, const std::string& pattern, const FileReadOptions& options,
                         FileFormat format);
/// The same for each of a collection of patterns. One with wildcards may match nothing.
AnyCollection read_files(const PCollection<std::string>& patterns, const FileReadOptions& options, FileFormat format);

}  // namespace millrace
