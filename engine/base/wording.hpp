#pragma once

#include <span>
#include <string>
#include <string_view>

// Pieces of error messages and log lines.

namespace millrace {

/// `text` as one line of UTF-8, harmless to a terminal: control characters, Unicode line breaks and stray bytes become
/// \n, \x1b and the like.
std::string printable(std::string_view text);

/// `; did you mean "x"?` for the candidate that `typed` is most likely a slip for, or nothing if none is close.
/// Letter case, `_` and `-` make no difference.
std::string did_you_mean(std::string_view typed, std::span<const std::string> candidates);

/// `name` in lower case without `_` and `-`: the same for inputFile, input_file and input-file.
std::string fold_name(std::string_view name);

}  // namespace millrace
