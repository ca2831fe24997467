#include <millrace/connectors/formats/csv_scan.hpp>
#include <millrace/connectors/formats/csv_syntax.hpp>
#include <millrace/connectors/text/line_scan.hpp>

#include <algorithm>

namespace millrace::csv {
namespace {

std::array<char, 4> only(char separator) { return {separator, separator, separator, separator}; }

/// It has no look_behind(), since whether a quote is open depends on all that came before. A file is therefore cut into
/// chunks in order, and only these are parsed in parallel.
class CsvFraming final : public Framing {
 public:
  explicit CsvFraming(char separator) : separators_(only(separator)) {
    if (separator == '\0') kUsualSeparators.copy(separators_.data(), separators_.size());
  }

  std::optional<Terminator> find_next(std::string_view bytes, Scan& scan) const override {
    std::optional<Terminator> found;
    walk(line_scan::settled(bytes), scan, 1, [&](Terminator terminator) {
      found = terminator;
      return false;
    });
    return found;
  }

  size_t find_last(std::string_view bytes, Scan& scan) const override {
    Walk search{line_scan::settled(bytes), separators_, scan.offset, static_cast<Walk::Quoting>(scan.state)};
    const size_t end = search.find_last_line_end();
    scan = {search.bytes.size(), search.quoting};
    return end;
  }

  size_t split(std::string_view& bytes, std::span<std::string_view> records) const override {
    if (records.empty()) return 0;
    size_t count = 0;
    size_t start = 0;
    Scan scan;
    walk(bytes, scan, std::min(kRound, records.size()), [&](Terminator terminator) {
      records[count++] = {bytes.data() + start, terminator.begin - start};
      start = terminator.end;
      return count < records.size();
    });
    if (count < records.size() && start < bytes.size())
      records[count++] = bytes.substr(std::exchange(start, bytes.size()));
    bytes.remove_prefix(start);
    return count;
  }

 private:
  static constexpr size_t kRound = 128;

  /// Calls `found` for each terminator from `scan` on, for as long as it returns true. Finds `round` at a time.
  template <class Found>
  void walk(std::string_view bytes, Scan& scan, size_t round, Found found) const {
    Walk search{bytes, separators_, scan.offset, static_cast<Walk::Quoting>(scan.state)};
    std::array<uint32_t, kRound + Walk::kSlack> positions;
    for (size_t end = 0; !search.done();) {
      for (const size_t at : std::span(positions).first(search.find_line_ends(positions.data(), round))) {
        if (at < end) continue;
        end = at + (bytes[at] == '\r' && bytes.substr(at).starts_with("\r\n") ? 2 : 1);
        if (found(Terminator{at, end})) continue;
        scan = {end, Walk::kOutside};
        return;
      }
    }
    scan = {bytes.size(), search.quoting};
  }

  std::array<char, 4> separators_;
};

bool is_plain_number(std::string_view text) {
  return text.find_first_of("eE") == std::string_view::npos && parse_decimal(text);
}

}  // namespace

void check(const CsvOptions& options) {
  const char separator = options.separator;
  if (separator == '"' || separator == '\r' || separator == '\n' || static_cast<uint8_t>(separator) >= 0x80) {
    throw GraphError("a CSV separator must be an ASCII character other than a quote or a line end");
  }
  if (options.decimal_mark != '\0' && options.decimal_mark != '.' && options.decimal_mark != ',') {
    throw GraphError("a decimal mark must be a point or a comma");
  }
}

std::shared_ptr<const Framing> framing(char separator) { return std::make_shared<CsvFraming>(separator); }

Walk Splitter::find_ends(std::string_view bytes, char separator) {
  constexpr size_t kRound = 1024;
  Walk walk{bytes, only(separator)};
  base_ = bytes.data();
  first_ = size_ = start_ = 0;
  do {
    const size_t wanted = std::min(kRound, bytes.size() + 1);
    if (ends_.size() <= size_ + wanted + Walk::kSlack) ends_.resize(2 * (size_ + wanted + Walk::kSlack));
    size_ += walk.find_cell_ends(ends_.data() + size_, wanted);
  } while (!walk.done());
  ends_[size_++] = static_cast<uint32_t>(bytes.size());
  return walk;
}

const char* Splitter::split_alone(std::string_view record, char separator) {
  const Walk walk = find_ends(record, separator);
  if (walk.has_text_after_quote) return "text follows a closing quote; a quote within quotes must be doubled";
  if (walk.quoting == Walk::kOpen) return "a quote is not closed";
  return walk.line_ends > 0 ? "a stray quote joins several lines; quote its cell, or set the separator" : nullptr;
}

void Splitter::split_run(char separator) {
  constexpr size_t kRunBytes = 4096;
  const char* const begin = expected_[0].data();
  const char* end = begin + expected_[0].size();
  size_t line_ends = 0;
  for (run_left_ = 1; run_left_ < expected_.size() && static_cast<size_t>(end - begin) < kRunBytes; ++run_left_) {
    const size_t gap = end[0] == '\r' && end[1] == '\n' ? 2 : 1;
    if (expected_[run_left_].data() != end + gap || (end[0] != '\n' && end[0] != '\r')) break;
    end += gap + expected_[run_left_].size();
    line_ends += gap;
  }
  run_is_sound_ = false;
  if (run_left_ == 1) return;

  const Walk walk = find_ends({begin, end}, separator);
  if (walk.has_text_after_quote || walk.quoting == Walk::kOpen || walk.line_ends != line_ends) return;
  if (std::exchange(size_, 0) != (run_left_ * (expected_cells_ - 1)) + line_ends + 1) return;
  size_t next = 0;
  for (const std::string_view record : expected_.first(run_left_)) {
    const auto start = static_cast<size_t>(record.data() - begin);
    next += expected_cells_ + (ends_[next] < start ? 1 : 0);
    if (ends_[next - 1] != start + record.size()) return;
  }
  run_is_sound_ = true;
}

Cell Splitter::unquoted(std::string_view text) {
  const size_t open = text.find_first_not_of(' ');
  if (open == std::string_view::npos || text[open] != '"') return {text};
  text = text.substr(open + 1, text.rfind('"') - open - 1);
  if (text.find('"') == std::string_view::npos) return {text, true};
  unescaped_.clear();
  for (size_t quote = text.find('"'); quote != std::string_view::npos; quote = text.find('"')) {
    unescaped_.raw(text.substr(0, quote + 1));
    text.remove_prefix(quote + 2);
  }
  unescaped_.raw(text);
  return {unescaped_.view(), true};
}

bool Splitter::is_blank(bool even_if_quoted) {
  for (size_t i = 0; i < size_; ++i) {
    const Cell next = cell(i);
    if (next.is_quoted ? !even_if_quoted || !next.text.empty() : !trim(next.text).empty()) return false;
  }
  return true;
}

bool is_formula(std::string_view text) {
  while (text.starts_with('\'') || text.starts_with(' ')) text.remove_prefix(1);
  if (text.empty()) return false;
  const char first = text.front();
  return first == '=' || first == '@' || first == '\t' || first == '\r' ||
         ((first == '+' || first == '-') && text.size() > 1 && !is_plain_number(text));
}

}  // namespace millrace::csv
