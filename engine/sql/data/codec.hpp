#pragma once

#include <millrace/engine/sql/data/cells.hpp>
#include <millrace/engine/state/key_codec.hpp>

// Cells as bytes, for keys, state and checkpoints. This is a stored format. NULL is a 0. Otherwise an integer is one
// more than the count of its bytes, then those of its zigzag form, lowest first; a real is a 1 and its 8 bytes; a
// decimal is its low and its high word as integers, with the high word inverted if the low one is negative; text is a
// varint of one more than its size, then its bytes; items are a varint of one more than their count, then each of them.

namespace millrace::sql {

/// Where decoded text lies.
enum class Text : uint8_t {
  /// In the bytes that were decoded, which must be padded and outlive the cells.
  borrowed,
  copied,
};

void encode(const Type& type, const Cell& cell, Encoder& out);
/// Items always go into `arena`.
Cell decode(const Type& type, Decoder& in, StringArena& arena, Text text);

inline constexpr size_t kShortText = 32;

/// Both the text and the room for it are padded, so a short one is copied with what follows it, and without a call.
inline void copy_padded(std::string_view text, char* to) {
  text.size() <= kShortText ? std::memcpy(to, text.data(), kShortText) : std::memcpy(to, text.data(), text.size());
}

/// Some cells of a record, as bytes. Any thread may use it.
class RecordCodec {
 public:
  /// The cells at `positions` of a record that has `columns`.
  RecordCodec(const Columns& columns, std::span<const size_t> positions);
  /// All of them.
  explicit RecordCodec(const Columns& columns);

  size_t size() const { return parts_.size(); }
  void encode(const Cell* record, Encoder& out) const;
  /// Writes size() consecutive cells.
  void decode(Decoder& in, Cell* cells, StringArena& arena, Text text) const;

 private:
  friend class KeySpec;
  struct Part {
    size_t position;
    Storage storage;
    Type type;
  };

  template <bool kIsKey>
  void write(const Cell* record, Encoder& out) const;

  std::vector<Part> parts_;
};

/// The cells by which records are grouped. Two keys are equal when compare() finds all their cells equal, so NULL is a
/// value like any other. Any thread may use it.
///
/// A key of one integer is its 8 bytes, or none for NULL. A key of one text is its bytes, or none for NULL, after a 0
/// if it is empty or starts with one. Any other is what RecordCodec writes.
class KeySpec {
 public:
  /// `width` is the number of cells from one record to the next.
  KeySpec(const Columns& columns, std::span<const size_t> positions, size_t width);

  size_t size() const { return codec_.size(); }
  /// Appends the key of each record. A long key may borrow its text.
  void add_keys(const Cell* records, size_t count, KeyColumn& keys) const;
  /// The same for a keyed stage. Null if the key has no cells.
  KeyReader reader() const;
  /// Writes size() consecutive cells, whose text is copied.
  void unpack(const Key& key, Cell* cells, StringArena& arena) const;

 private:
  bool is_single(Storage storage) const { return size() == 1 && codec_.parts_[0].storage == storage; }

  RecordCodec codec_;
  size_t width_;
};

}  // namespace millrace::sql
