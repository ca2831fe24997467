#include <millrace/connectors/text/text_io.hpp>

#include <fmt/core.h>

#include <cstring>

namespace millrace::TextIO {
namespace {

class LineDecoder final : public FileDecoder {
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

FileFormat LineOptions::format() const {
  return {.type = element_type<std::string>(),
          .description = fmt::format("lines delimiter={} skip={}", delimiter.value_or(""), header_lines),
          .make_decoder = [framing = delimiter ? delimiter_framing(*delimiter) : line_framing(), skip = header_lines](
                              const std::string& /*path*/) { return std::make_unique<LineDecoder>(framing, skip); }};
}

PCollection<std::string> Read::expand(const PBegin& begin) const {
  return PCollection<std::string>(read_files(begin, pattern_, read_options(), format()));
}

PCollection<std::string> ReadAll::expand(const PCollection<std::string>& patterns) const {
  return PCollection<std::string>(read_files(patterns, read_options(), format()));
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
