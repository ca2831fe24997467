#include <millrace/connectors/text/range_reader.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace millrace {
namespace {

/// Read past a range's end, in the hope that its last record ends there.
constexpr size_t kReadAhead = 1024;

}  // namespace

/// The file from some offset on.
class RangeReader::Tail final : public ByteStream {
 public:
  Tail(const RangeReader& reader, uint64_t offset) : reader_(reader), offset_(offset) {}

  std::optional<size_t> read(std::span<char> into) override {
    into = into.first(std::min<uint64_t>(into.size(), reader_.records_.end - offset_));
    reader_.read_exactly(offset_, into);
    offset_ += into.size();
    return into.size();
  }

 private:
  const RangeReader& reader_;
  uint64_t offset_;
};

RangeReader::RangeReader(const InputFile& file, std::string path, const Framing& framing, ChunkLimits limits,
                         Range records)
    : file_(file),
      path_(std::move(path)),
      framing_(framing),
      limits_(limits),
      records_(records),
      look_behind_(framing.look_behind().value_or(0)) {}

void RangeReader::read(Range range, Encoder& buffer, const ChunkHandler& handle) const {
  const auto behind = [&](uint64_t offset) {
    return offset - std::min<uint64_t>(look_behind_, offset - records_.begin);
  };
  const uint64_t base = behind(range.begin);
  const uint64_t loaded_end = std::min(records_.end, range.end + std::min(kReadAhead, limits_.chunk_size));
  const std::string_view bytes = load({base, loaded_end}, buffer);
  const auto first_record_from = [&](uint64_t offset) -> std::optional<size_t> {
    if (offset == records_.begin) return 0;
    Framing::Scan scan{.offset = behind(offset) - base};
    if (const auto terminator = framing_.find_next(bytes, scan)) return terminator->end;
    return loaded_end == records_.end ? std::optional(bytes.size()) : std::nullopt;
  };

  const std::optional<size_t> begin = first_record_from(range.begin);
  if (!begin || base + *begin >= range.end) return;
  const std::optional<size_t> end = first_record_from(range.end);
  Framing::Scan scan{.offset = *begin};
  const size_t whole_end = end ? *end : std::max(*begin, framing_.find_last(bytes, scan));
  if (whole_end > *begin) handle({.bytes = bytes.substr(*begin, whole_end - *begin), .offset = base + *begin});
  if (end) return;

  Tail tail(*this, base + whole_end);
  ChunkStream last(tail, framing_, limits_, ChunkStream::Extent::one_record, base + whole_end);
  while (const auto chunk = last.next(buffer)) {
    handle(*chunk);
    if (!last.is_inside_record()) break;
  }
}

uint64_t RangeReader::lines_before(uint64_t offset) const {
  const uint64_t block_size = limits_.chunk_size;
  const uint64_t block = offset / block_size;
  Encoder buffer;
  const uint64_t in_block = lines_ending_in({block * block_size, offset}, buffer);
  const std::scoped_lock lock(mutex_);
  while (line_counts_.size() <= block) {
    const uint64_t end = line_counts_.size() * block_size;
    line_counts_.push_back(line_counts_.back() + lines_ending_in({end - block_size, end}, buffer));
  }
  return line_counts_[block] + in_block;
}

uint64_t RangeReader::lines_ending_in(Range range, Encoder& buffer) const {
  const size_t overlap = std::min<uint64_t>(look_behind_, range.begin);
  const std::string_view bytes = load({range.begin - overlap, range.end}, buffer);
  return framing_.count_lines(bytes) - framing_.count_lines(bytes.substr(0, overlap));
}

std::string_view RangeReader::load(Range range, Encoder& buffer) const {
  const size_t size = range.end - range.begin;
  buffer.clear();
  read_exactly(range.begin, {buffer.extend(size), size});
  return buffer.view();
}

void RangeReader::read_exactly(uint64_t offset, std::span<char> into) const {
  if (file_.read_at(offset, into) < into.size()) {
    throw IoError(fmt::format("cannot read {}: it was truncated while being read", path_));
  }
}

}  // namespace millrace
