#pragma once

#include <millrace/engine/sql/data/cells.hpp>

// Sort keys as bytes that compare as their cells do, and of which none is a prefix of another. This is a stored format.
// An integer or a decimal is 0x80 plus the count of its significant bytes, or 0x7F less that if it is negative, then
// those bytes, highest first. A real is its 8 bytes, highest first, with the sign inverted, or all bits if it is
// negative. Text is a 1, its bytes with 0 as 1 1 and 1 as 1 2, and a 0. Items are a 1, each item after a 1, and a 0.
// Descending order inverts every byte. NULL is 0x00 or 0xFF, eight times over for a real.

namespace millrace::sql::ordering {

struct KeyPart {
  size_t position = 0;
  Type type;
  bool is_descending = false;
  bool nulls_first = false;
};

/// Any thread may use it.
class OrderCodec {
 public:
  OrderCodec() = default;
  explicit OrderCodec(std::vector<KeyPart> parts) : parts_(std::move(parts)) {}

  bool empty() const { return parts_.empty(); }
  void encode(const Cell* record, Encoder& out) const;
  /// For payloads.
  std::string description() const;

 private:
  std::vector<KeyPart> parts_;
};

/// The first part of a key, if that is an ascending integer and not NULL.
void write_leading_integer(int64_t value, Encoder& out);
int64_t leading_integer(std::string_view key);

}  // namespace millrace::sql::ordering
