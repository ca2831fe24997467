#include <millrace/connectors/database/quoting.hpp>
#include <millrace/connectors/database_table/conditions.hpp>
#include <millrace/connectors/formats/utf8.hpp>
#include <millrace/engine/schema/infinity.hpp>
#include <millrace/engine/schema/scalar_text.hpp>
#include <millrace/engine/sql/data/record.hpp>
#include <millrace/engine/sql/expr/functions.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace millrace::database_table {
namespace {

using sql::Expr;
using sql::Type;
using sql::TypeId;
using Text = std::optional<std::string>;

/// Trino takes a query of at most a million characters.
constexpr size_t kLongestTerm = size_t{64} << 10;

bool is_exact(const Type& type) { return type.is_integer() || type.id() == TypeId::decimal; }
bool is_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](char byte) { return (byte & 0x80) == 0; });
}

/// As PostgreSQL prints one.
bool is_uuid(std::string_view text) {
  constexpr std::string_view kPattern = "00000000-0000-0000-0000-000000000000";
  return std::ranges::equal(text, kPattern, [](char c, char sign) {
    return sign == '-' ? c == '-' : (c >= '0' && c <= '9') || (c >= 'a' && c <= 'f');
  });
}

/// The digits of a second in a type such as "timestamp(6) with time zone". Trino's default is 3.
int fraction_digits(const std::string& type) {
  const size_t open = type.find('(');
  return open == std::string::npos ? 3 : std::stoi(type.substr(open + 1));
}

/// Whether the server has a literal for exactly this date, time or timestamp.
bool has_moment(DatabaseKind kind, const Type& type, int64_t count) {
  constexpr int64_t kMicrosPerDay = 86'400'000'000;
  if (type.id() == TypeId::time) return count % 1000 == 0;
  const bool is_date = type.id() == TypeId::date;
  const int64_t days = is_date ? count : (count / kMicrosPerDay) - (count % kMicrosPerDay < 0 ? 1 : 0);
  if (kind == DatabaseKind::postgresql) {
    // From 4714 BC to the year 5874897.
    return (days >= -2'440'588 && days <= 2'145'042'905) || count == infinite_count(sql::cell_layout(type), count < 0);
  }
  // The years 1 to 9999.
  return days >= -719'162 && days <= 2'932'896 && (is_date || kind == DatabaseKind::trino || count % 1000 == 0);
}

/// The bytea that equals a column's text in UTF-8. A char(n) loses its padding as text.
std::string bytes_of(std::string_view text, const database::Column& column) {
  Encoder digits;
  write_hex(column.base == "bpchar" ? text.substr(0, text.find_last_not_of(' ') + 1) : text, digits);
  return fmt::format("pg_catalog.decode('{}', 'hex')", digits.view());
}

template <class Texts>
std::string listed(const Texts& texts) {
  return fmt::format("({})", fmt::join(texts, ", "));
}

}  // namespace

Type type_of(const database::Column& column) {
  sql::Columns parts;
  for (const database::Column& part : column.parts) parts.push_back({part.name, type_of(part)});
  if (column.kind == Kind::array) return Type::array(parts[0].type);
  if (column.kind == Kind::map) return Type::map(parts[0].type, parts[1].type);
  if (column.kind == Kind::row) return Type::row(std::move(parts));
  return column.kind == Kind::decimal ? Type::decimal(column.digits, column.scale) : sql::type_of(column.kind);
}

Conditions::Conditions(DatabaseKind kind, sql::Columns columns, std::vector<database::Column> sources, bool is_unicode)
    : kind_(kind), columns_(std::move(columns)), sources_(std::move(sources)), is_unicode_(is_unicode) {}

std::string Conditions::name(size_t position) const {
  const database::Column& source = sources_[position];
  // Beside an oid, -1 would be taken for 4294967295.
  return database::quote_name(source.name) + (source.base == "enum" ? "::text" : source.base == "oid" ? "::int8" : "");
}

Conditions::Order Conditions::order_of(size_t position) const {
  const Type& type = columns_[position].type;
  const database::Column& source = sources_[position];
  const bool is_postgres = kind_ == DatabaseKind::postgresql;
  const auto ours_if = [](bool holds) { return holds ? Order::ours : Order::unknown; };
  // Reading never rounds such numbers.
  if (is_exact(type)) return ours_if(is_exact(type_of(source)) || source.base == "numeric");
  if (type != type_of(source) || type.storage() == sql::Storage::items) return Order::unknown;
  // Only PostgreSQL has NaN where we do, equal to itself and above every number.
  if (type.is_real() || type.id() == TypeId::time) return ours_if(is_postgres);
  if (type.id() == TypeId::timestamp)
    return ours_if(is_postgres || fraction_digits(source.type) <= (kind_ == DatabaseKind::trino ? 6 : 3));
  if (type.id() != TypeId::varchar) return Order::ours;
  if (!is_postgres)
    return source.base == "char" || source.base == "uuid" ? Order::loose : ours_if(source.base == "varchar");
  if (source.base == "text" || source.base == "varchar" || source.base == "enum") return Order::collated;
  return source.base == "bpchar" || source.base == "uuid" ? Order::loose : Order::unknown;
}

/// A column, perhaps in a wider type.
std::optional<size_t> Conditions::compared_column(const Expr& operand) const {
  if (operand.is_column()) return operand.column.id;
  if (!operand.is_call("CAST") || !operand.args[0]->is_column()) return std::nullopt;
  const Type& from = operand.args[0]->type;
  const Type& to = operand.type;
  const bool is_wider = is_exact(from) ? is_exact(to) && from.scale() <= to.scale() && from.id() <= to.id()
                                       : from.is_real() && to.id() == TypeId::float64;
  return is_wider ? std::optional<size_t>(operand.args[0]->column.id) : std::nullopt;
}

/// Nothing for a value that the column cannot have, or the server cannot read.
Text Conditions::literal(size_t position, const Type& type, const Cell& value) const {
  if (value.is_null()) return std::nullopt;
  if (type.id() >= TypeId::date && !has_moment(kind_, type, value.integer())) return std::nullopt;
  std::string prefix;
  if (type.id() == TypeId::varchar) {
    if (!detail::is_utf8(value.text()) || value.text().find('\0') != std::string_view::npos) return std::nullopt;
    if (sources_[position].base == "uuid" && !is_uuid(value.text())) return std::nullopt;
    if (order_of(position) == Order::loose) prefix = sources_[position].base + ' ';
  }
  return prefix + database::quote_value(kind_, sql::cell_layout(type), &value);
}

Text Conditions::comparison(const Expr& term) const {
  const std::string& sign = term.function->name;
  const bool is_reversed = term.args[0]->is_constant();
  if (sign == "LIKE" ? is_reversed || term.args.size() != 2 : is_reversed && sign == "IN") return std::nullopt;
  const std::optional<size_t> position = compared_column(*term.args[is_reversed ? 1 : 0]);
  if (!position) return std::nullopt;
  const Order order = order_of(*position);
  const bool tests_equality = sign == "=" || sign == "IN" || sign == "<>";
  const bool is_uuid_test = tests_equality && sources_[*position].base == "uuid";
  if (order == Order::unknown || (order == Order::loose && !is_uuid_test)) return std::nullopt;

  std::vector<std::string> values;
  for (const sql::ExprPtr& arg : std::span(term.args).subspan(is_reversed ? 0 : 1, term.args.size() - 1)) {
    Text value = arg->is_constant() ? literal(*position, arg->type, arg->value.cell()) : std::nullopt;
    // A database in another encoding orders other characters in its own way, or has none. LIKE may see an escape.
    if (!value || (order == Order::collated && !(tests_equality && is_unicode_) && !is_ascii(*value)))
      return std::nullopt;
    if (sign == "LIKE" && value->find('\\') != std::string::npos) return std::nullopt;
    values.push_back(std::move(*value));
  }
  const auto test = [&](const std::string& column) {
    if (sign == "IN") return column + " IN " + listed(values);
    return fmt::format("{} {} {}", is_reversed ? values[0] : column, sign, is_reversed ? column : values[0]);
  };
  if (order != Order::collated) return test(name(*position));
  const std::string by_bytes = test(name(*position) + R"( COLLATE "C")");
  // The first half lets the server use an index, and holds under any collation if the second does.
  return sign == "=" || sign == "IN" ? '(' + test(name(*position)) + " AND " + by_bytes + ')' : by_bytes;
}

Text Conditions::connective(const Expr& term) const {
  std::vector<std::string> parts;
  for (const sql::ExprPtr& arg : term.args) {
    Text part = translate(*arg);
    if (!part) return std::nullopt;
    parts.push_back(std::move(*part));
  }
  if (term.is_call("NOT")) return "NOT (" + parts[0] + ')';
  return parts.size() == 1 ? parts[0] : fmt::format("({})", fmt::join(parts, ' ' + term.function->name + ' '));
}

Text Conditions::translate(const Expr& term) const {
  constexpr std::array<std::string_view, 8> kSigns{"=", "<>", "<", "<=", ">", ">=", "IN", "LIKE"};
  if (term.is_column()) return order_of(term.column.id) == Order::ours ? Text(name(term.column.id)) : std::nullopt;
  if (term.is_constant()) return std::nullopt;
  const std::string& function = term.function->name;
  Text text;
  if (function == "AND" || function == "OR" || function == "NOT") {
    text = connective(term);
  } else if (std::ranges::count(kSigns, function) > 0) {
    text = comparison(term);
  } else if ((function == "IS NULL" || function == "IS NOT NULL") && term.args[0]->is_column()) {
    // A composite value, or JSON, has other ways of being null.
    const size_t position = term.args[0]->column.id;
    if (order_of(position) != Order::unknown) text = name(position) + ' ' + function;
  }
  return text && text->size() <= kLongestTerm ? text : std::nullopt;
}

bool Conditions::can_be_key(size_t position) const { return order_of(position) != Order::unknown; }

Text Conditions::among(std::span<const size_t> positions, std::span<const Cell> keys, bool as_bytes) const {
  const auto is_converted = [&](size_t position) {
    return as_bytes && columns_[position].type.id() == TypeId::varchar;
  };
  std::vector<std::string> rows;
  std::vector<std::set<std::string>> seen(positions.size());
  std::vector<std::string> values;
  for (; !keys.empty(); keys = keys.subspan(positions.size()), values.clear()) {
    for (size_t i = 0; i < positions.size(); ++i) {
      if (Text value = literal(positions[i], columns_[positions[i]].type, keys[i]))
        values.push_back(is_converted(positions[i]) ? bytes_of(keys[i].text(), sources_[positions[i]])
                                                    : std::move(*value));
    }
    if (values.size() < positions.size()) continue;
    if (positions.size() > 1) rows.push_back(listed(values));
    for (size_t i = 0; i < positions.size(); ++i) seen[i].insert(std::move(values[i]));
  }
  if (seen[0].empty()) return std::nullopt;
  // Trino passes only such lists on to its sources.
  std::vector<std::string> names;
  std::vector<std::string> terms;
  for (size_t i = 0; i < positions.size(); ++i) {
    names.push_back(name(positions[i]));
    if (is_converted(positions[i])) names.back() = fmt::format("pg_catalog.convert_to({}::text, 'UTF8')", names.back());
    if (rows.empty() || kind_ != DatabaseKind::postgresql) terms.push_back(names.back() + " IN " + listed(seen[i]));
  }
  if (!rows.empty()) terms.push_back(fmt::format("{} IN (VALUES {})", listed(names), fmt::join(rows, ", ")));
  return fmt::to_string(fmt::join(terms, " AND "));
}

}  // namespace millrace::database_table
