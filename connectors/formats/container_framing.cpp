#include <millrace/connectors/formats/container_framing.hpp>
#include <millrace/connectors/formats/log_text.hpp>

#include <cstring>

namespace millrace::logs {
namespace {

/// The string under a key, with its escapes. A quote inside a string is escaped, so no text can pass for the key.
std::optional<std::string_view> json_string(std::string_view line, std::string_view quoted_key) {
  const size_t key = find_unescaped(line, quoted_key, 0);
  const size_t start = key == kNone ? kNone : line.find('"', key + quoted_key.size());
  const size_t end = start == kNone ? kNone : find_unescaped(line, "\"", start + 1);
  return end == kNone ? std::nullopt : std::optional(line.substr(start + 1, end - start - 1));
}

/// Finds only the stream and whether the text is partial, which costs far less than parsing the JSON.
std::optional<ContainerLine> glance_at_docker_line(std::string_view line) {
  const auto text = json_string(line, R"("log":)");
  const auto stream = json_string(line, R"("stream":)");
  if (!text || !stream) return std::nullopt;
  const bool has_end = text->ends_with('n') && is_escaped(*text, text->size() - 1);
  // Escapes only lengthen a text, so no part is missed.
  return ContainerLine{.is_stderr = *stream == "stderr", .is_partial = !has_end && text->size() >= kDockerPartSize};
}

class ContainerFraming final : public Framing {
 public:
  explicit ContainerFraming(ContainerFormat format)
      : examine_(format == ContainerFormat::cri ? split_cri_line : glance_at_docker_line) {}

  /// The scan's state has a bit for each stream that is within a split line.
  std::optional<Terminator> find_next(std::string_view bytes, Scan& scan) const override {
    for (size_t end = bytes.find('\n', scan.offset); end != kNone; end = bytes.find('\n', scan.offset)) {
      const void* const previous = ::memrchr(bytes.data(), '\n', scan.offset);
      std::string_view text(previous != nullptr ? static_cast<const char*>(previous) + 1 : bytes.data(),
                            bytes.data() + end);
      scan.offset = end + 1;
      if (const auto line = tidy_line(text) ? examine_(text) : std::nullopt) {
        const uint32_t stream = line->is_stderr ? 2 : 1;
        scan.state = line->is_partial ? scan.state | stream : scan.state & ~stream;
      }
      if (scan.state == 0) return Terminator{end, end + 1};
    }
    scan.offset = bytes.size();
    return std::nullopt;
  }

  size_t split(std::string_view& bytes, std::span<std::string_view> records) const override {
    size_t count = 0;
    while (count < records.size() && !bytes.empty()) {
      Scan scan;
      const Terminator end = find_next(bytes, scan).value_or(Terminator{bytes.size(), bytes.size()});
      records[count++] = bytes.substr(0, end.begin);
      bytes.remove_prefix(end.end);
    }
    return count;
  }

  /// A lone CR is part of what the container wrote.
  size_t count_lines(std::string_view bytes) const override {
    size_t count = 0;
    for (size_t at = bytes.find('\n'); at != kNone; at = bytes.find('\n', at + 1)) ++count;
    return count;
  }

 private:
  std::optional<ContainerLine> (*examine_)(std::string_view line);
};

}  // namespace

std::optional<ContainerLine> split_cri_line(std::string_view line) {
  const std::string_view time = take_word(line);
  const std::string_view stream = take_word(line);
  const std::string_view tags = take_word(line);
  const std::string_view tag = tags.substr(0, tags.find(':'));
  if ((stream != "stdout" && stream != "stderr") || (tag != "P" && tag != "F")) return std::nullopt;
  return ContainerLine{time, stream == "stderr", tag == "P", line};
}

std::shared_ptr<const Framing> container_framing(ContainerFormat format) {
  return std::make_shared<ContainerFraming>(format);
}

}  // namespace millrace::logs
