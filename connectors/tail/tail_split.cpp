#include <millrace/connectors/tail/notices.hpp>
#include <millrace/connectors/tail/scan.hpp>
#include <millrace/connectors/tail/sync.hpp>
#include <millrace/connectors/tail/tail_split.hpp>
#include <millrace/connectors/text/file_positions.hpp>
#include <millrace/engine/base/log.hpp>
#include <millrace/engine/runtime/status.hpp>

#include <sys/resource.h>

#include <algorithm>

namespace millrace::tail {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Claim = TailedFile::Claim;
using Status = TailedFile::Status;

constexpr uint8_t kFormat = 1;

/// How long a rotated file must stay at its end before it is closed.
constexpr auto kGrace = 5s;
/// How long its writer has to complete a line, while a newer file waits.
constexpr auto kLineGrace = 1s;
/// How often a rotated file is looked at meanwhile, since it may have no name to give notice under.
constexpr auto kGracePoll = 250ms;
constexpr auto kRescan = 1s;
constexpr auto kRescanWithNotices = 60s;
/// Scans take at most one part in this many of the time when they are asked for, and when they are not.
constexpr int kBusyScanShare = 5;
constexpr int kIdleScanShare = 200;

size_t default_open_files() {
  rlimit limit{};
  return ::getrlimit(RLIMIT_NOFILE, &limit) == 0 ? std::clamp<rlim_t>(limit.rlim_cur / 4, 1, 1024) : 1;
}

class TailSplit final : public Split {
 public:
  TailSplit(const ReadPlan& plan, std::string pattern)
      : plan_(plan),
        pattern_(std::move(pattern)),
        max_open_(plan.options.max_open_files.value_or(default_open_files())) {}

  /// The format is its number, the pattern, the time of the first start, and the logs to the end of the bytes. A log is
  /// its name, its target, its part and its counted files, each as TailedFile::save() has it.
  bool save(Encoder& out) const override {
    out.byte(kFormat);
    out.sized(pattern_);
    out.varint(static_cast<uint64_t>(catalog_.started));
    for (const auto& [name, log] : catalog_.logs) {
      const auto is_kept = [](const auto& file) { return !file->is_gone; };
      if (log.part == kNoSplit) continue;
      out.sized(name);
      out.sized(log.target);
      out.varint(log.part);
      out.varint(static_cast<uint64_t>(std::count_if(log.files.begin(), log.files.end(), is_kept)));
      for (const auto& file : log.files) {
        if (is_kept(file)) file->save(out);
      }
    }
    return true;
  }

  std::function<void()> take_sync() override {
    std::vector<TailedFile::Place> places;
    for (const auto& [name, log] : catalog_.logs) {
      for (const auto& file : log.files) {
        if (!file->is_gone && !file->is_detached && file->take_unsynced()) places.push_back(file->place);
      }
    }
    return [files = plan_.options.files, places = std::move(places)] { sync_files(*files, places); };
  }

  void restore(Decoder& in) {
    catalog_.started = static_cast<int64_t>(in.varint());
    while (in.remaining() > 0) {
      const std::string name(in.sized());
      Log& log = catalog_.logs[name] = {.name = name, .target = std::string(in.sized()), .part = in.varint()};
      for (uint64_t count = in.varint(); count > 0; --count)
        log.files.push_back(std::make_shared<TailedFile>(plan_, in));
    }
  }

  std::vector<InputPosition> positions() const {
    std::vector<InputPosition> all;
    for (const auto& [name, log] : catalog_.logs) {
      for (const auto& file : log.files) {
        if (file->status != Status::reading && file->status != Status::retired) continue;
        const char* const note = file->status == Status::retired ? ", rotated and read to its end" : "";
        all.push_back({.input = file->place.path,
                       .offset = static_cast<int64_t>(file->position()),
                       .words = fmt::format("at byte {}{}", file->position(), note)});
      }
    }
    if (all.empty()) all.push_back({.input = pattern_, .words = "nothing to read yet"});
    return all;
  }

  /// The first checkpoint is to know which files were there at the first start, and how long they were.
  void start(const StageContext& stage) override {
    stage_ = &stage;
    surveyor_ = std::make_unique<Surveyor>(plan_.options, pattern_, stage.output_prefixes());
    const bool is_first = catalog_.started == 0;
    do {
      rescan();
    } while (catalog_.started == 0);
    if (is_first && catalog_.logs.empty()) log::warn("no file matches {} yet; waiting for one", pattern_);
  }

  ReadResult read(Turn& turn) override {
    now_ = Clock::now();
    if (!is_draining_) take_hints();
    if (now_ >= next_scan()) rescan();
    // A drain reads what a scan has seen, and so does not begin before it.
    while (!queue_.empty() && !awaits_last_scan_) {
      Log& log = *queue_.front();
      queue_.pop_front();
      log.is_queued = false;
      std::optional<Claim> claim = read(log, turn.scratch());
      if (claim) requeue(log);
      close_surplus();
      if (!claim) continue;
      turn.emit_as(log.part);
      turn.pass();
      claim->emit(turn);
      return ReadResult::more;
    }
    if (is_draining_ && !wants_scan_) return ReadResult::done;
    if (notices_.descriptor() >= 0 && !is_draining_) turn.wait_readable(notices_.descriptor());
    turn.wait_for(std::min(next_scan(), next_alarm_) - Clock::now());
    return ReadResult::waiting;
  }

  /// A file that has never had a byte is no part, and so holds no window open.
  bool list_parts(std::vector<SplitStatus>& parts) const override {
    const size_t before = parts.size();
    for (const auto& [name, log] : catalog_.logs) {
      if (is_part(log)) parts.emplace_back(log.part, log.is_queued ? std::nullopt : log.quiet_since);
    }
    return parts.size() > before;
  }

  void report_status(std::vector<InputStatus>& inputs) const override {
    const size_t before = inputs.size();
    for (const auto& [name, log] : catalog_.logs) {
      if (is_part(log)) inputs.push_back({.name = name, .backlog = backlog_of(log), .id = log.part});
    }
    if (inputs.size() == before) inputs.push_back({.name = pattern_, .backlog = 0});
  }

  bool drain() override {
    is_draining_ = awaits_last_scan_ = wants_scan_ = true;
    return true;
  }

 private:
  static bool is_part(const Log& log) {
    const auto is_read = [](const auto& file) { return file->status == Status::reading; };
    return log.part != kNoSplit && (log.is_named || std::any_of(log.files.begin(), log.files.end(), is_read));
  }

  /// Unknown where positions count other bytes than a file has.
  std::optional<uint64_t> backlog_of(const Log& log) const {
    uint64_t bytes = 0;
    if (log.quiet_since && !log.is_queued) return bytes;
    for (const auto& file : log.files) {
      if (file->status != Status::reading || file->is_gone) continue;
      if (file->is_unpacking() || !plan_.options.encoding.empty()) return std::nullopt;
      try {
        const uint64_t size = (file->file() ? file->file()->info() : file->place.info).size;
        bytes += size - std::min(size, file->bytes_read());
      } catch (const IoError&) {
        return std::nullopt;
      }
    }
    return bytes;
  }

  void wake(Log& log) {
    if (!std::exchange(log.is_queued, true)) queue_.push_back(&log);
  }

  /// Logs take turns. But a compressed file that is closed has to be unpacked from its start again.
  void requeue(Log& log) {
    const auto is_unpacking = [](const auto& file) { return file->is_unpacking(); };
    const bool goes_on = open_.size() >= max_open_ && std::any_of(log.files.begin(), log.files.end(), is_unpacking);
    goes_on ? queue_.push_front(&log) : queue_.push_back(&log);
    log.is_queued = true;
    log.quiet_since.reset();
  }

  void take_hints() {
    const bool has_news = notices_.take([&](const std::string& path) {
      const auto owner = owners_.find(path);
      if (owner == owners_.end()) return;
      if (owner->second != nullptr) return wake(*owner->second);
      wants_scan_ = true;
    });
    wants_scan_ |= has_news;
    if (now_ < next_alarm_) return;
    next_alarm_ = SteadyTime::max();
    for (auto& [name, log] : catalog_.logs) {
      const std::optional<SteadyTime> alarm = std::exchange(log.alarm, std::nullopt);
      if (alarm) *alarm <= now_ ? wake(log) : set_alarm(log, *alarm);
    }
  }

  void set_alarm(Log& log, SteadyTime time) {
    log.alarm = std::min(log.alarm.value_or(time), time);
    next_alarm_ = std::min(next_alarm_, time);
  }

  SteadyTime next_scan() const {
    if (wants_scan_) return scanned_ + scan_cost_ * (kBusyScanShare - 1);
    if (is_draining_) return SteadyTime::max();
    return scanned_ + std::max<Clock::duration>(sees_all_ ? kRescanWithNotices : kRescan, scan_cost_ * kIdleScanShare);
  }

  void rescan() {
    const SteadyTime began = Clock::now();
    try {
      std::erase_if(open_, [](const auto& file) { return !file->file(); });
      adopt(scan(catalog_, *surveyor_, plan_, max_open_ - std::min(max_open_, open_.size())));
      last_error_.clear();
    } catch (const IoError& error) {
      if (catalog_.started == 0) throw;
      // A folder may have been removed while it was listed. The same error twice is more than that.
      const bool lasts = last_error_ == error.what();
      if (lasts && is_draining_) throw;
      if (lasts && wants_scan_) log::warn("{}; new and rotated files are not found meanwhile", error.what());
      last_error_ = error.what();
      wants_scan_ = !lasts;
      sees_all_ = false;
      // The scan may have taken note of growth before it failed.
      for (auto& [name, log] : catalog_.logs) {
        if (log.part != kNoSplit) wake(log);
      }
    }
    scanned_ = Clock::now();
    // A scan that has searched a large compressed file says little about the next.
    scan_cost_ = std::min<Clock::duration>(scanned_ - began, 2 * scan_cost_ + 10ms);
  }

  void adopt(ScanResult found) {
    for (Log* log : found.woken) {
      if (log->part == kNoSplit && !log->files.empty()) log->part = stage_->new_split_id();
    }
    std::sort(found.woken.begin(), found.woken.end(), [](const Log* a, const Log* b) { return a->name < b->name; });
    for (Log* log : found.woken) wake(*log);
    open_.insert(open_.end(), found.opened.begin(), found.opened.end());
    owners_ = std::move(found.owners);
    // What happened in a folder before it was watched takes another scan to see.
    wants_scan_ = (!is_draining_ && notices_.watch(found.directories)) || !found.is_settled;
    sees_all_ =
        notices_.are_complete() && !found.has_links && !surveyor_->spans_directories() && catalog_.unreadable.empty();
    const bool is_last = awaits_last_scan_ && found.is_settled;
    if (is_last) awaits_last_scan_ = false;
    for (auto& [name, log] : catalog_.logs) {
      if (!is_last && (log.quiet_since || log.part == kNoSplit)) continue;
      wake(log);
      if (!is_last) continue;
      for (const auto& file : log.files) file->drain();
    }
  }

  /// Reads from the oldest of its files that has something.
  std::optional<Claim> read(Log& log, Encoder& buffer) {
    for (size_t index = 0; index < log.files.size(); ++index) {
      const std::shared_ptr<TailedFile> file = log.files[index];
      if (file->status != Status::reading) continue;
      if (file->is_gone) {
        std::optional<Claim> rest = file->flush(buffer, true);
        file->close();
        log.files.erase(log.files.begin() + static_cast<ptrdiff_t>(index--));
        if (rest) return rest;
        continue;
      }
      if (!file->is_suspect) {
        if (is_draining_) file->drain();
        const bool was_open = file->file() != nullptr;
        std::optional<Claim> claim = file->read(buffer);
        if (!was_open && file->file()) open_.push_back(file);
        if (claim) return claim;
      }
      if (file->is_suspect) {
        if (catalog_.unreadable.contains(Survey::id_of(file->place.info))) continue;
        wants_scan_ = true;
        log.quiet_since.reset();
        return std::nullopt;
      }
      if (file->status != Status::reading) continue;
      const bool has_successor = index + 1 < log.files.size();
      if (auto rest = at_end(log, *file, has_successor, buffer)) return rest;
      if (has_successor && file->status == Status::reading && (file->can_flush(true) || file->is_cut_short())) {
        if (!is_draining_) return std::nullopt;
      }
    }
    if (!log.quiet_since) log.quiet_since = now_;
    return std::nullopt;
  }

  /// Decides what becomes of the bytes that a dry file holds back, and of the file.
  std::optional<Claim> at_end(Log& log, TailedFile& file, bool has_successor, Encoder& buffer) {
    if (!file.dry_since || file.bytes_read() != file.dry_at) file.dry_since = now_;
    file.dry_at = file.bytes_read();
    const auto has_waited = [&, since = *file.dry_since](Clock::duration time) {
      if (now_ < since + time) set_alarm(log, since + time);
      return now_ >= since + time;
    };
    const bool is_rotated = !log.is_live(file);
    const bool is_cut_short = file.is_cut_short();
    const bool is_complete = file.is_unpacking() && !is_cut_short;
    if (!is_cut_short) {
      // With checkpoints, the next run reads the rest of a line that a drain finds half written.
      const bool is_final = is_draining_ && (has_successor || !stage_->is_checkpointed());
      const bool takes_all = is_complete || is_final ||
                             (is_rotated && file.can_flush(true) && has_waited(has_successor ? kLineGrace : kGrace));
      const bool takes_lines =
          file.can_flush(false) && (is_draining_ || has_successor || has_waited(plan_.options.record_timeout));
      if (auto rest = takes_all || takes_lines ? file.flush(buffer, takes_all) : std::nullopt) return rest;
    }
    if (!is_rotated) return std::nullopt;
    if (!is_complete && !has_waited(kGrace)) {
      set_alarm(log, now_ + kGracePoll);
      return std::nullopt;
    }
    if (is_cut_short)
      log::warn("{} ends in the middle of its compressed data; the rest is read if it comes", file.place.path);
    wants_scan_ |= file.is_detached;
    file.retire();
    return std::nullopt;
  }

  /// A file that has no path any more cannot be opened again.
  void close_surplus() {
    for (size_t tries = open_.size(); tries > 0 && open_.size() > max_open_; --tries) {
      std::shared_ptr<TailedFile> file = std::move(open_.front());
      open_.pop_front();
      if (file->is_detached || file->is_gone || file->is_unpacking()) {
        if (file->file()) open_.push_back(std::move(file));
      } else {
        file->close();
      }
    }
  }

  const ReadPlan& plan_;
  std::string pattern_;
  size_t max_open_;
  const StageContext* stage_ = nullptr;
  std::unique_ptr<Surveyor> surveyor_;
  Catalog catalog_;
  Notices notices_;
  std::unordered_map<std::string, Log*> owners_;
  /// The logs that may have something to read.
  std::deque<Log*> queue_;
  /// The files that have been opened, in that order. Some have been closed since.
  std::deque<std::shared_ptr<TailedFile>> open_;

  SteadyTime now_;
  SteadyTime next_alarm_ = SteadyTime::max();
  SteadyTime scanned_;
  Clock::duration scan_cost_{};
  std::string last_error_;
  bool wants_scan_ = false;
  /// Whether every change that matters comes with a notice.
  bool sees_all_ = false;
  bool is_draining_ = false;
  bool awaits_last_scan_ = false;
};

std::unique_ptr<TailSplit> restored(const ReadPlan& plan, Decoder& in) {
  if (in.byte() != kFormat) Decoder::fail("the positions of the tailed files are in a newer format");
  auto split = std::make_unique<TailSplit>(plan, std::string(in.sized()));
  split->restore(in);
  return split;
}

}  // namespace

std::unique_ptr<Split> make_split(const ReadPlan& plan, std::string pattern) {
  return std::make_unique<TailSplit>(plan, std::move(pattern));
}

std::unique_ptr<Split> restore_split(const ReadPlan& plan, Decoder& in) { return restored(plan, in); }

}  // namespace millrace::tail

std::vector<millrace::InputPosition> millrace::tailed_file_positions(std::string_view saved) {
  const ReadPlan plan;
  Decoder in(saved);
  return tail::restored(plan, in)->positions();
}
