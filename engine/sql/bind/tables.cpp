#include <millrace/engine/sql/bind/binder.hpp>
#include <millrace/engine/sql/expr/functions.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace millrace::sql::bind {

namespace {

Rows scan(const TablePtr& table) {
  Scan operation{table};
  for (const Column& column : table->columns()) {
    Limits::check(column.type);
    operation.wanted.push_back({operation.columns.size()});
    operation.columns.push_back(Attribute::make(column.name, column.type));
  }
  const RelPtr rel = make_rel(std::move(operation));
  return {rel, visible(rel->columns)};
}

Rows called(Rows rows, const std::string& name) {
  for (Visible& column : rows.names) column.table = name;
  return rows;
}

/// Such as "access.log" in double quotes.
bool looks_like_path(std::string_view name) { return name.find_first_of("./") != std::string_view::npos; }

}  // namespace

Rows Binder::table(const syntax::Name& name) {
  std::vector<const WithQuery*> queries;
  for (const WithQuery* with = with_; with != nullptr; with = with->earlier) {
    if (same_but_for_case(with->named->name.text, name.text)) queries.push_back(with);
  }
  if (!queries.empty()) {
    const WithQuery& with =
        *queries[matches(name.text, queries.size(), [&](size_t i) { return &queries[i]->named->name.text; })[0]];
    const WithQuery* const here = std::exchange(with_, with.earlier);
    Rows rows = named_query(*with.named, with.outer);
    with_ = here;
    return called(std::move(rows), name.text);
  }
  std::vector<std::string> names = keys_of(definitions_);
  if (const auto found = find_name(name.text, names, "table"))
    return called(defined(definitions_.at(names[*found])), name.text);
  if (looks_like_path(name.text)) return location(name.text);
  for (const WithQuery* with = with_; with != nullptr; with = with->earlier) names.push_back(with->named->name.text);
  throw GraphError(unknown(name.text, names, "table") + (names.empty() ? "; a file's path goes in single quotes" : ""));
}

Rows Binder::location(const std::string& text) {
  TablePtr& opened = opened_locations_[text];
  if (!opened) opened = open(type_for_location(catalog_, text), {text}, false);
  return scan(opened);
}

Rows Binder::named_query(const syntax::NamedQuery& named, Scope* outer) {
  const Limits::Level use = limits_.enter_definition(&named);
  const RelPtr rel = query(*named.query, outer);
  Rows rows{rel, visible(rel->columns)};
  rename(rows.names, named.columns);
  return rows;
}

Rows Binder::defined(const Definition& definition) {
  if (definition.table) return scan(definition.table);
  const syntax::Statement& statement = *definition.statement;
  if (std::find(open_definitions_.begin(), open_definitions_.end(), &definition) != open_definitions_.end()) {
    throw GraphError("the view " + in_quotes(statement.subject.name.text) + " is defined in terms of itself");
  }
  open_definitions_.push_back(&definition);
  const syntax::Source* const source = std::exchange(source_, &definition.tree->source);
  const WithQuery* const with = std::exchange(with_, nullptr);
  Rows rows = definition.is_view() ? named_query(statement.subject, nullptr)
                                   : at(statement.subject.name.at, [&] { return declared_table(statement); });
  with_ = with;
  source_ = source;
  open_definitions_.pop_back();
  return rows;
}

Rows Binder::declared_table(const syntax::Statement& statement) {
  const Limits::Level use = limits_.enter_definition(&statement);
  TablePtr& opened = opened_tables_[&statement];
  if (!opened) {
    Declaration declaration(catalog_, *source_, statement);
    opened = open(*declaration.type, std::move(declaration.table), false);
  }
  Rows rows = scan(opened);
  const std::vector<syntax::ColumnClause>& columns = statement.table.columns;
  const bool is_inferred = std::all_of(columns.begin(), columns.end(),
                                       [](const syntax::ColumnClause& column) { return column.computed != nullptr; });
  // A computed column sees the stored ones, and the computed ones before it.
  bool computes = false;
  for (size_t i = 0; i < columns.size(); ++i) {
    if (columns[i].computed == nullptr) continue;
    Scope scope{"a computed column", rows.names};
    Visible added{{}, columns[i].name.text, expression(*columns[i].computed, scope)};
    // It replaces an inferred column of its name, as in `ts AS CAST(ts AS TIMESTAMP)`.
    if (is_inferred)
      std::erase_if(rows.names, [&](const Visible& stored) { return same_but_for_case(stored.name, added.name); });
    const size_t position = is_inferred ? rows.names.size() : std::min(i, rows.names.size());
    rows.names.insert(rows.names.begin() + static_cast<ptrdiff_t>(position), std::move(added));
    computes = true;
  }
  if (computes) {
    Projection projection;
    for (Visible& each : rows.names) each.value = reference(projection.add(each.value, each.name));
    rows.rel = projection.apply_alone(rows.rel);
  }
  if (statement.table.watermark != nullptr) rows.rel = make_rel(watermark(statement.table, rows.names), {rows.rel});
  return rows;
}

Watermark Binder::watermark(const syntax::TableClauses& clauses, const Visibles& names) {
  const ExprPtr time =
      at(clauses.time.at, [&] { return names[require_name(clauses.time.text, names_of(names), "column")].value; });
  if (time->type.id() != TypeId::timestamp) {
    fail(clauses.time.at, "a WATERMARK needs a TIMESTAMP column, and this is " + to_string(time->type));
  }
  const syntax::Term& term = *clauses.watermark;
  const bool has_delay = term.is_operation("-") && term.args.size() == 2;
  Scope scope{"a WATERMARK", names};
  if (!same(*expression(has_delay ? *term.args[0] : term, scope), *time)) {
    fail(term.at,
         fmt::format("a watermark is its column less a delay, as in {} - INTERVAL '5' SECOND", clauses.time.text));
  }
  if (!has_delay) return {time->column};
  return at(term.args[1]->at, [&] {
    const Duration delay = duration_of(constant_expression(*term.args[1], "the delay"), "the delay");
    if (delay < Duration(0)) throw GraphError("the delay cannot be negative");
    return Watermark{time->column, delay};
  });
}

TablePtr Binder::open(const TableType& type, TableDefinition definition, bool is_target) {
  definition.follow = settings_.follow;
  definition.is_target = is_target;
  return type.open(definition, builder_);
}

TablePtr Binder::open_target(const syntax::Statement& insert, const Attributes& given) {
  const auto open_for_insert = [&](const TableType& type, TableDefinition definition) {
    const syntax::Names& listed = insert.subject.columns;
    definition.lists_columns = !listed.empty();
    for (size_t i = 0; i < (listed.empty() ? given.size() : listed.size()); ++i) {
      definition.inserted.push_back(
          {listed.empty() ? given[i].name : listed[i].text, i < given.size() ? given[i].type : Type()});
    }
    return open(type, std::move(definition), true);
  };
  const syntax::Relation& target = *insert.target;
  const std::string& name = target.name.text;
  const std::vector<std::string> names = keys_of(definitions_);
  if (target.kind == syntax::Relation::Kind::location || (looks_like_path(name) && !find_name(name, names, "table"))) {
    return open_for_insert(type_for_location(catalog_, name), {name});
  }
  const Definition& definition = definitions_.at(names[require_name(name, names, "table")]);
  if (definition.table) return definition.table;
  if (definition.is_view()) throw GraphError("a view cannot be written to");
  Declaration declaration(catalog_, definition.tree->source, *definition.statement);
  return open_for_insert(*declaration.type, std::move(declaration.table));
}

}  // namespace millrace::sql::bind
