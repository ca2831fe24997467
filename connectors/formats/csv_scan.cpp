#include <millrace/connectors/formats/csv_scan.hpp>
#include <millrace/engine/base/simd.hpp>

#include <algorithm>

// Highway includes this file again for each instruction set.
// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "millrace/connectors/formats/csv_scan.cpp"
#include <hwy/foreach_target.h>
#include <millrace/connectors/text/block_masks.hpp>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace millrace::csv::HWY_NAMESPACE {

using namespace block_masks::HWY_NAMESPACE;

HWY_INLINE bool ends_cell(const Walk& walk, char byte) {
  return byte == '\r' || byte == '\n' ||
         std::find(walk.separators.begin(), walk.separators.end(), byte) != walk.separators.end();
}

/// Whether only spaces stand between the start of a cell and `at`.
HWY_NOINLINE bool at_cell_start(const Walk& walk, size_t at) {
  while (at > 0 && !ends_cell(walk, walk.bytes[at - 1])) {
    if (walk.bytes[--at] != ' ') return false;
  }
  return true;
}

HWY_NOINLINE bool at_cell_end(const Walk& walk, size_t at) {
  for (; at < walk.bytes.size() && !ends_cell(walk, walk.bytes[at]); ++at) {
    if (walk.bytes[at] != ' ') return false;
  }
  return true;
}

/// Bit i is set if an odd number of bits up to i are.
HWY_INLINE uint64_t parity_so_far(uint64_t bits) {
  HWY_UNROLL(6)
  for (unsigned shift = 1; shift < kBlock; shift *= 2) bits ^= bits << shift;
  return bits;
}

/// What one block tells the next, in its lowest bit.
struct Carry {
  uint64_t is_open;
  uint64_t just_closed;
};

/// The bytes of a block that are within quotes. Counting quotes finds them, once those that open nothing are left out.
template <bool kCells>
HWY_INLINE uint64_t quoted_bytes(Walk& walk, Carry& carry, size_t at, size_t size, uint64_t quotes, uint64_t ends) {
  const uint64_t was_open = 0 - carry.is_open;
  const uint64_t was_closed = carry.just_closed;
  uint64_t inside = 0;
  uint64_t closers = 0;
  for (uint64_t examined = 0;;) {
    inside = parity_so_far(quotes) ^ was_open;
    closers = quotes & ~inside;
    // A quote right after a closing one is the second of a pair, and opens again.
    const uint64_t doubtful = quotes & inside & ~((ends | closers) << 1 | was_closed | examined);
    if (HWY_LIKELY(doubtful == 0)) break;
    const size_t first = hwy::Num0BitsBelowLS1Bit_Nonzero64(doubtful);
    examined |= uint64_t{1} << first;
    if (!at_cell_start(walk, at + first)) quotes ^= uint64_t{1} << first;
  }
  if constexpr (kCells) {
    for (uint64_t after = (closers << 1 | was_closed) & ~(quotes | ends); after != 0; after &= after - 1) {
      const size_t next = at + hwy::Num0BitsBelowLS1Bit_Nonzero64(after);
      if (next < walk.bytes.size() && !at_cell_end(walk, next)) walk.has_text_after_quote = true;
    }
  }
  carry = {inside >> (size - 1) & 1, closers >> (size - 1) & 1};
  return inside;
}

template <bool kCells>
HWY_INLINE size_t find_ends(Walk& walk, uint32_t* positions, size_t wanted) {
  const std::string_view bytes = walk.bytes;
  const std::array<char, 4> separators = walk.separators;
  Carry carry{walk.quoting == Walk::kOpen, walk.quoting == Walk::kJustClosed};
  // Where some blocks have quotes, asking which do costs more than treating all alike.
  bool expects_quotes = kCells || walk.quoting != Walk::kOutside;
  size_t count = 0;
  size_t at = walk.offset;
  for (; at < bytes.size() && count < wanted; at += kBlock) {
    const char* const block = bytes.data() + at;
    const size_t size = std::min(kBlock, bytes.size() - at);
    uint64_t outside = ~uint64_t{0} >> (kBlock - size);
    const uint64_t quotes = positions_of(block, '"') & outside;
    const uint64_t line_ends = positions_of(block, '\r') | positions_of(block, '\n');
    uint64_t cell_ends = positions_of(block, separators[0]);
    expects_quotes = expects_quotes || quotes != 0;
    if (expects_quotes) {
      if (!kCells)
        cell_ends |= positions_of(block, separators[1]) | positions_of(block, separators[2]) |
                     positions_of(block, separators[3]);
      outside &= ~quoted_bytes<kCells>(walk, carry, at, size, quotes, line_ends | cell_ends);
    }
    if (kCells && (line_ends & outside) != 0) walk.has_line_end = true;
    count += store_positions((kCells ? cell_ends : line_ends) & outside, at, positions + count);
  }
  walk.quoting = static_cast<Walk::Quoting>(carry.is_open * Walk::kOpen + carry.just_closed * Walk::kJustClosed);
  walk.offset = std::min(at, bytes.size());
  return count;
}

size_t find_line_ends_in(Walk& walk, uint32_t* positions, size_t wanted) {
  return find_ends<false>(walk, positions, wanted);
}
size_t find_cell_ends_in(Walk& walk, uint32_t* positions, size_t wanted) {
  return find_ends<true>(walk, positions, wanted);
}

}  // namespace millrace::csv::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace millrace::csv {

size_t Walk::find_line_ends(uint32_t* positions, size_t wanted) {
  static const auto kernel = MILLRACE_SIMD_BUILDS(find_line_ends_in).front();
  return kernel(*this, positions, wanted);
}

size_t Walk::find_cell_ends(uint32_t* positions, size_t wanted) {
  static const auto kernel = MILLRACE_SIMD_BUILDS(find_cell_ends_in).front();
  return kernel(*this, positions, wanted);
}

}  // namespace millrace::csv
#endif
