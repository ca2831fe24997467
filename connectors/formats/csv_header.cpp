#include <millrace/connectors/formats/csv_header.hpp>
#include <millrace/engine/base/wording.hpp>

#include <utf8proc.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <set>

namespace millrace::csv {
namespace {

/// The same for "Order ID", "order_id" and "orderId", in any script.
std::string comparable(std::string_view name) {
  utf8proc_uint8_t* folded = nullptr;
  const auto size = utf8proc_map(
      reinterpret_cast<const utf8proc_uint8_t*>(name.data()), static_cast<utf8proc_ssize_t>(name.size()), &folded,
      static_cast<utf8proc_option_t>(UTF8PROC_CASEFOLD | UTF8PROC_COMPAT | UTF8PROC_COMPOSE | UTF8PROC_IGNORE));
  const std::unique_ptr<void, decltype(&std::free)> owner(folded, &std::free);
  std::string result =
      fold_name(size < 0 ? name : std::string_view(reinterpret_cast<const char*>(folded), static_cast<size_t>(size)));
  std::erase_if(result, [](char c) { return c == ' ' || c == '\n' || c == '\r'; });
  return result;
}

std::string missing_column(const Layout::Member& member, const std::vector<std::string>& names) {
  constexpr size_t kLongestList = 200;
  std::string list;
  for (const std::string& name : names)
    list += (list.empty() ? "\"" : ", \"") + printable(name.substr(0, kLongestList)) + '"';
  if (list.size() > kLongestList) list = list.substr(0, kLongestList) + "...";

  return "the header has no column \"" + printable(member.name) + "\" among " + list +
         (member.layout.type.nullable ? " (allow_missing_columns would make it null)" : "") +
         did_you_mean(member.name, names);
}

/// Settles on the one value that is ever shown to it, if there is only one.
template <class T>
class Evidence {
 public:
  void add(T value) {
    conflicts_ = conflicts_ || (value != T{} && seen_ != T{} && value != seen_);
    if (value != T{}) seen_ = value;
  }
  void settle(T& unset) const {
    if (unset == T{} && !conflicts_) unset = seen_;
  }

 private:
  T seen_{};
  bool conflicts_ = false;
};

}  // namespace

std::vector<std::string> distinct_names(std::vector<std::string> cells) {
  std::set<std::string> written;
  for (std::string& cell : cells) written.insert(cell = std::string(trim(cell)));
  std::map<std::string, size_t> uses;
  for (size_t i = 0; i < cells.size(); ++i) {
    if (!cells[i].empty() && uses.emplace(cells[i], 1).second) continue;
    const std::string stem = cells[i].empty() ? "column" + std::to_string(i + 1) : cells[i];
    size_t& count = uses.emplace(stem, 1).first->second;
    for (cells[i] = stem; !written.insert(cells[i]).second;) cells[i] = stem + '_' + std::to_string(++count);
  }
  return cells;
}

Header::Header(const Layout& layout, const CsvOptions& options, HeaderRules rules)
    : layout_(layout),
      options_(options),
      rules_(rules),
      framing_(framing(options.separator)),
      sources_(layout.members.size(), {.rules = options.rules()}),
      style_{.decimal_mark = options.decimal_mark} {
  for (Source& source : sources_) source.rules.types_are_guessed = rules.is_inferred;
}

bool Header::take(std::string_view& records) {
  if (rules_.may_be_absent && !settle_presence(records)) {
    records.remove_prefix(records.size());
    return false;
  }
  if (!options_.header) {
    style_.separator = options_.separator != '\0' ? options_.separator : ',';
    for (Source& source : sources_) source.column = cell_count_++;
  }
  for (std::string_view line; options_.header;) {
    if (framing_->split(records, {&line, 1}) == 0) {
      // A pipe may bring the title before the header, but a line that names some of the fields was meant as the header.
      if (nearest_.first > 0) finish();
      return false;
    }
    if (line.find_first_not_of(std::string(kUsualSeparators) + ' ' + options_.separator) == std::string_view::npos)
      continue;
    if (try_line(line)) break;
    if (++title_lines_ > kMaxTitleLines) finish();
  }
  complaint_.clear();
  learn_from(records);
  return true;
}

void Header::finish() const {
  if (!complaint_.empty()) throw Error(complaint_);
}

/// Returns false if all the records are blank.
bool Header::settle_presence(std::string_view records) {
  std::set<std::string> fields;
  for (const Layout::Member& member : layout_.members) fields.insert(comparable(member.name));
  const std::string_view separators =
      options_.separator != '\0' ? std::string_view(&options_.separator, 1) : kUsualSeparators;
  bool has_text = false;
  std::string_view line;
  for (size_t count = 0; count <= kMaxTitleLines && framing_->split(records, {&line, 1}) > 0;) {
    if (trim(line).empty()) continue;
    ++count;
    has_text = true;
    rules_.may_be_absent = false;
    char fitting = '\0';
    for (const char separator : separators) {
      if (splitter_.split(line, separator) != nullptr) continue;
      size_t filled = 0;
      for (size_t i = 0; i < splitter_.size(); ++i) {
        const std::string_view text = trim(splitter_.cell(i).text);
        if (fields.contains(comparable(text))) return true;
        filled += text.empty() ? 0 : 1;
      }
      if (fitting == '\0' && splitter_.size() == fields.size() && filled >= std::min<size_t>(2, fields.size())) {
        fitting = separator;
      }
    }
    if (fitting == '\0') continue;
    options_.separator = fitting;
    break;
  }
  options_.header = !has_text;
  return has_text;
}

bool Header::try_line(std::string_view line) {
  if (line.find('\0') != std::string_view::npos)
    throw Error("the file holds zero bytes: if it is UTF-16 text, set the encoding");
  // The separator that gives the most cells has the first turn.
  std::multimap<size_t, char, std::greater<>> separators;
  for (const char separator :
       options_.separator != '\0' ? std::string_view(&options_.separator, 1) : kUsualSeparators) {
    const char* const fault = splitter_.split(line, separator);
    if (fault == nullptr) separators.emplace(splitter_.size(), separator);
    if (fault != nullptr && complaint_.empty()) complaint_ = std::string("in the header, ") + fault;
  }
  for (const auto& [count, separator] : separators) {
    splitter_.split(line, separator);
    if (!try_cells()) continue;
    style_.separator = separator;
    cell_count_ = count;
    learn_spelling();
    if (count > 1) line_ = line;
    return true;
  }
  return false;
}

void Header::learn_spelling() {
  size_t quoted = 0;
  size_t needlessly_quoted = 0;
  size_t spaced = 0;
  size_t unspaced = 0;
  for (size_t i = 0; i < cell_count_; ++i) {
    const Cell cell = splitter_.cell(i);
    if (cell.is_quoted) {
      ++quoted;
      if (!needs_quotes(cell.text, style_.separator) && !is_formula(cell.text)) ++needlessly_quoted;
    } else if (i > 0) {
      ++(cell.text.starts_with(' ') ? spaced : unspaced);
    }
  }
  is_spaced_ = spaced > 0 && unspaced == 0;
  quotes_all_ = quoted == cell_count_ && needlessly_quoted > 0;
}

bool Header::try_cells() {
  std::vector<std::string> names;
  std::multimap<std::string, size_t> exact;
  std::multimap<std::string, size_t> alike;
  for (size_t i = 0; i < splitter_.size(); ++i) {
    const Cell cell = splitter_.cell(i);
    names.emplace_back(options_.guard_formulas ? without_guard(cell.text) : cell.text);
  }
  if (rules_.is_inferred) names = distinct_names(std::move(names));
  for (size_t i = 0; i < names.size(); ++i) {
    const std::string& name = names[i];
    exact.emplace(name, i);
    // A column that has one field's very name is no other's.
    if (!layout_.type.schema.find(name)) alike.emplace(comparable(trim(name)), i);
  }

  size_t matched = 0;
  const Layout::Member* missing = nullptr;
  std::string doubt;
  for (size_t i = 0; i < sources_.size(); ++i) {
    const Layout::Member& member = layout_.members[i];
    const auto [first, last] =
        exact.contains(member.name) ? exact.equal_range(member.name) : alike.equal_range(comparable(member.name));
    sources_[i].column = first == last ? kNoColumn : first->second;
    if (first != last) {
      ++matched;
      if (std::next(first) != last) doubt = "the header has more than one column for \"" + printable(member.name) + '"';
    } else if (missing == nullptr && !(member.layout.type.nullable && options_.allow_missing_columns)) {
      missing = &member;
    }
  }
  if (missing == nullptr && matched > 0) {
    if (!doubt.empty()) throw Error(doubt);
    std::vector<bool> is_taken(names.size());
    for (const Source& source : sources_) {
      if (source.column != kNoColumn) is_taken[source.column] = true;
    }
    for (size_t i = 0; rules_.refuses_other_columns && i < names.size(); ++i) {
      if (!is_taken[i]) refused_columns_.emplace_back(i, names[i]);
    }
    return true;
  }
  if (const std::pair nearness(matched, names.size()); nearness > nearest_) {
    nearest_ = nearness;
    complaint_ = missing_column(missing != nullptr ? *missing : layout_.members.front(), names);
  }
  return false;
}

void Header::learn_from(std::string_view records) {
  std::vector<std::string_view> sample(kSampleSize);
  sample.resize(framing_->split(records, sample));
  Evidence<char> mark;
  std::vector<Evidence<DateOrder>> orders(sources_.size());
  for (const std::string_view record : sample) {
    if (splitter_.split(record, style_.separator) != nullptr || splitter_.size() != cell_count_) continue;
    for (size_t i = 0; i < sources_.size(); ++i) {
      if (sources_[i].column == kNoColumn) continue;
      const std::string_view text = trim(splitter_.cell(sources_[i].column).text);
      const Kind kind = layout_.members[i].layout.type.kind;
      if (is_number(kind)) mark.add(evident_decimal_mark(text));
      if (kind == Kind::date || kind == Kind::timestamp) orders[i].add(evident_date_order(text));
    }
  }
  mark.settle(style_.decimal_mark);
  for (size_t i = 0; i < sources_.size(); ++i) orders[i].settle(sources_[i].rules.date_order);
}

}  // namespace millrace::csv
