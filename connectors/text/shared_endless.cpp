#include <millrace/connectors/text/shard_files.hpp>
#include <millrace/connectors/text/shared_output.hpp>
#include <millrace/engine/runtime/late.hpp>
#include <millrace/engine/transforms/window_into.hpp>

#include <xxhash.h>

#include <algorithm>
#include <map>

// A note's key is a shard's number as a varint, and its value is records, each after its length.

namespace millrace {
namespace {

/// A record's shard follows from its bytes, so that a window which is made again gives the same files.
class FormatRecords final : public Operator {
 public:
  FormatRecords(NodeContext& context, const SharedOutput& output, const WindowingStrategy& windowing, bool may_pack)
      : Operator(context), plan_(output.plan()), windowing_(windowing), may_pack_(may_pack) {}

 private:
  void process(const Batch& batch) override {
    for (size_t row = 0; row < batch.size; ++row) {
      // The grouping would reject a whole note, which nobody can read.
      if (plan_.options.is_windowed && windowing_.expiry(batch.windows[row]) < context().watermark()) {
        context().reject_late(batch, row, why_late(batch.windows[row], context().watermark()));
        continue;
      }
      record_.clear();
      plan_.format.append(batch, row, row + 1, record_);
      shards_[XXH3_64bits(record_.view().data(), record_.size()) % plan_.options.shards].sized(record_.view());
      if (!may_pack_ || row + 1 == batch.size || batch.windows[row + 1] != batch.windows[row]) emit(batch, row);
    }
    context().output().flush();
  }

  void emit(const Batch& batch, size_t row) {
    Outlet& out = context().output();
    out.stamp(batch.timestamps[row], plan_.options.is_windowed ? batch.windows[row] : Window::global(),
              batch.panes[row]);
    for (const auto& [shard, records] : std::exchange(shards_, {})) {
      record_.clear();
      record_.varint(shard);
      Note& note = out.add<Note>();
      note.key.data = record_.view();
      note.value.data = records.view();
    }
  }

  const WritePlan& plan_;
  const WindowingStrategy windowing_;
  const bool may_pack_;
  Encoder record_;
  std::map<size_t, Encoder> shards_;
};

/// Writes each pane of a shard as a file, and never replaces one.
class WritePanes final : public Operator {
 public:
  /// With `is_repeatable` a window has one pane, so a file that is there with the same bytes is an earlier attempt's.
  WritePanes(NodeContext& context, const SharedOutput& output, bool is_repeatable)
      : Operator(context), output_(output), is_repeatable_(is_repeatable) {}

 private:
  void process(const Batch& batch) override {
    const FileWriteOptions& options = output_.plan().options;
    for (size_t row = 0; row < batch.size; ++row) {
      const NoteGroup& group = batch.values<NoteGroup>()[row];
      const size_t shard = Decoder(group.key.data).varint();
      PaneInfo pane = batch.panes[row];
      pane.is_last = pane.is_last && pane.timing == PaneInfo::Timing::on_time;
      if (!options.is_windowed) pane.index = context().now().millis();
      const uint64_t max_size = options.is_windowed ? UINT64_MAX : options.roll_size.value_or(kDefaultRollSize);

      StringArena arena;
      std::vector<std::string_view> records;
      uint64_t size = 0;
      for (const Bytes& packed : group.value) {
        for (Decoder in(packed.data); in.remaining() > 0;) {
          size += records.emplace_back(arena.store(in.sized())).size();
          if (size < max_size) continue;
          write(std::exchange(records, {}), batch.windows[row], pane, shard);
          arena.clear();
          size = 0;
        }
      }
      if (!records.empty()) write(std::move(records), batch.windows[row], pane, shard);
    }
  }

  /// Leaves the pane's index at the one that it has used.
  void write(std::vector<std::string_view> records, const Window& window, PaneInfo& pane, size_t shard) const {
    if (is_repeatable_) std::sort(records.begin(), records.end());
    std::string text;
    for (const std::string_view record : records) text += record;
    std::string bytes = output_.opening();
    compress_member(output_.names().compression(), text, bytes);

    FileSystem& files = output_.files();
    const StagedFile staged(files, output_.stage([&](OutputFile& file) { file.write(bytes); }), "");
    for (;; ++pane.index) {
      const std::string path = output_.names().path(window, pane, shard);
      check_place(files, output_.names(), path);
      if (files.rename_if_free(staged.path(), path) || (is_repeatable_ && holds(path, bytes))) break;
    }
    files.sync_directory(output_.names().directory());
  }

  bool holds(const std::string& path, const std::string& bytes) const {
    if (!output_.may_have_written(path, bytes.size())) return false;
    std::string found(bytes.size(), '\0');
    return output_.files().open(path)->read_at(0, found) == found.size() && found == bytes;
  }

  const SharedOutput& output_;
  const bool is_repeatable_;
};

}  // namespace

void write_endless_together(const AnyCollection& input, const SharedOutputPtr& output, const std::string& payload) {
  const FileWriteOptions& options = output->plan().options;
  const bool is_repeatable = options.is_windowed && input.windowing().has_single_panes();
  // A trigger of the user's may count elements.
  const bool may_pack = !options.is_windowed || input.windowing().trigger == Trigger() || is_repeatable;
  const auto format = [=, windowing = input.windowing()](NodeContext& context) {
    return std::make_unique<FormatRecords>(context, *output, windowing, may_pack);
  };
  PCollection<Note> notes =
      make_notes("Format", input,
                 {.make_operator = format, .windows = options.is_windowed ? WindowUse::needs : WindowUse::ignores});
  if (!options.is_windowed) {
    const Trigger when_due = AfterProcessingTime::past_first_element_in_pane().plus_delay_of(
        options.roll_interval.value_or(kDefaultRollInterval));
    notes.node().windowing = {};
    notes = notes | WindowInto().triggering(Repeatedly::forever(when_due)).discarding_fired_panes();
  } else if (!is_repeatable && input.windowing().accumulation_mode == AccumulationMode::accumulating) {
    notes = notes | WindowInto().discarding_fired_panes();
  }
  const auto write = [=](NodeContext& context) {
    return std::make_unique<WritePanes>(context, *output, is_repeatable);
  };
  finish_write("WritePanes", group_notes(notes), *output, payload, {.make_operator = write, .is_durable_sink = true});
}

}  // namespace millrace
