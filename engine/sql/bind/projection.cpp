#include <millrace/engine/sql/bind/projection.hpp>
#include <millrace/engine/sql/expr/functions.hpp>

#include <algorithm>

namespace millrace::sql::bind {

Attribute Projection::column_for(const ExprPtr& value, const Attributes& input) {
  constexpr size_t kLongestName = 200;
  if (value->is_column() && find(input, value->column.id)) return value->column;
  for (size_t i = 0; i < added_.values.size(); ++i) {
    if (same(*added_.values[i], *value) && is_deterministic(*value)) return added_.columns[i];
  }
  std::string name = to_string(*value);
  return add(value, name.size() > kLongestName ? "expression" : std::move(name));
}

Attribute Projection::add(const ExprPtr& value, std::string name) {
  added_.values.push_back(value);
  return added_.columns.emplace_back(Attribute::make(std::move(name), value->type));
}

RelPtr Projection::apply(RelPtr input) const {
  if (added_.columns.empty()) return input;
  Project project{input->columns, references(input->columns)};
  project.columns.insert(project.columns.end(), added_.columns.begin(), added_.columns.end());
  project.values.insert(project.values.end(), added_.values.begin(), added_.values.end());
  return make_rel(std::move(project), {std::move(input)});
}

SortKeys sort_keys(const SortValues& order, const Attributes& input, Projection& projection) {
  SortKeys keys;
  for (const SortValue& key : order) {
    keys.push_back({projection.column_for(key.value, input), key.is_descending, key.nulls_first});
  }
  return keys;
}

RelPtr sorted(RelPtr input, const SortValues& order, std::optional<uint64_t> limit, uint64_t offset) {
  if (order.empty() && !limit && offset == 0) return input;
  Projection projection;
  SortKeys keys = sort_keys(order, input->columns, projection);
  return make_rel(Sort{std::move(keys), limit, offset}, {projection.apply(std::move(input))});
}

bool same(const Exprs& a, const Exprs& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                    [](const ExprPtr& x, const ExprPtr& y) { return x && y ? same(*x, *y) : x == y; });
}

bool mentions_any(const Expr& expr, const Attributes& columns) {
  bool found = false;
  for_each_column(expr, [&](const Attribute& column) { found = found || find(columns, column.id).has_value(); });
  return found;
}

Exprs references(const Attributes& columns) {
  Exprs values;
  values.reserve(columns.size());
  for (const Attribute& column : columns) values.push_back(reference(column));
  return values;
}

Exprs outputs_of(const Rel& rel) {
  Exprs values = references(rel.columns);
  if (const auto* const project = rel.as<Project>()) {
    for (size_t i = 0; i < values.size(); ++i) {
      if (project->values[i]->is_constant()) values[i] = project->values[i];
    }
  }
  return values;
}

Attributes renewed(const Attributes& columns) {
  Attributes fresh;
  fresh.reserve(columns.size());
  for (const Attribute& column : columns) fresh.push_back(Attribute::make(column.name, column.type));
  return fresh;
}

}  // namespace millrace::sql::bind
