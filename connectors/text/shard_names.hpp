#pragma once

#include <millrace/connectors/text/file_sink.hpp>

#include <optional>
#include <string>
#include <string_view>

namespace millrace {

/// Beam's default file names: PREFIX, then for a windowed write WINDOW-PANE, then -SSSSS-of-NNNNN and the suffixes.
class ShardNames {
 public:
  ShardNames(std::string prefix, const FileWriteOptions& options);

  std::string path(const Window& window, const PaneInfo& pane, size_t shard) const;
  /// What the paths of all of a window's panes and shards start with.
  std::string stem(const Window& window) const;
  /// The stem of `path`, if a write like this one, with any number of shards, could have made it.
  std::optional<std::string_view> stem_of(std::string_view path) const;

  std::string directory() const { return directory_of(prefix_); }
  Compression compression() const { return compression_; }

 private:
  std::string prefix_;
  std::string suffix_;
  size_t shards_;
  bool numbers_shards_;
  bool is_windowed_;
  Compression compression_;
};

}  // namespace millrace
