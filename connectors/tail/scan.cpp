#include <millrace/connectors/tail/log_change.hpp>
#include <millrace/connectors/tail/log_names.hpp>
#include <millrace/connectors/tail/rotated_names.hpp>
#include <millrace/connectors/tail/scan.hpp>
#include <millrace/engine/base/log.hpp>

#include <algorithm>
#include <ctime>

namespace millrace::tail {
namespace {

using Entry = Survey::Entry;
using Status = TailedFile::Status;
using FilePtr = std::shared_ptr<TailedFile>;
using Move = LogChange::Move;

/// The first start waits this many scans for rotations to end.
constexpr int kMaxFalseStarts = 100;
/// Files that begin alike are compared this far before they are compared whole, which may mean unpacking them.
constexpr uint64_t kFirstLook = 65536;

/// The clock that stamps files.
int64_t file_time_now() {
  timespec now{};
  ::clock_gettime(CLOCK_REALTIME_COARSE, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

bool has_path(const Entry& entry, const std::string& path) {
  return std::find(entry.paths.begin(), entry.paths.end(), path) != entry.paths.end();
}

/// Rotation is many steps, and goes on while we look. So a scan surveys, decides, and surveys again, and what it has
/// decided for a log counts only if the two surveys agree on that log's files.
class Scan {
 public:
  Scan(Catalog& catalog, const Surveyor& surveyor, const ReadPlan& plan, size_t room)
      : catalog_(catalog), surveyor_(surveyor), plan_(plan), room_(room), is_first_(catalog.started == 0) {}

  ScanResult run() {
    const int64_t began = file_time_now();
    survey_ = surveyor_.take(known_directories());
    names_.learn(catalog_, survey_);
    std::vector<std::pair<Log*, FilePtr>> missing;
    std::vector<std::pair<Log*, FilePtr>> copies;
    for (auto& [name, log] : catalog_.logs) {
      for (const FilePtr& file : log.files) {
        if (file->status == Status::copy) {
          copies.emplace_back(&log, file);
        } else if (!file->is_gone && !confirm(log, *file)) {
          missing.emplace_back(&log, file);
        }
      }
    }
    for (const auto& [log, file] : missing) search_for(*log, file);
    for (const auto& [log, file] : copies) confirm_copy(*log, file);
    find_new_files();
    if (!changes_.empty()) compare(surveyor_.take(survey_.directories));
    for (auto& [log, change] : changes_) {
      result_.is_settled &= !unsettled_.contains(log);
      if (!unsettled_.contains(log)) change.apply(*log, is_first_ && plan_.options.starts_at_end, result_);
    }
    if (is_first_ && (result_.is_settled || ++catalog_.false_starts == kMaxFalseStarts)) catalog_.started = began;
    tidy();
    return std::move(result_);
  }

 private:
  std::set<std::string> known_directories() const {
    std::set<std::string> directories;
    for (const auto& [name, log] : catalog_.logs) {
      if (!log.target.empty()) directories.insert(directory_of(log.target));
      for (const FilePtr& file : log.files) directories.insert(directory_of(file->place.path));
    }
    return directories;
  }

  static TailedFile::Place place_of(const Entry& entry, const Log& log) {
    return {has_path(entry, log.name) ? log.name : entry.path(), entry.info};
  }

  void claim(const Entry& entry, Log& log) {
    claimed_.emplace(&entry, &log);
    names_.note_owner(entry, log);
  }

  /// Null if another file has the path by now.
  std::shared_ptr<InputFile> open(const TailedFile::Place& place, Log& log) {
    try {
      std::shared_ptr<InputFile> file = plan_.options.files->open(place.path);
      if (file->info().is_same_file(place.info)) return file;
    } catch (const IoError&) {
      const std::optional<FileInfo> info = plan_.options.files->info(place.path);
      if (info && info->is_same_file(place.info)) {
        // Throws again, unless the name was free for a moment and its next file has taken over the inode.
        plan_.options.files->open(place.path);
      }
    }
    unsettle(log);
    return nullptr;
  }

  void unsettle(Log& log) {
    unsettled_.insert(&log);
    changes_[&log];
  }

  void report_unreadable(const Entry& entry, const IoError& error) {
    if (is_first_ && has_path(entry, surveyor_.pattern())) throw error;
    if (!catalog_.unreadable.insert(Survey::id_of(entry.info)).second) return;
    log::warn("{}; it is left until it can be read", error.what());
    count("unreadable_files");
  }

  bool holds(const TailedFile& file, const TailedFile::Place& place, Log& log, const Fingerprint& fingerprint) {
    const std::shared_ptr<InputFile> input = file.file() ? file.file() : open(place, log);
    return input && Fingerprint(sample_of(input, place.path, fingerprint.end())) == fingerprint;
  }

  bool starts_with(const TailedFile::Place& whole, const TailedFile::Place& part, Log& log) {
    const std::shared_ptr<InputFile> whole_file = open(whole, log);
    const std::shared_ptr<InputFile> part_file = open(part, log);
    const auto agree_up_to = [&](uint64_t end) {
      const Sample sample = sample_of(part_file, part.path, end);
      return sample_of(whole_file, whole.path, sample.end) == sample;
    };
    return whole_file && part_file && agree_up_to(kFirstLook) && agree_up_to(UINT64_MAX);
  }

  /// Looks for the file under its inode, which may have been truncated or given to another.
  bool confirm(Log& log, TailedFile& file) {
    const Entry* entry = survey_.find(file.place.info);
    if (entry == nullptr && !file.file()) return false;
    const TailedFile::Place now = entry != nullptr ? place_of(*entry, log) : file.place;
    const bool has_grown = now.info.size != file.place.info.size;
    const bool is_untouched = entry != nullptr && !has_grown && now.info.modified == file.place.info.modified;
    try {
      if ((file.is_suspect || !is_untouched) && !holds(file, now, log, file.fingerprint())) {
        file.is_suspect = true;
        return false;
      }
    } catch (const IoError& error) {
      if (entry == nullptr) return false;
      if (file.status != Status::ignored) report_unreadable(*entry, error);
      claim(*entry, log);
      return true;
    }
    if (file.is_suspect || !is_untouched || now.path != file.place.path) result_.woken.push_back(&log);
    if (has_grown && file.status == Status::retired) file.status = Status::reading;
    // The time that a writer is given starts at the rotation.
    if (now.path != file.place.path || file.is_detached != (entry == nullptr)) file.dry_since.reset();
    catalog_.unreadable.erase(Survey::id_of(now.info));
    file.place = now;
    file.is_suspect = false;
    file.is_detached = entry == nullptr;
    if (entry != nullptr) claim(*entry, log);
    return true;
  }

  /// A copy is forgotten when it changes, or when its original has moved into it.
  void confirm_copy(Log& log, const FilePtr& file) {
    const FileInfo& known = file->place.info;
    const Entry* entry = survey_.find(known);
    if (entry == nullptr || claimed_.contains(entry) || entry->info.size != known.size ||
        entry->info.modified != known.modified) {
      return changes_[&log].gone.push_back(file);
    }
    file->place = place_of(*entry, log);
    claim(*entry, log);
  }

  /// The unclaimed files whose names start as the log's do, oldest first, and last the one that has its name.
  std::vector<const Entry*> relatives_of(const Log& log, const TailedFile& file) const {
    std::vector<const Entry*> found;
    for (const std::string& name : {log.name, log.target, file.place.path}) {
      const std::string stem = stem_of(name);
      for (auto at = survey_.paths.lower_bound(stem);
           !name.empty() && at != survey_.paths.end() && at->first.starts_with(stem); ++at) {
        const Entry& entry = survey_.entries.at(at->second);
        const Log* owner = names_.owner_of(entry);
        const bool is_anothers =
            owner != nullptr && owner != &log && owner->name == entry.path() && name_before_infix(entry.path()) != name;
        if (!claimed_.contains(&entry) && (!is_anothers || entry.info.inode == file.place.info.inode))
          found.push_back(&entry);
      }
    }
    std::sort(found.begin(), found.end(), [&](const Entry* a, const Entry* b) {
      if (has_path(*a, log.name) != has_path(*b, log.name)) return has_path(*b, log.name);
      return is_older({a->path(), a->info}, {b->path(), b->info});
    });
    found.erase(std::unique(found.begin(), found.end()), found.end());
    return found;
  }

  /// Looks for the content of a file in others: a copy, or a compressed one.
  void search_for(Log& log, const FilePtr& file) {
    const Fingerprint wanted = file->fingerprint();
    const Entry* heir = survey_.find(file->place.info);
    const bool is_truncated = heir != nullptr && log.is_live(*file) && has_path(*heir, log.name);
    LogChange& change = changes_[&log];
    change.truncations += is_truncated ? 1 : 0;
    const Entry* best = nullptr;
    std::optional<Move> move;
    for (const Entry* entry : relatives_of(log, *file)) {
      const TailedFile::Place place = place_of(*entry, log);
      // A new log may well begin with the same few lines. A device's number can change at a reboot.
      const bool has_name = place.path == log.name;
      // The first match may be a copy made by hand, and a later one the original, which has more.
      const bool is_found = move && move->fingerprint == wanted;
      if (is_found && (has_name || wanted.end() < Sample::kSize)) break;
      if (is_found && without_compression(place.path) == without_compression(move->place.path)) continue;
      if (has_name && place.info.inode != file->place.info.inode && wanted.end() < Sample::kSize) continue;
      try {
        const std::shared_ptr<InputFile> input = open(place, log);
        if (!input) continue;
        Content content(input, place.path);
        content.skip_to(std::min<uint64_t>(Sample::kSize, wanted.end()));
        if (!Fingerprint(content.sample()).starts_like(wanted)) continue;
        content.skip_to(wanted.end());
        const Fingerprint found(content.sample());
        // We may have read what was written after the copy was made.
        const bool is_earlier_copy = found.end() < wanted.end() && !has_name && best == nullptr &&
                                     (is_truncated || place.info.modified <= file->place.info.modified);
        if (found != wanted && !is_earlier_copy) continue;
        const bool has_more = content.skip_to(wanted.end() + 1) > wanted.end();
        // Of an ignored file only the start may be known, which a later generation can share.
        if (file->status == Status::ignored && has_more && place.info.modified > file->place.info.modified) continue;
        if (is_found && !(has_more && starts_with(place, move->place, log))) continue;
        best = entry;
        move = {file, place, found, has_more};
      } catch (const IoError& error) {
        if (names_.owner_of(*entry) == &log && !entry->is_excluded) report_unreadable(*entry, error);
      }
    }
    if (!move) return change.gone.push_back(file);
    claim(*best, log);
    change.moved.push_back(std::move(*move));
  }

  /// Originals are looked at before what may be copies of them.
  void find_new_files() {
    std::vector<std::tuple<int, const Entry*, Log*>> found;
    for (const auto& [path, id] : survey_.paths) {
      const Entry& entry = survey_.entries.at(id);
      if (entry.path() != path || entry.is_excluded || claimed_.contains(&entry)) continue;
      Log* log = names_.owner_of(entry);
      if (log == nullptr) continue;
      const int rank = has_path(entry, log->name) ? (name_before_infix(path).empty() ? 0 : 1)
                                                  : (without_compression(path) == path ? 2 : 3);
      found.emplace_back(rank, &entry, log);
    }
    std::stable_sort(found.begin(), found.end(),
                     [](const auto& a, const auto& b) { return std::get<0>(a) < std::get<0>(b); });
    for (const auto& [rank, entry, log] : found) {
      try {
        consider(*entry, *log);
        catalog_.unreadable.erase(Survey::id_of(entry->info));
      } catch (const IoError& error) {
        if (entry->is_matched || !is_first_) report_unreadable(*entry, error);
      }
    }
  }

  void consider(const Entry& entry, Log& log) {
    const TailedFile::Place place = place_of(entry, log);
    const std::shared_ptr<InputFile> input = open(place, log);
    if (!input) return;
    Content content(input, place.path);
    if (content.skip_to(content.is_compressed() ? Sample::kSize : UINT64_MAX) == 0) return;
    const Fingerprint fingerprint(content.sample());
    const bool is_copy = place.path != log.name && is_lasting_copy(log, place, fingerprint);
    for (Log* origin : {place.path == log.name ? nullptr : &log, names_.named(name_before_infix(place.path))}) {
      if (origin == nullptr || is_copy) continue;
      if (is_being_copied_from(*origin, content, place)) return;
      if (is_as_surveyed(*origin)) continue;
      unsettle(log);
      return;
    }
    const auto file = std::make_shared<TailedFile>(plan_, entry.is_matched ? place.path : log.name, place, fingerprint);
    if (is_copy) {
      file->status = Status::copy;
    } else if (!entry.is_matched && (is_first_ || (log.part == kNoSplit && place.info.modified < catalog_.started))) {
      // Outside the pattern, only what was written since the first start is wanted.
      file->status = Status::ignored;
    } else if (room_ > 0) {
      --room_;
      file->hold(input);
    }
    claim(entry, log);
    changes_[&log].added.push_back(file);
  }

  /// The log's files as they will be, less those that are to move or go.
  std::vector<const TailedFile*> files_in_place(Log& log) const {
    std::vector<const TailedFile*> files;
    const auto change = changes_.find(&log);
    for (const FilePtr& file : log.files) {
      const bool is_there = file->is_detached || survey_.find(file->place.info) != nullptr;
      if (!file->is_gone && !file->is_suspect && is_there && file->status != Status::copy) files.push_back(file.get());
    }
    if (change == changes_.end()) return files;
    for (const FilePtr& file : change->second.added) {
      if (file->status != Status::copy) files.push_back(file.get());
    }
    return files;
  }

  /// Whether another file of the log starts with all that this one has. Two generations may well have the same few
  /// lines, so a short file counts only beside the compressed one of its name.
  bool is_lasting_copy(Log& log, const TailedFile::Place& place, const Fingerprint& start) {
    const auto is_original = [&](const TailedFile::Place& other, const Fingerprint& known) {
      if (start.end() < Sample::kSize && without_compression(other.path) != place.path) return false;
      // One that is being compressed is left to is_being_copied_from(), which does not unpack it.
      if (!known.starts_like(start) || without_compression(place.path) == other.path) return false;
      try {
        return starts_with(other, place, log);
      } catch (const IoError&) {
        return false;  // Whoever reads the file at fault reports it.
      }
    };
    for (const TailedFile* file : files_in_place(log)) {
      if (!file->is_detached && is_original(file->place, file->fingerprint())) return true;
    }
    const auto change = changes_.find(&log);
    return change != changes_.end() &&
           std::any_of(change->second.moved.begin(), change->second.moved.end(),
                       [&](const Move& move) { return is_original(move.place, move.fingerprint); });
  }

  /// A copy becomes of interest when its original is truncated or removed, and is found then.
  bool is_being_copied_from(Log& log, Content& copy, const TailedFile::Place& place) {
    const Fingerprint start(copy.sample());
    const std::string source = without_compression(place.path);
    if (const auto change = changes_.find(&log); change != changes_.end()) {
      const auto is_source = [&](const Move& move) { return move.place.path == source || move.place.path == log.name; };
      // The next scan knows it by its new place.
      const std::vector<Move>& moved = change->second.moved;
      if (std::any_of(moved.begin(), moved.end(),
                      [&](const Move& move) { return is_source(move) && move.fingerprint.starts_like(start); })) {
        result_.is_settled = false;
        return true;
      }
    }
    for (const TailedFile* original : files_in_place(log)) {
      if (!original->fingerprint().starts_like(start)) continue;
      if (original->place.path == source && !original->is_detached && !log.is_live(*original)) return true;
      if (!log.is_live(*original) && !original->is_detached) continue;
      copy.skip_to(UINT64_MAX);
      if (holds(*original, original->place, log, Fingerprint(copy.sample()))) return true;
    }
    return false;
  }

  /// False if the file at the log's name has been truncated, or first written to, since it was looked at.
  bool is_as_surveyed(Log& log) {
    for (const TailedFile* file : files_in_place(log)) {
      if (log.is_live(*file)) return holds(*file, file->place, log, file->fingerprint());
    }
    const Entry* entry = survey_.find(log.name);
    if (entry == nullptr || entry->is_excluded || claimed_.contains(entry) ||
        catalog_.unreadable.contains(Survey::id_of(entry->info)))
      return true;
    const std::shared_ptr<InputFile> input = open({log.name, entry->info}, log);
    return input && sample_of(input, log.name, 1).end == 0;
  }

  void compare(const Survey& later) {
    const auto collect = [&](const Survey& one, const Survey& other) {
      for (const auto& [path, id] : one.paths) {
        const auto same = other.paths.find(path);
        if (same != other.paths.end() && same->second == id) continue;
        const Entry& entry = one.entries.at(id);
        if (const auto owner = claimed_.find(survey_.find(entry.info)); owner != claimed_.end())
          unsettled_.insert(owner->second);
        unsettled_.insert({names_.owner_of(entry), names_.named(name_before_infix(path))});
      }
    };
    collect(survey_, later);
    collect(later, survey_);
  }

  void tidy() {
    std::set<const Log*> dropped;
    for (auto& [name, log] : catalog_.logs) {
      const Entry* entry = survey_.find(log.name);
      const auto owner = claimed_.find(entry);
      log.is_named = entry != nullptr && (owner == claimed_.end() || owner->second == &log);
      if (entry != nullptr && !unsettled_.contains(&log)) log.target = entry->target;
      std::erase_if(log.files, [](const FilePtr& file) { return file->is_gone && file->status != Status::reading; });
      const bool is_kept = !log.files.empty() || log.is_named || log.is_queued || changes_.contains(&log);
      if (!is_kept) dropped.insert(&log);
    }
    names_.forget(dropped);
    std::erase_if(catalog_.logs, [&](const auto& named) { return dropped.contains(&named.second); });
    for (const auto& [id, entry] : survey_.entries) {
      const auto owner = claimed_.find(&entry);
      if (owner == claimed_.end() && (entry.is_excluded || (!entry.is_matched && names_.owner_of(entry) == nullptr)))
        continue;
      for (const std::string& path : entry.paths) {
        const bool is_live =
            owner != claimed_.end() && has_path(entry, owner->second->name) && !unsettled_.contains(owner->second);
        result_.owners.emplace(path, is_live ? owner->second : nullptr);
      }
    }
    std::erase_if(catalog_.unreadable, [&](const Survey::FileId& id) { return !survey_.entries.contains(id); });
    result_.directories = std::move(survey_.directories);
    result_.has_links = survey_.has_links;
  }

  Catalog& catalog_;
  const Surveyor& surveyor_;
  const ReadPlan& plan_;
  size_t room_;
  const bool is_first_;
  Survey survey_;
  LogNames names_;
  std::unordered_map<const Entry*, Log*> claimed_;
  std::map<Log*, LogChange> changes_;
  std::set<const Log*> unsettled_;
  ScanResult result_;
};

}  // namespace

ScanResult scan(Catalog& catalog, const Surveyor& surveyor, const ReadPlan& plan, size_t room) {
  return Scan(catalog, surveyor, plan, room).run();
}

}  // namespace millrace::tail
