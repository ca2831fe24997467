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
class ChunkEmitter final : public RecordOrigin {
 public:
  ChunkEmitter(const Chunk& chunk, const RecordReader& reader, const FileDecoder& decoder, Turn& turn)
      : chunk_(chunk), reader_(reader), decoder_(decoder), turn_(turn), batch_(turn.batch_of(nullptr, 0)) {
    batch_.origin = this;
  }

  std::string place(size_t row) const override { return place_of(record(row)); }
  std::string_view record(size_t row) const override { return batch_.values<std::string>()[row]; }

  void emit(bool checks_utf8) {
    if (chunk_.is_piece) return reject_long(chunk_.bytes);
    const bool has_invalid = checks_utf8 && !simdjson::validate_utf8(chunk_.bytes);
    const bool is_clean = !has_invalid && chunk_.bytes.size() <= reader_.max_record_size();
    std::array<std::string_view, kMaxBatchSize> slots;
    const auto room = std::span(slots).first(std::min(kMaxBatchSize, turn_.output().batch_size()));
    for (std::string_view rest = chunk_.bytes; !rest.empty();) {
      const auto records = room.first(reader_.framing().split(rest, room));
      is_clean ? send(records) : sift(records, has_invalid);
    }
  }

 private:
  void send(std::span<const std::string_view> records) {
    batch_.slots = records.data();
    batch_.size = records.size();
    if (!records.empty()) decoder_.decode(batch_, turn_.context());
  }

  void sift(std::span<const std::string_view> records, bool checks_utf8) {
    size_t sent = 0;
    for (size_t i = 0; i < records.size(); ++i) {
      const bool is_long = records[i].size() > reader_.max_record_size();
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
        fmt::format("the line is longer than the limit of {}", size_in_words(reader_.max_record_size())));
  }

  void reject_invalid(std::string_view bytes) {
    turn_.context().reject_record(place_of(bytes), bytes,
                                  "the line is not valid UTF-8; convert the file, or name its encoding, such as "
                                  "\"windows-1252\" or \"UTF-16\", in with_encoding()");
  }

  std::string place_of(std::string_view record) const {
    if (counted_to_ == nullptr) {
      counted_to_ = chunk_.bytes.data();
      lines_ = reader_.lines_before(chunk_);
    }
    if (record.data() >= counted_to_) {
      lines_ += reader_.framing().count_lines({counted_to_, record.data()});
    } else {
      lines_ -= reader_.framing().count_lines({record.data(), counted_to_});
    }
    counted_to_ = record.data();
    return fmt::format("{}:{}", reader_.path(), lines_ + 1);
  }

  const Chunk& chunk_;
  const RecordReader& reader_;
  const FileDecoder& decoder_;
  Turn& turn_;
  Batch batch_;
  mutable const char* counted_to_ = nullptr;
  mutable uint64_t lines_ = 0;
};

}  // namespace

void emit_chunk(const Chunk& chunk, const RecordReader& reader, const FileDecoder& decoder, bool checks_utf8,
                Turn& turn) {
  ChunkEmitter(chunk, reader, decoder, turn).emit(checks_utf8);
}

}  // namespace millrace
