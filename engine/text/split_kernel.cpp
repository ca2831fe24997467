// Splits text at the members of a CharClass, 64 bytes at a time. Each block becomes a bit mask of delimiter bytes, and
// the places where that mask changes are the edges of pieces. Highway compiles this file once per instruction set.

#include <millrace/engine/base/simd.hpp>
#include <millrace/engine/text/char_class.hpp>
#include <millrace/engine/text/tokenizer.hpp>
#include <millrace/engine/text/utf8.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "millrace/engine/text/split_kernel.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace millrace::detail::HWY_NAMESPACE {
namespace {

#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128

/// Without vectors, the pattern is as fast.
bool split(const CharClass& /*members*/, SplitState& /*state*/) { return false; }

#else

namespace hn = hwy::HWY_NAMESPACE;
using Bits = std::uint64_t;  // One for each byte of a block, the first byte's lowest.
using Bytes = hn::CappedTag<std::uint8_t, 64>;
using Vector = hn::Vec<Bytes>;
constexpr std::size_t kBlock = 64;
constexpr Bits kAll = ~Bits{0};

template <class Tag>
HWY_INLINE auto mask_of(Tag tag, Bits bits) {
  return hn::LoadMaskBits(tag, reinterpret_cast<const std::uint8_t*>(&bits));
}

/// Up to 64 bytes of a text, from `at` on. It reads nothing outside the text.
class Block {
 public:
  HWY_INLINE Block(std::string_view text, std::size_t at)
      : bytes_(reinterpret_cast<const std::uint8_t*>(text.data()) + at),
        missing_(kBlock - std::min(kBlock, text.size() - at)) {
#if HWY_MEM_OPS_MIGHT_FAULT
    if (text.size() >= kBlock) {
      bytes_ -= missing_;
    } else {
      std::memset(copy_, 0, kBlock);
      std::memcpy(copy_ + missing_, bytes_, kBlock - missing_);
      bytes_ = copy_;
    }
#endif
  }

  HWY_INLINE Bits present() const { return kAll >> missing_; }

  /// The bytes that pass a test, which takes a Vector and gives a mask.
  template <class Test>
  HWY_INLINE Bits where(const Test& test) const {
    const Bytes tag;
    Bits all = 0;
    HWY_UNROLL(4)
    for (std::size_t i = 0; i < kBlock; i += hn::Lanes(tag)) {
#if HWY_MEM_OPS_MIGHT_FAULT
      const Vector bytes = hn::LoadU(tag, bytes_ + i);
#else
      const Vector bytes = hn::MaskedLoad(mask_of(tag, present() >> i), tag, bytes_ + i);
#endif
      Bits part = 0;
      hn::StoreMaskBits(tag, test(bytes), reinterpret_cast<std::uint8_t*>(&part));
      all |= part << i;
    }
    return HWY_MEM_OPS_MIGHT_FAULT ? all >> missing_ : all & present();
  }

 private:
  const std::uint8_t* bytes_;
  std::size_t missing_;
#if HWY_MEM_OPS_MIGHT_FAULT
  std::uint8_t copy_[kBlock];
#endif
};

/// Looks up the low seven bits of each byte in a set of 128 bits, which `set` repeats.
HWY_INLINE auto in_set(Vector bytes, Vector set) {
  const Bytes tag;
  const Vector powers = hn::BitCast(tag, hn::Set(hn::Repartition<Bits, Bytes>(), 0x8040201008040201));
  const Vector row = hn::TableLookupBytes(set, hn::And(hn::ShiftRight<3>(bytes), hn::Set(tag, 15)));
  return hn::TestBit(row, hn::TableLookupBytes(powers, hn::And(bytes, hn::Set(tag, 7))));
}

HWY_INLINE Bits low_six_bits_in(const Block& block, Bits set) {
  return block.where([set](Vector bytes) HWY_ATTR {
    return in_set(bytes, hn::BitCast(Bytes(), hn::Set(hn::Repartition<Bits, Bytes>(), set)));
  });
}

/// The bytes from 0x80 up to, but not including, `limit`; with 0, up to 0xFF.
HWY_INLINE Bits high_bytes_below(const Block& block, std::uint8_t limit) {
  return block.where([limit](Vector bytes) HWY_ATTR {
    const hn::RebindToSigned<Bytes> tag;
    return hn::RebindMask(Bytes(), hn::Lt(hn::BitCast(tag, bytes), hn::Set(tag, static_cast<std::int8_t>(limit))));
  });
}

/// What can be told about a block without decoding it.
struct Survey {
  Bits high;
  Bits leads;
  Bits ascii_members;
  Bits suspects;  // Leads that may start a member.

  HWY_INLINE Survey(const Block& block, const CharClass& members)
      : high(high_bytes_below(block, 0)), leads(high & ~high_bytes_below(block, 0xC0)) {
    ascii_members = ~high & block.where([&members](Vector bytes) HWY_ATTR {
      return in_set(bytes, hn::LoadDup128(Bytes(), reinterpret_cast<const std::uint8_t*>(members.ascii())));
    });
    suspects = leads & low_six_bits_in(block, members.suspect_leads());
  }
};

/// Clears suspects by their second byte, all of one lead at once: for scripts such as Greek, whose letters share
/// their leads with a few signs.
HWY_INLINE Bits narrow_suspects(const Block& block, const char* bytes, Bits suspects, const CharClass& members) {
  constexpr Bits kLast = Bits{1} << 63;  // Its follower is in the next block.
  for (Bits left = suspects; left != 0;) {
    const auto lead = static_cast<std::uint8_t>(bytes[std::countr_zero(left)]);
    const Bits same = block.where([lead](Vector v) HWY_ATTR { return hn::Eq(v, hn::Set(Bytes(), lead)); });
    suspects &= ~same | low_six_bits_in(block, members.suspect_followers(lead)) >> 1 | kLast;
    left &= ~same;
  }
  return suspects;
}

#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX3_DL
using Positions = hn::CappedTag<std::uint32_t, 16>;

HWY_INLINE auto indices_of(Bits bits) { return hn::Compress(hn::Iota(Positions(), 0), mask_of(Positions(), bits)); }
#else
// Highway emulates Compress on these targets, several times more slowly than this table.
using Positions = hn::CappedTag<std::uint32_t, 8>;

alignas(32) constexpr auto kIndicesOfBits = [] {
  std::array<std::array<std::uint32_t, 8>, 256> table{};
  for (unsigned bits = 0; bits < table.size(); ++bits) {
    for (unsigned left = bits, i = 0; left != 0; left &= left - 1) table[bits][i++] = std::countr_zero(left);
  }
  return table;
}();

HWY_INLINE auto indices_of(Bits bits) { return hn::Load(Positions(), kIndicesOfBits[bits].data()); }
#endif

/// Appends `first` plus the index of each set bit, without a branch. It may write 64 values.
HWY_INLINE std::uint32_t* append_positions(Bits bits, std::uint32_t first, std::uint32_t* out) {
  const Positions tag;
  const auto lanes = static_cast<std::uint32_t>(hn::Lanes(tag));
  auto origin = hn::Set(tag, first);
  HWY_UNROLL(16)
  for (std::size_t i = 0; i < kBlock; i += lanes) {
    const Bits part = bits >> i & ((Bits{1} << lanes) - 1);
    hn::StoreU(hn::Add(origin, indices_of(part)), tag, out);
    out += std::popcount(part);
    origin = hn::Add(origin, hn::Set(tag, lanes));
  }
  return out;
}

/// Finds the delimiter bytes in the consecutive blocks of one text. If invalid bytes are delimiters it must validate
/// the text; otherwise they are like any other byte that is no member.
template <bool kValidate>
class Classifier {
 public:
  HWY_INLINE Bits delimiters(const Block& block, std::string_view rest, const CharClass& members) {
    const Survey survey(block, members);
    if constexpr (kValidate) check_framing(block, survey);
    Bits found = survey.ascii_members | overhang_;
    overhang_ = 0;
    Bits suspects = survey.suspects;
    if (suspects == 0) return found;
    if (std::popcount(suspects) > 4) suspects = narrow_suspects(block, rest.data(), suspects, members);
    for (; suspects != 0; suspects &= suspects - 1) {
      const int at = std::countr_zero(suspects);
      const utf8::Sequence sequence = utf8::decode_multibyte(rest.data() + at, rest.size() - at);
      if (!sequence.valid) [[unlikely]] {
        faults_ = 1;
        continue;
      }
      const Bits member = members.contains(sequence.code) ? 1 : 0;
      const Bits bytes = (member << sequence.length) - member;
      found |= bytes << at;
      overhang_ = bytes >> 1 >> (63 - at);
    }
    return found;
  }

  HWY_INLINE bool failed() const { return kValidate && faults_ != 0; }
  HWY_INLINE bool inside_sequence() const { return kValidate && owed_ != 0; }

 private:
  /// Continuation bytes must be exactly where the leads call for them.
  HWY_INLINE void check_framing(const Block& block, const Survey& survey) {
    const Bits two = survey.leads;
    const Bits three = survey.high & ~high_bytes_below(block, 0xE0);
    const Bits four = survey.high & ~high_bytes_below(block, 0xF0);
    faults_ |= (owed_ | two << 1 | three << 2 | four << 3) ^ (survey.high & ~survey.leads);
    owed_ = two >> 63 | three >> 62 | four >> 61;
  }

  Bits overhang_ = 0;  // The bytes of the next block that finish a member.
  Bits owed_ = 0;      // The bytes of the next block that must be continuations.
  Bits faults_ = 0;
};

/// Whether `text` is certainly one piece, given that invalid bytes are no members.
HWY_INLINE bool is_one_piece(std::string_view text, const CharClass& members) {
  for (std::size_t at = 0; at < text.size(); at += kBlock) {
    const Survey survey(Block(text, at), members);
    if ((survey.ascii_members | survey.suspects) != 0) return false;
  }
  return !text.empty();
}

enum class Outcome : std::uint8_t { kDone, kFull, kInvalid };

/// The edges in one block, and where the first of them is stored.
struct BlockEdges {
  Bits bits;
  const std::uint32_t* first;
};

/// Appends the edges of `text`, which is `distance` from the base, until `out` reaches `full`. `blocks` may be null.
template <bool kValidate>
HWY_INLINE Outcome append_edges(std::string_view text, std::uint32_t distance, const CharClass& members,
                                std::uint32_t*& out, const std::uint32_t* full, BlockEdges* blocks = nullptr) {
  Classifier<kValidate> classifier;
  Bits in_piece = 0;
  for (std::size_t at = 0; at < text.size(); at += kBlock) {
    if (out >= full) [[unlikely]]
      return Outcome::kFull;
    const Block block(text, at);
    const Bits kept = block.present() & ~classifier.delimiters(block, {text.data() + at, text.size() - at}, members);
    if (classifier.failed()) [[unlikely]]
      return Outcome::kInvalid;
    const Bits edges = kept ^ (kept << 1 | in_piece);
    if (blocks != nullptr) blocks[at / kBlock] = {edges, out};
    out = append_positions(edges, distance + static_cast<std::uint32_t>(at), out);
    in_piece = kept >> 63;
  }
  if (classifier.inside_sequence()) [[unlikely]]
    return Outcome::kInvalid;
  *out = distance + static_cast<std::uint32_t>(text.size());
  out += in_piece;
  return Outcome::kDone;
}

HWY_INLINE std::uintptr_t address(const char* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }

/// Whether there are one to four bytes between two texts, all of them delimiters.
HWY_INLINE bool adjoin(std::string_view text, std::string_view next, const CharClass& members) {
  const char* gap = text.data() + text.size();
  const std::uintptr_t last = address(next.data()) - address(gap) - 1;
  return last < 4 && members.is_ascii_member(gap[0]) && members.is_ascii_member(gap[last / 2]) &&
         members.is_ascii_member(gap[(last + 1) / 2]) && members.is_ascii_member(gap[last]);
}

/// Splits adjoining texts as if they were one, so that no block is part empty and no branch depends on their lengths.
/// Returns false, having done nothing, if there are none or they are invalid.
template <bool kValidate>
HWY_INLINE bool split_run(const CharClass& members, SplitState& state, const std::string_view* end) {
  const std::string_view* const first = state.text;
  const std::uintptr_t base = address(first->data());
  const auto stop_of = [base](const std::string_view* text) { return address(text->data()) + text->size() - base; };
  const std::string_view* last = first;
  while (last + 1 != end && stop_of(last + 1) <= SplitState::kMaxRun && adjoin(last[0], last[1], members)) ++last;
  if (last == first) return false;

  std::array<BlockEdges, SplitState::kMaxRun / kBlock> blocks;
  std::uint32_t* const edges = state.edges.data();
  std::uint32_t* out = edges;
  const std::string_view run(first->data(), stop_of(last));
  if (append_edges<kValidate>(run, 0, members, out, edges + state.edges.size(), blocks.data()) != Outcome::kDone) {
    return false;
  }
  std::uint32_t* text_end = state.text_ends.data();
  for (const std::string_view* text = first; text != last; ++text) {
    const std::size_t stop = stop_of(text);
    const BlockEdges& block = blocks[stop / kBlock];
    *text_end++ =
        static_cast<std::uint32_t>(block.first - edges + std::popcount(block.bits << (63 - stop % kBlock))) / 2;
  }
  *text_end = static_cast<std::uint32_t>(out - edges) / 2;
  state.text = last + 1;
  state.text_count = static_cast<std::size_t>(state.text - first);
  state.base = base;
  state.edge_count = static_cast<std::size_t>(out - edges);
  return true;
}

template <bool kValidate>
HWY_INLINE bool split_texts(const CharClass& members, SplitState& state) {
  const std::string_view* text = state.text;
  const std::string_view* const end = text + std::min<std::size_t>(state.end - text, SplitState::kMaxTexts);
  if (state.offset == 0 && split_run<kValidate>(members, state, end)) return true;

  std::uint32_t* text_end = state.text_ends.data();
  const std::uintptr_t base = address(text->data());
  std::uint32_t* out = state.edges.data();
  const std::uint32_t* const full = out + SplitState::kEnough;
  std::size_t offset = state.offset;
  Outcome outcome = Outcome::kDone;
  bool sparse = true;  // Whether the last text was one piece, as this one then probably is.

  for (; text != end && out < full; ++text, offset = 0) {
    const std::uintptr_t text_distance = address(text->data()) - base;
    if (text_distance >= Pattern::kMaxText) [[unlikely]]
      break;
    if (text->size() > Pattern::kMaxText) [[unlikely]] {
      outcome = Outcome::kInvalid;
      break;
    }
    const std::string_view rest(text->data() + offset, text->size() - offset);
    const auto distance = static_cast<std::uint32_t>(text_distance + offset);
    if (!kValidate && sparse && is_one_piece(rest, members)) {
      *out++ = distance;
      *out++ = distance + static_cast<std::uint32_t>(rest.size());
    } else {
      const std::uint32_t* const first = out;
      outcome = append_edges<kValidate>(rest, distance, members, out, full);
      if (outcome != Outcome::kDone) [[unlikely]] {
        // The last edge is a character boundary with no piece open before it, so no other state need be kept.
        if (out != first) offset = out[-1] - text_distance;
        break;
      }
      sparse = out - first <= 4;
    }
    *text_end++ = static_cast<std::uint32_t>(out - state.edges.data()) / 2;
  }
  state.text_count = static_cast<std::size_t>(text - state.text);
  state.text = text;
  state.offset = offset;
  state.base = base;
  state.edge_count = static_cast<std::size_t>(out - state.edges.data()) & ~std::size_t{1};
  return outcome != Outcome::kInvalid;
}

bool split(const CharClass& members, SplitState& state) {
  return members.contains_invalid_bytes() ? split_texts<true>(members, state) : split_texts<false>(members, state);
}

#endif

}  // namespace
}  // namespace millrace::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace millrace::detail {

std::vector<SplitKernel> split_kernels() { return MILLRACE_SIMD_BUILDS(split); }

}  // namespace millrace::detail
#endif
