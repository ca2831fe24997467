#pragma once

#include <millrace/engine/files/file_system.hpp>

#include <string>
#include <vector>

namespace millrace {

/// What a pattern with wildcards may match. A plain path must always exist.
enum class EmptyMatch : uint8_t { refuse, allow };

/// The paths of the files that `pattern` matches, sorted, each once. Throws IoError if it names a directory.
///
/// Within one name `*` matches any text, `?` one character and `[a-c]` one of a set. `{a,b}` gives alternatives and
/// `**` any depth of directories. As in a shell, wildcards match no leading dot and `**` enters no linked directory. A
/// name that exists as written means itself, whatever characters it has.
std::vector<std::string> match_files(FileSystem& files, const std::string& pattern,
                                     EmptyMatch empty = EmptyMatch::refuse);

struct MatchedFile {
  std::string path;
  /// Nothing for a link that leads nowhere.
  std::optional<FileInfo> info;
};

/// As match_files(), with what the search has learned of each.
std::vector<MatchedFile> find_files(FileSystem& files, const std::string& pattern, EmptyMatch empty);

/// Throws IoError for a pattern in a bucket.
void check_can_follow(FileSystem& files, const std::string& pattern);

/// Whether one of `patterns` matches `path`, or if it has no slash, the last name in `path`. Here `*` also matches
/// slashes and a leading dot.
bool is_named_by(const std::vector<std::string>& patterns, const std::string& path);

}  // namespace millrace
