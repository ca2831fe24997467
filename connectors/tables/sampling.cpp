#include <millrace/connectors/filesystems/compression.hpp>
#include <millrace/connectors/tables/sampling.hpp>
#include <millrace/connectors/text/record_reader.hpp>

#include <poll.h>

namespace millrace::tables {
namespace {

using Clock = std::chrono::steady_clock;

constexpr size_t kKiB = 1024;
/// Input of up to this size is sampled whole.
constexpr size_t kWhole = 512 * kKiB;
constexpr size_t kStart = 128 * kKiB;
constexpr size_t kPiece = 32 * kKiB;
constexpr size_t kLaterPlaces = 4;
constexpr size_t kMostFiles = 8;
/// For the estimate of rows.
constexpr double kUsualCompression = 6;
constexpr auto kPatience = std::chrono::milliseconds(200);

/// Appends a file's text to a piece, as the job would read it.
class StartReader {
 public:
  StartReader(std::unique_ptr<InputFile> file, const std::string& path, const std::string& encoding)
      : reader_(std::move(file), path, {.encoding = encoding, .limits = {.chunk_size = kPiece}}) {}

  /// Until the piece has `size` bytes, the file ends or it has nothing more yet.
  RecordReader::State read(SamplePiece& piece, size_t size) {
    auto state = RecordReader::State::ready;
    while (state == RecordReader::State::ready && piece.text.size() < size) {
      reader_.read(
          buffer_, [&](RecordReader::State next) { state = next; },
          [&](const Chunk& chunk) {
            if (!chunk.is_piece) piece.text.raw(chunk.bytes);
          });
    }
    // A log that was truncated starts with nothing but zeros, and is still text.
    const std::string_view first = piece.text.view().substr(0, 4);
    if (first.find('\0') != std::string_view::npos && first.find_first_not_of('\0') != std::string_view::npos) {
      throw IoError(reader_.path() +
                    R"( is not UTF-8 text; name its encoding, as in TBLPROPERTIES '{"encoding": "UTF-16"}')");
    }
    return state;
  }

  void wait(int milliseconds) const {
    pollfd request{.fd = reader_.descriptor(), .events = POLLIN};
    ::poll(&request, 1, milliseconds);
  }

 private:
  RecordReader reader_;
  Encoder buffer_;
};

void drop_unfinished_line(Encoder& text) { text.truncate(text.view().find_last_of("\r\n") + 1); }

bool is_plain(const InputFile& file, const std::string& path) {
  std::array<char, kMagicSize> head{};
  return detect_compression({head.data(), file.read_at(0, head)}, path).value_or(Compression::none) ==
         Compression::none;
}

/// The whole lines among the kPiece bytes before `end`.
SamplePiece later_piece(const InputFile& file, uint64_t end) {
  std::string bytes(kPiece, '\0');
  bytes.resize(file.read_at(end - kPiece, bytes));
  SamplePiece piece{.starts_file = false};
  piece.text.raw(std::string_view(bytes).substr(std::min(bytes.size(), bytes.find_first_of("\r\n"))));
  drop_unfinished_line(piece.text);
  return piece;
}

}  // namespace

Sample sample_files(FileSystem& files, const std::vector<std::string>& paths, const std::string& encoding,
                    bool follow) {
  Sample sample;
  const size_t count = std::min(paths.size(), kMostFiles);
  double bytes = 0;
  for (size_t i = 0; i < count; ++i) {
    // The first, the last, and others evenly between them.
    const std::string& path = paths[count == 1 ? 0 : i * (paths.size() - 1) / (count - 1)];
    if (const auto info = files.info(path); info && info->kind == FileInfo::Kind::stream) continue;
    const std::unique_ptr<InputFile> file = files.open(path);
    const uint64_t size = file->info().size;
    const bool can_seek = encoding.empty() && is_plain(*file, path);
    const bool is_large = can_seek && size > kWhole / count;

    SamplePiece& start = sample.pieces.emplace_back();
    const size_t wanted = is_large ? std::max(kStart / count, kPiece) : kWhole / count;
    const bool is_whole =
        StartReader(files.open(path), path, encoding).read(start, wanted) == RecordReader::State::finished;
    bytes += is_whole ? static_cast<double>(start.text.size())
                      : static_cast<double>(size) * (can_seek ? 1 : kUsualCompression);
    if (follow) drop_unfinished_line(start.text);

    const size_t places = is_large ? std::max<size_t>(1, kLaterPlaces / count) : 0;
    for (size_t place = 1; place <= places; ++place) sample.pieces.push_back(later_piece(*file, size * place / places));
  }
  if (count > 0) sample.bytes = bytes * static_cast<double>(paths.size()) / static_cast<double>(count);
  return sample;
}

/// The stream from its start. Until it is taken, what this reads is kept.
class SampledStream::View final : public InputFile {
 public:
  explicit View(std::shared_ptr<SampledStream> stream) : stream_(std::move(stream)), file_(*stream_->file_) {}

  FileInfo info() const override { return file_.info(); }
  size_t read_at(uint64_t offset, std::span<char> into) const override { return file_.read_at(offset, into); }
  int descriptor() const override { return file_.descriptor(); }

  std::optional<size_t> read(std::span<char> into) override {
    std::string& start = stream_->start_;
    if (offset_ < start.size()) {
      const size_t count = start.copy(into.data(), into.size(), offset_);
      offset_ += count;
      return count;
    }
    // A terminal says only once that it has ended.
    const std::optional<size_t> count = stream_->has_ended_ ? 0 : file_.read(into);
    stream_->has_ended_ = count == 0;
    if (count && !stream_->is_taken_) offset_ = start.append(into.data(), *count).size();
    return count;
  }

 private:
  std::shared_ptr<SampledStream> stream_;
  InputFile& file_;
  size_t offset_ = 0;
};

Sample SampledStream::sample(const std::string& encoding, FunctionRef<bool(const Sample&)> is_enough) {
  check_not_taken();
  Sample sample;
  SamplePiece& piece = sample.pieces.emplace_back();
  StartReader reader(std::make_unique<View>(shared_from_this()), name_, encoding);
  std::optional<Clock::time_point> deadline;
  while (reader.read(piece, kWhole) == RecordReader::State::waiting) {
    if (!deadline && piece.text.size() > 0) deadline = Clock::now() + kPatience;
    const auto left = deadline ? std::chrono::ceil<std::chrono::milliseconds>(*deadline - Clock::now()).count() : 0;
    if (deadline && left <= 0 && is_enough(sample)) break;
    reader.wait(left > 0 ? static_cast<int>(left) : -1);
  }
  if (has_ended_) sample.bytes = static_cast<double>(piece.text.size());
  return sample;
}

std::unique_ptr<InputFile> SampledStream::take() {
  check_not_taken();
  is_taken_ = true;
  return std::make_unique<View>(shared_from_this());
}

void SampledStream::check_not_taken() const {
  if (is_taken_) throw IoError(name_ + " has been read already, and can be read only once");
}

}  // namespace millrace::tables
