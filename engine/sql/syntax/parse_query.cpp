#include <millrace/engine/sql/syntax/parser.hpp>

namespace millrace::sql::syntax {

using Kind = Query::Kind;

Query& Parser::add_query(Kind kind, size_t at) { return tree_.queries.emplace_back(Query{.kind = kind, .at = at}); }

const Query* Parser::query() {
  const Level level(*this);
  std::vector<NamedQuery> with = with_clause();
  Query* const body = set_operations(false);
  body->with = std::move(with);
  body->order = order_by();
  limits(*body);
  return body;
}

const Query* Parser::query_in_parentheses() {
  expect("(");
  const Query* const inner = query();
  if (!accept(")")) unexpected_after_query("\")\"");
  return inner;
}

void Parser::unexpected_after_query(std::string_view wanted) const {
  unexpected(wanted, {"FROM", "WHERE", "GROUP", "HAVING", "WINDOW", "QUALIFY", "ORDER", "LIMIT", "OFFSET", "UNION",
                      "INTERSECT", "EXCEPT", "JOIN"});
}

std::vector<NamedQuery> Parser::with_clause() {
  std::vector<NamedQuery> with;
  if (!accept("WITH")) return with;
  if (sees("RECURSIVE") && sees_name(1)) fail(here(), "WITH RECURSIVE is not supported");
  do {
    NamedQuery& named = with.emplace_back(NamedQuery{name("a name for the query")});
    if (sees("(")) named.columns = names();
    expect("AS");
    named.query = query_in_parentheses();
  } while (accept(","));
  return with;
}

/// A run of one operator becomes one node.
Query* Parser::set_operations(bool only_intersect) {
  const auto operand = [&] { return only_intersect ? simple_query() : set_operations(true); };
  Query* left = operand();
  while (only_intersect ? sees("INTERSECT") : sees_any({"UNION", "EXCEPT"})) {
    const Kind kind = only_intersect ? Kind::intersect : sees("UNION") ? Kind::unite : Kind::except;
    const size_t at = take().span.begin;
    const bool keeps_duplicates = accept("ALL");
    if (!keeps_duplicates) accept("DISTINCT");
    if (left->kind != kind || left->keeps_duplicates != keeps_duplicates) {
      Query& combined = add_query(kind, at);
      combined.keeps_duplicates = keeps_duplicates;
      combined.operands.push_back(left);
      left = &combined;
    }
    left->operands.push_back(operand());
  }
  return left;
}

Query* Parser::simple_query() {
  if (accept("TABLE")) return all_of(table_or_location());
  Query& simple = add_query(Kind::select, here());
  if (accept("SELECT")) {
    select(simple.select);
  } else if (accept("VALUES")) {
    simple.kind = Kind::values;
    simple.rows = expressions();
  } else if (sees("(")) {
    simple.kind = Kind::nested;
    simple.operands.push_back(query_in_parentheses());
  } else {
    unexpected("a query", {"SELECT", "VALUES"});
  }
  return &simple;
}

Query* Parser::all_of(const Relation* table) {
  Query& all = add_query(Kind::select, table->name.at);
  all.select.items.push_back({.span = {all.at, all.at}, .is_star = true});
  all.select.from = table;
  return &all;
}

void Parser::select(Select& select) {
  if (sees("DISTINCT ON")) fail(here(), "DISTINCT ON is not supported; use QUALIFY ROW_NUMBER() OVER (...) = 1");
  select.is_distinct = accept("DISTINCT");
  if (!select.is_distinct && !sees_any({",", "FROM"}, 1)) accept("ALL");
  do {
    select.items.push_back(select_item());
  } while (accept(","));
  if (accept("FROM")) select.from = from_clause();
  if (accept("WHERE")) select.where = expression();
  if (accept("GROUP")) {
    expect("BY");
    select.groups_by_all = accept("ALL");
    if (!select.groups_by_all) {
      do {
        select.group.push_back(grouping_element());
      } while (accept(","));
    }
  }
  if (accept("HAVING")) select.having = expression();
  if (accept("QUALIFY")) select.qualify = expression();
  if (accept("WINDOW")) {
    do {
      NamedWindow& window = select.windows.emplace_back(NamedWindow{name("a name for the window")});
      expect("AS");
      window.clause = over_clause();
    } while (accept(","));
  }
  if (select.qualify == nullptr && accept("QUALIFY")) select.qualify = expression();
}

SelectItem Parser::select_item() {
  SelectItem item{.span = {here(), here()}};
  item.is_star = accept("*");
  if (!item.is_star) {
    item.value = expression();
    item.is_star = accept(". *");
  }
  item.span.end = end_of_last();
  if (!item.is_star) {
    item.alias = alias();
  } else if (sees("EXCLUDE") || (sees("EXCEPT (") && !sees_query(2))) {
    take();
    item.excluded = sees("(") ? names() : Names{name("a column's name")};
  }
  return item;
}

std::optional<Name> Parser::alias() {
  if (accept("AS")) return sees("FROM") ? name("a name") : any_name("a name");
  return sees_alias() ? std::optional(name("a name")) : std::nullopt;
}

const Term* Parser::grouping_element() {
  const Level level(*this);
  const size_t at = here();
  if (accept("( )")) return operation(at, "ROW", {});
  if (!accept("GROUPING SETS (")) return expression();
  Term* const sets = add_term(Term::Kind::function, at, "GROUPING SETS");
  do {
    sets->args.push_back(grouping_element());
  } while (accept(","));
  expect(")");
  return sets;
}

Order Parser::order_by() {
  Order order;
  if (!accept("ORDER")) return order;
  expect("BY");
  do {
    OrderItem& item = order.emplace_back(OrderItem{expression()});
    item.is_descending = accept("DESC");
    if (!item.is_descending) accept("ASC");
    item.nulls_first = accept("NULLS FIRST") || (!accept("NULLS LAST") && item.is_descending);
  } while (accept(","));
  return order;
}

void Parser::limits(Query& query) {
  for (bool has_limit = false;;) {
    if (query.offset == nullptr && accept("OFFSET")) {
      query.offset = expression();
      if (!accept("ROWS")) accept("ROW");
    } else if (!has_limit && accept("LIMIT")) {
      has_limit = true;
      if (!accept("ALL")) query.limit = expression();
    } else if (!has_limit && (accept("FETCH FIRST") || accept("FETCH NEXT"))) {
      has_limit = true;
      query.limit = sees_any({"ROW", "ROWS"}) ? add_term(Term::Kind::number, here(), "1") : expression();
      if (!accept("ROW")) expect("ROWS");
      expect("ONLY");
    } else {
      return;
    }
  }
}

}  // namespace millrace::sql::syntax
