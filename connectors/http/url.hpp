#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// Pieces of URLs and headers.

namespace millrace::http {

/// Percent-encodes all but letters, digits, `-._~` and the characters in `kept`: for a segment of a path or a value in
/// a query or a form.
std::string escape(std::string_view text, std::string_view kept = {});
/// Reads a value of a query or a form, where + is a space.
std::string unescape(std::string_view text);
/// The same where + stands for itself.
std::string unescape_path(std::string_view text);

/// SCHEME://HOST:PORT in lower case, always with the port and never with a user or password. Empty unless the scheme
/// is http or https. Credentials for one origin must not go to a URL of another that a server hands out.
std::string origin_of(std::string_view url);

/// Of ASCII letters only.
std::string lower_case(std::string_view text);
/// Without spaces, tabs and line ends around it.
std::string_view trimmed(std::string_view text);
/// Nothing unless all of `text` is decimal digits.
std::optional<uint64_t> parse_number(std::string_view text);
/// Seconds since 1970 of a time such as "Sun, 06 Nov 1994 08:49:37 GMT".
std::optional<int64_t> parse_date(std::string_view text);

}  // namespace millrace::http
