#include <millrace/connectors/formats/log_columns.hpp>
#include <millrace/connectors/formats/log_text.hpp>

namespace millrace::logs {
namespace {

constexpr bool is_blank(char c) { return c == ' ' || c == '\t'; }

/// A member cannot be called http.status or user-id, so its underscore stands for those marks too.
bool names(std::string_view column, std::string_view key) {
  return std::equal(column.begin(), column.end(), key.begin(), key.end(),
                    [](char wanted, char c) { return c == wanted || (wanted == '_' && (c == '.' || c == '-')); });
}

class LogfmtSplitter final : public Splitter {
 public:
  explicit LogfmtSplitter(const Schema& columns) : columns_(columns.fields()), scratch_(columns.size()) {}

  void split(std::string_view line, std::span<Cell> cells) override {
    bool has_pair = false;
    for (size_t at = 0; at < line.size(); ++at) {
      if (is_blank(line[at])) continue;
      const size_t start = at;
      while (at < line.size() && !is_blank(line[at]) && line[at] != '=' && line[at] != '"') ++at;
      const std::string_view key = line.substr(start, at - start);
      if (key.empty() || line.substr(at).starts_with('"')) refuse_text(line.substr(start), "is not key=value");
      const bool has_value = line.substr(at).starts_with('=');
      has_pair |= has_value;
      const bool is_quoted = line.substr(at).starts_with("=\"");
      const Cell value = is_quoted ? take_quoted(line, at, key) : has_value ? take_bare(line, at) : "true";
      for (size_t i = 0; i < cells.size(); ++i) {
        // A word of prose must not replace a value.
        if (!names(columns_[i].name, key) || (!has_value && cells[i].data() != nullptr)) continue;
        cells[i] = is_quoted ? unescape(value, scratch_[i]) : value;
      }
    }
    if (!has_pair) throw BadRecord("expected key=value pairs, but the line has none");
  }

 private:
  /// These move `at` from the equals sign to the blank after the value.
  static Cell take_bare(std::string_view line, size_t& at) {
    const size_t start = ++at;
    while (at < line.size() && !is_blank(line[at])) ++at;
    return line.substr(start, at - start);
  }
  static Cell take_quoted(std::string_view line, size_t& at, std::string_view key) {
    const size_t start = at + 2;
    const size_t end = find_unescaped(line, "\"", start);
    if (end == kNone) refuse_text(key, "has a value whose quote is never closed");
    at = end + 1;
    if (at < line.size() && !is_blank(line[at])) refuse_text(key, "has text after its closing quote");
    return line.substr(start, end - start);
  }

  std::vector<Field> columns_;
  std::vector<std::string> scratch_;
};

}  // namespace
}  // namespace millrace::logs

namespace millrace {

LogFormat LogFormat::logfmt() {
  return {"logfmt", {}, [](const Schema& columns) { return std::make_unique<logs::LogfmtSplitter>(columns); }};
}

}  // namespace millrace
