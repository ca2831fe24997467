#pragma once

#include <millrace/connectors/text/framing.hpp>
#include <millrace/engine/coders/bytes.hpp>
#include <millrace/engine/files/file_system.hpp>

#include <cstdint>
#include <optional>
#include <string_view>

namespace millrace {

struct ChunkLimits {
  /// How much is read at a time. It suits a core's own cache.
  size_t chunk_size = size_t{256} << 10;
  /// The longest record, less its terminator. Under 2 GiB.
  size_t max_record_size = size_t{64} << 20;
};

/// Consecutive bytes of a file, after decompression and decoding. kPadding readable bytes follow them.
struct Chunk {
  std::string_view bytes;
  uint64_t offset = 0;
  /// How many lines come before, where that is known without reading the file again.
  std::optional<uint64_t> lines_before;
  /// If set, `bytes` is one piece of a record too long to hold. Otherwise it is whole records, with terminators.
  bool is_piece = false;

  void drop_front(size_t size, const Framing& framing);
};

/// Cuts a stream into chunks at record boundaries, in linear time. Skips a UTF-8 byte order mark at offset 0.
/// Used by one thread at a time. Borrows the stream and the framing.
class ChunkStream {
 public:
  enum class Extent : uint8_t { all_records, one_record };
  /// What the source said last.
  enum class State : uint8_t { flowing, dry, ended };

  /// `offset` is where in its file the source starts: at a record.
  ChunkStream(ByteStream& source, const Framing& framing, ChunkLimits limits, Extent extent = Extent::all_records,
              uint64_t offset = 0);

  /// The next chunk, held in `buffer`. Nothing if the source is dry or every record has been returned.
  std::optional<Chunk> next(Encoder& buffer);
  /// Takes the source to have ended: the bytes that are held become its last record.
  void end() { state_ = State::ended; }
  /// Makes the first `size` bytes that are held the end of a record, and returns them as next() would.
  Chunk flush(size_t size, Encoder& buffer);
  /// Before the first read: the source starts where is_inside_record() was true.
  void start_inside_record() { in_long_record_ = true; }

  /// Read, but in no chunk yet.
  std::string_view held() const { return held_.view(); }
  State state() const { return state_; }
  bool is_finished() const { return state_ == State::ended && held_.size() == 0; }
  /// Where the next chunk starts.
  uint64_t offset() const { return offset_; }
  bool is_inside_record() const { return in_long_record_; }

 private:
  void fill(Encoder& buffer);
  bool skip_byte_order_mark(Encoder& buffer);
  std::optional<Chunk> cut(Encoder& buffer);
  Chunk release(Encoder& buffer, Framing::Terminator end, bool is_piece);

  ByteStream& source_;
  const Framing& framing_;
  ChunkLimits limits_;
  Extent extent_;
  State state_ = State::flowing;
  Encoder held_;
  Framing::Scan scan_;
  uint64_t offset_;
  uint64_t lines_ = 0;
  bool counts_lines_;
  bool in_long_record_ = false;
};

}  // namespace millrace
