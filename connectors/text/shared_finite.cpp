#include <millrace/connectors/text/shard_files.hpp>
#include <millrace/connectors/text/shared_output.hpp>
#include <millrace/engine/transforms/flatten.hpp>
#include <millrace/engine/transforms/read.hpp>

#include <fmt/core.h>

#include <map>
#include <set>

// Every attempt writes under names of its own, and only the notes that the runner has accepted say which files count.
// Nothing is removed until all files are in place, so any step can be repeated.

namespace millrace {
namespace {

constexpr size_t kMaxGathered = size_t{32} << 20;
constexpr size_t kCopySize = size_t{8} << 20;

/// One file of the output.
struct Target {
  Window window;
  size_t shard = 0;

  auto operator<=>(const Target&) const = default;

  void encode(Encoder& out) const {
    save_window(window, out);
    out.varint(shard);
  }
};

/// Some bytes of a hidden file that belong in a target.
struct Piece {
  Target target;
  std::string path;
  uint64_t offset = 0;
  uint64_t size = 0;
  /// The hidden file is the target, all but its name.
  bool is_whole = false;

  auto operator<=>(const Piece&) const = default;

  /// Its key is the target, or else the same for all.
  Note note(bool by_target) const {
    Encoder out;
    target.encode(out);
    Bytes key{std::string(by_target ? out.view() : "")};
    out.sized(path);
    for (const uint64_t number : {offset, size, uint64_t{is_whole}}) out.varint(number);
    return {std::move(key), {std::string(out.view())}};
  }

  static Piece decode(const Bytes& bytes) {
    Decoder in(bytes.data);
    const Target target{restore_window(in), in.varint()};
    std::string path(in.sized());
    return {target, std::move(path), in.varint(), in.varint(), in.varint() != 0};
  }
};

/// Each target's pieces, in the order in which they were written.
using Targets = std::map<Target, std::set<Piece>>;

Targets targets_in(const NoteGroup& group) {
  Targets targets;
  for (const Bytes& note : group.value) {
    if (note.data.empty()) continue;
    const Piece piece = Piece::decode(note);
    targets[piece.target].insert(piece);
  }
  return targets;
}

bool has_many_targets(const FileWriteOptions& options) { return options.is_windowed || options.shards > 1; }

std::string path_of(const SharedOutput& output, const Target& target) {
  return output.names().path(target.window, PaneInfo::only(), target.shard);
}

void copy(const SharedOutput& output, const Piece& piece, OutputFile& to) {
  if (!output.files().info(piece.path)) {
    throw IoError(fmt::format("cannot write {}: its part {} is not there; all workers must see the same folder",
                              path_of(output, piece.target), piece.path));
  }
  const std::unique_ptr<InputFile> from = output.files().open(piece.path);
  std::string buffer;
  for (uint64_t done = 0; done < piece.size; done += buffer.size()) {
    buffer.resize(std::min<uint64_t>(kCopySize, piece.size - done));
    if (from->read_at(piece.offset + done, buffer) < buffer.size()) {
      throw IoError(
          fmt::format("cannot write {}: something else has cut {} short", path_of(output, piece.target), piece.path));
    }
    to.write(buffer);
  }
}

/// Its path is empty if another attempt has put the target in place, and has removed the pieces.
Piece join(const SharedOutput& output, const Target& target, const std::set<Piece>& pieces) {
  if (!pieces.empty() && pieces.begin()->is_whole) return *pieces.begin();
  Piece whole{.target = target, .size = output.opening().size(), .is_whole = true};
  for (const Piece& piece : pieces) whole.size += piece.size;
  try {
    whole.path = output.stage([&](OutputFile& file) {
      file.write(output.opening());
      for (const Piece& piece : pieces) copy(output, piece, file);
    });
  } catch (const IoError&) {
    if (!output.may_have_written(path_of(output, target), whole.size)) throw;
  }
  return whole;
}

/// Finds out early whether the output can be written, and emits an empty note, so that empty input is published too.
class Begin final : public Operator {
 public:
  Begin(NodeContext& context, const SharedOutput& output) : Operator(context), output_(output) {}

 private:
  void process(const Batch& batch) override {
    output_.files().remove(output_.stage([](OutputFile& file) { file.write(""); }));
    check_place(output_.files(), output_.names(), path_of(output_, {}));
    context().output().add<Note>() = {};
    context().output().send_mapped(batch, 0);
  }

  const SharedOutput& output_;
};

/// Gathers a bundle's records by target, and stages them side by side in one file.
class WritePieces final : public Operator {
 public:
  WritePieces(NodeContext& context, const SharedOutput& output)
      : Operator(context),
        output_(output),
        options_(output.plan().options),
        // Bundles of a few records would otherwise all begin with the first shard.
        next_shard_(static_cast<size_t>(std::chrono::steady_clock::now().time_since_epoch().count()) %
                    options_.shards) {}

  bool has_open_bundle() const override { return !gathered_.empty() || !pieces_.empty(); }

  void end_bundle() override {
    stage();
    Outlet& out = context().output();
    out.stamp(last_time_, Window::global(), {});
    for (const Piece& piece : std::exchange(pieces_, {})) out.add<Note>() = piece.note(has_many_targets(options_));
    out.flush();
  }

 private:
  void process(const Batch& batch) override {
    last_time_ = batch.timestamps[0];
    for (size_t begin = 0, end = 0; begin < batch.size; begin = end) {
      const Window window = options_.is_windowed ? batch.windows[begin] : Window::global();
      end = options_.is_windowed && !batch.windows.is_uniform() ? begin + 1 : batch.size;
      while (end < batch.size && batch.windows[end] == window) ++end;
      deal(batch, begin, end, window);
    }
    if (gathered_size_ >= kMaxGathered) stage();
  }

  /// Gives the shards a slice each, in turn.
  void deal(const Batch& batch, size_t begin, size_t end, const Window& window) {
    for (size_t slices = std::min(options_.shards, end - begin); slices > 0; --slices) {
      const size_t slice_end = begin + (end - begin) / slices;
      Encoder& text = gathered_[{window, next_shard_}];
      const size_t before = text.size();
      output_.plan().format.append(batch, std::exchange(begin, slice_end), slice_end, text);
      gathered_size_ += text.size() - before;
      next_shard_ = (next_shard_ + 1) % options_.shards;
    }
  }

  void stage() {
    if (gathered_.empty()) return;
    const size_t first = pieces_.size();
    const std::string path = output_.stage([&](OutputFile& file) {
      std::string packed;
      uint64_t offset = 0;
      for (const auto& [target, text] : gathered_) {
        packed.clear();
        compress_member(output_.names().compression(), text.view(), packed);
        file.write(packed);
        pieces_.push_back({.target = target, .offset = offset, .size = packed.size()});
        offset += packed.size();
      }
    });
    for (Piece& piece : std::span(pieces_).subspan(first)) piece.path = path;
    gathered_.clear();
    gathered_size_ = 0;
  }

  const SharedOutput& output_;
  const FileWriteOptions& options_;
  size_t next_shard_;
  std::map<Target, Encoder> gathered_;
  size_t gathered_size_ = 0;
  std::vector<Piece> pieces_;
  /// Of one of the bundle's elements.
  Timestamp last_time_;
};

/// Lets several workers do the copying that Publish would do alone.
class JoinPieces final : public Operator {
 public:
  JoinPieces(NodeContext& context, const SharedOutput& output) : Operator(context), output_(output) {}

 private:
  void process(const Batch& batch) override {
    Outlet& out = context().output();
    out.begin(batch);
    for (size_t row = 0; row < batch.size; ++row) {
      for (const auto& [target, pieces] : targets_in(batch.values<NoteGroup>()[row]))
        out.add<Note>() = join(output_, target, pieces).note(false);
      out.end_row();
    }
    out.flush();
  }

  const SharedOutput& output_;
};

class Publish final : public Operator {
 public:
  Publish(NodeContext& context, const SharedOutput& output) : Operator(context), output_(output) {}

 private:
  void process(const Batch& batch) override {
    for (size_t row = 0; row < batch.size; ++row) publish(targets_in(batch.values<NoteGroup>()[row]));
  }

  void publish(Targets targets) const {
    FileSystem& files = output_.files();
    const FileWriteOptions& options = output_.plan().options;
    for (size_t shard = 0; shard < options.shards && !options.is_windowed; ++shard) targets[{.shard = shard}];

    std::vector<Piece> wholes;
    PathSet written;
    for (const auto& [target, pieces] : targets) {
      check_place(files, output_.names(), *written.insert(path_of(output_, target)).first);
      wholes.push_back(join(output_, target, pieces));
    }
    for (const Piece& whole : wholes) put_in_place(whole);
    for (const std::string& path : find_stale_shards(files, output_.names(), written)) files.remove(path);
    files.sync_directory(output_.names().directory());
    output_.remove_staged();
  }

  void put_in_place(const Piece& whole) const {
    if (whole.path.empty()) return;
    const std::string path = path_of(output_, whole.target);
    try {
      output_.files().rename(whole.path, path);
    } catch (const IoError&) {
      if (output_.files().info(whole.path) || !output_.may_have_written(path, whole.size)) throw;
    }
  }

  const SharedOutput& output_;
};

}  // namespace

void write_finite_together(const AnyCollection& input, const SharedOutputPtr& output, const std::string& payload) {
  const FileWriteOptions& options = output->plan().options;
  const WindowUse windows = options.is_windowed ? WindowUse::needs : WindowUse::ignores;
  PCollection<Note> pieces = make_notes("WritePieces", input, part_of_write<WritePieces>(output, windows));
  // In the input's windows, a note whose timestamp is in none would be lost.
  pieces.node().windowing = {};
  if (has_many_targets(options))
    pieces = make_notes("JoinPieces", group_notes(pieces), part_of_write<JoinPieces>(output));
  const PCollection<Note> begun = make_notes("Begin", input.pipeline() | Impulse(), part_of_write<Begin>(output));
  finish_write("Publish", group_notes(std::vector{pieces, begun} | Flatten()), *output, payload,
               part_of_write<Publish>(output));
}

}  // namespace millrace
