#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

/// Tests of eight bytes at a time, for strings too short to repay a call to vector code. A test gives a mask that is
/// zero if no byte passes.
namespace millrace::word {

inline constexpr uint64_t kOnes = 0x0101'0101'0101'0101;
inline constexpr uint64_t kHighBits = 0x80 * kOnes;

/// `limit` is at most 128.
constexpr uint64_t below(uint64_t bytes, uint8_t limit) { return (bytes - limit * kOnes) & ~bytes & kHighBits; }
constexpr uint64_t equal(uint64_t bytes, char byte) { return below(bytes ^ static_cast<uint8_t>(byte) * kOnes, 1); }

/// Whether any byte of `text` passes `test`. Reads nothing outside it, and calls seen(offset, word) for all it reads.
template <class Test, class Seen>
[[gnu::always_inline]] inline bool any(std::string_view text, Test test, Seen seen) {
  const auto load = [&]<class Word>(size_t at, Word bytes) {
    std::memcpy(&bytes, text.data() + at, sizeof bytes);
    seen(at, bytes);
    return uint64_t{bytes};
  };
  const size_t size = text.size();
  if (size >= 8) {
    uint64_t found = test(load(size - 8, uint64_t{}));
    for (size_t at = 0; at + 8 < size; at += 8) found |= test(load(at, uint64_t{}));
    return found != 0;
  }
  if (size >= 4) return test(load(0, uint32_t{}) | load(size - 4, uint32_t{}) << 32) != 0;
  if (size == 0) return false;
  const uint64_t half = load(0, uint8_t{}) * 0x0101 | load(size / 2, uint8_t{}) << 16 | load(size - 1, uint8_t{}) << 24;
  return test(half | half << 32) != 0;
}

template <class Test>
[[gnu::always_inline]] inline bool any(std::string_view text, Test test) {
  return any(text, test, [](size_t, auto) {});
}

/// As any(), and in the same pass copies `text` to `to`.
template <class Test>
[[gnu::always_inline]] inline bool copy_and_test(std::string_view text, char* to, Test test) {
  return any(text, test, [to](size_t at, auto bytes) { std::memcpy(to + at, &bytes, sizeof bytes); });
}

}  // namespace millrace::word
