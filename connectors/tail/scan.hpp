#pragma once

#include <millrace/connectors/tail/survey.hpp>
#include <millrace/connectors/tail/tailed_file.hpp>

#include <unordered_map>

namespace millrace::tail {

/// All that a tail knows of its files.
struct Catalog {
  std::map<std::string, Log> logs;
  /// When the job first started, as FileInfo::modified counts. Zero until then.
  int64_t started = 0;
  /// The scans before that time which found files on the move.
  int false_starts = 0;
  /// Files that have been reported as unreadable.
  std::set<Survey::FileId> unreadable;
};

struct ScanResult {
  /// False if files were on the move, and the logs that they belong to were left as they were.
  bool is_settled = true;
  /// The logs that may have something to read.
  std::vector<Log*> woken;
  /// The files that it has opened.
  std::vector<std::shared_ptr<TailedFile>> opened;
  /// Whom a write to a path concerns. Null where it takes a scan to tell.
  std::unordered_map<std::string, Log*> owners;
  std::set<std::string> directories;
  bool has_links = false;
};

/// Brings the catalog up to date with the disk: finds where each known file is now, and adds the new ones to their
/// logs in the order of their age. It leaves at most `room` of those open. Logs that are queued are not removed.
/// Throws as Surveyor::take() does, before it has changed anything that another scan would not put right.
ScanResult scan(Catalog& catalog, const Surveyor& surveyor, const ReadPlan& plan, size_t room);

}  // namespace millrace::tail
