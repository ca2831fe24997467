#include <millrace/connectors/filesystems/glob.hpp>

#include <fmt/core.h>
#include <fnmatch.h>
#include <locale.h>  // NOLINT(modernize-deprecated-headers): uselocale is POSIX

#include <algorithm>

namespace millrace {
namespace {

constexpr size_t kMaxAlternatives = 10'000;
constexpr size_t kMaxPatternSize = 65'536;

/// Made once and kept, since making and freeing a locale takes locks that the whole process shares. Null if it is
/// missing.
locale_t utf8_locale() {
  static const locale_t utf8 = [] {
    const locale_t made = ::newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
    // Its converters are loaded on first use.
    const locale_t previous = ::uselocale(made);
    [[maybe_unused]] const int matches = ::fnmatch("?", "\u00E9", 0);
    ::uselocale(previous);
    return made;
  }();
  return utf8;
}

/// Makes the calling thread read names as UTF-8 while it lives, so that `?` matches a character and not a byte.
class Utf8Names {
 public:
  Utf8Names() : previous_(::uselocale(utf8_locale())) {}
  Utf8Names(const Utf8Names&) = delete;
  Utf8Names& operator=(const Utf8Names&) = delete;
  ~Utf8Names() { ::uselocale(previous_); }

 private:
  locale_t previous_;
};

/// The positions of the braces and commas of the first group of alternatives to close; empty if there is none.
std::vector<size_t> find_group(const std::string& pattern) {
  std::vector<std::vector<size_t>> open;
  for (size_t at = 0; at < pattern.size(); ++at) {
    const char c = pattern[at];
    if (c == '\\') ++at;
    if (c == '{') open.emplace_back();
    if (open.empty() || (c != '{' && c != ',' && c != '}')) continue;
    open.back().push_back(at);
    if (c != '}') continue;
    if (open.back().size() > 2) return open.back();
    open.pop_back();
  }
  return {};
}

std::vector<std::string> expand_braces(const std::string& pattern) {
  std::vector<std::string> expanded;
  std::vector<std::string> pending{pattern};
  while (!pending.empty()) {
    const std::string next = std::move(pending.back());
    pending.pop_back();
    const std::vector<size_t> marks = find_group(next);
    if (marks.empty()) expanded.push_back(next);
    for (size_t i = 1; i < marks.size(); ++i) {
      pending.push_back(next.substr(0, marks.front()) + next.substr(marks[i - 1] + 1, marks[i] - marks[i - 1] - 1) +
                        next.substr(marks.back() + 1));
      if (expanded.size() + pending.size() > kMaxAlternatives) {
        throw IoError(fmt::format("the pattern {} has more than {} alternatives", pattern, kMaxAlternatives));
      }
    }
  }
  return expanded;
}

/// Adds to `found` the files that `pattern` matches under `directory`, which is empty or ends in a slash.
void walk(FileSystem& files, const std::string& directory, const std::string& pattern,
          std::vector<MatchedFile>& found) {
  constexpr const char* kSpecial = "*?[\\";
  // Every question to a bucket is a round trip, and its directories can be entered unasked.
  const bool is_bucket = files.is_object_store(directory + pattern);
  if (const std::string plain = directory_of(pattern.substr(0, pattern.find_first_of(kSpecial)));
      is_bucket && !plain.empty()) {
    return walk(files, directory + plain, pattern.substr(plain.size()), found);
  }
  const size_t slash = pattern.find('/');
  const bool is_last = slash == std::string::npos;
  const std::string part = pattern.substr(0, slash);
  const std::string rest = is_last ? "" : pattern.substr(slash + 1);
  const auto visit = [&](const DirectoryEntry& entry) {
    const std::string path = directory + entry.name;
    const auto info = entry.info ? entry.info : files.info(path);
    const bool is_directory = info && info->kind == FileInfo::Kind::directory;
    if (is_last && !is_directory) found.push_back({path, info});
    if (!is_last && is_directory) walk(files, path + '/', rest, found);
  };

  const size_t special = part.find_first_of(kSpecial);
  if (!is_bucket || special == std::string::npos) {
    if (const auto info = files.info(directory + part)) return visit({.name = part, .info = info});
  }
  if (special == std::string::npos) return;
  const std::vector<DirectoryEntry> entries = files.list_starting(directory, part.substr(0, special));
  for (const DirectoryEntry& entry : entries) {
    if (entry.name == part) return visit(entry);
  }
  const bool spans_directories = part == "**" && !is_last;
  if (spans_directories) walk(files, directory, rest, found);
  for (const DirectoryEntry& entry : entries) {
    if (part.starts_with("**") && entry.is_directory && !entry.name.starts_with('.')) {
      walk(files, directory + entry.name + '/', pattern, found);
    }
    if (!spans_directories && ::fnmatch(part.c_str(), entry.name.c_str(), FNM_PERIOD) == 0) visit(entry);
  }
}

}  // namespace

std::vector<MatchedFile> find_files(FileSystem& files, const std::string& pattern, EmptyMatch empty) {
  if (pattern.empty()) throw IoError("cannot read a file whose name is empty");
  if (pattern.size() > kMaxPatternSize || pattern.find('\0') != std::string::npos) {
    throw IoError(fmt::format("a file pattern has at most {} bytes, none of them NUL", kMaxPatternSize));
  }
  if (const auto info = files.info(pattern)) {
    if (info->kind != FileInfo::Kind::directory) return {{pattern, info}};
    throw IoError(fmt::format("cannot read {0}: it is a directory; for the files in it, write {0}{1}*", pattern,
                              pattern.ends_with('/') ? "" : "/"));
  }
  if (pattern.find_first_of("*?[{") == std::string::npos) {
    // Its error tells a missing object from one that may not be seen.
    if (files.is_object_store(pattern)) return {{pattern, files.open(pattern)->info()}};
    throw IoError(fmt::format("cannot read {}: No such file or directory", pattern));
  }

  const Utf8Names utf8;
  std::vector<MatchedFile> found;
  for (const std::string& alternative : expand_braces(pattern)) walk(files, "", alternative, found);
  if (found.empty()) walk(files, "", pattern, found);  // The braces may be part of a directory's name.
  if (found.empty() && empty == EmptyMatch::refuse) throw IoError(fmt::format("no file matches {}", pattern));
  std::ranges::sort(found, {}, &MatchedFile::path);
  found.erase(std::ranges::unique(found, {}, &MatchedFile::path).begin(), found.end());
  return found;
}

std::vector<std::string> match_files(FileSystem& files, const std::string& pattern, EmptyMatch empty) {
  std::vector<std::string> paths;
  for (MatchedFile& file : find_files(files, pattern, empty)) paths.push_back(std::move(file.path));
  return paths;
}

void check_can_follow(FileSystem& files, const std::string& pattern) {
  if (files.is_object_store(pattern))
    throw IoError(fmt::format("cannot follow {}: objects in a bucket are read only as finite input", pattern));
}

bool is_named_by(const std::vector<std::string>& patterns, const std::string& path) {
  if (patterns.empty()) return false;
  const Utf8Names utf8;
  for (const std::string& pattern : patterns) {
    for (const std::string& alternative : expand_braces(pattern)) {
      const size_t skipped = alternative.find('/') == std::string::npos ? directory_of(path).size() : 0;
      if (::fnmatch(alternative.c_str(), path.c_str() + skipped, 0) == 0) return true;
    }
  }
  return false;
}

}  // namespace millrace
