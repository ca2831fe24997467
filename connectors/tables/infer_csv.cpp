#include <millrace/connectors/formats/csv_header.hpp>
#include <millrace/connectors/formats/log_text.hpp>
#include <millrace/connectors/tables/inference.hpp>
#include <millrace/connectors/tables/type_guess.hpp>
#include <millrace/engine/base/wording.hpp>

#include <map>

namespace millrace::tables {
namespace {

/// Where two divide the text equally well, the first wins: a comma may be a decimal mark, and a bar part of a list.
constexpr std::string_view kSeparators = "\t;,|";
/// How many records decide the separator and the header.
constexpr size_t kLeadingRecords = 2 * csv::Header::kMaxTitleLines;

using Cells = std::vector<std::string>;

/// Calls `visit` for each record that is not blank, with null if its quotes are wrong, until it returns false.
template <class Visit>
void for_each_record(std::string_view text, char separator, Visit visit) {
  const auto framing = csv::framing(separator);
  csv::Splitter splitter;
  std::array<std::string_view, 64> records;
  while (!text.empty()) {
    for (const std::string_view record : std::span(records).first(framing->split(text, records))) {
      const bool is_sound = splitter.split(record, separator) == nullptr;
      if ((!is_sound || !splitter.is_blank(true)) && !visit(record, is_sound ? &splitter : nullptr)) return;
    }
  }
}

struct Division {
  char separator = ',';
  /// The commonest number of cells, and how many records have it.
  size_t width = 1;
  size_t regular = 0;
  size_t records = 0;
};

Division divide(std::string_view text, char separator) {
  std::map<size_t, size_t> counts;
  Division division{separator};
  for_each_record(text, separator, [&](std::string_view /*record*/, const csv::Splitter* cells) {
    // Titles may outnumber the rows of a short table, so lines count only from the first with a separator.
    if (cells != nullptr && cells->size() > 1 && counts.size() == 1 && counts.contains(1)) counts.clear();
    if (cells != nullptr) ++counts[cells->size()];
    return ++division.records < kLeadingRecords;
  });
  for (const auto& [width, count] : counts) {
    if (count >= division.regular) division = {separator, width, count, division.records};
  }
  return division;
}

Division best_division(std::string_view text, char given) {
  if (given != '\0') return divide(text, given);
  Division best = {};
  for (const char separator : kSeparators) {
    if (text.find(separator) == logs::kNone) continue;
    const Division next = divide(text, separator);
    if (next.width > 1 && next.regular > best.regular) best = next;
  }
  return best.width > 1 ? best : divide(text, ',');
}

size_t count_filled(const Cells& cells) {
  return static_cast<size_t>(std::count_if(cells.begin(), cells.end(), [](auto& cell) { return !cell.empty(); }));
}

bool is_typed(const std::string& cell) {
  TypeGuess guess;
  guess.add(cell, TypeGuess::Origin::csv);
  return guess.is_typed();
}

/// The start of one file: what divides it, and where its header is.
class Start {
 public:
  Start(std::string_view text, const TextProperties& properties)
      : division_(best_division(text, properties.csv.separator)), text_(text) {
    find_header(properties.header);
    if (!header_ || rows_[*header_].size() > 1 || division_.width == 1 || properties.csv.separator != '\0') return;
    // One name, over values that hold what looked like a separator.
    const Start whole(text, {.csv = {.separator = division_.separator == ',' ? ';' : ','}, .header = true});
    if (division_.separator != ',' || whole.is_proved_) *this = whole;
  }

  const Division& division() const { return division_; }
  bool is_empty() const { return rows_.empty(); }
  /// Types show that the header is one.
  bool has_proved_header() const { return header_ && is_proved_; }
  const Cells* header() const { return header_ ? &rows_[*header_] : nullptr; }
  std::string_view header_line() const { return header_ ? records_[*header_] : std::string_view(); }
  /// The text below the header.
  std::string_view body() const { return header_ ? std::string_view(header_line().end(), text_.end()) : text_; }

 private:
  enum class Verdict : uint8_t { header, data, unclear };

  void find_header(std::optional<bool> given) {
    for_each_record(text_, division_.separator, [&](std::string_view record, csv::Splitter* cells) {
      if (cells == nullptr) return true;
      records_.push_back(record);
      Cells& row = rows_.emplace_back();
      for (size_t i = 0; i < cells->size(); ++i) row.emplace_back(csv::trim(cells->cell(i).text));
      return rows_.size() < kLeadingRecords;
    });
    if (rows_.empty() || given == false) return;
    const size_t first = first_full_row();
    const Verdict verdict = judge(first);
    // No title is passed over that stands above data, or may be a header with a cell too few or over lists like a|b.
    const auto may_be_header = [&](const Cells& row) { return count_filled(row) > 1 || division_.separator == '|'; };
    const bool takes_above =
        first > 0 && (verdict == Verdict::data || (verdict == Verdict::unclear && may_be_header(rows_[first - 1])));
    if (!takes_above && verdict == Verdict::data && !given) return;
    header_ = takes_above ? first - 1 : first;
    is_proved_ = verdict == Verdict::header;
  }

  size_t first_full_row() const {
    constexpr size_t kNotesAboveHeader = 10;
    const size_t last = std::min(rows_.size(), csv::Header::kMaxTitleLines + 1);
    size_t most = 0;
    for (const Cells& row : rows_) most = std::max(most, row.size() == division_.width ? count_filled(row) : 0);
    size_t first = 0;
    while (first < last && (rows_[first].size() != division_.width || 2 * count_filled(rows_[first]) <= most)) ++first;
    if (first == last) return 0;
    // Notes such as "Exported,2024-01-31," fill fewer cells than the header below them.
    size_t fullest = count_filled(rows_[first]);
    for (size_t i = first + 1; i < std::min(last, first + kNotesAboveHeader); ++i) {
      const size_t filled = count_filled(rows_[i]);
      if (filled <= fullest || rows_[i].size() != division_.width) continue;
      if (std::none_of(rows_[i].begin(), rows_[i].end(), is_typed) && judge(i) == Verdict::header) return i;
      fullest = filled;
    }
    return first;
  }

  /// Compares a row with those below it.
  Verdict judge(size_t index) const {
    const Cells& row = rows_[index];
    bool fits = false;
    for (size_t column = 0; column < row.size(); ++column) {
      if (row[column].empty()) continue;
      TypeGuess guess;
      for (size_t i = index + 1; i < rows_.size(); ++i) {
        if (rows_[i].size() == row.size() && rows_[i] != row) guess.add(rows_[i][column], TypeGuess::Origin::csv);
      }
      const bool is_below_typed = guess.is_typed();
      const bool is_first = !guess.has_values();
      guess.add(row[column], TypeGuess::Origin::csv);
      if (is_below_typed && !guess.is_typed() && !is_value(row[column])) return Verdict::header;
      fits = fits || is_below_typed || (is_first && guess.is_typed());
    }
    return !fits ? Verdict::unclear : names_years(row) ? Verdict::header : Verdict::data;
  }

  /// Such as 007, which is no number and no name.
  static bool is_value(const std::string& cell) { return cell.find_first_not_of("0123456789+-.,") == logs::kNone; }

  /// As in `country,2022,2023`.
  static bool names_years(const Cells& row) {
    std::vector<std::string_view> years;
    for (const std::string& cell : row) {
      if (!is_typed(cell)) continue;
      if (cell.size() != 4 || cell < "1900" || cell > "2100" || (!years.empty() && cell <= years.back())) return false;
      years.emplace_back(cell);
    }
    return years.size() > 1 && years.size() < row.size();
  }

  Division division_;
  std::string_view text_;
  std::vector<std::string_view> records_;
  std::vector<Cells> rows_;
  std::optional<size_t> header_;
  bool is_proved_ = false;
};

/// The columns of all the files, by name.
class Table {
 public:
  explicit Table(const TextProperties& properties) : properties_(properties) {}

  void add_start(std::string_view text) {
    const Start start(text, properties_);
    positions_.clear();
    if (start.is_empty()) return;
    separator_ = start.division().separator;
    header_line_ = start.header_line();
    if (++files_ == 1) {
      shape_.separator = separator_;
      properties_.header = shape_.header = start.header() != nullptr;
    }
    if (separator_ != shape_.separator && start.header() != nullptr) shape_.separator = '\0';

    Cells cells = start.header() != nullptr ? *start.header() : Cells(start.division().width);
    if (properties_.csv.guard_formulas) {
      for (std::string& cell : cells) cell = std::string(csv::without_guard(cell));
    }
    const size_t known = columns_.size();
    for (const std::string& name : csv::distinct_names(cells)) {
      const bool is_named = start.header() == nullptr || !cells[positions_.size()].empty();
      positions_.push_back(position_of(name, known));
      Column& column = columns_[positions_.back()];
      column.is_named = column.is_named || is_named;
      ++column.files;
    }
    add_rows(start.body());
  }

  /// It may begin inside quotes, and then is of no use.
  void add_later(std::string_view text) {
    bool is_regular = !positions_.empty();
    for_each_record(text, separator_, [&](std::string_view /*record*/, const csv::Splitter* cells) {
      return is_regular = is_regular && cells != nullptr && cells->size() == positions_.size();
    });
    if (is_regular) add_rows(text);
  }

  TextShape finish() {
    shape_.decimal_mark = properties_.csv.decimal_mark != '\0' ? properties_.csv.decimal_mark : evident_mark();
    DateOrders orders;
    for (const Column& column : columns_) {
      // A spreadsheet may end every line with separators.
      if (!column.is_named && !column.has_text) continue;
      shape_.columns.push_back({column.name, column.guess.type({separator_, shape_.decimal_mark})});
      shape_.files_differ = shape_.files_differ || column.files < files_;
      orders.add(column.guess);
    }
    shape_.date_order = orders.agreed();
    return shape_;
  }

 private:
  struct Column {
    std::string name;
    TypeGuess guess;
    size_t files = 0;
    bool is_named = false;
    bool has_text = false;
  };

  /// A later file may write one of the `known` names in another case.
  size_t position_of(const std::string& name, size_t known) {
    if (const auto exact = by_name_.find(name); exact != by_name_.end()) return exact->second;
    const size_t alike = by_folded_name_.emplace(fold_name(name), columns_.size()).first->second;
    if (alike < known && columns_[alike].files < files_) return alike;
    by_name_.emplace(name, columns_.size());
    columns_.push_back({name});
    return columns_.size() - 1;
  }

  void add_rows(std::string_view text) {
    for_each_record(text, separator_, [&](std::string_view record, csv::Splitter* cells) {
      if (record.starts_with(kByteOrderMark) || record == header_line_) return true;
      ++shape_.sampled_rows;
      if (cells == nullptr || cells->size() != positions_.size()) return true;
      for (size_t i = 0; i < positions_.size(); ++i) {
        const std::string_view cell = csv::trim(cells->cell(i).text);
        Column& column = columns_[positions_[i]];
        column.has_text = column.has_text || !cell.empty();
        column.guess.add(cell, TypeGuess::Origin::csv);
      }
      return true;
    });
  }

  /// Where columns disagree, those with the less likely mark stay text.
  char evident_mark() const {
    const auto any_proves = [&](char mark) {
      return std::any_of(columns_.begin(), columns_.end(), [&](auto& one) { return one.guess.decimal_mark() == mark; });
    };
    const bool point = any_proves('.');
    return any_proves(',') && (!point || separator_ == ';') ? ',' : point ? '.' : '\0';
  }

  TextProperties properties_;
  TextShape shape_{.format = Format::csv, .is_guessed = true};
  std::vector<Column> columns_;
  std::map<std::string, size_t> by_name_;
  std::map<std::string, size_t> by_folded_name_;
  size_t files_ = 0;

  /// Of the file in hand.
  char separator_ = ',';
  std::string_view header_line_;
  std::vector<size_t> positions_;
};

/// As in `13:05:09,123 INFO`, which Python's and Java's loggers write.
bool has_comma_in_time(std::string_view text) {
  const size_t comma = text.find(',');
  return comma != logs::kNone && comma >= 3 && comma + 4 < text.size() && text[comma - 3] == ':' &&
         logs::is_digit(text[comma + 1]) && (text[comma + 4] == ' ' || text[comma + 4] == ']');
}

}  // namespace

TextShape infer_csv(std::span<const SamplePiece> pieces, const TextProperties& properties) {
  Table table(properties);
  for (const SamplePiece& piece : pieces) {
    piece.starts_file ? table.add_start(piece.text.view()) : table.add_later(piece.text.view());
  }
  return table.finish();
}

bool looks_like_csv(const SamplePiece& start) {
  const std::string_view text = start.text.view();
  const Start found(text, {});
  if (found.has_proved_header()) return true;
  const Division& division = found.division();
  if (division.width == 1 || 3 * division.regular < 2 * division.records) return false;
  if (division.separator != ',') return true;
  // Prose has a space after its commas.
  return text.find(", ") != text.find(',') && !has_comma_in_time(text);
}

}  // namespace millrace::tables
