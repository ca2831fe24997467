#pragma once

#include <millrace/engine/text/pattern.hpp>

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>

namespace millrace::detail {

/// The characters that a one-character pattern matches, as tables for the vector kernel. It learns them by running
/// the pattern over a page of code points when text first needs that page. Any thread may call it.
class CharClass {
 public:
  /// Whether `pattern` is one literal character or one class, with or without `+`.
  static bool describes(const Pattern& pattern);

  explicit CharClass(Pattern pattern);

  /// `code` must be a Unicode scalar value.
  bool contains(char32_t code) const {
    const Page* page = pages_[code / kPageSize].load(std::memory_order_acquire);
    if (page == nullptr) [[unlikely]]
      page = &learn(code / kPageSize);
    return ((*page)[code % kPageSize / 64] >> (code % 64) & 1) != 0;
  }
  bool is_ascii_member(char byte) const { return ascii_members_[static_cast<unsigned char>(byte)]; }
  bool contains_invalid_bytes() const { return is_ascii_member(Pattern::kSubstitute); }

  /// Two words, with a bit for each ASCII member.
  const std::uint64_t* ascii() const { return ascii_.data(); }

  /// Filters on the low six bits of a sequence's first byte, and of its second. A clear bit promises that such a
  /// sequence, if it has the right number of bytes, is valid and no member. Bits are cleared as pages are learnt.
  std::uint64_t suspect_leads() const { return suspect_leads_.load(std::memory_order_relaxed); }
  std::uint64_t suspect_followers(unsigned char lead) const {
    return ~cleared_followers_[lead % 64].load(std::memory_order_relaxed);
  }

 private:
  static constexpr char32_t kPageSize = 4096;  // The code points under one lead of a three-byte sequence.
  static constexpr std::size_t kPages = 0x110000 / kPageSize;
  using Page = std::array<std::uint64_t, kPageSize / 64>;

  const Page& learn(std::size_t number) const;
  void narrow_filters(char32_t first, const Page& page) const;

  Pattern pattern_;
  alignas(16) std::array<std::uint64_t, 2> ascii_{};
  std::array<bool, 256> ascii_members_{};
  mutable std::atomic<std::uint64_t> suspect_leads_{~std::uint64_t{0}};
  mutable std::array<std::atomic<std::uint64_t>, 64> cleared_followers_{};
  mutable std::array<std::atomic<const Page*>, kPages> pages_{};
  mutable std::mutex learning_;
  mutable std::array<std::unique_ptr<Page>, kPages> storage_;
};

}  // namespace millrace::detail
