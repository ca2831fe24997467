#include <millrace/connectors/filesystems/compression.hpp>
#include <millrace/connectors/text/record_reader.hpp>

#include <algorithm>
#include <array>
#include <utility>

namespace millrace {

/// A file whose first bytes can be looked at before they are read.
class RecordReader::Head final : public ByteStream {
 public:
  explicit Head(InputFile& file) : file_(file) {}

  /// Nothing while too few bytes have arrived to tell.
  std::optional<Compression> compression(const std::string& path) {
    while (true) {
      if (const auto detected = detect_compression(seen_, path)) return detected;
      std::array<char, kMagicSize> more{};
      const std::optional<size_t> count = file_.read(more);
      if (!count) return std::nullopt;
      has_ended_ = *count == 0;
      // It ends inside what could be a format's first bytes. Its name tells a truncated file from a short text.
      if (has_ended_) return seen_.empty() ? Compression::none : compression_named_by(path);
      seen_.append(more.data(), *count);
    }
  }

  std::optional<size_t> read(std::span<char> into) override {
    if (seen_.empty()) return has_ended_ ? 0 : file_.read(into);
    const size_t count = seen_.copy(into.data(), into.size());
    seen_.erase(0, count);
    return count;
  }

 private:
  InputFile& file_;
  std::string seen_;
  bool has_ended_ = false;
};

RecordReader::RecordReader(std::unique_ptr<InputFile> file, std::string path, Options options)
    : file_(std::move(file)),
      path_(std::move(path)),
      options_(std::move(options)),
      info_(file_->info()),
      position_(options_.resume_at),
      in_header_(options_.take_header != nullptr),
      head_(std::make_unique<Head>(*file_)) {}

RecordReader::~RecordReader() = default;

void RecordReader::read(Encoder& buffer, const std::function<void(State)>& claimed, const ChunkHandler& handle) {
  if (ranges_) {
    const uint64_t end = std::min(info_.size, options_.stop_at);
    const RangeReader::Range range{position_, std::min(end, position_ + options_.limits.chunk_size)};
    position_ = range.end;
    claimed(range.end == end ? State::finished : State::ready);
    ranges_->read(range, buffer, handle);
    return;
  }
  if (!chunks_ && !open()) return claimed(State::waiting);

  const std::optional<Chunk> chunk = next_in_order(buffer);
  split_into_ranges();
  const bool has_stopped = !in_header_ && position_ >= options_.stop_at;
  if (chunks_->is_finished() || has_stopped || (drain_end_ && position_ > *drain_end_)) {
    claimed(State::finished);
  } else {
    claimed(chunk || chunks_->state() != ChunkStream::State::dry ? State::ready : State::waiting);
  }
  if (chunk && !chunk->bytes.empty()) handle(*chunk);
}

void RecordReader::drain() {
  // More than any pipe holds. A writer that keeps the pipe full is cut off there, between two records.
  constexpr uint64_t kAllowance = uint64_t{16} << 20;
  if (info_.kind == FileInfo::Kind::stream && !drain_end_) drain_end_ = position_ + kAllowance;
}

uint64_t RecordReader::lines_before(const Chunk& chunk) const {
  return chunk.lines_before ? *chunk.lines_before : ranges_->lines_before(chunk.offset);
}

bool RecordReader::open() {
  const std::optional<Compression> detected = head_->compression(path_);
  if (!detected && !drain_end_) return false;
  const Compression compression = detected.value_or(Compression::none);
  is_plain_ = compression == Compression::none && options_.encoding.empty();
  bytes_ = std::move(head_);
  if (compression != Compression::none) bytes_ = convert(std::move(bytes_), decompressor(compression), path_);
  if (!options_.encoding.empty()) bytes_ = convert(std::move(bytes_), from_encoding(options_.encoding), path_);
  chunks_.emplace(*bytes_, framing(), options_.limits);
  return true;
}

std::optional<Chunk> RecordReader::next_in_order(Encoder& buffer) {
  std::optional<Chunk> chunk = chunks_->next(buffer);
  if (drain_end_ && chunks_->state() == ChunkStream::State::dry) chunks_->end();
  position_ = std::max(position_, chunks_->offset());
  if (!chunk) return chunk;
  if (in_header_ && !chunk->is_piece) {
    std::string_view rest = chunk->bytes;
    in_header_ = !options_.take_header(rest);
    chunk->drop_front(chunk->bytes.size() - rest.size(), framing());
  }
  chunk->drop_front(bytes_before(*chunk, options_.resume_at), framing());
  chunk->bytes = chunk->bytes.substr(0, bytes_before(*chunk, options_.stop_at));
  return chunk;
}

/// The size of the chunk's records that start before `offset`. A piece counts as a record.
size_t RecordReader::bytes_before(const Chunk& chunk, uint64_t offset) const {
  if (offset <= chunk.offset) return 0;
  if (chunk.is_piece || offset - chunk.offset >= chunk.bytes.size()) return chunk.bytes.size();
  size_t size = 0;
  for (Framing::Scan scan; size < offset - chunk.offset;) {
    size = framing().find_next(chunk.bytes, scan) ? scan.offset : chunk.bytes.size();
  }
  return size;
}

/// Goes over to parallel reading once the header is past, if the file allows it and enough of it is left.
void RecordReader::split_into_ranges() {
  if (!is_plain_ || info_.kind != FileInfo::Kind::regular || !framing().look_behind()) return;
  if (in_header_ || chunks_->is_inside_record() || chunks_->state() != ChunkStream::State::flowing) return;
  if (info_.size <= chunks_->offset() + options_.limits.chunk_size || info_.size < position_) return;
  ranges_.emplace(*file_, path_, framing(), options_.limits, RangeReader::Range{chunks_->offset(), info_.size});
}

}  // namespace millrace
