#include <millrace/engine/base/error.hpp>
#include <millrace/engine/sql/syntax/parser.hpp>
#include <millrace/engine/sql/syntax/units.hpp>

#include <charconv>
#include <set>

namespace millrace::sql::syntax {

namespace {

struct Spelling {
  std::string_view phrase;
  TypeId id;
};

/// A phrase comes before those that it starts with.
constexpr Spelling kSpellings[] = {
    {"BOOLEAN", TypeId::boolean},
    {"BOOL", TypeId::boolean},
    {"TINYINT", TypeId::tinyint},
    {"SMALLINT", TypeId::smallint},
    {"INTEGER", TypeId::integer},
    {"INT", TypeId::integer},
    {"BIGINT", TypeId::bigint},
    {"INT64", TypeId::bigint},
    {"FLOAT", TypeId::float32},
    {"REAL", TypeId::float32},
    {"DOUBLE PRECISION", TypeId::float64},
    {"DOUBLE", TypeId::float64},
    {"FLOAT64", TypeId::float64},
    {"VARCHAR", TypeId::varchar},
    {"CHARACTER VARYING", TypeId::varchar},
    {"CHAR VARYING", TypeId::varchar},
    {"CHARACTER", TypeId::varchar},
    {"CHAR", TypeId::varchar},
    {"STRING", TypeId::varchar},
    {"TEXT", TypeId::varchar},
    {"VARBINARY", TypeId::varbinary},
    {"BINARY VARYING", TypeId::varbinary},
    {"BINARY", TypeId::varbinary},
    {"BYTES", TypeId::varbinary},
    {"BLOB", TypeId::varbinary},
    {"DATE", TypeId::date},
    {"TIME", TypeId::time},
    {"TIMESTAMP", TypeId::timestamp},
    {"TIMESTAMPTZ", TypeId::timestamp},
    {"TIMESTAMP_LTZ", TypeId::timestamp},
    {"DATETIME", TypeId::timestamp},
};

}  // namespace

Type Parser::type() {
  constexpr int kMaxSuffixes = 8;
  const Level level(*this);
  Type result = bare_type();
  for (int count = 0; accept("ARRAY") || accept("[ ]"); ++count) {
    if (count == kMaxSuffixes) fail(here(), "ARRAY follows a type at most 8 times");
    result = Type::array(result);
  }
  return result;
}

Type Parser::bare_type() {
  for (const Spelling& spelling : kSpellings) {
    if (!accept(spelling.phrase)) continue;
    skip_precision();
    if (spelling.id == TypeId::timestamp && !accept("WITH TIME ZONE")) accept("WITH LOCAL TIME ZONE");
    if (spelling.id == TypeId::timestamp || spelling.id == TypeId::time) accept("WITHOUT TIME ZONE");
    return spelling.id;
  }
  if (sees_any({"DECIMAL", "DEC", "NUMERIC"})) return decimal_type();
  if (accept("ROW") || accept("STRUCT")) return row_type();
  if (accept("INTERVAL")) {
    const Names units = interval_units();
    return !units.empty() && find_unit(units[0].text)->counts_months ? TypeId::month_interval : TypeId::interval;
  }
  if (sees_any({"ARRAY", "MAP"})) {
    const bool is_map = take().is("MAP");
    const bool is_round = accept("(");
    if (!is_round) expect("<");
    Type first = type();
    if (is_map) expect(",");
    Type result = is_map ? Type::map(std::move(first), type()) : Type::array(std::move(first));
    accept("NOT NULL");
    expect(is_round ? ")" : ">");
    return result;
  }
  unexpected("a type", {"BOOLEAN", "TINYINT", "SMALLINT", "INTEGER", "BIGINT", "DECIMAL", "FLOAT", "DOUBLE", "VARCHAR",
                        "VARBINARY", "DATE", "TIME", "TIMESTAMP", "ARRAY"});
}

Type Parser::row_type() {
  const bool is_round = accept("(");
  if (!is_round) expect("<");
  Columns fields;
  std::set<std::string> seen;
  do {
    const Name field = any_name("a field's name");
    if (!seen.insert(field.text).second) fail(field.at, "two fields have this name");
    fields.push_back({field.text, type()});
    if (!accept("NOT NULL")) accept("NULL");
  } while (accept(","));
  expect(is_round ? ")" : ">");
  return Type::row(std::move(fields));
}

Type Parser::decimal_type() {
  const size_t at = take().span.begin;
  if (!accept("(")) return type_of(FieldType{millrace::Kind::decimal});
  const int digits = small_number();
  const int scale = accept(",") ? small_number() : 0;
  expect(")");
  try {
    return Type::decimal(digits, scale);
  } catch (const GraphError& error) {
    fail(at, error.what());
  }
}

int Parser::small_number() {
  const std::string& text = peek().text;
  int number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (!sees(Token::Kind::number) || error != std::errc() || end != text.data() + text.size()) {
    unexpected("a whole number");
  }
  take();
  return number;
}

void Parser::skip_precision() {
  if (!accept("(")) return;
  small_number();
  if (accept(",")) small_number();
  expect(")");
}

Names Parser::interval_units() {
  Names units;
  const auto sees_unit = [&] { return sees(Token::Kind::word) && find_unit(peek().text) != nullptr; };
  if (!sees_unit()) return units;
  do {
    if (!sees_unit()) unexpected("a unit, such as SECOND");
    const size_t at = here();
    units.push_back({take().text, at});
    skip_precision();
  } while (units.size() == 1 && accept("TO"));
  const Unit* const first = find_unit(units.front().text);
  const Unit* const last = find_unit(units.back().text);
  if (units.size() == 2 &&
      (last <= first || last > find_unit("SECOND") || last->counts_months != first->counts_months)) {
    fail(units[0].at, "an interval goes from YEAR TO MONTH, or from DAY, HOUR or MINUTE to one of those or SECOND");
  }
  return units;
}

}  // namespace millrace::sql::syntax
