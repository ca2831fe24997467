#pragma once

#include <millrace/connectors/filesystems/staged_file.hpp>

#include <memory>
#include <set>
#include <string>
#include <string_view>

namespace millrace {

/// What the name of every file that is not yet in its place starts with.
inline constexpr std::string_view kStagedPrefix = ".millrace-";

/// What the paths of one output's staged files start with. See StagingArea for `output`.
std::string staged_prefix(const std::string& output);

/// Names the staged files of one output, and removes those that dead runs have left. A name is
/// .millrace-OUTPUT-OWNER-RANDOM.tmp, so that no job takes another's files for its own. Borrows the file system. Call
/// one of the two claims, once the output's directory exists and before new_path().
class StagingArea {
 public:
  /// `output` is a path that tells this output from the others in its directory.
  StagingArea(FileSystem& files, const std::string& output);

  /// For a job with checkpoints, which has locked its directory. The owner is the id in that directory's file `id`,
  /// which outlives --reset. Removes its files, except the paths `in_use`.
  void claim_for_job(FileSystem& job_files, const std::string& job_directory, const std::set<std::string>& in_use);
  /// For a job without. The owner is this run, which locks .millrace-OUTPUT-OWNER.lock for as long as it lives. Removes
  /// the files of the runs whose lock is free. A bucket has no locks, and there those go that are a day old.
  void claim_for_run();

  std::string new_path() const;

 private:
  void remove_files_of(const std::string& owner, const std::set<std::string>& in_use) const;
  void remove_files_of_dead_runs() const;
  void remove_old_objects() const;

  FileSystem& files_;
  std::string label_;
  /// Both are the starts of paths.
  std::string output_;
  std::string owner_;
  std::unique_ptr<FileLock> lock_;
  std::unique_ptr<StagedFile> lock_file_;
};

}  // namespace millrace
