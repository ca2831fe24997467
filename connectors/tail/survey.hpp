#pragma once

#include <millrace/connectors/text/file_source.hpp>

#include <map>
#include <set>
#include <string>
#include <vector>

namespace millrace::tail {

/// The regular files in the folders that a tail cares about, at about one moment.
struct Survey {
  /// One file, however many names it has.
  struct Entry {
    /// Those that the pattern matches come first, and among them links.
    std::vector<std::string> paths;
    FileInfo info;
    bool is_matched = false;
    /// By the user's patterns, or as the job's own output.
    bool is_excluded = false;
    /// What the first path leads to, if that is a link.
    std::string target;

    const std::string& path() const { return paths.front(); }
  };
  using FileId = std::pair<uint64_t, uint64_t>;

  static FileId id_of(const FileInfo& info) { return {info.device, info.inode}; }
  const Entry* find(const FileInfo& info) const;
  const Entry* find(const std::string& path) const;

  std::map<FileId, Entry> entries;
  std::map<std::string, FileId> paths;
  std::set<std::string> directories;
  bool has_links = false;
};

/// Takes surveys for one pattern.
class Surveyor {
 public:
  Surveyor(const FileReadOptions& options, std::string pattern, const std::vector<std::string>& output_prefixes);

  /// Covers the matches, the folders that they and their targets are in, and `directories`. Throws IoError if the
  /// pattern cannot be expanded.
  Survey take(std::set<std::string> directories) const;
  const std::string& pattern() const { return pattern_; }
  /// Whether a match can appear in a folder that no survey covers.
  bool spans_directories() const;

 private:
  bool is_excluded(const std::string& path, const std::string& real_path, const FileInfo& info) const;

  const FileReadOptions& options_;
  std::string pattern_;
  std::vector<std::string> output_prefixes_;
  /// Where the process's stdout and stderr go.
  std::set<Survey::FileId> standard_outputs_;
};

/// An absolute path without links that ends in a slash. The folder need not exist.
std::string real_directory(const std::string& directory);

}  // namespace millrace::tail
