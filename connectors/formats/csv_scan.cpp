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
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  namespace hn = hwy::HWY_NAMESPACE;
  const hn::Full128<uint64_t> tag;
  return hn::GetLane(hn::CLMulLower(hn::Set(tag, bits), hn::Set(tag, ~uint64_t{0})));
#else
  HWY_UNROLL(6)
  for (unsigned shift = 1; shift < kBlock; shift *= 2) bits ^= bits << shift;
  return bits;
#endif
}

/// What one block tells the next, in its lowest bit.
struct Carry {
  uint64_t is_open;
  uint64_t just_closed;
};

/// Opening quotes that do not follow an end at once. One right after a closing quote is the second of a pair.
HWY_INLINE uint64_t doubtful_openers(uint64_t quotes, uint64_t inside, uint64_t ends, Carry carry) {
  return quotes & inside & ~((ends | (quotes & ~inside)) << 1 | carry.just_closed);
}

/// Leaves out the quotes that open nothing.
HWY_NOINLINE uint64_t true_quotes(const Walk& walk, Carry carry, size_t at, uint64_t quotes, uint64_t ends) {
  for (uint64_t examined = 0;;) {
    const uint64_t inside = parity_so_far(quotes) ^ (0 - carry.is_open);
    const uint64_t doubtful = doubtful_openers(quotes, inside, ends, carry) & ~examined;
    if (doubtful == 0) return quotes;
    const size_t first = hwy::Num0BitsBelowLS1Bit_Nonzero64(doubtful);
    examined |= uint64_t{1} << first;
    if (!at_cell_start(walk, at + first)) quotes ^= uint64_t{1} << first;
  }
}

HWY_NOINLINE void check_after_quotes(Walk& walk, size_t at, uint64_t after) {
  for (; after != 0; after &= after - 1) {
    const size_t next = at + hwy::Num0BitsBelowLS1Bit_Nonzero64(after);
    if (next < walk.bytes.size() && !at_cell_end(walk, next)) walk.has_text_after_quote = true;
  }
}

/// As store_positions(), where a block has many. It may fill kBlock places.
HWY_INLINE size_t store_many_positions(uint64_t bits, size_t offset, uint32_t* positions) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  namespace hn = hwy::HWY_NAMESPACE;
  static constexpr std::array<uint32_t, 16> kCounting{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  const hn::Full512<uint32_t> tag;
  const auto first = hn::Add(hn::LoadU(tag, kCounting.data()), hn::Set(tag, static_cast<uint32_t>(offset)));
  size_t count = 0;
  HWY_UNROLL(4)
  for (uint32_t at = 0; at < kBlock; at += 16) {
    const auto part = static_cast<uint16_t>(bits >> at);
    _mm512_storeu_si512(positions + count, _mm512_maskz_compress_epi32(part, hn::Add(first, hn::Set(tag, at)).raw));
    count += hwy::PopCount(part);
  }
  return count;
#else
  return store_positions(bits, offset, positions);
#endif
}

enum class Goal : uint8_t { cell_ends, line_ends, last_line_end };

/// The ends that a block of `size` bytes has outside quotes. Counting quotes finds those.
template <Goal kGoal, bool kOneSeparator>
HWY_INLINE uint64_t ends_in_block(Walk& walk, const char* block, size_t at, size_t size, std::array<char, 4> separators,
                                  Carry& carry, bool& expects_quotes) {
  constexpr bool kCells = kGoal == Goal::cell_ends;
  const uint64_t valid = ~uint64_t{0} >> (kBlock - size);
  uint64_t quotes = positions_of(block, '"') & valid;
  const uint64_t line_ends = (positions_of(block, '\r') | positions_of(block, '\n')) & valid;
  expects_quotes = expects_quotes || quotes != 0;
  if (!kCells && !expects_quotes) return line_ends;

  uint64_t cell_ends = positions_of(block, separators[0]);
  if (!kOneSeparator) {
    cell_ends |=
        positions_of(block, separators[1]) | positions_of(block, separators[2]) | positions_of(block, separators[3]);
  }
  const uint64_t ends = line_ends | cell_ends;
  uint64_t inside = parity_so_far(quotes) ^ (0 - carry.is_open);
  if (HWY_UNLIKELY(doubtful_openers(quotes, inside, ends, carry) != 0)) {
    quotes = true_quotes(walk, carry, at, quotes, ends);
    inside = parity_so_far(quotes) ^ (0 - carry.is_open);
  }
  const uint64_t closers = quotes & ~inside;
  if constexpr (kCells) {
    const uint64_t after = (closers << 1 | carry.just_closed) & ~(quotes | ends) & valid;
    if (HWY_UNLIKELY(after != 0)) check_after_quotes(walk, at, after);
    walk.line_ends += hwy::PopCount(line_ends & ~inside);
  }
  carry = {inside >> (size - 1) & 1, closers >> (size - 1) & 1};
  return (kCells ? ends & valid : line_ends) & ~inside;
}

template <Goal kGoal, bool kOneSeparator>
HWY_INLINE size_t find_ends(Walk& walk, uint32_t* positions, size_t wanted) {
  const std::string_view bytes = walk.bytes;
  const std::array<char, 4> separators = walk.separators;
  Carry carry{walk.quoting == Walk::kOpen, walk.quoting == Walk::kJustClosed};
  // Where some blocks have quotes, asking which do costs more than treating all alike.
  bool expects_quotes = walk.quoting != Walk::kOutside;
  size_t count = 0;
  size_t at = walk.offset;
  const auto take = [&](size_t size) HWY_ATTR __attribute__((always_inline)) {
    const uint64_t ends =
        ends_in_block<kGoal, kOneSeparator>(walk, bytes.data() + at, at, size, separators, carry, expects_quotes);
    if constexpr (kGoal == Goal::last_line_end) {
      count = std::max(count, (at + kBlock - hwy::Num0BitsAboveMS1Bit_Nonzero64(ends | 1)) * (ends != 0 ? 1 : 0));
    } else if constexpr (kGoal == Goal::cell_ends) {
      count += store_many_positions(ends, at, positions + count);
    } else {
      count += store_positions<2>(ends, at, positions + count);
    }
    at += size;
  };
  while (at + kBlock <= bytes.size() && count < wanted) take(kBlock);
  if (at < bytes.size() && count < wanted) take(bytes.size() - at);
  walk.quoting = static_cast<Walk::Quoting>(carry.is_open * Walk::kOpen + carry.just_closed * Walk::kJustClosed);
  walk.offset = std::min(at, bytes.size());
  return count;
}

template <Goal kGoal>
HWY_INLINE size_t find_lines(Walk& walk, uint32_t* positions, size_t wanted) {
  return walk.separators[0] == walk.separators[1] ? find_ends<kGoal, true>(walk, positions, wanted)
                                                  : find_ends<kGoal, false>(walk, positions, wanted);
}

size_t find_line_ends_in(Walk& walk, uint32_t* positions, size_t wanted) {
  return find_lines<Goal::line_ends>(walk, positions, wanted);
}
size_t find_last_line_end_in(Walk& walk) { return find_lines<Goal::last_line_end>(walk, nullptr, SIZE_MAX); }
size_t find_cell_ends_in(Walk& walk, uint32_t* positions, size_t wanted) {
  return find_ends<Goal::cell_ends, true>(walk, positions, wanted);
}

}  // namespace millrace::csv::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace millrace::csv {

size_t Walk::find_line_ends(uint32_t* positions, size_t wanted) {
  static const auto kernel = MILLRACE_SIMD_BUILDS(find_line_ends_in).front();
  return kernel(*this, positions, wanted);
}

size_t Walk::find_last_line_end() {
  static const auto kernel = MILLRACE_SIMD_BUILDS(find_last_line_end_in).front();
  return kernel(*this);
}

size_t Walk::find_cell_ends(uint32_t* positions, size_t wanted) {
  static const auto kernel = MILLRACE_SIMD_BUILDS(find_cell_ends_in).front();
  return kernel(*this, positions, wanted);
}

}  // namespace millrace::csv
#endif
