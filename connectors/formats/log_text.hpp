#pragma once

#include <millrace/connectors/text/framing.hpp>

#include <algorithm>
#include <string>
#include <string_view>

/// Searches and escapes that log formats share.
namespace millrace::logs {

inline constexpr size_t kNone = std::string_view::npos;

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }

/// Whether a backslash escapes the character at `at`.
inline bool is_escaped(std::string_view text, size_t at) {
  size_t start = at;
  while (start > 0 && text[start - 1] == '\\') --start;
  return (at - start) % 2 == 1;
}

/// As find(), but passes over what a backslash escapes.
inline size_t find_unescaped(std::string_view text, std::string_view wanted, size_t from) {
  size_t at = text.find(wanted, from);
  while (at != kNone && is_escaped(text, at)) at = text.find(wanted, at + 1);
  return at;
}

/// Removes the text up to the next space, and that space, from the front of `rest`. Returns the text.
inline std::string_view take_word(std::string_view& rest) {
  const std::string_view word = rest.substr(0, rest.find(' '));
  rest.remove_prefix(std::min(rest.size(), word.size() + 1));
  return word;
}

/// `text` with C's and JSON's escapes undone, in `scratch`. A backslash that starts no escape stays. If the result
/// would not be UTF-8, it is `text` itself.
std::string_view unescape(std::string_view text, std::string& scratch);

/// Removes a byte-order mark and a final CR. False if only blanks are left.
inline bool tidy_line(std::string_view& line) {
  if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
  if (line.ends_with('\r')) line.remove_suffix(1);
  return !line.empty() && ((line[0] != ' ' && line[0] != '\t') || line.find_first_not_of(" \t") != kNone);
}

}  // namespace millrace::logs
