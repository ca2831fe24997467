#include <millrace/engine/base/simd.hpp>
#include <millrace/engine/state/key_kernels.hpp>

// Highway includes this file again for each instruction set.
// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "millrace/engine/state/key_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace millrace::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

/// The kernels take keys in multiples of this.
constexpr size_t kStride = 16;
using Words = hn::CappedTag<uint64_t, 8>;
using Halves = hn::CappedTag<uint32_t, kStride>;

struct KeyVector {
  hn::Vec<Words> low;
  hn::Vec<Words> high;
};

HWY_INLINE KeyVector load_keys(const Key* keys) {
  const auto* words = reinterpret_cast<const uint64_t*>(keys);
  const auto first = hn::LoadU(Words(), words);
  const auto second = hn::LoadU(Words(), words + hn::Lanes(Words()));
#if HWY_TARGET == HWY_SCALAR
  return {first, second};
#else
  return {hn::ConcatEven(Words(), second, first), hn::ConcatOdd(Words(), second, first)};
#endif
}

/// Returns how many keys fill whole strides.
size_t leave_last_few(size_t count, ChunkRows& left) {
  const size_t whole = count / kStride * kStride;
  for (size_t i = whole; i < count; ++i) left.add(i);
  return whole;
}

/// A bit for each key of a chunk.
class Marks {
 public:
  HWY_INLINE void set(size_t first, hn::Mask<Words> chosen) {
    std::array<uint8_t, 8> bits{};
    hn::StoreMaskBits(Words(), chosen, bits.data());
    words_[first / 64] |= uint64_t{bits[0]} << (first % 64);
  }
  HWY_INLINE void list(ChunkRows& rows) const {
    size_t size = rows.size;
    for (size_t word = 0; word < words_.size(); ++word) {
      for (uint64_t bits = words_[word]; bits != 0; bits &= bits - 1) {
        rows.rows[size++] = static_cast<uint16_t>((64 * word) + std::countr_zero(bits));
      }
    }
    rows.size = size;
  }

 private:
  std::array<uint64_t, kKeyChunk / 64> words_{};
};

/// The first `count` bytes of each word, for a count from 0 to 8.
HWY_INLINE hn::Vec<Words> first_bytes(hn::Vec<Words> words, hn::Vec<Words> count) {
  const auto half = hn::ShiftLeft<2>(count);
  return hn::AndNot(hn::Shl(hn::Shl(hn::Set(Words(), ~uint64_t{0}), half), half), words);
}

void pack(const std::string_view* strings, size_t count, Key* keys, uint32_t* hashes, ChunkRows& left) {
  const Words tag;
  const size_t whole = leave_last_few(count, left);
  alignas(64) std::array<uint64_t, kKeyChunk> sizes;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  HWY_UNROLL(4)
  for (size_t i = 0; i < whole; ++i) {
    sizes[i] = strings[i].size();
    std::memcpy(keys + i, strings[i].data(), sizeof(Key));
  }
  Marks marks;
  for (size_t i = 0; i < whole; i += hn::Lanes(tag)) {
    auto [low, high] = load_keys(keys + i);
    const auto size = hn::Min(hn::Load(tag, &sizes[i]), hn::Set(tag, Key::kInline + 1));
    const auto in_low = hn::Min(size, hn::Set(tag, 8));
    low = first_bytes(low, in_low);
    high = hn::Or(first_bytes(high, hn::Sub(size, in_low)), hn::ShiftLeft<56>(size));
    hn::StoreInterleaved2(low, high, tag, reinterpret_cast<uint64_t*>(keys + i));

    // Key::mix, a vector at a time.
    const auto stir = [&](hn::Vec<Words> words, uint64_t factor) HWY_ATTR {
      const auto product = hn::Mul(words, hn::Set(tag, factor));
      return hn::Xor(product, hn::ShiftRight<32>(product));
    };
    const auto mixed =
        hn::Mul(stir(hn::Xor(stir(high, Key::kFactors[0]), low), Key::kFactors[1]), hn::Set(tag, Key::kFactors[2]));
    const hn::Rebind<uint32_t, Words> narrow;
    hn::StoreU(hn::TruncateTo(narrow, hn::ShiftRight<32>(mixed)), narrow, hashes + i);

    marks.set(i, hn::Eq(size, hn::Set(tag, Key::kInline + 1)));
  }
  marks.list(left);
}

// In passes that do one thing each, so that the loads of many keys are in flight at once.
void find_at_home(const KeySlots& table, KeySpan keys, size_t count, uint32_t* HWY_RESTRICT ids, ChunkRows& left) {
  const size_t whole = leave_last_few(count, left);
  const auto [slots, mask, known] = table;
  HWY_UNROLL(8)
  for (size_t i = 0; i < whole; ++i) ids[i] = slots[keys.hashes[i] & mask];

  const Halves halves;
  const auto id_bits = hn::Set(halves, mask);
  for (size_t i = 0; i < whole; i += hn::Lanes(halves)) {
    const auto entries = hn::Xor(hn::LoadU(halves, ids + i), hn::AndNot(id_bits, hn::LoadU(halves, keys.hashes + i)));
    const auto matching = hn::IfThenElseZero(hn::Eq(hn::AndNot(id_bits, entries), hn::Zero(halves)), entries);
    hn::StoreU(hn::Sub(matching, hn::Set(halves, 1)), halves, ids + i);
  }

  alignas(64) std::array<Key, kKeyChunk> candidates;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  HWY_UNROLL(8)
  for (size_t i = 0; i < whole; ++i) candidates[i] = known[static_cast<int32_t>(ids[i]) + ptrdiff_t{1}];

  const Words tag;
  Marks marks;
  for (size_t i = 0; i < whole; i += hn::Lanes(tag)) {
    const auto [low, high] = load_keys(keys.keys + i);
    const auto [known_low, known_high] = load_keys(&candidates[i]);
    marks.set(i, hn::Or(hn::Ne(low, known_low), hn::Ne(high, known_high)));
  }
  marks.list(left);
}

KeyKernels kernels() { return {pack, find_at_home}; }

}  // namespace
}  // namespace millrace::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace millrace {

const std::vector<KeyKernels>& key_kernels() {
  static const std::vector<KeyKernels> all = [] {
    std::vector<KeyKernels> found;
    for (const auto build : MILLRACE_SIMD_BUILDS(kernels)) found.push_back(build());
    return found;
  }();
  return all;
}

}  // namespace millrace
#endif
