#include <millrace/connectors/formats/container_framing.hpp>
#include <millrace/connectors/formats/json_reader.hpp>
#include <millrace/connectors/formats/log_columns.hpp>
#include <millrace/connectors/formats/log_text.hpp>
#include <millrace/connectors/formats/utf8.hpp>

#include <array>

namespace millrace::detail {
namespace {

struct DockerLine {
  std::string log;
  std::string stream;
  std::string time;
};
BOOST_DESCRIBE_STRUCT(DockerLine, (), (log, stream, time))

struct Settings {
  ContainerFormat format;
  LaidOut target;
  bool checks_utf8;

  logs::ColumnWriter writer() const { return {schema_of<ContainerLogEntry>(), *target.layout, {.zone = "UTC"}}; }
};

/// Turns the records of one batch into elements.
class Joiner {
 public:
  Joiner(const Settings& settings, const Batch& records, NodeContext& context)
      : settings_(settings), records_(records), context_(context), writer_(settings.writer()) {}

  void run() {
    context_.output().begin(records_);
    for (; row_ < records_.size; ++row_) {
      for (std::string_view rest = records_.values<std::string>()[row_]; !rest.empty();) {
        std::string_view line = rest.substr(0, rest.find('\n'));
        rest.remove_prefix(std::min(rest.size(), line.size() + 1));
        if (logs::tidy_line(line)) take(line);
      }
      // Only the end of a file leaves a line unfinished.
      for (const bool is_stderr : {false, true}) finish(is_stderr);
      context_.output().end_row();
    }
    context_.output().flush();
  }

 private:
  /// The parts so far of a split line, and the file's lines that held them.
  struct Parts {
    std::string time;
    std::string text;
    std::string source;
  };

  void take(std::string_view source) {
    logs::ContainerLine line;
    try {
      line = split(source);
    } catch (const BadRecord& error) {
      return reject(source, error);
    }
    Parts& parts = parts_[line.is_stderr ? 1 : 0];
    if (parts.source.empty() && !line.is_partial) return emit(line, source);
    if (parts.source.empty()) {
      parts.time = line.time;
    } else {
      parts.source += '\n';
    }
    parts.source += source;
    parts.text += line.text;
    if (!line.is_partial) finish(line.is_stderr);
  }

  logs::ContainerLine split(std::string_view source) {
    if (settings_.format == ContainerFormat::cri) {
      if (const auto line = logs::split_cri_line(source)) return *line;
      throw BadRecord("expected a CRI log's TIME stdout|stderr P|F TEXT");
    }
    json_.read_padded(source, layout_of<DockerLine>(), &docker_);
    if (docker_.stream != "stdout" && docker_.stream != "stderr") refuse_text(docker_.stream, "is not a stream");
    std::string_view text = docker_.log;
    const bool is_whole = text.ends_with('\n');
    if (is_whole) text.remove_suffix(text.ends_with("\r\n") ? 2 : 1);
    return {docker_.time, docker_.stream == "stderr", !is_whole && text.size() >= logs::kDockerPartSize, text};
  }

  void finish(bool is_stderr) {
    Parts& parts = parts_[is_stderr ? 1 : 0];
    if (parts.source.empty()) return;
    emit({parts.time, is_stderr, false, parts.text}, parts.source);
    parts = {};
  }

  void emit(const logs::ContainerLine& line, std::string_view source) {
    void* const slot = context_.output().untyped_room_for(1);
    try {
      if (settings_.checks_utf8 && !is_utf8(line.text)) {
        throw BadRecord("the message is not valid UTF-8; as_bytes() takes it as it is");
      }
      writer_.write(std::array<logs::Cell, 3>{line.time, line.is_stderr ? "stderr" : "stdout", line.text}, slot);
      context_.output().added(1);
    } catch (const BadRecord& error) {
      reject(source, error);
    }
  }

  void reject(std::string_view source, const BadRecord& error) {
    context_.reject_record(records_.origin->place(row_), source, error.what());
  }

  const Settings& settings_;
  const Batch& records_;
  NodeContext& context_;
  logs::ColumnWriter writer_;
  JsonReader json_;
  DockerLine docker_;
  std::array<Parts, 2> parts_;
  size_t row_ = 0;
};

class ContainerDecoder final : public FileDecoder {
 public:
  explicit ContainerDecoder(Settings settings) : settings_(std::move(settings)) {}

  std::shared_ptr<const Framing> framing() const override { return logs::container_framing(settings_.format); }
  void decode(const Batch& records, NodeContext& context) const override { Joiner(settings_, records, context).run(); }

 private:
  Settings settings_;
};

}  // namespace

AnyCollection read_container_logs(const PBegin& begin, const std::string& pattern, FileReadOptions options,
                                  ContainerFormat format, const LaidOut& target) {
  // A line may be split within a character, so only the joined message can be checked.
  const Settings settings{format, target, std::exchange(options.checks_utf8, false)};
  settings.writer();  // Refuses a field that is no column.
  return read_files(begin, pattern, options,
                    {.type = target.type,
                     .description = format == ContainerFormat::cri ? "cri" : "docker",
                     .make_decoder = [settings](const std::string& /*path*/) {
                       return std::make_unique<ContainerDecoder>(settings);
                     }});
}

}  // namespace millrace::detail
