#pragma once

#include <cstddef>
#include <span>
#include <string_view>

/// Vectorised searches for line ends: LF, CRLF and a lone CR. They read up to kPadding bytes past their input.
namespace millrace::line_scan {

/// The position of the first CR or LF, or npos.
size_t find_first(std::string_view bytes);

/// How many line ends there are.
size_t count(std::string_view bytes);

/// Moves lines from the front of `bytes`, which is under 4 GiB, to `lines` until either runs out, and returns their
/// count. The last line needs no line end.
size_t split(std::string_view& bytes, std::span<std::string_view> lines);

/// All but a final CR, which may be half of a CRLF.
inline std::string_view settled(std::string_view bytes) {
  return bytes.substr(0, bytes.size() - (bytes.ends_with('\r') ? 1 : 0));
}

}  // namespace millrace::line_scan
