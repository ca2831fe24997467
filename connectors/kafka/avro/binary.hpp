#pragma once

#include <millrace/engine/coders/bytes.hpp>

// The numbers of Avro's binary encoding.

namespace millrace::avro {

inline int64_t read_long(Decoder& in) { return from_zigzag(in.varint()); }

inline size_t read_size(Decoder& in) {
  const int64_t size = read_long(in);
  if (size < 0) Decoder::fail("a length or an index is negative");
  return static_cast<size_t>(size);
}

inline void write_long(int64_t value, Encoder& out) { out.varint(to_zigzag(value)); }

}  // namespace millrace::avro
