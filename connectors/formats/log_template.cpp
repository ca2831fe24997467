#include <millrace/connectors/formats/log_template.hpp>
#include <millrace/connectors/formats/log_text.hpp>
#include <millrace/engine/base/wording.hpp>
#include <millrace/engine/schema/byte_search.hpp>

#include <fmt/core.h>

#include <bit>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace millrace::logs {
namespace {

/// As find(). Most values are too short to repay a call to memchr, and many are a single dash.
[[gnu::always_inline]] inline size_t find_byte(std::string_view line, char byte, size_t from) {
  if (from + 1 < line.size() && line[from] != byte && line[from + 1] == byte) return from + 1;
#ifdef __SSE2__
  constexpr size_t kWidth = sizeof(__m128i);
  for (const size_t stop = from + (2 * kWidth); from < stop && from + kWidth <= line.size(); from += kWidth) {
    const __m128i same = _mm_cmpeq_epi8(Layout::load<__m128i>(line.data() + from), _mm_set1_epi8(byte));
    if (const auto found = static_cast<unsigned>(_mm_movemask_epi8(same))) {
      return from + static_cast<size_t>(std::countr_zero(found));
    }
  }
#endif
  return line.find(byte, from);
}

/// The same for a few bytes.
[[gnu::always_inline]] inline size_t find_text(std::string_view line, std::string_view text, size_t from) {
  for (;; ++from) {
    from = find_byte(line, text[0], from);
    if (from == kNone || from + text.size() > line.size()) return kNone;
    size_t same = 1;
    while (same < text.size() && line[from + same] == text[same]) ++same;
    if (same == text.size()) return from;
  }
}

/// Whether the character at `at` is part of ", " or " : ", which nginx puts between the items of a list.
bool is_within_list(std::string_view line, size_t at) {
  const auto stands = [&](std::string_view gap, size_t back) {
    return at >= back && line.substr(at - back).starts_with(gap);
  };
  return stands(", ", 1) || stands(" : ", 0) || stands(" : ", 2);
}

/// Anything but METHOD PATH and perhaps a protocol is all path.
void split_request(Cell line, std::span<Cell, 3> parts) {
  parts[1] = line;
  size_t size = 0;
  while (size < line.size() && ((line[size] >= 'A' && line[size] <= 'Z') || line[size] == '-' || line[size] == '_'))
    ++size;
  if (size == 0 || size + 1 >= line.size() || line[size] != ' ') return;
  parts[0] = line.substr(0, size);
  parts[1] = line.substr(size + 1);
  constexpr size_t kUsual = std::string_view(" HTTP/1.1").size();
  const bool is_usual = parts[1].size() >= kUsual && parts[1].substr(parts[1].size() - kUsual).starts_with(" HTTP/");
  const size_t gap = is_usual ? parts[1].size() - kUsual : parts[1].rfind(' ');
  if (gap == kNone || !parts[1].substr(gap + 1).starts_with("HTTP/")) return;
  parts[2] = parts[1].substr(gap + 1);
  parts[1] = parts[1].substr(0, gap);
}

class TemplateSplitter final : public Splitter {
 public:
  TemplateSplitter(Template format, Schema columns)
      : format_(std::move(format)), columns_(std::move(columns)), scratch_(columns_.size()) {}

  /// Values after the required ones cannot make a line bad, so the search may end early.
  void need_only(std::span<const size_t> columns) override {
    const auto is_needed = [&](size_t column) {
      return std::find(columns.begin(), columns.end(), column) != columns.end();
    };
    while (format_.required && format_.values.size() > *format_.required && !is_needed(format_.values.back().column)) {
      format_.values.pop_back();
    }
  }

  void split(std::string_view line, std::span<Cell> cells) override {
    if (!format_.start.empty() && !line.starts_with(format_.start))
      refuse(fmt::format("does not start with '{}'", printable(format_.start)));
    const bool has_escapes = format_.has_escapes && line.find('\\') != kNone;
    size_t at = format_.start.size();
    for (const Template::Value& value : format_.values) {
      const size_t end = find_end(line, at, value, has_escapes);
      const Cell text = end == kNone ? last_value(line.substr(at), value) : Cell(line.data() + at, end - at);
      if (!value.is_nullable || text != "-") cells[value.column] = text;
      at = end == kNone ? line.size() : end + value.end.size();
      if (end == kNone) break;
    }
    if (at < line.size() && !format_.required) refuse("goes on after its last field");
    if (format_.request) split_request(cells[format_.request->line], cells.subspan(format_.request->parts).first<3>());
    if (has_escapes) undo_escapes(cells);
  }

 private:
  static size_t find_end(std::string_view line, size_t from, const Template::Value& value, bool has_escapes) {
    if (value.end.empty()) return kNone;
    for (size_t end = from + value.min_size;; ++end) {
      end = find_text(line, value.end, end);
      if (end == kNone || !((has_escapes && is_escaped(line, end)) || (value.is_list && is_within_list(line, end)))) {
        return end;
      }
    }
  }

  /// For a value whose end is not in the rest of the line.
  Cell last_value(std::string_view rest, const Template::Value& value) const {
    if (static_cast<size_t>(&value - format_.values.data()) + 1 < format_.required.value_or(format_.values.size())) {
      refuse(fmt::format("has no '{}' after its {}", printable(value.end), columns_[value.column].name));
    }
    if (!format_.required) return rest;
    return rest.substr(0, value.end.starts_with('"') ? find_unescaped(rest, "\"", 0) : rest.find(' '));
  }

  /// Control characters stay escaped: a client chose them, and they could forge a line of the job's output.
  void undo_escapes(std::span<Cell> cells) {
    for (size_t i = 0; i < cells.size(); ++i) {
      const Cell plain = unescape(cells[i], scratch_[i]);
      if (!word::any(plain, [](uint64_t bytes) { return word::below(bytes, ' '); })) cells[i] = plain;
    }
  }

  [[noreturn]] void refuse(std::string_view fault) const {
    throw BadRecord(fmt::format("expected {}, but the line {}", format_.shape, fault));
  }

  Template format_;
  Schema columns_;
  std::vector<std::string> scratch_;
};

class AccessSplitter final : public Splitter {
 public:
  enum Column : uint8_t { kHost, kIdent, kUser, kTime, kMethod, kPath, kProtocol, kStatus, kBytes, kReferer, kAgent };

  explicit AccessSplitter(const Schema& columns)
      : fields_({.values = {{kHost, " ", false},
                            {kIdent, " "},
                            {kUser, " ["},
                            {kTime, "] \"", false},
                            {kPath, "\" "},
                            {kStatus, " ", false},
                            {kBytes, " \""},
                            {kReferer, "\" \""},
                            {kAgent, "\""}},
                 .request = Template::Request{kPath, kMethod},
                 .required = 6,
                 .shape = R"(HOST IDENT USER [TIME] "REQUEST" STATUS BYTES)"},
                columns) {}

  void need_only(std::span<const size_t> columns) override { fields_.need_only(columns); }

  void split(std::string_view line, std::span<Cell> cells) override {
    fields_.split(line, cells);
    // These also tell a line of another format, whichever columns are wanted.
    const Cell status = cells[kStatus];
    if (status.size() != 3 || !is_digit(status[0]) || !is_digit(status[1]) || !is_digit(status[2])) {
      refuse_text(status, "is not a status of three digits");
    }
    if (cells[kUser].starts_with("- ")) {
      throw BadRecord("more than HOST IDENT USER stands before the time; describe the line to LogFormat::nginx()");
    }
  }

 private:
  TemplateSplitter fields_;
};

}  // namespace

std::unique_ptr<Splitter> template_splitter(Template format, const Schema& columns) {
  return std::make_unique<TemplateSplitter>(std::move(format), columns);
}

}  // namespace millrace::logs

namespace millrace {

LogFormat LogFormat::access() {
  const FieldType text = FieldType::optional(Kind::string);
  return {"access",
          {{"host", Kind::string},
           {"ident", text},
           {"user", text},
           {"ts", Kind::timestamp},
           {"method", text},
           {"path", text},
           {"protocol", text},
           {"status", Kind::int32},
           {"bytes", FieldType::optional(Kind::int64)},
           {"referer", text},
           {"agent", text}},
          [](const Schema& columns) { return std::make_unique<logs::AccessSplitter>(columns); }};
}

}  // namespace millrace
