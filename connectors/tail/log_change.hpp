#pragma once

#include <millrace/connectors/tail/scan.hpp>

namespace millrace::tail {

/// What a scan has found to have become of one log's files.
struct LogChange {
  struct Move {
    std::shared_ptr<TailedFile> file;
    TailedFile::Place place;
    Fingerprint fingerprint;
    bool has_more;
  };

  /// Once. With `skips_added`, what the added files hold already is not read.
  void apply(Log& log, bool skips_added, ScanResult& result);

  std::vector<Move> moved;
  std::vector<std::shared_ptr<TailedFile>> gone;
  std::vector<std::shared_ptr<TailedFile>> added;
  /// Files whose inode is still at the log's name, with other content.
  size_t truncations = 0;
};

/// The order in which a log's files are read.
bool is_older(const TailedFile::Place& a, const TailedFile::Place& b);

}  // namespace millrace::tail
