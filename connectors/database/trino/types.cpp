#include <millrace/connectors/database/trino/types.hpp>
#include <millrace/connectors/http/url.hpp>

#include <algorithm>
#include <array>
#include <set>

namespace millrace::database::trino {
namespace {

constexpr size_t kNone = std::string_view::npos;

/// The first of `wanted` that is outside quotes and parentheses, or the end.
size_t find_outside(std::string_view text, char wanted) {
  int depth = 0;
  bool is_quoted = false;
  for (size_t at = 0; at < text.size(); ++at) {
    is_quoted = is_quoted != (text[at] == '"');
    if (is_quoted) continue;
    if (depth == 0 && text[at] == wanted) return at;
    depth += text[at] == '(' ? 1 : text[at] == ')' ? -1 : 0;
  }
  return text.size();
}

std::vector<std::string_view> split_parameters(std::string_view text) {
  std::vector<std::string_view> parameters;
  while (!text.empty()) {
    const size_t end = find_outside(text, ',');
    parameters.push_back(http::trimmed(text.substr(0, end)));
    text.remove_prefix(std::min(text.size(), end + 1));
  }
  return parameters;
}

/// Takes a field's name off its type, if it has one.
std::string take_name(std::string_view& field) {
  const size_t space = find_outside(field, ' ');
  const std::string rest = http::lower_case(field.substr(space));
  if (rest.empty() || rest == " with time zone" || rest == " day to second" || rest == " year to month") return {};
  const std::string_view written = field.substr(0, space);
  field = http::trimmed(field.substr(space));
  if (!written.starts_with('"')) return std::string(written);
  std::string name;
  for (size_t at = 1; at + 1 < written.size(); at += written[at] == '"' ? 2 : 1) name += written[at];
  return name;
}

Kind scalar_kind(std::string_view base, int precision, bool is_nested) {
  constexpr int kMicros = 6;
  constexpr int kNanos = 9;
  static constexpr std::array<std::pair<std::string_view, Kind>, 10> kKinds{{{"boolean", Kind::boolean},
                                                                             {"tinyint", Kind::int8},
                                                                             {"smallint", Kind::int16},
                                                                             {"integer", Kind::int32},
                                                                             {"bigint", Kind::int64},
                                                                             {"real", Kind::float32},
                                                                             {"double", Kind::float64},
                                                                             {"decimal", Kind::decimal},
                                                                             {"varbinary", Kind::bytes},
                                                                             {"date", Kind::date}}};
  if (base == "time" && precision <= kNanos) return Kind::time;
  // Only a whole column is asked for in UTC. A time under a zone's name may be either of two instants.
  if ((base == "timestamp" || (base == "timestamp with time zone" && !is_nested)) && precision <= kMicros)
    return Kind::timestamp;
  const auto* const found = std::ranges::find(kKinds, base, [](const auto& entry) { return entry.first; });
  return found != kKinds.end() ? found->second : Kind::string;
}

Column parse(std::string_view type, int depth);

std::vector<Column> parse_fields(const std::vector<std::string_view>& fields, int depth) {
  std::vector<Column> parts;
  std::set<std::string> names;
  for (std::string_view field : fields) {
    std::string name = take_name(field);
    if (name.empty()) name = 'f' + std::to_string(parts.size());
    while (!names.insert(name).second) name += '_';
    parts.push_back(parse(field, depth));
    parts.back().name = std::move(name);
  }
  return parts;
}

Column parse(std::string_view type, int depth) {
  Column column{.type = std::string(type), .base = http::lower_case(type)};
  std::vector<std::string_view> parameters;
  if (const size_t open = type.find('('); open != kNone) {
    const size_t size = find_outside(type.substr(open + 1), ')');
    parameters = split_parameters(type.substr(open + 1, size));
    column.base.erase(open, size + 2);
  }
  const auto number = [&](size_t index) {
    return index < parameters.size() ? static_cast<int>(http::parse_number(parameters[index]).value_or(0)) : 0;
  };
  column.kind = scalar_kind(column.base, number(0), depth > 0);
  if (column.kind == Kind::decimal) {
    column.digits = number(0);
    column.scale = number(1);
  }
  if (++depth >= Schema::kMaxDepth - 1) return column;
  if (column.base == "row" && !parameters.empty()) {
    column.kind = Kind::row;
    column.parts = parse_fields(parameters, depth);
  } else if (column.base == "array" && parameters.size() == 1) {
    column.kind = Kind::array;
    column.parts = {parse(parameters[0], depth)};
  } else if (column.base == "map" && parameters.size() == 2) {
    column.kind = Kind::map;
    column.parts = {parse(parameters[0], depth), parse(parameters[1], depth)};
    // Keys travel as text.
    if (!is_scalar(column.parts[0].kind)) column.parts[0] = {.type = column.parts[0].type};
    column.parts[0].nullable = false;
  }
  return column;
}

}  // namespace

Column parse_type(std::string_view type) { return parse(type, 0); }

}  // namespace millrace::database::trino
