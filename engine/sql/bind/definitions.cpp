#include <millrace/engine/sql/bind/definitions.hpp>
#include <millrace/engine/sql/bind/limits.hpp>
#include <millrace/engine/sql/bind/names.hpp>

#include <algorithm>
#include <set>

namespace millrace::sql::bind {

const TableType& type_for_location(const Catalog& catalog, std::string_view location) {
  // Java's programs put this before a database's URL.
  constexpr std::string_view kJdbc = "jdbc:";
  if (location.starts_with(kJdbc)) location.remove_prefix(kJdbc.size());
  const TableType* best = nullptr;
  for (const TableType& type : catalog.table_types) {
    if (!type.prefix || !location.starts_with(*type.prefix)) continue;
    if (best == nullptr || type.prefix->size() > best->prefix->size()) best = &type;
  }
  if (best == nullptr) throw GraphError("no table type is registered for this location");
  return *best;
}

Declaration::Declaration(const Catalog& catalog, const syntax::Source& source, const syntax::Statement& statement)
    : table{statement.table.location, statement.table.properties} {
  const syntax::TableClauses& clauses = statement.table;
  type = located(source, clauses.type ? clauses.type->at : statement.at, [&] {
    if (clauses.type)
      return &catalog.table_types[require_name(clauses.type->text, names_of(catalog.table_types), "table type")];
    if (clauses.location.empty()) throw GraphError("a table needs a TYPE or a LOCATION");
    return &type_for_location(catalog, clauses.location);
  });
  std::set<std::string_view> seen;
  for (const syntax::ColumnClause& column : clauses.columns) {
    located(source, column.name.at, [&] {
      if (!seen.insert(column.name.text).second) throw GraphError("two columns have this name");
      Limits::check_width(seen.size());
      Limits::check(column.type);
    });
    if (column.computed != nullptr) continue;
    if (column.is_required) table.not_null.push_back(table.columns.size());
    table.columns.push_back({column.name.text, column.type});
  }
  const std::vector<std::string> stored = names_of(table.columns);
  for (const syntax::Name& key : clauses.primary_key) {
    if (stored.empty()) source.fail(key.at, "a PRIMARY KEY needs the table's columns to be listed");
    const size_t position = located(source, key.at, [&] { return require_name(key.text, stored, "stored column"); });
    if (std::count(table.primary_key.begin(), table.primary_key.end(), position) > 0) {
      source.fail(key.at, "this column is listed twice");
    }
    table.primary_key.push_back(position);
    if (std::count(table.not_null.begin(), table.not_null.end(), position) == 0) table.not_null.push_back(position);
  }
}

}  // namespace millrace::sql::bind
