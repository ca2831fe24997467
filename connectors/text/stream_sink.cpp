#include <millrace/connectors/text/block_writer.hpp>
#include <millrace/connectors/text/record_inbox.hpp>
#include <millrace/connectors/text/sink_stages.hpp>

#include <utility>

namespace millrace {
namespace {

class StreamSink final : public Stage, private BlockWriter::Target {
 public:
  StreamSink(const StageContext& context, const WritePlan& plan)
      : path_(plan.prefix),
        files_(plan.options.files),
        inbox_(plan.format, {.filing = RecordInbox::Filing::grouped_by_window}, context.lanes()),
        writer_(plan.options.compression.value_or(Compression::none), context.lanes()) {}

  std::unique_ptr<Operator> make_inlet(NodeContext& context, size_t /*input*/) override {
    return inbox_.make_inlet(context);
  }

  void start() override { file_ = names_standard_output(path_) ? standard_output() : files_->append(path_); }

  void run(Step& step) override {
    inbox_.take([&](const RecordInbox::Run& run) { add(run.bytes, step); });
    if (step.watermark() == Timestamp::max()) add("", step);
    writer_.flush(step);
  }

  /// What it has written cannot be taken back, so a run after a crash repeats what came since the last checkpoint.
  void save(Step& /*step*/, SavedState& /*state*/) override {}

 private:
  void add(std::string_view bytes, Step& step) {
    if (!std::exchange(has_header_, true)) writer_.add(*this, inbox_.header(), step);
    writer_.add(*this, bytes, step);
  }

  void write(std::string_view bytes) override { file_->write(bytes); }

  std::string path_;
  std::shared_ptr<FileSystem> files_;
  RecordInbox inbox_;
  BlockWriter writer_;
  std::unique_ptr<OutputFile> file_;
  bool has_header_ = false;
};

}  // namespace

std::unique_ptr<Stage> make_stream_sink(const StageContext& context, const WritePlan& plan) {
  return std::make_unique<StreamSink>(context, plan);
}

}  // namespace millrace
