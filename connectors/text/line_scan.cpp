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
#include <millrace/connectors/text/block_masks.hpp>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace millrace::line_scan::HWY_NAMESPACE {

using namespace block_masks::HWY_NAMESPACE;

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
  uint64_t last_cr = 0;
  size_t count = 0;
  for (size_t at = 0; at < bytes.size() && count < wanted; at += kBlock) {
    count += store_positions(line_ends(bytes, at, last_cr), at, positions + count);
  }
  return count;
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
