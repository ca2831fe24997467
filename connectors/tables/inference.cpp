#include <millrace/connectors/formats/log_columns.hpp>
#include <millrace/connectors/formats/log_text.hpp>
#include <millrace/connectors/tables/inference.hpp>
#include <millrace/connectors/tables/type_guess.hpp>
#include <millrace/engine/base/wording.hpp>
#include <millrace/engine/sql/data/record.hpp>

#include <map>

namespace millrace::tables {
namespace {

using Lines = std::span<const std::string_view>;

std::vector<std::string_view> lines_of(std::span<const SamplePiece> pieces) {
  std::vector<std::string_view> lines;
  const auto framing = line_framing();
  std::array<std::string_view, 256> some;
  for (const SamplePiece& piece : pieces) {
    for (std::string_view rest = piece.text.view(); !rest.empty();) {
      for (std::string_view line : std::span(some).first(framing->split(rest, some))) {
        if (logs::tidy_line(line)) lines.push_back(line);
      }
    }
  }
  return lines;
}

/// Whether at least half of the first few lines pass a test, which may throw BadRecord.
template <class Test>
bool mostly(Lines lines, Test test) {
  constexpr size_t kEnough = 8;
  lines = lines.first(std::min(kEnough, lines.size()));
  const auto passes = [&](std::string_view line) {
    try {
      return test(line);
    } catch (const BadRecord&) {
      return false;
    }
  };
  return 2 * static_cast<size_t>(std::count_if(lines.begin(), lines.end(), passes)) >= lines.size();
}

/// Whether the lines are of that format, with a time and with something in `column`.
bool is_log(Lines lines, const LogFormat& format, const std::string& column) {
  const Layout layout = sql::record_layout({{"ts", sql::TypeId::timestamp}, {column, sql::TypeId::varchar}});
  logs::Reader reader(format.in_zone("UTC"), layout);
  StringArena arena;
  const CellStorage storage(arena);
  std::array<Cell, 2> cells{};
  return mostly(lines, [&](std::string_view line) { return reader.read(line, cells.data()) && !cells[1].is_null(); });
}

bool is_logfmt(std::string_view line) {
  size_t pairs = 0;
  logs::for_each_pair(line, [&](std::string_view /*key*/, std::string_view /*value*/) { ++pairs; });
  return pairs > 1 && line.find('=') < line.find_first_of(" \t,;|");
}

Format evident_format(Lines lines, std::span<const SamplePiece> pieces) {
  if (lines.empty()) return Format::lines;
  const auto is_json = [](std::string_view line) {
    const size_t start = line.find_first_not_of(" \t[");
    if (start == logs::kNone) return true;
    const size_t next = line.find_first_not_of(" \t", start + 1);
    return line[start] == '{' && (next == logs::kNone || line[next] == '"' || line[next] == '}');
  };
  if (is_json(lines[0]) || mostly(lines, is_json)) return Format::json;
  if (is_log(lines, LogFormat::access(), "host")) return Format::access;
  if (is_log(lines, LogFormat::syslog(), "app")) return Format::syslog;
  if (mostly(lines, is_logfmt)) return Format::logfmt;
  const auto has_text = [](const SamplePiece& piece) { return piece.text.size() > 0; };
  return looks_like_csv(*std::find_if(pieces.begin(), pieces.end(), has_text)) ? Format::csv : Format::lines;
}

/// logfmt's keys, or a regular expression's groups.
TextShape infer_log_columns(Lines lines, Format format, const LogFormat& log) {
  std::vector<std::pair<std::string, TypeGuess>> columns;
  std::map<std::string, size_t, std::less<>> positions;
  const auto column = [&](std::string_view name) -> TypeGuess& {
    auto found = positions.find(name);
    if (found == positions.end()) {
      found = positions.emplace(name, columns.size()).first;
      columns.emplace_back(name, TypeGuess());
    }
    return columns[found->second].second;
  };
  for (const Field& field : log.schema().fields()) column(field.name);
  const auto splitter = log.make_splitter(log.schema());
  std::vector<logs::Cell> cells(columns.size());
  for (const std::string_view line : lines) {
    try {
      if (format == Format::logfmt) {
        logs::for_each_pair(line, [&](auto key, auto value) { column(key).add(value, TypeGuess::Origin::log); });
        continue;
      }
      splitter->split(line, cells);
      for (size_t i = 0; i < cells.size(); ++i) columns[i].second.add(cells[i], TypeGuess::Origin::log);
    } catch (const BadRecord&) {
      continue;
    }
  }
  TextShape shape{.format = format, .is_guessed = true, .sampled_rows = lines.size()};
  DateOrders orders;
  for (const auto& [name, guess] : columns) {
    shape.columns.push_back({name, guess.type()});
    orders.add(guess);
  }
  shape.date_order = orders.agreed();
  return shape;
}

TextShape infer_lines(Lines lines, Format format, const TextProperties& properties) {
  if (format == Format::json) return infer_json(lines);
  if (format == Format::lines) return {.columns = {{"line", sql::TypeId::varchar}}, .sampled_rows = lines.size()};
  const LogFormat log = properties.log_format(format);
  if (format == Format::logfmt || format == Format::regex) return infer_log_columns(lines, format, log);
  return {.format = format, .columns = sql::columns_of(log.schema()), .sampled_rows = lines.size()};
}

sql::Type respelled_type(const sql::Type& declared, const sql::Type& found) {
  if (declared.id() != found.id()) return declared;
  if (declared.id() == sql::TypeId::row) return sql::Type::row(respelled(declared.parts(), found.parts()));
  if (declared.id() != sql::TypeId::array) return declared;
  return sql::Type::array(respelled_type(declared.item_type(0), found.item_type(0)));
}

TextShape infer(Lines lines, std::span<const SamplePiece> pieces, const TextProperties& properties,
                const sql::Columns& declared) {
  Format format = properties.format ? *properties.format : evident_format(lines, pieces);
  const bool says_csv = properties.header || properties.csv.separator != '\0';
  if (!properties.format && (says_csv || (format == Format::lines && !declared.empty()))) format = Format::csv;

  TextShape shape{.format = format, .header = properties.header, .sampled_rows = lines.size()};
  if (declared.empty()) {
    shape = format == Format::csv ? infer_csv(pieces, properties) : infer_lines(lines, format, properties);
    if (shape.columns.size() > kMostColumns)
      throw Error("it has more than " + std::to_string(kMostColumns) + " columns");
    if (!shape.columns.empty()) return shape;
    if (!lines.empty() && format != Format::json && format != Format::csv) throw Error("no line of it has key=value");
    // There is nothing in it, but it can still be counted.
    return {.format = format, .columns = {{"line", sql::TypeId::varchar}}, .is_guessed = true};
  }
  shape.columns = declared;
  if (format == Format::csv) return shape;
  if (format == Format::lines) {
    if (declared.size() == 1 && declared[0].type == sql::TypeId::varchar) return shape;
    throw Error("the format lines has exactly one column, a VARCHAR");
  }
  try {
    const TextShape found = infer_lines(lines, format, properties);
    shape.columns = respelled(declared, found.columns);
    shape.date_order = found.date_order;
  } catch (const BadRecord&) {
    return shape;
  }
  return shape;
}

}  // namespace

sql::Columns respelled(sql::Columns declared, const sql::Columns& found) {
  std::map<std::string_view, const sql::Column*> exact;
  for (const sql::Column& column : found) exact.emplace(column.name, &column);
  std::vector<const sql::Column*> matches;
  for (const sql::Column& column : declared) {
    const auto match = exact.extract(column.name);
    matches.push_back(match ? match.mapped() : nullptr);
  }
  std::multimap<std::string, const sql::Column*> alike;
  for (const auto& [name, column] : exact) alike.emplace(fold_name(name), column);
  for (size_t i = 0; i < declared.size(); ++i) {
    const std::string folded = fold_name(declared[i].name);
    if (matches[i] == nullptr && alike.count(folded) == 1) matches[i] = alike.extract(folded).mapped();
    if (matches[i] != nullptr) declared[i] = {matches[i]->name, respelled_type(declared[i].type, matches[i]->type)};
  }
  return declared;
}

TextShape infer_shape(std::span<const SamplePiece> pieces, const TextProperties& properties,
                      const sql::Columns& declared) {
  return infer(lines_of(pieces), pieces, properties, declared);
}

TextShape infer_shape(std::span<const std::string_view> records, TextProperties properties,
                      const sql::Columns& declared) {
  SamplePiece joined;
  for (const std::string_view record : records) {
    joined.text.raw(record);
    joined.text.byte('\n');
  }
  std::vector<std::string_view> padded;
  size_t start = 0;
  for (const std::string_view record : records) {
    std::string_view copy = joined.text.view().substr(start, record.size());
    start += record.size() + 1;
    if (logs::tidy_line(copy)) padded.push_back(copy);
  }
  if (!properties.format) {
    const Format format = evident_format(padded, {&joined, 1});
    if (format != Format::lines) properties.format = format;
  }
  if (properties.format == Format::csv && !properties.header) properties.header = false;
  return infer(padded, {&joined, 1}, properties, declared);
}

}  // namespace millrace::tables
