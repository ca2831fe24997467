#include <millrace/connectors/tail/log_change.hpp>
#include <millrace/connectors/tail/rotated_names.hpp>
#include <millrace/engine/base/log.hpp>

#include <algorithm>

namespace millrace::tail {
namespace {

using Status = TailedFile::Status;
using FilePtr = std::shared_ptr<TailedFile>;

void report_gone(const TailedFile& file) {
  log::warn("{} was removed or truncated, and no copy of it is left; what it had after byte {} is lost",
            file.place.path, file.position());
  count("lost_files");
}

}  // namespace

bool is_older(const TailedFile::Place& a, const TailedFile::Place& b) {
  return a.info.modified != b.info.modified ? a.info.modified < b.info.modified : is_named_older(a.path, b.path);
}

void LogChange::apply(Log& log, bool skips_added, ScanResult& result) {
  result.woken.push_back(&log);
  if (truncations > 0) count("truncations", truncations);
  for (Move& move : moved) {
    TailedFile& file = *move.file;
    log::debug("{} goes on in {}", file.place.path, move.place.path);
    file.move_to(std::move(move.place), std::move(move.fingerprint));
    file.is_suspect = false;
    if (move.has_more && file.status == Status::retired) file.status = Status::reading;
  }
  for (const FilePtr& file : gone) {
    if (file->status == Status::reading) report_gone(*file);
    file->is_gone = true;
    file->is_suspect = false;
  }
  std::sort(added.begin(), added.end(),
            [](const FilePtr& a, const FilePtr& b) { return is_older(a->place, b->place); });
  for (const FilePtr& file : added) {
    if (skips_added && file->status == Status::reading) {
      const bool was_open = file->file() != nullptr;
      if (log.is_live(*file)) file->skip_records();
      if (!log.is_live(*file)) file->status = Status::ignored;
      if (!was_open || !log.is_live(*file)) file->close();
    }
    const auto is_live = [&](const FilePtr& other) { return !other->is_gone && log.is_live(*other); };
    log.files.insert(std::find_if(log.files.begin(), log.files.end(), is_live), file);
    if (file->file()) result.opened.push_back(file);
  }
}

}  // namespace millrace::tail
