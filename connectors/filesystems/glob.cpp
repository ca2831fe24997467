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
    ::fnmatch("?", "\u00E9", 0);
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
          std::vector<std::string>& found) {
  const size_t slash = pattern.find('/');
  const bool is_last = slash == std::string::npos;
  const std::string part = pattern.substr(0, slash);
  const std::string rest = is_last ? "" : pattern.substr(slash + 1);
  const auto visit = [&](const std::string& name) {
    const std::string path = directory + name;
    const auto info = files.info(path);
    const bool is_directory = info && info->kind == FileInfo::Kind::directory;
    if (is_last && !is_directory) found.push_back(path);
    if (!is_last && is_directory) walk(files, path + '/', rest, found);
  };

  if (files.info(directory + part)) return visit(part);
  if (part.find_first_of("*?[\\") == std::string::npos) return;
  const bool spans_directories = part == "**" && !is_last;
  if (spans_directories) walk(files, directory, rest, found);
  for (const DirectoryEntry& entry : files.list(directory)) {
    if (part.starts_with("**") && entry.is_directory && !entry.name.starts_with('.')) {
      walk(files, directory + entry.name + '/', pattern, found);
    }
    if (!spans_directories && ::fnmatch(part.c_str(), entry.name.c_str(), FNM_PERIOD) == 0) visit(entry.name);
  }
}

}  // namespace

std::vector<std::string> match_files(FileSystem& files, const std::string& pattern, EmptyMatch empty) {
  if (pattern.empty()) throw IoError("cannot read a file whose name is empty");
  if (pattern.size() > kMaxPatternSize || pattern.find('\0') != std::string::npos) {
    throw IoError(fmt::format("a file pattern has at most {} bytes, none of them NUL", kMaxPatternSize));
  }
  if (const auto info = files.info(pattern)) {
    if (info->kind != FileInfo::Kind::directory) return {pattern};
    throw IoError(fmt::format("cannot read {0}: it is a directory; for the files in it, write {0}{1}*", pattern,
                              pattern.ends_with('/') ? "" : "/"));
  }
  if (pattern.find_first_of("*?[{") == std::string::npos) {
    throw IoError(fmt::format("cannot read {}: No such file or directory", pattern));
  }

  const Utf8Names utf8;
  std::vector<std::string> found;
  for (const std::string& alternative : expand_braces(pattern)) walk(files, "", alternative, found);
  if (found.empty()) walk(files, "", pattern, found);  // The braces may be part of a directory's name.
  if (found.empty() && empty == EmptyMatch::refuse) throw IoError(fmt::format("no file matches {}", pattern));
  std::sort(found.begin(), found.end());
  found.erase(std::unique(found.begin(), found.end()), found.end());
  return found;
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
