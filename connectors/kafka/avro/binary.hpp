#pragma once

#include <millrace/engine/coders/bytes.hpp>

// The numbers of Avro's binary encoding.

namespace millrace::avro {

inline int64_t read_long(Decoder& in) {
  const uint64_t bits = in.varint();
  return static_cast<int64_t>((bits >> 1) ^ (0 - (bits & 1)));
}

inline size_t read_size(Decoder& in) {
  const int64_t size = read_long(in);
  if (size < 0) Decoder::fail("a length or an index is negative");
  return static_cast<size_t>(size);
}

inline void write_long(int64_t value, Encoder& out) {
  out.varint((static_cast<uint64_t>(value) << 1) ^ static_cast<uint64_t>(value >> 63));
}

}  // namespace millrace::avro
