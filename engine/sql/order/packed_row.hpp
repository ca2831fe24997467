#pragma once

#include <millrace/engine/base/large_vector.hpp>
#include <millrace/engine/sql/data/codec.hpp>

namespace millrace::sql::ordering {

/// The 8 bytes of a padded key from `offset` on, as a number that compares as they do. Zeros follow the key's end.
inline uint64_t key_word(std::string_view key, size_t offset = 0) {
  const size_t left = key.size() - offset;
  const uint64_t word = __builtin_bswap64(Key::load<uint64_t>(key.data() + offset));
  return left >= sizeof word ? word : word & ~(~uint64_t{0} >> (8 * left));
}

/// Negative, zero or positive, for two padded keys of one OrderCodec.
inline int compare_keys(std::string_view a, std::string_view b) {
  for (size_t offset = 0;; offset += sizeof(uint64_t)) {
    const uint64_t first = key_word(a, offset);
    const uint64_t second = key_word(b, offset);
    if (first != second) return first < second ? -1 : 1;
    if (a.size() <= offset + sizeof(uint64_t)) return 0;
  }
}

/// The start of a key that has a partition: that partition's key, after its size as a varint.
inline std::string_view partition_of(std::string_view key) {
  Decoder in(key);
  in.sized();
  return key.substr(0, key.size() - in.remaining());
}

/// A record with its sort key, in borrowed and padded bytes. This is a stored format: the size of it all and that of
/// the key, in 4 bytes each and lowest first, then the key, then the cells as RecordCodec writes them.
class PackedRow {
 public:
  static constexpr size_t kHeader = 2 * sizeof(uint32_t);

  PackedRow() = default;
  explicit PackedRow(const char* at) : at_(at) {}
  /// `write_cells()` appends what follows the key.
  template <class Write>
  static void write(std::string_view key, Encoder& out, const Write& write_cells) {
    const size_t start = out.size();
    out.extend(kHeader);
    out.raw(key);
    write_cells();
    const size_t size = out.size() - start;
    if (size > UINT32_MAX) throw Error("a row is larger than 4 GiB");
    const uint64_t header = size | (uint64_t{key.size()} << 32);
    std::memcpy(out.extend(0) - size, &header, kHeader);
  }
  static PackedRow read(Decoder& in);

  const char* data() const { return at_; }
  size_t size() const { return Key::load<uint32_t>(at_); }
  std::string_view bytes() const { return {at_, size()}; }
  std::string_view key() const { return {at_ + kHeader, Key::load<uint32_t>(at_ + sizeof(uint32_t))}; }
  std::string_view cells() const { return {at_ + kHeader + key().size(), size() - kHeader - key().size()}; }
  /// Text is borrowed from the row.
  void unpack(const RecordCodec& codec, Cell* record, StringArena& arena) const {
    Decoder in(cells());
    codec.decode(in, record, arena, Text::borrowed);
  }

 private:
  const char* at_;
};

using PackedRows = std::span<const PackedRow>;

/// A stable radix sort by key. It keeps scratch memory between uses.
class RowSorter {
 public:
  void reserve(size_t rows) { entries_.reserve(std::bit_ceil(rows)); }
  void add(PackedRow row) { entries_.push_back({key_word(row.key()), row}); }
  /// Those added since the last call. Valid until the next.
  PackedRows sort();

 private:
  struct Entry {
    /// The key's word at the depth to which it has been sorted.
    uint64_t word;
    PackedRow row;
  };
  struct Range {
    size_t first;
    size_t count;
    size_t depth;
  };

  void distribute(Range range);
  static void sort_few(std::span<Entry> entries, size_t depth);

  LargeVector<Entry> entries_;
  LargeVector<Entry> scratch_;
  LargeVector<PackedRow> sorted_;
  std::vector<size_t> ends_;
  std::vector<Range> unsorted_;
};

}  // namespace millrace::sql::ordering
