#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace millrace::csv {

/// A vectorised search for what lies outside quotes. It reads up to kPadding bytes past its input, which is under 4
/// GiB.
struct Walk {
  enum Quoting : uint8_t { kOutside, kOpen, kJustClosed };
  /// A search may store this many positions more than were wanted.
  static constexpr size_t kSlack = 68;

  std::string_view bytes;
  /// A quote opens only after one of these or a line end, spaces aside. They are all the same, as finding cells needs,
  /// or all differ.
  std::array<char, 4> separators{};
  size_t offset = 0;
  Quoting quoting = kOutside;

  /// What finding cells has met.
  bool has_text_after_quote = false;
  size_t line_ends = 0;

  bool done() const { return offset >= bytes.size(); }
  /// These go on from `offset` until they have stored `wanted` positions or more, and return their count. The first
  /// finds each CR and LF, and the second each separator too.
  size_t find_line_ends(uint32_t* positions, size_t wanted);
  size_t find_cell_ends(uint32_t* positions, size_t wanted);
  /// Goes to the end, and returns the position after the last CR or LF, or 0.
  size_t find_last_line_end();
};

}  // namespace millrace::csv
