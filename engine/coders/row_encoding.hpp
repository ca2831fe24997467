#pragma once

#include <millrace/engine/coders/scalar_coders.hpp>
#include <millrace/engine/schema/kind.hpp>

/// The pieces of Beam's row encoding that structs and Rows share.
namespace millrace::detail {

/// The start of an encoded row: the number of fields, then a bit for each that is null.
class RowHead {
 public:
  RowHead(Decoder& in, size_t known_fields) : count_(in.varint()), nulls_(in.sized()) {
    if (count_ > known_fields) Decoder::fail("a row has more fields than its schema");
  }

  /// Fields that were added to the schema after the row was written are null too.
  bool is_null(size_t index) const {
    return index >= count_ ||
           (index / 8 < nulls_.size() && (static_cast<uint8_t>(nulls_[index / 8]) >> index % 8 & 1) != 0);
  }

  static void write(size_t count, std::string_view nulls, Encoder& out) {
    while (!nulls.empty() && nulls.back() == 0) nulls.remove_suffix(1);
    char* at = count < 0x80 && nulls.empty() ? out.extend(2) : nullptr;
    if (at != nullptr) {
      at[0] = static_cast<char>(count);
      at[1] = 0;
    } else {
      out.varint(count);
      out.sized(nulls);
    }
  }
  static void mark_null(char* nulls, size_t index) {
    nulls[index / 8] = static_cast<char>(nulls[index / 8] | 1 << index % 8);
  }

 private:
  uint64_t count_;
  std::string_view nulls_;
};

inline void encode_integer(Kind kind, int64_t value, Encoder& out) {
  if (kind == Kind::int16) out.byte(static_cast<uint8_t>(value >> 8));
  if (kind == Kind::int16 || kind == Kind::int8) return out.byte(static_cast<uint8_t>(value));
  out.varint(kind == Kind::int32 ? static_cast<uint32_t>(value) : static_cast<uint64_t>(value));
}

inline int64_t decode_integer(Kind kind, Decoder& in) {
  if (kind == Kind::int8) return static_cast<int8_t>(in.byte());
  if (kind == Kind::int16) {
    const int high = in.byte();
    return static_cast<int16_t>(high << 8 | in.byte());
  }
  const auto value = static_cast<int64_t>(in.varint());
  if (kind != Kind::int32) return value;
  // Java writes a negative INT32 as 32 bits, and older Python SDKs as 64.
  if (value < INT32_MIN || value > UINT32_MAX) Decoder::fail("an integer is out of its type's range");
  return static_cast<int32_t>(value);
}

/// A time of `ticks` since 1970, each `tick` nanoseconds long, as Beam's millis_instant, micros_instant or
/// nanos_instant.
void encode_instant(TimePrecision precision, int64_t ticks, int64_t tick, Encoder& out);
int64_t decode_instant(TimePrecision precision, int64_t tick, Decoder& in);

/// Puts its length in front of everything from `start` on.
void prefix_length(size_t start, Encoder& out);

/// Throws DecodeError unless all has been read.
void expect_end(const Decoder& in);

}  // namespace millrace::detail
