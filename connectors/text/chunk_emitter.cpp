#include <millrace/connectors/text/chunk_emitter.hpp>

#include <fmt/core.h>
#include <simdjson.h>

#include <array>

namespace millrace {
namespace {

constexpr size_t kMaxBatchSize = 1024;

std::string size_in_words(size_t bytes) {
  constexpr size_t kMiB = size_t{1} << 20;
  return bytes % kMiB == 0 ? fmt::format("{} MiB", bytes / kMiB) : fmt::format("{} bytes", bytes);
}

/// Counts lines only when asked, and then from the last place that it was asked about.
class ChunkEmitter final : public FileOrigin {
 public:
  ChunkEmitter(const Chunk& chunk, const ChunkContext& file, Turn& turn)
      : chunk_(chunk), file_(file), turn_(turn), batch_(turn.batch_of(nullptr, 0)) {
    batch_.origin = this;
  }

  std::string place(size_t row) const override { return place_of(record(row)); }
  std::string_view record(size_t row) const override { return batch_.values<std::string>()[row]; }
  const std::string& path() const override { return file_.path; }
  uint64_t offset(size_t row) const override { return offset_of(record(row)); }

  void emit() {
    if (chunk_.is_piece) return reject_long(chunk_.bytes);
    const bool has_invalid = file_.options.checks_utf8 && !simdjson::validate_utf8(chunk_.bytes);
    const bool is_clean = !has_invalid && chunk_.bytes.size() <= file_.options.limits.max_record_size;
    std::array<std::string_view, kMaxBatchSize> slots;
    const auto room = std::span(slots).first(std::min(kMaxBatchSize, turn_.output().batch_size()));
    for (std::string_view rest = chunk_.bytes; !rest.empty();) {
      const auto records = room.first(file_.framing.split(rest, room));
      is_clean ? send(records) : sift(records, has_invalid);
    }
  }

 private:
  void send(std::span<const std::string_view> records) {
    batch_.slots = records.data();
    batch_.size = records.size();
    if (!records.empty()) file_.decoder.decode(batch_, turn_.context());
  }

  void sift(std::span<const std::string_view> records, bool checks_utf8) {
    size_t sent = 0;
    for (size_t i = 0; i < records.size(); ++i) {
      const bool is_long = records[i].size() > file_.options.limits.max_record_size;
      if (!is_long && (!checks_utf8 || simdjson::validate_utf8(records[i]))) continue;
      send(records.subspan(sent, i - sent));
      sent = i + 1;
      is_long ? reject_long(records[i]) : reject_invalid(records[i]);
    }
    send(records.subspan(sent));
  }

  void reject_long(std::string_view bytes) {
    turn_.context().reject_record(
        place_of(bytes), bytes,
        fmt::format("the line is longer than the limit of {}", size_in_words(file_.options.limits.max_record_size)));
  }

  void reject_invalid(std::string_view bytes) {
    turn_.context().reject_record(place_of(bytes), bytes,
                                  "the line is not valid UTF-8; convert the file, or name its encoding, such as "
                                  "\"windows-1252\" or \"UTF-16\", in with_encoding() or a table's property encoding");
  }

  uint64_t offset_of(std::string_view record) const {
    return chunk_.offset + static_cast<uint64_t>(record.data() - chunk_.bytes.data());
  }

  std::string place_of(std::string_view record) const {
    if (counted_to_ == nullptr) {
      const std::optional<uint64_t> before = chunk_.lines_before ? chunk_.lines_before : file_.lines_before();
      if (!before) return fmt::format("{}, byte {}", file_.path, offset_of(record));
      counted_to_ = chunk_.bytes.data();
      lines_ = *before;
    }
    if (record.data() >= counted_to_) {
      lines_ += file_.framing.count_lines({counted_to_, record.data()});
    } else {
      lines_ -= file_.framing.count_lines({record.data(), counted_to_});
    }
    counted_to_ = record.data();
    return fmt::format("{}:{}", file_.path, lines_ + 1);
  }

  const Chunk& chunk_;
  const ChunkContext& file_;
  Turn& turn_;
  Batch batch_;
  mutable const char* counted_to_ = nullptr;
  mutable uint64_t lines_ = 0;
};

}  // namespace

void emit_chunk(const Chunk& chunk, const ChunkContext& file, Turn& turn) { ChunkEmitter(chunk, file, turn).emit(); }

}  // namespace millrace
