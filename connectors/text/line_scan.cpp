#include <millrace/connectors/text/line_scan.hpp>
#include <millrace/engine/base/simd.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

// Highway includes this file again for each instruction set.
// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "millrace/connectors/text/line_scan.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace millrace::line_scan::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

constexpr size_t kBlock = 64;

/// Bit i is set if block[i] is `byte`.
HWY_INLINE uint64_t positions_of(const char* block, uint8_t byte) {
  const hn::CappedTag<uint8_t, kBlock> tag;
  uint64_t bits = 0;
  HWY_UNROLL(4)
  for (size_t at = 0; at < kBlock; at += hn::Lanes(tag)) {
    const auto bytes = hn::LoadU(tag, reinterpret_cast<const uint8_t*>(block) + at);
    uint64_t part = 0;
    hn::StoreMaskBits(tag, hn::Eq(bytes, hn::Set(tag, byte)), reinterpret_cast<uint8_t*>(&part));
    bits |= part << at;
  }
  return bits;
}

/// Marks the first byte of each line end in the block at `at`. `last_cr` carries the previous block's CRs.
HWY_INLINE uint64_t line_ends(std::string_view bytes, size_t at, uint64_t& last_cr) {
  const uint64_t cr = positions_of(bytes.data() + at, '\r');
  uint64_t ends = cr | (positions_of(bytes.data() + at, '\n') & ~(cr << 1 | last_cr >> 63));
  last_cr = cr;
  if (HWY_UNLIKELY(bytes.size() - at < kBlock)) ends &= (uint64_t{1} << (bytes.size() - at)) - 1;
  return ends;
}

size_t find_first_in(std::string_view bytes) {
  uint64_t last_cr = 0;
  for (size_t at = 0; at < bytes.size(); at += kBlock) {
    if (const uint64_t ends = line_ends(bytes, at, last_cr)) return at + hwy::Num0BitsBelowLS1Bit_Nonzero64(ends);
  }
  return std::string_view::npos;
}

size_t count_in(std::string_view bytes) {
  uint64_t last_cr = 0;
  size_t count = 0;
  for (size_t at = 0; at < bytes.size(); at += kBlock) count += hwy::PopCount(line_ends(bytes, at, last_cr));
  return count;
}

/// Stores the positions of line ends until it has `wanted`, and returns their count. It may store kBlock more.
size_t locate_in(std::string_view bytes, uint32_t* positions, size_t wanted) {
  constexpr size_t kGroup = 4;
  uint64_t last_cr = 0;
  size_t count = 0;
  for (size_t at = 0; at < bytes.size() && count < wanted; at += kBlock) {
    uint64_t ends = line_ends(bytes, at, last_cr);
    uint32_t* next = positions + count;
    count += hwy::PopCount(ends);
    // A whole group is stored whether or not the block has that many, so that no branch depends on line lengths.
    do {
      HWY_UNROLL(4)
      for (size_t i = 0; i < kGroup; ++i) {
        *next++ = static_cast<uint32_t>(at + hwy::Num0BitsBelowLS1Bit_Nonzero64(ends | uint64_t{1} << 63));
        ends &= ends - 1;
      }
    } while (ends != 0);
  }
  return count;
}

void mark_in(std::string_view bytes, std::array<char, 4> wanted, uint64_t* masks) {
  for (size_t at = 0; at < bytes.size(); at += kBlock) {
    const char* block = bytes.data() + at;
    uint64_t bits = positions_of(block, wanted[0]) | positions_of(block, wanted[1]) | positions_of(block, wanted[2]) |
                    positions_of(block, wanted[3]);
    if (bytes.size() - at < kBlock) bits &= (uint64_t{1} << (bytes.size() - at)) - 1;
    *masks++ = bits;
  }
}

}  // namespace millrace::line_scan::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace millrace::line_scan {

static_assert(std::endian::native == std::endian::little);

size_t find_first(std::string_view bytes) {
  static const auto kernel = MILLRACE_SIMD_BUILDS(find_first_in).front();
  return kernel(bytes);
}

size_t count(std::string_view bytes) {
  static const auto kernel = MILLRACE_SIMD_BUILDS(count_in).front();
  return kernel(bytes);
}

void mark(std::string_view bytes, std::array<char, 4> wanted, uint64_t* masks) {
  static const auto kernel = MILLRACE_SIMD_BUILDS(mark_in).front();
  kernel(bytes, wanted, masks);
}

size_t split(std::string_view& bytes, std::span<std::string_view> lines) {
  static const auto locate = MILLRACE_SIMD_BUILDS(locate_in).front();
  constexpr size_t kRound = 1024;
  std::array<uint32_t, kRound + 64> ends;
  size_t filled = 0;
  while (filled < lines.size() && !bytes.empty()) {
    const size_t wanted = std::min(kRound, lines.size() - filled);
    const size_t found = std::min(wanted, locate(bytes, ends.data(), wanted));
    const char* data = bytes.data();
    size_t start = 0;
    for (size_t i = 0; i < found; ++i) {
      const size_t end = ends[i];
      lines[filled++] = {data + start, end - start};
      start = end + (std::string_view(data + end, 2) == "\r\n" ? 2 : 1);
    }
    bytes.remove_prefix(std::min(start, bytes.size()));
    if (found < wanted && !bytes.empty()) {
      lines[filled++] = bytes;
      bytes.remove_prefix(bytes.size());
    }
  }
  return filled;
}

}  // namespace millrace::line_scan
#endif
