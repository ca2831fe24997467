#include <millrace/connectors/formats/log_columns.hpp>
#include <millrace/connectors/formats/log_text.hpp>
#include <millrace/connectors/formats/unknown_field.hpp>

namespace millrace::logs {
namespace {

constexpr bool is_blank(char c) { return c == ' ' || c == '\t'; }

/// A member cannot be called http.status or user-id, so its underscore stands for those marks too.
bool names(std::string_view column, std::string_view key) {
  return std::equal(column.begin(), column.end(), key.begin(), key.end(),
                    [](char wanted, char c) { return c == wanted || (wanted == '_' && (c == '.' || c == '-')); });
}

/// These move `at` from the equals sign to the blank after the value.
Cell take_bare(std::string_view line, size_t& at) {
  const size_t start = ++at;
  while (at < line.size() && !is_blank(line[at])) ++at;
  return line.substr(start, at - start);
}
Cell take_quoted(std::string_view line, size_t& at, std::string_view key) {
  const size_t start = at + 2;
  const size_t end = find_unescaped(line, "\"", start);
  if (end == kNone) refuse_text(key, "has a value whose quote is never closed");
  at = end + 1;
  if (at < line.size() && !is_blank(line[at])) refuse_text(key, "has text after its closing quote");
  return line.substr(start, end - start);
}

struct Word {
  std::string_view key;
  Cell value;
  bool has_value;
  bool is_quoted;
};

template <class Visit>
void for_each_word(std::string_view line, Visit visit) {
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
    visit(Word{key, value, has_value, is_quoted});
  }
  if (!has_pair) throw BadRecord("expected key=value pairs, but the line has none");
}

class LogfmtSplitter final : public Splitter {
 public:
  LogfmtSplitter(const Schema& columns, bool refuses_other_keys)
      : columns_(columns.fields()), scratch_(columns.size()), refuses_other_keys_(refuses_other_keys) {}

  void split(std::string_view line, std::span<Cell> cells) override {
    for_each_word(line, [&](const Word& word) {
      bool is_known = false;
      for (size_t i = 0; i < cells.size(); ++i) {
        // A word of prose must not replace a value.
        if (!names(columns_[i].name, word.key) || (!word.has_value && cells[i].data() != nullptr)) continue;
        cells[i] = word.is_quoted ? unescape(word.value, scratch_[i]) : word.value;
        is_known = true;
      }
      if (refuses_other_keys_ && word.has_value && !is_known) refuse_unknown_field(word.key);
    });
  }

 private:
  std::vector<Field> columns_;
  std::vector<std::string> scratch_;
  bool refuses_other_keys_;
};

}  // namespace

void for_each_pair(std::string_view line, FunctionRef<void(std::string_view key, std::string_view value)> visit) {
  for_each_word(line, [&](const Word& word) {
    if (word.has_value) visit(word.key, word.value);
  });
}

}  // namespace millrace::logs

namespace millrace {

LogFormat LogFormat::logfmt() {
  return {"logfmt", {}, [](const Schema& columns) { return std::make_unique<logs::LogfmtSplitter>(columns, false); }};
}

LogFormat LogFormat::refusing_other_keys() const {
  if (schema_.size() > 0) throw GraphError("only logfmt has keys to refuse");
  LogFormat changed = *this;
  changed.syntax_ = "logfmt whole";
  changed.make_ = [](const Schema& columns) { return std::make_unique<logs::LogfmtSplitter>(columns, true); };
  return changed;
}

}  // namespace millrace
