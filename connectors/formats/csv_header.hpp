#pragma once

#include <millrace/connectors/formats/csv_numbers.hpp>
#include <millrace/connectors/formats/csv_syntax.hpp>

namespace millrace::csv {

/// The names of a header's cells, trimmed and all different: `column3` for an empty one, and `id_2` for a second `id`.
std::vector<std::string> distinct_names(std::vector<std::string> cells);

/// How a header is taken whose fields are not a program's.
struct HeaderRules {
  /// Unless the first full line names a field, there is none.
  bool may_be_absent = false;
  /// The fields are distinct_names(), with guessed types.
  bool is_inferred = false;
  /// A value in a column that is no field's is refused.
  bool refuses_other_columns = false;
};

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
  Header(const Layout& layout, const CsvOptions& options, HeaderRules rules = {});

  /// Takes whole records from the start of the file, and removes the header and all above it from their front. Returns
  /// false if it needs more. Throws Error if there is no header that suits the layout.
  bool take(std::string_view& records);
  /// Throws that Error if the file ended with text, but with no such header.
  void finish() const;

  const Layout& layout() const { return layout_; }
  const CsvOptions& options() const { return options_; }
  const std::vector<Source>& sources() const { return sources_; }
  /// The positions and names of the columns that must be empty.
  const std::vector<std::pair<size_t, std::string>>& refused_columns() const { return refused_columns_; }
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
  bool settle_presence(std::string_view records);
  bool try_line(std::string_view line);
  bool try_cells();
  void learn_spelling();
  void learn_from(std::string_view records);

  const Layout& layout_;
  CsvOptions options_;
  HeaderRules rules_;
  std::shared_ptr<const Framing> framing_;
  Splitter splitter_;

  std::vector<Source> sources_;
  std::vector<std::pair<size_t, std::string>> refused_columns_;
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
