#pragma once

#include <millrace/connectors/formats/csv_numbers.hpp>
#include <millrace/connectors/formats/csv_syntax.hpp>

namespace millrace::csv {

/// What the start of one file says about the rest of it. Once take() has returned true it never changes, and any thread
/// may use it.
class Header {
 public:
  /// How many lines that are not blank may stand above the header.
  static constexpr size_t kMaxTitleLines = 100;
  /// How many records are searched for a date or a number that settles how the others are written.
  static constexpr size_t kSampleSize = 1000;
  static constexpr size_t kNoColumn = SIZE_MAX;

  /// Where a member of the layout is found.
  struct Source {
    size_t column = kNoColumn;
    TextRules rules;
  };

  /// Borrows the layout, which is a row's.
  Header(const Layout& layout, const CsvOptions& options);

  /// Takes whole records from the start of the file, and removes the header and all above it from their front. Returns
  /// false if it needs more. Throws Error if there is no header that suits the layout.
  bool take(std::string_view& records);
  /// Throws that Error if the file ended with text, but with no such header.
  void finish() const;

  const Layout& layout() const { return layout_; }
  const CsvOptions& options() const { return options_; }
  const std::vector<Source>& sources() const { return sources_; }
  NumberStyle style() const { return style_; }
  size_t cell_count() const { return cell_count_; }
  /// The header has a space after each separator, so such spaces are no part of any cell.
  bool is_spaced() const { return is_spaced_; }
  /// The header quotes even names that need no quotes, so those around an empty cell do not tell it from null.
  bool quotes_all() const { return quotes_all_; }
  /// Files that were joined repeat their header.
  bool is_repeated_by(std::string_view record) const {
    if (record.starts_with(kByteOrderMark)) record.remove_prefix(kByteOrderMark.size());
    return !line_.empty() && record == line_;
  }

 private:
  bool try_line(std::string_view line);
  bool try_cells();
  void learn_spelling();
  void learn_from(std::string_view records);

  const Layout& layout_;
  CsvOptions options_;
  std::shared_ptr<const Framing> framing_;
  Splitter splitter_;

  std::vector<Source> sources_;
  NumberStyle style_;
  size_t cell_count_ = 0;
  bool is_spaced_ = false;
  bool quotes_all_ = false;
  std::string line_;

  size_t title_lines_ = 0;
  /// What is wrong with the line that came nearest to being the header, and how near that was.
  std::string complaint_;
  std::pair<size_t, size_t> nearest_;
};

}  // namespace millrace::csv
