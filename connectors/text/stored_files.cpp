#include <millrace/connectors/filesystems/compression.hpp>
#include <millrace/connectors/text/file_positions.hpp>
#include <millrace/connectors/text/file_sequence.hpp>
#include <millrace/connectors/text/stored_files.hpp>
#include <millrace/engine/base/progress.hpp>
#include <millrace/engine/runtime/status.hpp>

#include <fmt/core.h>

#include <deque>

namespace millrace {
namespace {

/// Reports what is read of a file as the job's progress.
class MeteredFile final : public InputFile {
 public:
  explicit MeteredFile(std::unique_ptr<InputFile> file) : file_(std::move(file)) {}

  std::optional<size_t> read(std::span<char> into) override {
    const std::optional<size_t> count = file_->read(into);
    Progress::advance(count.value_or(0));
    return count;
  }
  size_t read_at(uint64_t offset, std::span<char> into) const override {
    const size_t count = file_->read_at(offset, into);
    Progress::advance(count);
    return count;
  }
  FileInfo info() const override { return file_->info(); }
  int descriptor() const override { return file_->descriptor(); }

 private:
  std::unique_ptr<InputFile> file_;
};

/// Regular files, each to its end, or else a range of one. Its position is an offset in the first of the paths that are
/// left, the size and modification time of that file, and the counted paths. On a distributed runner the offset at
/// which the first file stops and the size of each follow.
class StoredFiles final : public FileSequence {
 public:
  struct File {
    std::string path;
    uint64_t size = 0;
    std::unique_ptr<InputFile> opened;
  };

  using FileSequence::FileSequence;
  StoredFiles(const ReadPlan& plan, Decoder& in) : FileSequence(plan), first_{in.varint(), in.varint(), in.varint()} {
    for (uint64_t count = in.varint(); count > 0; --count) add({std::string(in.sized())});
    if (!plan.is_distributed) return;
    stop_ = in.varint();
    for (File& file : left_) total_size_ += file.size = in.varint();
  }

  void add(File file) { total_size_ += left_.emplace_back(std::move(file)).size; }
  /// Whether it would still be little enough for one lane to unpack.
  bool has_room_for(uint64_t size) const { return left_.size() < 4 * kOpenedAhead && total_size_ + size <= kLittle; }

  bool save(Encoder& out) const override {
    const Progress first = progress();
    for (const uint64_t number : {first.position, first.size, first.modified}) out.varint(number);
    out.varint(left_.size());
    for (const File& file : left_) out.sized(file.path);
    if (!plan().is_distributed) return true;
    out.varint(stop_);
    for (const File& file : left_) out.varint(file.size);
    return true;
  }

  void report_status(std::vector<InputStatus>& inputs) const override {
    for (size_t i = 0; i < std::min(left_.size(), kMostListed); ++i) {
      // A checkpoint does not keep sizes.
      inputs.push_back(
          {.name = left_[i].path, .backlog = left_[i].size > 0 ? std::optional(left_[i].size) : std::nullopt});
      if (i > 0 || reader() == nullptr) continue;
      const uint64_t size = reader()->info().size;
      inputs.back().backlog =
          reader()->is_plain() ? std::optional(size - std::min(size, reader()->position())) : std::nullopt;
    }
    if (left_.size() <= kMostListed) return;
    uint64_t rest = total_size_;
    for (size_t i = 0; i < kMostListed; ++i) rest -= left_[i].size;
    inputs.push_back({.name = fmt::format("{} more files", left_.size() - kMostListed),
                      .backlog = rest > 0 ? std::optional(rest) : std::nullopt});
  }

  double remaining() const override {
    return left_.empty() ? 0 : static_cast<double>(total_size_ - left_.front().size + left_of_first());
  }

  std::vector<std::unique_ptr<Split>> divide(size_t workers) override {
    const auto even = static_cast<uint64_t>(remaining()) / (kPartsPerWorker * std::max<size_t>(workers, 1));
    const uint64_t share = std::max(even + 1, kLeastChunks * plan().options.limits.chunk_size);
    Encoder saved;
    save(saved);
    Decoder in(saved.view());
    std::vector<std::unique_ptr<Split>> parts;
    for (auto part = std::make_unique<StoredFiles>(plan(), in); part;) {
      std::unique_ptr<StoredFiles> rest = part->cut(share, std::clamp<size_t>(workers, 1, kMostSkimmingParts));
      parts.push_back(std::exchange(part, std::move(rest)));
    }
    return parts;
  }

  std::unique_ptr<Split> split_off(double fraction) override {
    return cut(static_cast<uint64_t>(std::clamp(fraction, 0.0, 1.0) * remaining()), 1);
  }

  /// Before the first read.
  std::vector<InputPosition> positions() const {
    std::vector<InputPosition> all;
    all.reserve(left_.size());
    for (const File& file : left_) all.push_back({.input = file.path, .offset = 0, .words = "not begun"});
    if (all.empty() || first_.position == 0) return all;
    all[0].offset = static_cast<int64_t>(first_.position);
    all[0].words = compression_named_by(all[0].input) == Compression::none
                       ? fmt::format("at byte {} of {}", first_.position, first_.size)
                       : fmt::format("at byte {}, unpacked", first_.position);
    return all;
  }

 private:
  static constexpr size_t kOpenedAhead = 16;
  static constexpr uint64_t kLittle = uint64_t{8} << 20;
  static constexpr size_t kMostListed = 20;
  static constexpr uint64_t kToTheEnd = UINT64_MAX;
  /// Runners deal parts out by chance, so there are several for each worker.
  static constexpr size_t kPartsPerWorker = 4;
  /// Every part reads its file's first chunk again, for the header.
  static constexpr uint64_t kLeastChunks = 16;
  /// Where records can be found only from the start, as in CSV, a part must skim all that comes before it.
  static constexpr size_t kMostSkimmingParts = 8;

  struct Progress {
    uint64_t position = 0;
    uint64_t size = 0;
    uint64_t modified = 0;

    bool operator==(const Progress&) const = default;
  };

  static Progress progress_at(uint64_t position, const FileInfo& info) {
    return {position, info.size, static_cast<uint64_t>(info.modified)};
  }
  Progress progress() const {
    return reader() != nullptr ? progress_at(reader()->position(), reader()->info()) : first_;
  }
  /// Whether another reader has, or had, a part of the first file, so that it must not change.
  bool shares_first() const { return first_.position > 0 || stop_ != kToTheEnd; }

  uint64_t left_of_first() const {
    const uint64_t end = std::min(stop_, left_.front().size);
    return end - std::min(end, progress().position);
  }

  /// Keeps about `size` bytes, and returns the rest. A file that must be skimmed is left in `skimming_parts` at most.
  std::unique_ptr<StoredFiles> cut(uint64_t size, size_t skimming_parts) {
    if (left_.empty()) return nullptr;
    auto rest = std::make_unique<StoredFiles>(plan());
    size_t kept = 1;
    if (const std::optional<uint64_t> offset = cut_in_first(size, skimming_parts)) {
      if (reader() == nullptr && !shares_first())
        first_ = progress_at(0, files().info(left_.front().path).value_or(FileInfo()));
      rest->add({left_.front().path, left_.front().size});
      rest->first_ = progress();
      rest->first_.position = *offset;
      rest->stop_ = std::exchange(stop_, *offset);
      if (reader() != nullptr) reader()->stop_at(stop_);
    } else {
      for (uint64_t sum = left_of_first(); kept < left_.size() && (sum += left_[kept].size) <= size;) ++kept;
      if (kept == left_.size()) return nullptr;
    }
    for (size_t i = kept; i < left_.size(); ++i) {
      total_size_ -= left_[i].size;
      rest->add(std::move(left_[i]));
    }
    left_.resize(kept);
    return rest;
  }

  std::optional<uint64_t> cut_in_first(uint64_t size, size_t skimming_parts) const {
    const File& file = left_.front();
    const FileReadOptions& options = plan().options;
    if (!options.encoding.empty() || compression_named_by(file.path) != Compression::none) return std::nullopt;
    if (!plan().format.make_decoder(file.path)->framing()->look_behind())
      size = std::max(size, (file.size / skimming_parts) + 1);
    if (size + options.limits.chunk_size >= left_of_first()) return std::nullopt;
    return progress().position + size;
  }

  bool open_next() override {
    if (left_.empty()) return false;
    const std::string& path = left_.front().path;
    std::unique_ptr<InputFile> input = open_first();
    if (shares_first() && first_ != progress_at(first_.position, input->info())) {
      throw IoError(fmt::format(
          "cannot go on with {}: it has changed {}", path,
          plan().is_distributed ? "while workers were reading it" : "since the checkpoint; --reset starts over"));
    }
    begin_file(std::make_unique<MeteredFile>(std::move(input)), path, first_.position, stop_);
    return true;
  }

  /// In a bucket, the next few files are on their way while this one is read.
  std::unique_ptr<InputFile> open_first() {
    std::unique_ptr<InputFile> first = std::move(left_.front().opened);
    for (size_t i = 1; i < std::min(left_.size(), kOpenedAhead); ++i) {
      if (!left_[i].opened) left_[i].opened = files().open_ahead(left_[i].path);
    }
    return first ? std::move(first) : files().open(left_.front().path);
  }

  void leave_file() override {
    total_size_ -= left_.front().size;
    left_.pop_front();
    first_ = {};
    stop_ = kToTheEnd;
  }

  /// The first may be open.
  std::deque<File> left_;
  uint64_t total_size_ = 0;
  /// As it was before the first file was opened.
  Progress first_;
  uint64_t stop_ = kToTheEnd;
};

}  // namespace

std::vector<std::unique_ptr<Split>> split_files(const ReadPlan& plan, std::vector<MatchedFile> found) {
  FileSystem& files = *plan.options.files;
  std::vector<std::unique_ptr<Split>> splits;
  const auto add_stored = [&]() -> StoredFiles& {
    return static_cast<StoredFiles&>(*splits.emplace_back(std::make_unique<StoredFiles>(plan)));
  };
  // Plain files share a split, which keeps them in order and costs no parallelism. Each compressed file has its own,
  // so that several can be unpacked at once. Small ones in a bucket share theirs, to be opened ahead.
  StoredFiles* plain = nullptr;
  StoredFiles* packed = nullptr;
  for (auto& [path, info] : found) {
    if (is_named_by(plan.options.excluded, path)) continue;
    if (info) Progress::expect(info->size);
    const uint64_t size = info ? info->size : 0;
    if (info && info->kind == FileInfo::Kind::stream) {
      if (plan.is_distributed) throw IoError(stream_refusal("the pipe or device " + path));
      splits.push_back(split_of_stream(plan, files.open(path), path));
    } else if (compression_named_by(path) != Compression::none) {
      if (packed == nullptr || !files.is_object_store(path) || !packed->has_room_for(size)) packed = &add_stored();
      packed->add({std::move(path), size});
      plain = nullptr;
    } else {
      packed = nullptr;
      if (plain == nullptr) plain = &add_stored();
      plain->add({std::move(path), size});
    }
  }
  return splits;
}

std::unique_ptr<Split> restore_stored_files(const ReadPlan& plan, Decoder& in) {
  return std::make_unique<StoredFiles>(plan, in);
}

std::vector<InputPosition> stored_file_positions(std::string_view saved) {
  const ReadPlan plan;
  Decoder in(saved);
  return StoredFiles(plan, in).positions();
}

}  // namespace millrace
