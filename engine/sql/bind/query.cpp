#include <millrace/engine/sql/bind/binder.hpp>
#include <millrace/engine/sql/bind/literals.hpp>
#include <millrace/engine/sql/bind/set_operations.hpp>
#include <millrace/engine/sql/expr/functions.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

namespace millrace::sql::bind {

namespace {

using Kind = syntax::Query::Kind;
using syntax::Term;

/// Finds the type in which the values of a column meet. Text literals convert to whatever the others are.
class ColumnType {
 public:
  void add(const Expr& value, size_t column) {
    if (value.is_constant() && value.type.id() == TypeId::varchar) {
      has_text_ = true;
      return;
    }
    const auto common = common_type(type_, value.type);
    if (!common) {
      throw GraphError(
          fmt::format("column {} is {} here, and {} before", column + 1, to_string(value.type), to_string(type_)));
    }
    type_ = *common;
  }
  Type type() const { return has_text_ && type_.id() == TypeId::null ? TypeId::varchar : type_; }

 private:
  Type type_;
  bool has_text_ = false;
};

void add_row(const Exprs& row, std::vector<ColumnType>& types) {
  Limits::check_width(row.size());
  if (types.empty()) types.resize(row.size());
  if (row.size() != types.size()) {
    throw GraphError(fmt::format("this has {} column{}, and the first has {}", row.size(), row.size() == 1 ? "" : "s",
                                 types.size()));
  }
  for (size_t i = 0; i < row.size(); ++i) types[i].add(*row[i], i);
}

RelPtr converted(const RelPtr& rel, const std::vector<ColumnType>& types) {
  const Exprs values = outputs_of(*rel);
  Projection projection;
  bool differs = false;
  for (size_t i = 0; i < types.size(); ++i) {
    differs = differs || values[i]->type != types[i].type();
    projection.add(coerce(values[i], types[i].type()), rel->columns[i].name);
  }
  return differs ? projection.apply_alone(rel) : rel;
}

}  // namespace

RelPtr Binder::query(const syntax::Query& query, Scope* outer) {
  return at(query.at, [&] {
    const Limits::Level level = limits_.enter_query();
    const WithQuery* const around = with_;
    std::vector<WithQuery> own;
    own.reserve(query.with.size());
    std::set<std::string_view> seen;
    for (const syntax::NamedQuery& named : query.with) {
      if (!seen.insert(named.name.text).second) fail(named.name.at, "two queries of this WITH have this name");
      with_ = &own.emplace_back(WithQuery{&named, outer, with_});
    }
    RelPtr rel =
        query.kind == Kind::select ? select(query, outer) : order_result(query_body(query, outer), query, outer);
    with_ = around;
    return limits_.check(std::move(rel));
  });
}

RelPtr Binder::query_body(const syntax::Query& query, Scope* outer) {
  if (query.kind == Kind::nested) return this->query(*query.operands[0], outer);
  return query.kind == Kind::values ? values(query, outer) : set_operation(query, outer);
}

RelPtr Binder::values(const syntax::Query& query, Scope* outer) {
  Values table;
  std::vector<ColumnType> types;
  std::vector<Attachments> attachments(query.rows.size());
  for (const Term* const& written : query.rows) {
    Scope scope{"VALUES", {}, outer, &attachments[table.rows.size()]};
    const Exprs& row = table.rows.emplace_back(
        expressions(written->is_operation("ROW") ? std::span(written->args) : std::span(&written, 1), scope));
    at(written->at, [&] { add_row(row, types); });
  }
  for (size_t i = 0; i < types.size(); ++i)
    table.columns.push_back(Attribute::make(fmt::format("column{}", i + 1), types[i].type()));
  bool has_columns = false;
  for (size_t row = 0; row < table.rows.size(); ++row) {
    for (size_t i = 0; i < types.size(); ++i) {
      ExprPtr& value = table.rows[row][i];
      value = at(query.rows[row]->at, [&] { return coerce(value, types[i].type()); });
      has_columns = has_columns || !uses_only(*value, {});
    }
  }
  if (!has_columns) return make_rel(std::move(table));
  std::vector<RelPtr> selects;
  selects.reserve(table.rows.size());
  for (size_t row = 0; row < table.rows.size(); ++row) {
    selects.push_back(limits_.check(
        make_rel(Project{renewed(table.columns), table.rows[row]}, {attach(one_row(), attachments[row])})));
  }
  return union_all(std::move(selects));
}

RelPtr Binder::set_operation(const syntax::Query& query, Scope* outer) {
  std::vector<RelPtr> inputs;
  std::vector<ColumnType> types;
  for (const syntax::Query* operand : query.operands) {
    inputs.push_back(this->query(*operand, outer));
    at(operand->at, [&] { add_row(outputs_of(*inputs.back()), types); });
  }
  for (size_t i = 0; i < inputs.size(); ++i)
    inputs[i] = at(query.operands[i]->at, [&] { return converted(inputs[i], types); });
  if (query.kind == Kind::unite) {
    RelPtr all = union_all(std::move(inputs));
    return query.keeps_duplicates ? all : distinct(all);
  }
  RelPtr result = inputs[0];
  inputs.erase(inputs.begin());
  if (query.kind == Kind::except) return except(result, union_all(std::move(inputs)), query.keeps_duplicates);
  for (const RelPtr& input : inputs) result = limits_.check(intersect(result, input, query.keeps_duplicates));
  return result;
}

RelPtr Binder::order_result(const RelPtr& rel, const syntax::Query& query, Scope* outer) {
  const Visibles names = visible(rel->columns);
  Items items;
  items.reserve(names.size());
  for (const Visible& each : names) items.push_back({.name = each.name, .value = each.value});
  Attachments attachments;
  Scope scope{"the ORDER BY of this query", names, outer, &attachments};
  const SortValues order = order_by(query.order, items, scope);
  return pick(sort_and_limit(attach(rel, attachments), order, query), rel->columns);
}

SortValues Binder::order_by(const syntax::Order& order, const Items& items, Scope& scope) {
  Limits::check_width(order.size());
  SortValues values;
  values.reserve(order.size());
  for (const syntax::OrderItem& key : order) {
    const auto item = find_item(*key.value, items);
    values.push_back(item ? SortValue{items[*item].value, key.is_descending, key.nulls_first}
                          : sort_values({key}, scope)[0]);
  }
  return values;
}

std::optional<size_t> Binder::find_item(const Term& term, const Items& items) const {
  if (term.kind == Term::Kind::string)
    fail(term.at, "this is constant text; a column's name goes in double quotes, or none");
  if (term.kind == Term::Kind::number) {
    const ExprPtr number = at(term.at, [&] { return literal(term); });
    const int64_t position = number->type.is_integer() ? number->value.cell().integer() : 0;
    if (position < 1 || std::cmp_greater(position, items.size())) {
      fail(term.at, fmt::format("a column's number is from 1 to {} here", items.size()));
    }
    return position - 1;
  }
  if (term.kind != Term::Kind::column || term.path.size() > 1) return std::nullopt;
  const auto found = matches(term.path[0].text, items.size(), [&](size_t i) { return &items[i].name; });
  for (const size_t other : found) {
    const ExprPtr& a = items[found[0]].value;
    const ExprPtr& b = items[other].value;
    if (other != found[0] && !(a && b && same(*a, *b))) {
      fail(term.at, in_quotes(term.path[0].text) + " is ambiguous: the query gives two columns that name");
    }
  }
  return found.empty() ? std::nullopt : std::optional(found[0]);
}

RelPtr Binder::sort_and_limit(RelPtr rel, const SortValues& order, const syntax::Query& query) {
  const auto count = [&](const Term* term, std::string_view what) -> std::optional<uint64_t> {
    if (term == nullptr) return std::nullopt;
    ExprPtr value = constant_expression(*term, what);
    if (value->type.id() == TypeId::varchar) value = fold(cast(value, TypeId::bigint), what);
    if (value->value.cell().is_null()) return std::nullopt;
    if (!value->type.is_integer() || value->value.cell().integer() < 0) {
      fail(term->at, fmt::format("{} must be a whole number, 0 or more", what));
    }
    return value->value.cell().integer();
  };
  const auto limit = count(query.limit, "LIMIT");
  return sorted(std::move(rel), order, limit, count(query.offset, "OFFSET").value_or(0));
}

}  // namespace millrace::sql::bind
