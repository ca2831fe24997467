#include <millrace/connectors/filesystems/compression.hpp>
#include <millrace/connectors/filesystems/glob.hpp>
#include <millrace/connectors/text/chunk_emitter.hpp>
#include <millrace/connectors/text/file_follower.hpp>
#include <millrace/connectors/text/file_source.hpp>
#include <millrace/engine/transforms/read.hpp>

#include <fmt/core.h>

#include <deque>

namespace millrace {
namespace {

struct ReadPlan {
  FileReadOptions options;
  FileFormat format;
};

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
        wait(turn, file->reader);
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
      emit_chunk(chunk, file->reader, *file->decoder, plan_.options.checks_utf8, turn);
    });
    return result;
  }

  bool drain() override {
    is_draining_ = true;
    if (current_) current_->reader.drain();
    return true;
  }

 protected:
  /// Calls start(), or returns false if there are no more files.
  virtual bool open_next() = 0;
  virtual void wait(Turn& turn, const RecordReader& reader) { turn.wait_readable(reader.descriptor()); }

  void start(std::unique_ptr<InputFile> input, const std::string& path, bool is_sequential, uint64_t position = 0) {
    std::unique_ptr<FileDecoder> decoder = plan_.format.make_decoder(path);
    RecordReader::Options options{.framing = decoder->framing(),
                                  .encoding = plan_.options.encoding,
                                  .limits = plan_.options.limits,
                                  .take_header =
                                      [&decoder = *decoder, path](std::string_view& records) {
                                        return in_file(path, [&] { return decoder.take_header(records); });
                                      },
                                  .is_sequential = is_sequential,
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

  template <class Action>
  static std::invoke_result_t<Action> in_file(const std::string& path, Action action) {
    try {
      return action();
    } catch (const Error& error) {
      throw IoError(fmt::format("{}: {}", path, error.what()));
    }
  }

  const ReadPlan& plan_;
  std::shared_ptr<OpenFile> current_;
  bool is_draining_ = false;
};

/// Regular files, each to its end. Its position is the paths that are left and an offset in the first.
class StoredFiles final : public FileSequence {
 public:
  using FileSequence::FileSequence;
  StoredFiles(const ReadPlan& plan, Decoder& in) : FileSequence(plan), first_position_(in.varint()) {
    for (uint64_t count = in.varint(); count > 0; --count) add(std::string(in.sized()));
  }

  void add(std::string path) { unopened_.push_back(std::move(path)); }

  bool save(Encoder& out) const override {
    const RecordReader* open = reader();
    out.varint(open != nullptr ? open->position() : first_position_);
    out.varint(unopened_.size() + (open != nullptr ? 1 : 0));
    if (open != nullptr) out.sized(open->path());
    for (const std::string& path : unopened_) out.sized(path);
    return true;
  }

 private:
  bool open_next() override {
    if (unopened_.empty()) return false;
    start(files().open(unopened_.front()), unopened_.front(), false, std::exchange(first_position_, 0));
    unopened_.pop_front();
    return true;
  }

  std::deque<std::string> unopened_;
  uint64_t first_position_ = 0;
};

/// Input that can be read only once: standard input, a pipe or a device.
class Stream final : public FileSequence {
 public:
  Stream(const ReadPlan& plan, std::unique_ptr<InputFile> input, const std::string& name) : FileSequence(plan) {
    start(std::move(input), name, true);
  }

 private:
  bool open_next() override { return false; }
};

class FollowedFile final : public FileSequence {
 public:
  FollowedFile(const ReadPlan& plan, const std::string& path)
      : FileSequence(plan), path_(path), follower_(plan.options.files, path) {}

  bool drain() override {
    follower_.drain();
    return true;
  }

 private:
  bool open_next() override {
    std::unique_ptr<InputFile> generation = follower_.next_generation();
    if (!generation) return false;
    start(std::move(generation), path_, true);
    return true;
  }

  void wait(Turn& turn, const RecordReader& reader) override {
    FileSequence::wait(turn, reader);
    turn.wait_for(follower_.recheck_interval());
  }

  std::string path_;
  FileFollower follower_;
};

class FileSource final : public Source {
 public:
  /// Without a pattern, each input element is one.
  FileSource(ReadPlan plan, std::optional<std::string> pattern)
      : plan_(std::move(plan)), pattern_(std::move(pattern)) {}

  std::vector<std::unique_ptr<Split>> make_splits(const Batch& input, size_t row) const override {
    std::vector<std::unique_ptr<Split>> splits;
    if (pattern_ == "-" || pattern_ == "/dev/stdin") {
      splits.push_back(std::make_unique<Stream>(plan_, standard_input(), "standard input"));
      return splits;
    }
    FileSystem& files = *plan_.options.files;
    const std::string pattern = pattern_ ? *pattern_ : std::string(input.values<std::string>()[row]);
    // Plain files share a split, which keeps them in order and costs no parallelism. Each compressed file has its own,
    // so that several can be unpacked at once.
    StoredFiles* plain = nullptr;
    for (std::string& path : match_files(files, pattern, pattern_ ? EmptyMatch::refuse : EmptyMatch::allow)) {
      if (plan_.options.follow && path != pattern) {
        throw IoError(fmt::format("cannot follow {}: name one file, without wildcards", pattern));
      }
      if (const auto info = files.info(path); info && info->kind == FileInfo::Kind::stream) {
        splits.push_back(std::make_unique<Stream>(plan_, files.open(path), path));
      } else if (plan_.options.follow) {
        splits.push_back(std::make_unique<FollowedFile>(plan_, path));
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

  std::unique_ptr<Split> restore(Decoder& in) const override { return std::make_unique<StoredFiles>(plan_, in); }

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
