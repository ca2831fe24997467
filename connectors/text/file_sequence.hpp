#pragma once

#include <millrace/connectors/text/file_source.hpp>
#include <millrace/connectors/text/record_reader.hpp>
#include <millrace/engine/runtime/split.hpp>

namespace millrace {

/// Reads files one after another, each on as many lanes as it allows. It borrows the plan.
class FileSequence : public Split {
 public:
  explicit FileSequence(const ReadPlan& plan) : plan_(plan) {}

  ReadResult read(Turn& turn) final;
  bool drain() override;

 protected:
  /// Calls begin_file(), or returns false if there are no more files.
  virtual bool open_next() = 0;
  /// The open file has been read.
  virtual void leave_file() {}

  void begin_file(std::unique_ptr<InputFile> input, const std::string& path, uint64_t position = 0,
                  uint64_t stop = UINT64_MAX);

  const ReadPlan& plan() const { return plan_; }
  FileSystem& files() const { return *plan_.options.files; }
  RecordReader* reader() const { return current_ ? &current_->reader : nullptr; }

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

/// For input that can be read only once: standard input, a pipe or a device.
std::unique_ptr<Split> split_of_stream(const ReadPlan& plan, std::unique_ptr<InputFile> input, const std::string& name);
/// Why a distributed job cannot read such input.
std::string stream_refusal(std::string_view what);

}  // namespace millrace
