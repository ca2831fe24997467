#include <millrace/connectors/formats/csv_syntax.hpp>
#include <millrace/connectors/text/line_scan.hpp>

#include <algorithm>
#include <bit>

namespace millrace::csv {
namespace {

/// The positions of a separator, quotes and line ends, in order.
class Marks {
 public:
  Marks(std::string_view bytes, size_t from, char separator)
      : bytes_(bytes), wanted_{separator, '"', '\r', '\n'}, loaded_(from) {}

  /// The size of the bytes once there are no more.
  size_t next() {
    while (bits_ == 0) {
      if (base_ += kBlock; ++block_ >= blocks_ && !load()) return bytes_.size();
      bits_ = masks_[block_];
    }
    const size_t at = base_ + static_cast<size_t>(std::countr_zero(bits_));
    bits_ &= bits_ - 1;
    return at;
  }

 private:
  static constexpr size_t kBlock = 64;

  bool load() {
    if (loaded_ >= bytes_.size()) return false;
    const std::string_view part = bytes_.substr(loaded_, kBlock * masks_.size());
    line_scan::mark(part, wanted_, masks_.data());
    base_ = std::exchange(loaded_, loaded_ + part.size());
    blocks_ = (part.size() + kBlock - 1) / kBlock;
    block_ = 0;
    return true;
  }

  std::string_view bytes_;
  std::array<char, 4> wanted_;
  size_t loaded_;
  std::array<uint64_t, 16> masks_;
  size_t blocks_ = 0;
  size_t block_ = 0;
  size_t base_ = 0;
  uint64_t bits_ = 0;
};

bool only_spaces(std::string_view text) { return text.find_first_not_of(' ') == std::string_view::npos; }

/// It has no look_behind(), since whether a quote is open depends on all that came before. A file is therefore cut into
/// chunks in order, and only these are parsed in parallel.
class CsvFraming final : public Framing {
 public:
  explicit CsvFraming(char separator) {
    for (const char byte : separator == '\0' ? kUsualSeparators : std::string_view(&separator, 1))
      ends_cell(byte) = true;
    ends_cell('\r') = ends_cell('\n') = true;
  }

  std::optional<Terminator> find_next(std::string_view bytes, Scan& scan) const override {
    std::optional<Terminator> found;
    walk(line_scan::settled(bytes), scan, [&](Terminator terminator) {
      found = terminator;
      return false;
    });
    return found;
  }

  size_t find_last(std::string_view bytes, Scan& scan) const override {
    size_t end = 0;
    walk(line_scan::settled(bytes), scan, [&](Terminator terminator) {
      end = terminator.end;
      return true;
    });
    return end;
  }

  size_t split(std::string_view& bytes, std::span<std::string_view> records) const override {
    if (records.empty()) return 0;
    size_t count = 0;
    size_t start = 0;
    Scan scan;
    walk(bytes, scan, [&](Terminator terminator) {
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
  enum State : uint8_t { kOutside, kQuoted, kJustClosed };

  bool& ends_cell(char byte) { return ends_cell_[static_cast<uint8_t>(byte)]; }

  bool starts_cell(std::string_view bytes, size_t at) const {
    while (at > 0 && !ends_cell_[static_cast<uint8_t>(bytes[at - 1])]) {
      if (bytes[--at] != ' ') return false;
    }
    return true;
  }

  /// Calls `found` for each terminator from `scan` on, for as long as it returns true.
  template <class Found>
  void walk(std::string_view bytes, Scan& scan, Found found) const {
    bool is_quoted = scan.state == kQuoted;
    // A quote right after a closing one is the second of a pair, and opens again.
    size_t reopens_at = scan.state == kJustClosed ? scan.offset : SIZE_MAX;
    Marks marks(bytes, scan.offset, '"');
    for (size_t at = marks.next(); at < bytes.size(); at = marks.next()) {
      if (bytes[at] == '"') {
        if (is_quoted) reopens_at = at + 1;
        is_quoted = !is_quoted && (at == reopens_at || starts_cell(bytes, at));
      } else if (!is_quoted) {
        const size_t end = (bytes.substr(at).starts_with("\r\n") ? marks.next() : at) + 1;
        if (found(Terminator{at, end})) continue;
        scan = {end, kOutside};
        return;
      }
    }
    scan = {bytes.size(), is_quoted ? kQuoted : reopens_at == bytes.size() ? kJustClosed : kOutside};
  }

  std::array<bool, 256> ends_cell_{};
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

const char* Splitter::split(std::string_view record, char separator) {
  cells_.clear();
  unescaped_.clear();
  const size_t size = record.size();
  const auto text = [&](size_t begin, size_t end) { return std::string_view(record.data() + begin, end - begin); };
  const auto at_quote = [&](size_t at) { return at < size && record[at] == '"'; };
  Marks marks(record, 0, separator);
  for (size_t start = 0; start <= size;) {
    size_t at = marks.next();
    if (at_quote(at) && only_spaces(text(start, at))) {
      const size_t begin = at + 1;
      bool has_pairs = false;
      for (at = marks.next(); at < size && (!at_quote(at) || at_quote(at + 1)); at = marks.next()) {
        if (!at_quote(at)) continue;
        has_pairs = true;
        marks.next();
      }
      if (at == size) return "a quote is not closed";
      cells_.push_back({has_pairs ? without_doubled_quotes(text(begin, at), size) : text(begin, at), true});
      const size_t after = at + 1;
      at = marks.next();
      if (at_quote(at) || !only_spaces(text(after, at)))
        return "text follows a closing quote; a quote within quotes must be doubled";
    } else {
      while (at_quote(at)) at = marks.next();
      cells_.push_back({text(start, at)});
    }
    if (at < size && record[at] != separator)
      return "a stray quote joins several lines; quote its cell, or set the separator";
    start = at + 1;
  }
  return nullptr;
}

std::string_view Splitter::without_doubled_quotes(std::string_view text, size_t record_size) {
  unescaped_.reserve(record_size);  // Earlier cells point into it.
  const size_t start = unescaped_.size();
  for (size_t quote = text.find('"'); quote != std::string_view::npos; quote = text.find('"')) {
    unescaped_ += text.substr(0, quote + 1);
    text.remove_prefix(quote + 2);
  }
  unescaped_ += text;
  return std::string_view(unescaped_).substr(start);
}

bool Splitter::is_blank() const {
  return std::all_of(cells_.begin(), cells_.end(),
                     [](const Cell& cell) { return !cell.is_quoted && trim(cell.text).empty(); });
}

void Splitter::unquote_empty_cells() {
  for (Cell& cell : cells_) cell.is_quoted = cell.is_quoted && !cell.text.empty();
}

bool is_formula(std::string_view text) {
  while (text.starts_with('\'') || text.starts_with(' ')) text.remove_prefix(1);
  if (text.empty()) return false;
  const char first = text.front();
  return first == '=' || first == '@' || first == '\t' || first == '\r' ||
         ((first == '+' || first == '-') && text.size() > 1 && !is_plain_number(text));
}

}  // namespace millrace::csv
