#include <millrace/engine/sql/bind/binder.hpp>
#include <millrace/engine/sql/expr/functions.hpp>

#include <fmt/core.h>

namespace millrace::sql::bind {

using Kind = syntax::Relation::Kind;

Rows Binder::relation(const syntax::Relation& relation, Scope* outer) {
  return at(relation.name.at, [&] {
    Rows rows = bare_relation(relation, outer);
    rows.rel = limits_.check(std::move(rows.rel));
    apply_alias(relation, rows.names);
    return rows;
  });
}

Rows Binder::bare_relation(const syntax::Relation& relation, Scope* outer) {
  switch (relation.kind) {
    case Kind::table:
      return table(relation.name);
    case Kind::location:
      return location(relation.name.text);
    case Kind::query: {
      const RelPtr rel = query(*relation.query, outer);
      return {rel, visible(rel->columns)};
    }
    case Kind::unnest: {
      Scope scope{"UNNEST", {}, outer};
      return unnest(relation, one_row(), scope, false);
    }
    case Kind::windows:
      return windows(relation, outer);
    default: {
      const Limits::Level level = limits_.enter_query();
      Rows rows = this->relation(*relation.input, outer);
      for (const syntax::JoinClause& clause : relation.joins) {
        at(clause.at, [&] {
          rows = join(std::move(rows), clause, outer);
          rows.rel = limits_.check(std::move(rows.rel));
        });
      }
      return rows;
    }
  }
}

/// Names only the new columns.
Rows Binder::unnest(const syntax::Relation& relation, RelPtr input, Scope& scope, bool is_outer) {
  Attachments attachments;
  scope.attachments = &attachments;
  Unnest operation{.collection = expression(*relation.args[0], scope), .is_outer = is_outer};
  scope.attachments = nullptr;
  const Type& type = operation.collection->type;
  if (type.id() != TypeId::array && type.id() != TypeId::map) {
    fail(relation.args[0]->at, "UNNEST needs an ARRAY or a MAP, and this is " + to_string(type));
  }
  const bool has_fields = type.id() == TypeId::array && type.item_type(0).id() == TypeId::row;
  const bool spreads = has_fields && type.item_type(0).parts().size() > 1;
  for (const Column& part : spreads ? type.item_type(0).parts() : type.parts()) {
    operation.columns.push_back(Attribute::make(part.name, part.type));
  }
  Visibles names = visible(operation.columns);
  if (has_fields && type.item_type(0).parts().size() == 1) names[0] = field_at(names[0].value, 0);
  if (!has_fields && type.id() == TypeId::array && relation.alias) names[0].name = relation.alias->text;
  if (relation.has_ordinality) {
    operation.ordinality = Attribute::make("ordinality", TypeId::bigint);
    names.push_back(visible({*operation.ordinality})[0]);
  }
  return {make_rel(std::move(operation), {attach(std::move(input), attachments)}), std::move(names)};
}

Rows Binder::windows(const syntax::Relation& relation, Scope* outer) {
  const Limits::Level level = limits_.enter_query();
  Rows rows = this->relation(*relation.input, outer);
  Scope scope{"DESCRIPTOR", rows.names};
  const auto described = [&](const syntax::Name& name) {
    return expression({.kind = syntax::Term::Kind::column, .at = name.at, .path = {name}}, scope);
  };
  WindowCall written{relation.name.text, {described(relation.time)}};
  for (const syntax::Term* arg : relation.args)
    written.args.push_back(constant_expression(*arg, "a window's interval"));
  Projection projection;
  Windows operation{written.spec(rows.rel->columns, projection)};
  for (const syntax::Name& name : relation.keys) {
    Attribute key = projection.column_for(described(name), rows.rel->columns);
    if (!find(operation.session_keys, key.id)) operation.session_keys.push_back(std::move(key));
  }

  Visibles added = visible({operation.window.start, operation.window.end});
  added.push_back({{}, "window_time", last_instant(operation.window.end), Visible::Reach::by_name});
  const std::string table_name = rows.names.empty() ? std::string() : rows.names[0].table;
  for (Visible& each : added) {
    // Windows of windows replace the earlier columns.
    std::erase_if(rows.names, [&](const Visible& earlier) { return same_but_for_case(earlier.name, each.name); });
    each.table = table_name;
    rows.names.push_back(std::move(each));
  }
  return {make_rel(std::move(operation), {projection.apply(rows.rel)}), std::move(rows.names)};
}

void Binder::rename(Visibles& names, const syntax::Names& aliases) const {
  size_t used = 0;
  for (Visible& each : names) {
    if (each.reach == Visible::Reach::all && used < aliases.size()) each.name = aliases[used++].text;
  }
  if (used < aliases.size())
    fail(aliases[used].at,
         fmt::format("there are {} names for {} column{}", aliases.size(), used, used == 1 ? "" : "s"));
}

void Binder::apply_alias(const syntax::Relation& relation, Visibles& names) const {
  if (!relation.alias) return;
  std::erase_if(names, [](const Visible& each) { return each.reach == Visible::Reach::by_table; });
  for (Visible& each : names) each.table = relation.alias->text;
  rename(names, relation.column_aliases);
}

}  // namespace millrace::sql::bind
