#include <millrace/engine/checkpoint/job_directory.hpp>
#include <millrace/engine/files/local.hpp>

#include "positions.hpp"
#include "report.hpp"

#include <fmt/core.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <fstream>
#include <sstream>

namespace millrace::cli {
namespace {

/// A running job removes the files of a checkpoint that it has replaced, so a fault may be only a sign of that.
constexpr int kAttempts = 20;

/// Taking the lock to test it could turn away a job that is starting, so this asks the kernel's list.
std::optional<int64_t> holder_of(const FileInfo& lock) {
  const std::string wanted = fmt::format("{:02x}:{:02x}:{}", major(lock.device), minor(lock.device), lock.inode);
  std::ifstream locks("/proc/locks");
  for (std::string line; std::getline(locks, line);) {
    std::istringstream fields(line);
    std::string other;
    int64_t process = 0;
    std::string file;
    if (fields >> other >> other >> other >> other >> process >> file && file == wanted) return process;
  }
  return std::nullopt;
}

/// One checkpoint, read as far as it is whole.
class Reading {
 public:
  Reading(Report& report, bool verify)
      : report_(report), verify_(verify), store_(local_file_system(), JobDirectory::segment_prefix(report.directory)) {}

  void read(std::string_view bytes, Timestamp written) {
    const Manifest manifest = decode_manifest(bytes, [this](const SegmentReference& place) { return adopt(place); });
    for (const SavedNode& node : manifest.nodes) add(node);
    report_.checkpoint = {manifest.job_id, written, static_cast<int64_t>(bytes.size() + bytes_in_files_)};
  }

 private:
  /// A store removes no file that it has only adopted.
  SegmentPtr adopt(const SegmentReference& place) {
    bytes_in_files_ += place.size;
    try {
      SegmentPtr segment = store_.adopt(place.file, place.offset, place.size, place.checksum);
      if (verify_) segment->read();
      return segment;
    } catch (const Error& error) {
      note(error.what());
      return unreadable_.emplace(std::make_shared<const Segment>(Encoder()), place.size).first->first;
    }
  }

  void add(const SavedNode& node) {
    size_t bytes = node.state.bytes.size();
    bool is_whole = true;
    for (const SegmentPtr& segment : node.state.segments) {
      const auto lost = unreadable_.find(segment);
      is_whole &= lost == unreadable_.end();
      bytes += lost == unreadable_.end() ? segment->size() : lost->second;
    }
    const Timestamp watermark = node.output_watermark;
    Report::Transform transform{node.name, static_cast<int64_t>(bytes), std::nullopt, watermark == Timestamp::max()};
    if (watermark > Timestamp::min() && !transform.finished) transform.watermark = watermark;
    report_.transforms.push_back(std::move(transform));
    if (!is_whole) return;
    try {
      for (const InputPosition& at : positions_of(node))
        report_.positions.push_back({node.name, at.input, at.partition, at.offset, at.words});
    } catch (const Error& error) {
      note(error.what());
    }
  }

  /// Thousands of segments may lie in one file.
  void note(const std::string& problem) {
    constexpr size_t kMostProblems = 20;
    std::vector<std::string>& known = report_.problems;
    if (known.size() < kMostProblems && std::find(known.begin(), known.end(), problem) == known.end())
      known.push_back(problem);
  }

  Report& report_;
  bool verify_;
  SegmentStore store_;
  size_t bytes_in_files_ = 0;
  /// What stands in for each, and its true size.
  std::map<SegmentPtr, size_t> unreadable_;
};

/// Returns false if the checkpoint that it found at fault has been replaced meanwhile.
bool try_to_read(Report& report, bool verify) {
  const std::shared_ptr<FileSystem> files = local_file_system();
  const std::string path = report.directory + "/checkpoint";
  try {
    const std::optional<FileInfo> named = files->info(path);
    if (!named) return true;
    if (named->kind != FileInfo::Kind::regular) throw Error("it is no regular file");
    // While it is open, no later one can have its inode.
    const std::unique_ptr<InputFile> file = files->open(path);
    const FileInfo info = file->info();
    std::string bytes(info.size, '\0');
    bytes.resize(file->read_at(0, bytes));
    const std::chrono::sys_time<std::chrono::nanoseconds> written{std::chrono::nanoseconds(info.modified)};
    Reading(report, verify).read(bytes, written);
    const std::optional<FileInfo> now = files->info(path);
    return report.problems.empty() || (now && now->is_same_file(info));
  } catch (const IoError& error) {
    report.problems.emplace_back(error.what());
  } catch (const Error& error) {
    report.problems.push_back(fmt::format("{}: {}", path, error.what()));
  }
  return true;
}

}  // namespace

void read_checkpoint(Report& report, bool verify) {
  if (const std::optional<FileInfo> lock = local_file_system()->info(report.directory + "/lock"))
    report.process = holder_of(*lock);
  const Report before = report;
  for (int attempt = 1; !try_to_read(report, verify); ++attempt) {
    if (attempt == kAttempts) {
      report.problems = {"the job replaces its checkpoint faster than that can be read; stop it first"};
      return;
    }
    report = before;
  }
}

}  // namespace millrace::cli
