#include <millrace/connectors/text/chunk_emitter.hpp>
#include <millrace/connectors/text/file_sequence.hpp>
#include <millrace/engine/runtime/status.hpp>

#include <fmt/core.h>

namespace millrace {
namespace {

class Stream final : public FileSequence {
 public:
  Stream(const ReadPlan& plan, std::unique_ptr<InputFile> input, const std::string& name) : FileSequence(plan) {
    begin_file(std::move(input), name);
  }

  void report_status(std::vector<InputStatus>& inputs) const override {
    if (reader() != nullptr) inputs.push_back({.name = reader()->path()});
  }

 private:
  bool open_next() override { return false; }
};

}  // namespace

ReadResult FileSequence::read(Turn& turn) {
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
      leave_file();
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

bool FileSequence::drain() {
  is_draining_ = true;
  if (current_) current_->reader.drain();
  return true;
}

void FileSequence::begin_file(std::unique_ptr<InputFile> input, const std::string& path, uint64_t position,
                              uint64_t stop) {
  std::unique_ptr<FileDecoder> decoder = plan_.format.make_decoder(path);
  RecordReader::Options options{.framing = decoder->framing(),
                                .encoding = plan_.options.encoding,
                                .limits = plan_.options.limits,
                                .take_header =
                                    [&decoder = *decoder, path](std::string_view& records) {
                                      return in_file(path, [&] { return decoder.take_header(records); });
                                    },
                                .resume_at = position,
                                .stop_at = stop};
  current_ = std::make_shared<OpenFile>(std::move(decoder), std::move(input), path, std::move(options));
  if (is_draining_) current_->reader.drain();
}

std::unique_ptr<Split> split_of_stream(const ReadPlan& plan, std::unique_ptr<InputFile> input,
                                       const std::string& name) {
  return std::make_unique<Stream>(plan, std::move(input), name);
}

std::string stream_refusal(std::string_view what) {
  return fmt::format("the workers of a distributed runner cannot read {}; name files that they can reach", what);
}

}  // namespace millrace
