#include <millrace/connectors/filesystems/staged_file.hpp>
#include <millrace/connectors/text/block_writer.hpp>
#include <millrace/connectors/text/record_inbox.hpp>
#include <millrace/connectors/text/shard_names.hpp>
#include <millrace/connectors/text/sink_stages.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <climits>
#include <map>
#include <set>
#include <utility>

namespace millrace {
namespace {

struct Shard final : BlockWriter::Target {
  Shard(FileSystem& files, const std::string& directory, std::string label)
      : file(files, directory, std::move(label)) {}

  void write(std::string_view bytes) override { file.write(bytes); }

  StagedFile file;
};

/// The files of a window's next pane.
struct Pane {
  std::map<size_t, Shard> shards;
  int64_t index = 0;
  bool has_early_elements = false;
};

class ShardSink final : public Stage {
 public:
  ShardSink(const StageContext& context, const WritePlan& plan)
      : options_(plan.options),
        files_(*options_.files),
        is_bounded_(plan.is_bounded),
        windowing_(context.input_windowing()),
        names_(plan.prefix, options_),
        inbox_(plan.format,
               {.filing = options_.is_windowed ? RecordInbox::Filing::by_window : RecordInbox::Filing::none,
                .shards = options_.shards,
                .expiring = is_bounded_ ? std::nullopt : std::optional(windowing_)},
               context.lanes()),
        writer_(names_.compression(), context.lanes()) {}

  std::unique_ptr<Operator> make_inlet(NodeContext& context, size_t /*input*/) override {
    return inbox_.make_inlet(context);
  }

  void start() override {
    files_.create_directory(names_.directory());
    const Window any_window{Timestamp(), Timestamp()};
    for (size_t shard = 0; shard < options_.shards; ++shard) check_place(names_.path(any_window, {}, shard));
    StagedFile(files_, names_.directory(), label(Window::global(), 0)).write("");
  }

  void run(Step& step) override {
    bool has_news = step.watermark() > watermark_;
    inbox_.take([&](const RecordInbox::Run& run) {
      writer_.add(shard_of(run.window, run.shard, step), run.bytes, step);
      panes_[run.window].has_early_elements |= run.is_early;
      has_news |= run.is_early || watermark_ > run.window.max_timestamp();
    });
    if (!is_bounded_ && has_news) publish_complete_panes(step);
    watermark_ = step.watermark();
    if (!is_bounded_ || watermark_ < Timestamp::max()) return;
    for (size_t shard = 0; !options_.is_windowed && shard < options_.shards; ++shard) {
      shard_of(Window::global(), shard, step);
    }
    writer_.flush(step);
  }

  void prepare() override {
    for (auto& [window, pane] : panes_) {
      for (auto& [number, shard] : pane.shards) {
        check_place(names_.path(window, PaneInfo::only(), number));
        shard.file.start_sync();
      }
    }
    for (auto& [window, pane] : panes_) {
      for (auto& [number, shard] : pane.shards) shard.file.sync();
    }
    if (is_bounded_) find_stale_shards();
  }

  void commit() override {
    if (panes_.empty()) return;
    for (auto& [window, pane] : panes_) publish(window, PaneInfo::only(), pane);
    for (const std::string& path : stale_) files_.remove(path);
    files_.sync_directory(names_.directory());
  }

  void abort() noexcept override { panes_.clear(); }

 private:
  std::string label(const Window& window, size_t shard) const { return names_.path(window, PaneInfo::only(), shard); }

  /// Finds out early what would make a rename fail, or do harm.
  void check_place(const std::string& path) const {
    if (path.size() - names_.directory().size() > NAME_MAX) {
      throw IoError(fmt::format("cannot write {}: its name is too long", path));
    }
    if (const auto info = files_.info(path); info && info->kind != FileInfo::Kind::regular) {
      throw IoError(fmt::format("cannot write {}: it is a {}", path,
                                info->kind == FileInfo::Kind::directory ? "directory" : "pipe or a device"));
    }
  }

  Shard& shard_of(const Window& window, size_t number, Step& step) {
    std::map<size_t, Shard>& shards = panes_[window].shards;
    if (const auto found = shards.find(number); found != shards.end()) return found->second;
    Shard& shard = shards.try_emplace(number, files_, names_.directory(), label(window, number)).first->second;
    writer_.add(shard, inbox_.header(), step);
    return shard;
  }

  void publish(const Window& window, const PaneInfo& info, Pane& pane) {
    for (auto& [number, shard] : pane.shards) shard.file.publish(names_.path(window, info, number));
    pane = {.index = info.index + 1};
  }

  /// Elements of early and late panes are put in place at once; the others when the watermark passes their window.
  void publish_complete_panes(Step& step) {
    using enum PaneInfo::Timing;
    const Timestamp watermark = step.watermark();
    bool has_published = false;
    for (auto& [window, pane] : panes_) {
      const bool has_ended = watermark > window.max_timestamp();
      if (pane.shards.empty() || !(has_ended || pane.has_early_elements)) continue;
      PaneInfo info{.timing = watermark_ > window.max_timestamp() ? late : (has_ended ? on_time : early),
                    .is_last = watermark > windowing_.expiry(window),
                    .index = pane.index};
      // An earlier run's files may hold records that this run will never see.
      const auto is_taken = [&, of = window](const auto& shard) {
        return files_.info(names_.path(of, info, shard.first)).has_value();
      };
      while (std::any_of(pane.shards.begin(), pane.shards.end(), is_taken)) ++info.index;
      if (!std::exchange(has_published, true)) writer_.flush(step);
      for (auto& [number, shard] : pane.shards) shard.file.sync();
      publish(window, info, pane);
    }
    if (has_published) files_.sync_directory(names_.directory());
    std::erase_if(panes_, [&](const auto& entry) { return watermark > windowing_.expiry(entry.first); });
  }

  /// The files that an earlier run wrote for these windows and that this one does not replace.
  void find_stale_shards() {
    std::set<std::string, std::less<>> stems;
    std::set<std::string, std::less<>> written;
    for (const auto& [window, pane] : panes_) {
      stems.insert(names_.stem(window));
      for (const auto& [number, shard] : pane.shards) written.insert(names_.path(window, PaneInfo::only(), number));
    }
    for (const DirectoryEntry& entry : files_.list(names_.directory())) {
      const std::string path = names_.directory() + entry.name;
      const std::optional<std::string_view> stem = names_.stem_of(path);
      if (stem && stems.contains(*stem) && !written.contains(path) && !entry.is_directory) stale_.push_back(path);
    }
  }

  FileWriteOptions options_;
  FileSystem& files_;
  bool is_bounded_;
  WindowingStrategy windowing_;
  ShardNames names_;
  RecordInbox inbox_;
  BlockWriter writer_;
  std::map<Window, Pane> panes_;
  /// As the last step left it.
  Timestamp watermark_ = Timestamp::min();
  std::vector<std::string> stale_;
};

}  // namespace

std::unique_ptr<Stage> make_shard_sink(const StageContext& context, const WritePlan& plan) {
  return std::make_unique<ShardSink>(context, plan);
}

}  // namespace millrace
