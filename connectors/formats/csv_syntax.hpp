#pragma once

#include <millrace/connectors/formats/csv_options.hpp>
#include <millrace/connectors/text/framing.hpp>
#include <millrace/engine/schema/byte_search.hpp>

#include <span>
#include <utility>
#include <vector>

/// How CSV divides into records and cells: RFC 4180, except that spaces may stand around a quoted cell, and that a
/// quote which does not start a cell is an ordinary character. kPadding readable bytes follow all text given here.
namespace millrace::csv {

inline constexpr std::string_view kUsualSeparators = ",;\t|";
/// Null, as databases spell it. It is written only where the whole record would otherwise be blank.
inline constexpr std::string_view kNull = "\\N";

/// Throws GraphError for options that cannot work.
void check(const CsvOptions& options);

/// Records end at line ends outside quotes. A `separator` of 0 stands for all the usual ones.
std::shared_ptr<const Framing> framing(char separator);

struct Cell {
  std::string_view text;
  bool is_quoted = false;
};

struct Walk;

/// Used by one thread at a time. Borrows the record.
class Splitter {
 public:
  /// Says which records split() gets next, and how many cells they should have. Those that lie line after line are then
  /// split many at once. Borrows the list.
  void expect(std::span<const std::string_view> records, size_t cells) {
    expected_ = records;
    expected_cells_ = cells;
    run_left_ = 0;
  }
  /// Returns what is wrong with the record's quotes, or else null. Only then does it have cells.
  const char* split(std::string_view record, char separator) {
    if (!take_expected(record, separator)) return split_alone(record, separator);
    start_ = static_cast<uint32_t>(record.data() - base_);
    // Between two records' cells there is the LF of a CRLF, or nothing.
    first_ += std::exchange(size_, expected_cells_);
    first_ += ends_[first_] < start_ ? 1 : 0;
    return nullptr;
  }

  size_t size() const { return size_; }
  /// Its text lasts until the next call.
  Cell cell(size_t index) {
    const size_t start = index == 0 ? start_ : ends_[first_ + index - 1] + 1;
    const std::string_view text(base_ + start, ends_[first_ + index] - start);
    return text.starts_with('"') || text.starts_with(' ') ? unquoted(text) : Cell{text};
  }
  /// Whether the cells hold nothing but spaces, as in a spreadsheet's empty row.
  bool is_blank(bool even_if_quoted);

 private:
  /// Whether the record's cells have been found with those of its run.
  bool take_expected(std::string_view record, char separator) {
    if (expected_.empty() || expected_[0].data() != record.data() || expected_[0].size() != record.size()) {
      expected_ = {};
      return false;
    }
    if (run_left_ == 0) split_run(separator);
    --run_left_;
    expected_ = expected_.subspan(1);
    return run_is_sound_;
  }
  void split_run(char separator);
  const char* split_alone(std::string_view record, char separator);
  Walk find_ends(std::string_view bytes, char separator);
  Cell unquoted(std::string_view text);

  /// The record's cells end at ends_[first_] and on, and it starts at start_. Both count from base_.
  const char* base_ = nullptr;
  std::vector<uint32_t> ends_;
  size_t first_ = 0;
  size_t size_ = 0;
  uint32_t start_ = 0;
  std::span<const std::string_view> expected_;
  size_t expected_cells_ = 0;
  size_t run_left_ = 0;
  /// Each record of the run has the expected cells, and no fault.
  bool run_is_sound_ = false;
  Encoder unescaped_;
};

/// Without spaces and tabs at either end.
inline std::string_view trim(std::string_view text) {
  while (!text.empty() && (text.front() == ' ' || text.front() == '\t')) text.remove_prefix(1);
  while (!text.empty() && (text.back() == ' ' || text.back() == '\t')) text.remove_suffix(1);
  return text;
}

/// Every usual separator is quoted, not only ours: a reader, or a spreadsheet, may be expecting another.
inline bool needs_quotes(std::string_view text, char separator) {
  const auto special = [separator](uint64_t bytes) {
    return word::below(bytes, ' ') | word::equal(bytes, '"') | word::equal(bytes, ',') | word::equal(bytes, ';') |
           word::equal(bytes, '|') | word::equal(bytes, separator);
  };
  return text.empty() || text.front() == ' ' || text == kNull || word::any(text, special);
}

/// Whether a spreadsheet would take `text` for a formula, were the apostrophes and spaces at its start not there.
bool is_formula(std::string_view text);

inline std::string_view without_guard(std::string_view text) {
  return text.starts_with('\'') && is_formula(text) ? text.substr(1) : text;
}

}  // namespace millrace::csv
