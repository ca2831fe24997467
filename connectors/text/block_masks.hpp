// Highway includes this again for each instruction set, so the guard toggles.
#if defined(MILLRACE_BLOCK_MASKS) == defined(HWY_TARGET_TOGGLE)
#ifdef MILLRACE_BLOCK_MASKS
#undef MILLRACE_BLOCK_MASKS
#else
#define MILLRACE_BLOCK_MASKS
#endif

#include <hwy/highway.h>

#include <cstdint>

HWY_BEFORE_NAMESPACE();
namespace millrace::block_masks::HWY_NAMESPACE {

inline constexpr size_t kBlock = 64;

/// Bit i is set if block[i] is `byte`.
HWY_INLINE uint64_t positions_of(const char* block, uint8_t byte) {
  namespace hn = hwy::HWY_NAMESPACE;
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

/// Stores `offset` plus the position of each bit, and returns their count. It may store kGroup more.
template <size_t kGroup = 4>
HWY_INLINE size_t store_positions(uint64_t bits, size_t offset, uint32_t* positions) {
  const size_t count = hwy::PopCount(bits);
  // A whole group is stored whether or not the block has that many, so that no branch depends on line lengths.
  do {
    HWY_UNROLL(4)
    for (size_t i = 0; i < kGroup; ++i) {
      *positions++ = static_cast<uint32_t>(offset + hwy::Num0BitsBelowLS1Bit_Nonzero64(bits | uint64_t{1} << 63));
      bits &= bits - 1;
    }
  } while (bits != 0);
  return count;
}

}  // namespace millrace::block_masks::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
