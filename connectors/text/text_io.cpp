#include <millrace/connectors/text/text_io.hpp>

#include <fmt/core.h>

#include <cstring>

namespace millrace::TextIO {
namespace {

class LineDecoder : public FileDecoder {
 public:
  LineDecoder(std::shared_ptr<const Framing> framing, size_t header_lines)
      : framing_(std::move(framing)), header_lines_(header_lines) {}

  std::shared_ptr<const Framing> framing() const override { return framing_; }

  bool take_header(std::string_view& records) override {
    for (std::string_view line; header_lines_ > 0 && !records.empty(); --header_lines_) {
      framing_->split(records, {&line, 1});
    }
    return header_lines_ == 0;
  }

 private:
  std::shared_ptr<const Framing> framing_;
  size_t header_lines_;
};

class FileLineDecoder final : public LineDecoder {
 public:
  using LineDecoder::LineDecoder;

  void decode(const Batch& records, NodeContext& context) const override {
    const auto& origin = static_cast<const FileOrigin&>(*records.origin);
    Outlet& out = context.output();
    out.begin(records);
    for (size_t row = 0; row < records.size; ++row) {
      FileLine& line = out.add<FileLine>();
      line.file = origin.path();
      line.offset = static_cast<int64_t>(origin.offset(row));
      line.text = records.values<std::string>()[row];
      out.end_row();
    }
    out.flush();
  }
};

void append_lines(std::span<const std::string_view> lines, std::string_view delimiter, Encoder& out) {
  size_t size = lines.size() * delimiter.size();
  for (const std::string_view line : lines) size += line.size();
  char* at = out.extend(size);
  for (const std::string_view line : lines) {
    at = std::copy(line.begin(), line.end(), at);
    if (delimiter.size() == 1) {
      *at++ = delimiter[0];
    } else {
      at = std::copy(delimiter.begin(), delimiter.end(), at);
    }
  }
}

}  // namespace

FileFormat LineOptions::format(bool with_origin) const {
  if (delimiter && record_start) throw GraphError("multi-line records are made of lines, and take no delimiter");
  const auto framing =
      record_start ? multiline_framing(*record_start) : (delimiter ? delimiter_framing(*delimiter) : line_framing());
  return {.type = with_origin ? element_type<FileLine>() : element_type<std::string>(),
          .description = fmt::format("lines delimiter={} skip={}{}", delimiter.value_or(""), header_lines,
                                     record_start ? " start=" + *record_start : ""),
          .make_decoder = [framing, skip = header_lines, with_origin](const std::string& /*path*/) {
            return with_origin ? std::make_unique<FileLineDecoder>(framing, skip)
                               : std::make_unique<LineDecoder>(framing, skip);
          }};
}

PCollection<FileLine> ReadWithOrigin::expand(const PBegin& begin) const {
  if (!pattern_) begin.builder().refuse("read_all() takes a collection of patterns");
  return PCollection<FileLine>(read_files(begin, pattern_.value_or(""), options_, lines_.format(true)));
}

PCollection<FileLine> ReadWithOrigin::expand(const PCollection<std::string>& patterns) const {
  if (pattern_) patterns.builder().refuse("read() takes no input; for a collection of patterns there is read_all()");
  return PCollection<FileLine>(read_files(patterns, options_, lines_.format(true)));
}

PCollection<std::string> Read::expand(const PBegin& begin) const {
  return PCollection<std::string>(read_files(begin, pattern_, read_options(), line_options().format()));
}

PCollection<std::string> ReadAll::expand(const PCollection<std::string>& patterns) const {
  return PCollection<std::string>(read_files(patterns, read_options(), line_options().format()));
}

Write Write::with_header(std::string header) const {
  Write changed = *this;
  changed.header_ = std::move(header);
  return changed;
}

Write Write::with_delimiter(std::string delimiter) const {
  Write changed = *this;
  changed.delimiter_ = std::move(delimiter);
  return changed;
}

void Write::write(const AnyCollection& input, bool holds_strings) const {
  const auto append = [type = input.node().type, holds_strings, delimiter = delimiter_](
                          const Batch& batch, size_t begin, size_t end, Encoder& out) {
    if (holds_strings) return append_lines({batch.values<std::string>() + begin, end - begin}, delimiter, out);
    for (size_t row = begin; row < end; ++row) {
      type->print(batch, row, out);
      out.raw(delimiter);
    }
  };
  write_files(input, prefix_, write_options(),
              {.description = "lines delimiter=" + delimiter_,
               .header = header_ ? *header_ + delimiter_ : "",
               .append = append});
}

}  // namespace millrace::TextIO
