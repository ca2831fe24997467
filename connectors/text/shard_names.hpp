#pragma once

#include <millrace/connectors/text/file_sink.hpp>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace millrace {

/// Beam's default file names: PREFIX, then for a windowed write WINDOW-PANE, then -SSSSS-of-NNNNN and the suffixes.
/// Endless input without windows has -at-TIME in place of WINDOW-PANE, where the pane's index counts milliseconds.
class ShardNames {
 public:
  ShardNames(std::string prefix, const FileWriteOptions& options, bool is_bounded);

  std::string path(const Window& window, const PaneInfo& pane, size_t shard) const;
  /// Stands for a file whose pane is not known yet.
  std::string label(const Window& window, size_t shard) const;
  /// Two writes with the same identity would make files of the same name, whatever their numbers of shards.
  std::string identity() const;
  /// Every path starts with one of these, where # stands for a digit.
  std::vector<std::string> prefixes() const;
  /// The stem of `path`, if a write like this one, with any number of shards, could have made it.
  std::optional<std::string_view> stem_of(std::string_view path) const;

  std::string directory() const { return directory_of(prefix_); }
  Compression compression() const { return compression_; }

 private:
  /// What the paths of all of a window's panes and shards start with.
  std::string stem(const Window& window) const;
  std::string ending(size_t shard) const;

  std::string prefix_;
  std::string suffix_;
  size_t shards_;
  bool numbers_shards_;
  bool is_windowed_;
  bool is_rolling_;
  Compression compression_;
};

}  // namespace millrace
