#include <millrace/engine/sql/bind/binder.hpp>
#include <millrace/engine/sql/expr/functions.hpp>

#include <algorithm>

namespace millrace::sql::bind {

namespace {

using syntax::Term;

/// `expr` with each part that is an item replaced by that item's column.
ExprPtr over_items(const ExprPtr& expr, const Items& items, const Attributes& columns) {
  return substitute(expr, [&](const ExprPtr& part) -> ExprPtr {
    if (part->is_constant()) return part;
    for (size_t i = 0; i < items.size(); ++i) {
      if (same(*items[i].value, *part)) return reference(columns[i]);
    }
    return nullptr;
  });
}

}  // namespace

RelPtr Binder::select(const syntax::Query& query, Scope* outer) {
  const syntax::Select& clauses = query.select;
  const Rows from = clauses.from == nullptr ? Rows{one_row()} : relation(*clauses.from, outer);
  Attachments for_items;
  Analytics analytics{clauses.windows};
  Scope scope{"SELECT", from.names, outer, &for_items, nullptr, &analytics};
  Items items = select_items(clauses, scope);

  Attachments for_where;
  Scope where{"WHERE", from.names, outer, &for_where, nullptr, nullptr, &items};
  const ExprPtr kept_rows = condition(clauses.where, where);
  RelPtr rel = filter(attach(from.rel, for_where), kept_rows);

  std::optional<Groups> groups;
  if (is_grouped(query)) {
    scope.groups = &groups.emplace(from.rel->columns);
    group_by(clauses, items, scope);
  }
  for (Item& item : items) bind_item(item, scope);

  Attachments for_having;
  Scope having{"HAVING", from.names, outer, &for_having, scope.groups, nullptr, &items};
  const ExprPtr kept_groups = condition(clauses.having, having);
  if (kept_groups && mentions_any(*kept_groups, analytics.results)) {
    fail(clauses.having->at, "a window function cannot be used in HAVING; use QUALIFY");
  }
  scope.aliases = &items;
  scope.clause = "QUALIFY";
  const ExprPtr qualified = condition(clauses.qualify, scope);
  scope.clause = "ORDER BY";
  SortValues order = order_by(query.order, items, scope);

  if (groups) rel = groups->grouping.apply(attach(std::move(rel), groups->before));
  // The items' subqueries do not run for the groups that HAVING drops, unless it may need them.
  if (having.used_alias) rel = attach(std::move(rel), for_items);
  rel = filter(attach(std::move(rel), for_having), kept_groups);
  if (!having.used_alias) rel = attach(std::move(rel), for_items);
  return project(filter(apply_analytics(std::move(rel), analytics), qualified), query, items, std::move(order));
}

Items Binder::select_items(const syntax::Select& select, Scope& scope) {
  Items items;
  for (const syntax::SelectItem& item : select.items) {
    if (item.is_star) {
      at(item.span.begin, [&] { expand_star(item, scope, items); });
    } else if (item.alias) {
      items.push_back({item.alias->text, item.span.begin, item.value, nullptr, true});
    } else {
      const bool is_field = item.value->kind == Term::Kind::field;
      items.push_back(
          {is_field ? item.value->text : std::string(source_->text(item.span)), item.span.begin, item.value});
    }
    Limits::check_width(items.size());
  }
  if (items.empty()) throw GraphError("this SELECT has no columns");
  return items;
}

void Binder::expand_star(const syntax::SelectItem& star, Scope& scope, Items& items) {
  Items all;
  const auto add = [&](const Visible& each) { all.push_back({each.name, star.span.begin, nullptr, each.value}); };
  if (star.value == nullptr) {
    if (scope.names.empty()) throw GraphError("* needs a FROM that has columns");
    for (const Visible& each : scope.names) {
      if (each.reach == Visible::Reach::all) add(each);
    }
  } else if (star.value->path.size() == 1 && star.value->kind == Term::Kind::column) {
    for (const Visible* each : columns_of_table(scope.names, star.value->path[0].text)) {
      if (each->reach != Visible::Reach::by_name) add(*each);
    }
  }
  if (star.value != nullptr && all.empty()) {
    Scope inside{"what stands before .*", scope.names, scope.outer};
    const ExprPtr row = expression(*star.value, inside);
    if (row->type.id() != TypeId::row)
      throw GraphError(".* needs a table or a ROW, and this is " + to_string(row->type));
    for (size_t i = 0; i < row->type.parts().size(); ++i) add(field_at(row, i));
  }
  for (const syntax::Name& name : star.excluded) {
    const auto found = matches(name.text, all.size(), [&](size_t i) { return &all[i].name; });
    if (found.empty()) fail(name.at, unknown(name.text, names_of(all), "column"));
    for (size_t i = found.size(); i-- > 0;) all.erase(all.begin() + static_cast<ptrdiff_t>(found[i]));
  }
  items.insert(items.end(), all.begin(), all.end());
}

void Binder::bind_item(Item& item, Scope& scope) {
  if (item.term == nullptr) {
    item.value = use(item.value, item.at, scope, scope);
  } else if (item.term->kind == Term::Kind::column) {
    Visible named = at(item.at, [&] { return column(*item.term, scope); });
    item.value = std::move(named.value);
    if (!item.has_alias) item.name = std::move(named.name);
  } else if (!item.key) {
    item.value = expression(*item.term, scope);
  }
  item.value = item.key ? scope.groups->grouping.key(*item.key) : settle(item.value, scope);
}

RelPtr Binder::project(RelPtr rel, const syntax::Query& query, const Items& items, SortValues order) {
  Projection projection;
  Attributes columns;
  columns.reserve(items.size());
  for (const Item& item : items) columns.push_back(projection.add(item.value, item.name));
  for (size_t i = 0; i < order.size(); ++i) {
    ExprPtr& key = order[i].value;
    const auto item = std::find_if(items.begin(), items.end(), [&](const Item& each) {
      return each.value == key || (same(*each.value, *key) && is_deterministic(*key));
    });
    if (item != items.end()) {
      key = reference(columns[item - items.begin()]);
    } else if (query.select.is_distinct) {
      key = over_items(key, items, columns);
      if (mentions_any(*key, rel->columns))
        fail(query.order[i].value->at, "with DISTINCT, ORDER BY can use only what is selected");
    } else {
      key = reference(projection.column_for(key, {}));
    }
  }
  rel = projection.apply_alone(std::move(rel));
  return pick(sort_and_limit(query.select.is_distinct ? distinct(rel) : rel, order, query), columns);
}

}  // namespace millrace::sql::bind
