#pragma once

#include <millrace/connectors/text/chunk_stream.hpp>

#include <cstdint>
#include <functional>
#include <mutex>
#include <string>
#include <vector>

namespace millrace {

using ChunkHandler = std::function<void(const Chunk&)>;

/// Reads any range of a plain file. A record belongs to the range that holds its first byte. Thread-safe.
/// Borrows the file and the framing, which has a look_behind().
class RangeReader {
 public:
  struct Range {
    uint64_t begin;
    uint64_t end;
  };

  /// `records` runs from the start of a record to the end of the file.
  RangeReader(const InputFile& file, std::string path, const Framing& framing, ChunkLimits limits, Range records);

  /// Hands over the records of `range`, in one chunk unless the last runs far past it. Chunks are held in `buffer`.
  void read(Range range, Encoder& buffer, const ChunkHandler& handle) const;

  /// How many lines come before `offset`. The first call reads the file up to there; later ones go on from it.
  uint64_t lines_before(uint64_t offset) const;

 private:
  class Tail;

  void read_exactly(uint64_t offset, std::span<char> into) const;
  std::string_view load(Range range, Encoder& buffer) const;
  uint64_t lines_ending_in(Range range, Encoder& buffer) const;

  const InputFile& file_;
  std::string path_;
  const Framing& framing_;
  ChunkLimits limits_;
  Range records_;
  size_t look_behind_;

  mutable std::mutex mutex_;
  /// Entry i counts the lines that end in the first i * chunk_size bytes.
  mutable std::vector<uint64_t> line_counts_{0};
};

}  // namespace millrace
