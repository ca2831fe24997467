#include <millrace/connectors/text/chunk_stream.hpp>

#include <algorithm>
#include <utility>

namespace millrace {
namespace {

constexpr size_t kPage = 4096;

}  // namespace

void Chunk::drop_front(size_t size, const Framing& framing) {
  if (lines_before) *lines_before += framing.count_lines(bytes.substr(0, size));
  offset += size;
  bytes.remove_prefix(size);
}

ChunkStream::ChunkStream(ByteStream& source, const Framing& framing, ChunkLimits limits, Extent extent, uint64_t offset)
    : source_(source),
      framing_(framing),
      limits_(limits),
      extent_(extent),
      offset_(offset),
      counts_lines_(offset == 0) {}

std::optional<Chunk> ChunkStream::next(Encoder& buffer) {
  // Little is copied into the caller's buffer, which is warm in its cache. Much changes hands.
  buffer.clear();
  if (held_.size() > kPage) std::swap(buffer, held_);
  buffer.raw(held_.view());
  held_.clear();
  do {
    fill(buffer);
    if (offset_ == 0 && !skip_byte_order_mark(buffer)) continue;
    if (auto chunk = cut(buffer)) return chunk;
  } while (state_ == State::flowing);
  if (buffer.size() > kPage) std::swap(buffer, held_);
  held_.raw(buffer.view());
  return std::nullopt;
}

Chunk ChunkStream::flush(size_t size, Encoder& buffer) {
  buffer.clear();
  buffer.raw(std::exchange(held_, {}).view());
  scan_ = {};
  return release(buffer, {size, size}, std::exchange(in_long_record_, false));
}

void ChunkStream::fill(Encoder& buffer) {
  if (state_ == State::ended) return;
  const size_t start = buffer.size();
  const size_t wanted = std::min(limits_.chunk_size, extent_ == Extent::one_record ? start + kPage : SIZE_MAX);
  std::span<char> space(buffer.extend(wanted), wanted);
  state_ = State::flowing;
  while (!space.empty() && state_ == State::flowing) {
    const std::optional<size_t> count = source_.read(space);
    if (count.value_or(0) == 0) state_ = count ? State::ended : State::dry;
    space = space.subspan(count.value_or(0));
  }
  buffer.truncate(start + wanted - space.size());
}

/// Returns false if it cannot tell yet whether there is one.
bool ChunkStream::skip_byte_order_mark(Encoder& buffer) {
  const std::string_view bytes = buffer.view();
  if (!bytes.starts_with(kByteOrderMark)) return state_ == State::ended || !kByteOrderMark.starts_with(bytes);
  Encoder rest;
  rest.raw(bytes.substr(kByteOrderMark.size()));
  buffer.clear();
  buffer.raw(rest.view());
  offset_ = kByteOrderMark.size();
  return true;
}

std::optional<Chunk> ChunkStream::cut(Encoder& buffer) {
  const std::string_view bytes = buffer.view();
  if (bytes.empty()) return std::nullopt;
  if (in_long_record_ || extent_ == Extent::one_record) {
    if (const auto found = framing_.find_next(bytes, scan_)) {
      const bool is_piece = std::exchange(in_long_record_, false);
      return release(buffer, {is_piece ? found->begin : found->end, found->end}, is_piece);
    }
  } else if (state_ != State::ended) {
    if (const size_t end = framing_.find_last(bytes, scan_)) return release(buffer, {end, end}, false);
  }
  if (state_ == State::ended) return release(buffer, {bytes.size(), bytes.size()}, in_long_record_);
  if (scan_.offset <= limits_.max_record_size) return std::nullopt;
  in_long_record_ = true;
  return release(buffer, {scan_.offset, scan_.offset}, true);
}

/// Makes a chunk of the bytes before `end`, and holds those after it.
Chunk ChunkStream::release(Encoder& buffer, Framing::Terminator end, bool is_piece) {
  const std::string_view bytes = buffer.view();
  Chunk chunk{.bytes = bytes.substr(0, end.begin), .offset = offset_, .is_piece = is_piece};
  if (counts_lines_) {
    chunk.lines_before = lines_;
    lines_ += framing_.count_lines(bytes.substr(0, end.end));
  }
  held_.raw(bytes.substr(end.end));
  offset_ += end.end;
  scan_.offset -= std::min(scan_.offset, end.end);
  return chunk;
}

}  // namespace millrace
