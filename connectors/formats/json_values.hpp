#pragma once

#include <millrace/connectors/formats/usual_values.hpp>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

/// Where a JSON scalar ends, in text that kPadding readable bytes follow. Each returns null for what is malformed or
/// rare, and may return a place past the end of the text.
namespace millrace::json {

/// The first quote, backslash or control character from `at` on.
[[gnu::always_inline]] inline const char* find_special(const char* at, const char* end) {
#ifdef __SSE2__
  const auto special = [](const char* block) {
    const auto bytes = Layout::load<__m128i>(block);
    // The flipped bit brings the quote next to the control characters.
    const __m128i flipped = _mm_xor_si128(bytes, _mm_set1_epi8(2));
    const __m128i low = _mm_cmpeq_epi8(_mm_min_epu8(flipped, _mm_set1_epi8(' ')), flipped);
    return static_cast<uint32_t>(_mm_movemask_epi8(_mm_or_si128(low, _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\\')))));
  };
  for (; at < end; at += 32) {
    if (const uint32_t found = special(at) | (special(at + 16) << 16)) return at + std::countr_zero(found);
  }
#else
  for (; at < end; at += 8) {
    const auto bytes = Layout::load<uint64_t>(at);
    const uint64_t found = word::below(bytes, ' ') | word::equal(bytes, '"') | word::equal(bytes, '\\');
    if (found != 0) return at + (std::countr_zero(found) / 8);
  }
#endif
  return end;
}

/// `at` is the string's first special byte.
inline const char* end_of_escaped_string(const char* at, const char* end) {
  const auto is_hex = [](char c) { return (c >= '0' && c <= '9') || ((c | 0x20) >= 'a' && (c | 0x20) <= 'f'); };
  for (; at < end && *at == '\\'; at = find_special(at, end)) {
    const char letter = at[1];
    if (letter == 'u') {
      const bool is_surrogate = (at[2] | 0x20) == 'd' && at[3] > '7';
      if (is_surrogate || !std::all_of(at + 2, at + 6, is_hex)) return nullptr;
    } else if (letter != '"' && letter != '\\' && letter != '/' && letter != 'n' && letter != 't' && letter != 'r') {
      return nullptr;
    }
    at += 2;
  }
  return at < end && *at == '"' ? at + 1 : nullptr;
}

/// Past at least one digit.
[[gnu::always_inline]] inline const char* end_of_digits(const char* at, const char* end) {
  size_t count = usual::count_digits(at);
  if (count == 0) return nullptr;
  for (; count == 8 && at < end; count = usual::count_digits(at)) at += 8;
  return at + count;
}

/// A number, true, false or null.
[[gnu::always_inline]] inline const char* end_of_literal(const char* at, const char* end) {
  if (*at > '9') {
    if (std::memcmp(at, "null", 4) == 0 || std::memcmp(at, "true", 4) == 0) return at + 4;
    return std::memcmp(at, "false", 5) == 0 ? at + 5 : nullptr;
  }
  if (*at == '-') ++at;
  const char* const start = at;
  at = end_of_digits(at, end);
  if (at == nullptr || (*start == '0' && at != start + 1)) return nullptr;
  if (*at == '.' && (at = end_of_digits(at + 1, end)) == nullptr) return nullptr;
  if ((*at | 0x20) != 'e') return at;
  return end_of_digits(at + (at[1] == '+' || at[1] == '-' ? 2 : 1), end);
}

}  // namespace millrace::json
