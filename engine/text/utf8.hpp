#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace millrace::utf8 {

constexpr bool is_scalar_value(char32_t code) { return code <= 0x10FFFF && (code & ~0x7FFU) != 0xD800; }

/// The length of the shortest encoding.
constexpr unsigned length_of(char32_t code) { return 1U + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000); }

inline void append(char32_t code, std::string& out) {
  const unsigned length = length_of(code);
  const unsigned marker = length == 1 ? 0 : 0xFF00U >> length;
  out += static_cast<char>(marker | code >> (6 * (length - 1)));
  for (unsigned i = length - 1; i-- > 0;) out += static_cast<char>(0x80 | (code >> (6 * i) & 63));
}

struct Sequence {
  char32_t code;
  unsigned length;
  bool valid;
};

/// Decodes the sequence that starts with a byte above 0x7F, of which `left` bytes exist. It does not branch on the
/// length, which is unpredictable in real punctuation.
inline Sequence decode_multibyte(const char* at, std::size_t left) {
  const auto byte = [&](std::size_t i) -> std::uint32_t { return static_cast<unsigned char>(at[i]); };
  const std::uint32_t lead = byte(0);
  std::uint32_t tail = 0;
  if (left >= 4) [[likely]] {
    tail = byte(1) << 16 | byte(2) << 8 | byte(3);
  } else {
    for (std::size_t i = 1; i < left; ++i) tail |= byte(i) << (24 - 8 * i);
  }
  const unsigned length = 2U + (lead >= 0xE0) + (lead >= 0xF0);
  const unsigned unused = 4 - length;
  const char32_t code =
      ((lead & (0x7FU >> length)) << 18 | (tail >> 4 & 0x3F000) | (tail >> 2 & 0xFC0) | (tail & 0x3F)) >> (6 * unused);
  const bool framed = lead - 0xC0 < 0x38 && ((tail ^ 0x808080) & 0xC0C0C0) >> (8 * unused) == 0;
  return {code, length, framed && length_of(code) == length && is_scalar_value(code)};
}

}  // namespace millrace::utf8
