#include <millrace/connectors/filesystems/compression.hpp>
#include <millrace/connectors/filesystems/glob.hpp>
#include <millrace/connectors/tail/tail_split.hpp>
#include <millrace/connectors/text/chunk_emitter.hpp>
#include <millrace/connectors/text/file_source.hpp>
#include <millrace/connectors/text/record_reader.hpp>
#include <millrace/engine/base/progress.hpp>
#include <millrace/engine/transforms/read.hpp>

#include <fmt/core.h>

#include <deque>

namespace millrace {
namespace {

/// Reads files one after another, each on as many lanes as it allows.
class FileSequence : public Split {
 public:
  explicit FileSequence(const ReadPlan& plan) : plan_(plan) {}

  ReadResult read(Turn& turn) final {
    if (!current_ && !open_next()) return ReadResult::done;
    // The next read may move on to another file while this one still emits.
    const std::shared_ptr<OpenFile> file = current_;
    ReadResult result = ReadResult::more;
    const auto claimed = [&](RecordReader::State state) {
      if (state == RecordReader::State::waiting) {
        turn.wait_readable(file->reader.descriptor());
        result = ReadResult::waiting;
        return;
      }
      if (state == RecordReader::State::finished) {
        current_.reset();
        in_file(file->reader.path(), [&] { file->decoder->end_file(); });
      }
      turn.pass();
    };
    file->reader.read(turn.scratch(), claimed, [&](const Chunk& chunk) {
      const RecordReader& from = file->reader;
      const auto lines_before = [&] { return std::optional(from.lines_before(chunk)); };
      emit_chunk(chunk, {from.path(), from.framing(), *file->decoder, plan_.options, lines_before}, turn);
    });
    return result;
  }

  bool drain() override {
    is_draining_ = true;
    if (current_) current_->reader.drain();
    return true;
  }

 protected:
  /// Calls begin_file(), or returns false if there are no more files.
  virtual bool open_next() = 0;

  void begin_file(std::unique_ptr<InputFile> input, const std::string& path, uint64_t position = 0) {
    std::unique_ptr<FileDecoder> decoder = plan_.format.make_decoder(path);
    RecordReader::Options options{.framing = decoder->framing(),
                                  .encoding = plan_.options.encoding,
                                  .limits = plan_.options.limits,
                                  .take_header =
                                      [&decoder = *decoder, path](std::string_view& records) {
                                        return in_file(path, [&] { return decoder.take_header(records); });
                                      },
                                  .resume_at = position};
    current_ = std::make_shared<OpenFile>(std::move(decoder), std::move(input), path, std::move(options));
    if (is_draining_) current_->reader.drain();
  }

  FileSystem& files() const { return *plan_.options.files; }
  const RecordReader* reader() const { return current_ ? &current_->reader : nullptr; }

 private:
  struct OpenFile {
    OpenFile(std::unique_ptr<FileDecoder> its_decoder, std::unique_ptr<InputFile> input, const std::string& path,
             RecordReader::Options options)
        : decoder(std::move(its_decoder)), reader(std::move(input), path, std::move(options)) {}

    std::unique_ptr<FileDecoder> decoder;
    RecordReader reader;
  };

  const ReadPlan& plan_;
  std::shared_ptr<OpenFile> current_;
  bool is_draining_ = false;
};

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

/// Regular files, each to its end. Its position is an offset in the first of the paths that are left, the size and
/// modification time of that file, and the counted paths.
class StoredFiles final : public FileSequence {
 public:
  using FileSequence::FileSequence;
  StoredFiles(const ReadPlan& plan, Decoder& in) : FileSequence(plan), first_{in.varint(), in.varint(), in.varint()} {
    for (uint64_t count = in.varint(); count > 0; --count) add(std::string(in.sized()));
  }

  void add(std::string path) { unopened_.push_back(std::move(path)); }

  bool save(Encoder& out) const override {
    const RecordReader* open = reader();
    const Progress first = open != nullptr ? progress(open->position(), open->info()) : first_;
    for (const uint64_t number : {first.position, first.size, first.modified}) out.varint(number);
    out.varint(unopened_.size() + (open != nullptr ? 1 : 0));
    if (open != nullptr) out.sized(open->path());
    for (const std::string& path : unopened_) out.sized(path);
    return true;
  }

 private:
  struct Progress {
    uint64_t position = 0;
    uint64_t size = 0;
    uint64_t modified = 0;

    bool operator==(const Progress&) const = default;
  };

  static Progress progress(uint64_t position, const FileInfo& info) {
    return {position, info.size, static_cast<uint64_t>(info.modified)};
  }

  bool open_next() override {
    if (unopened_.empty()) return false;
    const std::string& path = unopened_.front();
    std::unique_ptr<InputFile> input = files().open(path);
    if (first_.position > 0 && first_ != progress(first_.position, input->info())) {
      throw IoError(
          fmt::format("cannot go on with {}: it has changed since the checkpoint; --reset starts over", path));
    }
    begin_file(std::make_unique<MeteredFile>(std::move(input)), path, std::exchange(first_, {}).position);
    unopened_.pop_front();
    return true;
  }

  std::deque<std::string> unopened_;
  Progress first_;
};

/// Input that can be read only once: standard input, a pipe or a device.
class Stream final : public FileSequence {
 public:
  Stream(const ReadPlan& plan, std::unique_ptr<InputFile> input, const std::string& name) : FileSequence(plan) {
    begin_file(std::move(input), name);
  }

 private:
  bool open_next() override { return false; }
};

class FileSource final : public Source {
 public:
  /// Without a pattern, each input element is one.
  FileSource(ReadPlan plan, std::optional<std::string> pattern)
      : plan_(std::move(plan)), pattern_(std::move(pattern)) {}

  std::vector<std::unique_ptr<Split>> make_splits(const Batch& input, size_t row) const override {
    std::vector<std::unique_ptr<Split>> splits;
    if (plan_.options.open_stream) {
      splits.push_back(std::make_unique<Stream>(plan_, plan_.options.open_stream(), pattern_.value_or("")));
      return splits;
    }
    if (pattern_ == "-" || pattern_ == "/dev/stdin") {
      splits.push_back(std::make_unique<Stream>(plan_, standard_input(), "standard input"));
      return splits;
    }
    FileSystem& files = *plan_.options.files;
    const std::string pattern = pattern_ ? *pattern_ : std::string(input.values<std::string>()[row]);
    if (plan_.options.follow) {
      const std::optional<FileInfo> info = files.info(pattern);
      const bool is_stream = info && info->kind == FileInfo::Kind::stream;
      splits.push_back(is_stream ? std::make_unique<Stream>(plan_, files.open(pattern), pattern)
                                 : tail::make_split(plan_, pattern));
      return splits;
    }
    // Plain files share a split, which keeps them in order and costs no parallelism. Each compressed file has its own,
    // so that several can be unpacked at once.
    StoredFiles* plain = nullptr;
    for (std::string& path : match_files(files, pattern, pattern_ ? EmptyMatch::refuse : EmptyMatch::allow)) {
      if (is_named_by(plan_.options.excluded, path)) continue;
      const std::optional<FileInfo> info = files.info(path);
      if (info) Progress::expect(info->size);
      if (info && info->kind == FileInfo::Kind::stream) {
        splits.push_back(std::make_unique<Stream>(plan_, files.open(path), path));
      } else if (compression_named_by(path) != Compression::none) {
        add_stored(splits).add(std::move(path));
        plain = nullptr;
      } else {
        if (plain == nullptr) plain = &add_stored(splits);
        plain->add(std::move(path));
      }
    }
    return splits;
  }

  std::unique_ptr<Split> restore(Decoder& in) const override {
    return plan_.options.follow ? tail::restore_split(plan_, in) : std::make_unique<StoredFiles>(plan_, in);
  }

 private:
  StoredFiles& add_stored(std::vector<std::unique_ptr<Split>>& splits) const {
    return static_cast<StoredFiles&>(*splits.emplace_back(std::make_unique<StoredFiles>(plan_)));
  }

  ReadPlan plan_;
  std::optional<std::string> pattern_;
};

/// The primitive that reads what each input element stands for.
struct ReadFiles {
  ReadPlan plan;
  std::optional<std::string> pattern;

  AnyCollection expand(const AnyCollection& input) const {
    const FileReadOptions& options = plan.options;
    if (!options.encoding.empty()) from_encoding(options.encoding);  // Refuses an unknown one.
    constexpr size_t kLargest = size_t{1} << 30;
    if (options.limits.chunk_size == 0 ||
        std::max(options.limits.chunk_size, options.limits.max_record_size) > kLargest) {
      input.builder().refuse("a chunk has at least 1 byte, and a chunk or record at most 1 GiB");
    }
    if (options.starts_at_end && !options.follow) input.builder().refuse("from_end() needs follow()");
    if (options.max_open_files == 0) input.builder().refuse("at least 1 file must be allowed to be open");
    return detail::define_read(input, plan.format.type,
                               {.source = std::make_shared<FileSource>(plan, pattern),
                                .kind = options.follow ? SourceKind::endless_without_event_time : SourceKind::finite,
                                .payload = fmt::format("{} pattern={} encoding={} utf8={} limit={}",
                                                       plan.format.description, pattern.value_or(""), options.encoding,
                                                       options.checks_utf8, options.limits.max_record_size)});
  }
};

}  // namespace

AnyCollection read_files(const PBegin& begin, const std::string& pattern, const FileReadOptions& options,
                         FileFormat format) {
  return begin | Impulse() | ReadFiles{{options, std::move(format)}, pattern};
}

AnyCollection read_files(const PCollection<std::string>& patterns, const FileReadOptions& options, FileFormat format) {
  return patterns | ReadFiles{{options, std::move(format)}, std::nullopt};
}

}  // namespace millrace
