#pragma once

#include <millrace/connectors/text/range_reader.hpp>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

namespace millrace {

/// Reads one file as chunks of records: decompressed, in UTF-8, and less its header. A large plain file is read by many
/// threads at once. Calls are made one at a time, except as read() allows.
class RecordReader {
 public:
  struct Options {
    std::shared_ptr<const Framing> framing = line_framing();
    /// A name that iconv knows. Empty leaves the bytes as they are.
    std::string encoding;
    ChunkLimits limits;
    /// Gets the file's first chunks and removes the header from their front. Returns whether the header is complete.
    std::function<bool(std::string_view& records)> take_header;
    /// An earlier position(). The header is still read.
    uint64_t resume_at = 0;
    /// Records that start here or later are left to a reader that resumes here. Any offset will do.
    uint64_t stop_at = UINT64_MAX;
  };

  enum class State : uint8_t { ready, waiting, finished };

  RecordReader(std::unique_ptr<InputFile> file, std::string path, Options options);
  ~RecordReader();

  /// Claims the next records, calls `claimed` once with the state that this leaves, then hands the records over.
  /// From `claimed` on, another thread may call the reader. Chunks are held in `buffer`.
  void read(Encoder& buffer, const std::function<void(State)>& claimed, const ChunkHandler& handle);

  /// Makes a pipe end after what it holds now. Other files end by themselves.
  void drain();

  /// Lowers Options::stop_at, to no less than position().
  void stop_at(uint64_t offset) { options_.stop_at = offset; }

  /// Every record that starts before this offset has been claimed.
  uint64_t position() const { return position_; }
  /// Whether positions are offsets in the file as it is stored.
  bool is_plain() const { return is_plain_; }
  /// Becomes readable when a reader that is waiting has more.
  int descriptor() const { return file_->descriptor(); }
  const std::string& path() const { return path_; }
  const Framing& framing() const { return *options_.framing; }
  /// As it was when it was opened.
  const FileInfo& info() const { return info_; }
  /// How many lines come before a chunk of this file. Thread-safe.
  uint64_t lines_before(const Chunk& chunk) const;

 private:
  class Head;

  bool open();
  std::optional<Chunk> next_in_order(Encoder& buffer);
  size_t bytes_before(const Chunk& chunk, uint64_t offset) const;
  void split_into_ranges();

  std::unique_ptr<InputFile> file_;
  std::string path_;
  Options options_;
  FileInfo info_;
  uint64_t position_;
  bool is_plain_ = false;
  bool in_header_;
  /// Once draining a pipe: the offset past which it held nothing.
  std::optional<uint64_t> drain_end_;

  std::unique_ptr<Head> head_;
  std::unique_ptr<ByteStream> bytes_;
  std::optional<ChunkStream> chunks_;
  std::optional<RangeReader> ranges_;
};

}  // namespace millrace
