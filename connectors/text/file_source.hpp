#pragma once

#include <millrace/connectors/text/chunk_stream.hpp>
#include <millrace/engine/files/local.hpp>
#include <millrace/engine/files/schemes.hpp>
#include <millrace/engine/model/pcollection.hpp>

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace millrace {

/// The origin of the batches that a FileDecoder gets.
class FileOrigin : public RecordOrigin {
 public:
  virtual const std::string& path() const = 0;
  /// Where a record starts, counted in decompressed bytes of UTF-8.
  virtual uint64_t offset(size_t row) const = 0;

 protected:
  ~FileOrigin() = default;
};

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
  /// their terminators, checked for length and UTF-8. Its origin is a FileOrigin. Lanes call this concurrently.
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
  std::shared_ptr<FileSystem> files = any_file_system();
  std::vector<std::string> excluded;
  bool starts_at_end = false;
  std::optional<size_t> max_open_files;
  Duration record_timeout = std::chrono::seconds(1);
  /// If set, it gives the one file to read, which can be read only once, and the pattern only names it.
  std::function<std::unique_ptr<InputFile>()> open_stream;
};

struct ReadPlan {
  FileReadOptions options;
  FileFormat format;
  bool is_distributed = false;
};

/// The settings that all transforms which read files share. Each returns a changed copy.
template <class Transform>
class FileReadSettings {
 public:
  /// Keeps reading as files grow, appear and rotate, which makes the collection endless. docs/tail.md has the details.
  Transform follow(bool enabled = true) const { return with(&FileReadOptions::follow, enabled); }
  /// When following: leaves out what the files hold when the job first starts.
  Transform from_end(bool enabled = true) const { return with(&FileReadOptions::starts_at_end, enabled); }
  /// When following. By default it is a quarter of what the process may open, and at most 1024.
  Transform with_max_open_files(size_t count) const {
    return with(&FileReadOptions::max_open_files, std::optional(count));
  }
  /// Leaves out the files that one of these matches. A pattern without a slash is for the name alone.
  Transform excluding(std::vector<std::string> patterns) const {
    return with(&FileReadOptions::excluded, std::move(patterns));
  }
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
