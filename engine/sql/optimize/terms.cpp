#include <millrace/engine/sql/optimize/terms.hpp>

#include <algorithm>

namespace millrace::sql {

namespace {

bool is_null_with(const Expr& expr, const ColumnSet& nulls) {
  if (expr.is_column()) return nulls.contains(expr.column.id);
  if (expr.is_constant()) return expr.value.cell().is_null();
  if (expr.is_call("IN")) return is_null_with(*expr.args[0], nulls);
  return expr.function->is_strict &&
         std::ranges::any_of(expr.args, [&](const ExprPtr& arg) { return is_null_with(*arg, nulls); });
}

/// Equal for expressions that are the same.
size_t hash_of(const Expr& expr) {
  if (expr.is_column()) return expr.column.id;
  if (expr.is_constant()) {
    const Cell& cell = expr.value.cell();
    if (cell.is_null() || expr.type.storage() == Storage::items) return 0;
    return expr.type.storage() == Storage::text ? std::hash<std::string_view>()(cell.text()) : cell.low;
  }
  size_t hash = std::hash<std::string>()(expr.function->name);
  for (const ExprPtr& arg : expr.args) hash = (hash * 1000003) + hash_of(*arg);
  return hash;
}

}  // namespace

ColumnSet ids_of(const Attributes& columns) {
  ColumnSet ids(columns.size());
  for (const Attribute& column : columns) ids.insert(column.id);
  return ids;
}

bool is_within(const Expr& expr, const ColumnSet& columns) {
  if (expr.is_column()) return columns.contains(expr.column.id);
  return std::ranges::all_of(expr.args, [&](const ExprPtr& arg) { return is_within(*arg, columns); });
}

bool mentions(const Expr& expr, const ColumnSet& columns) {
  if (expr.is_column()) return columns.contains(expr.column.id);
  return std::ranges::any_of(expr.args, [&](const ExprPtr& arg) { return mentions(*arg, columns); });
}

ExprPtr replace_columns(const ExprPtr& expr, const Replacements& replacements) {
  return substitute(expr, [&](const ExprPtr& part) -> ExprPtr {
    const auto found = part->is_column() ? replacements.find(part->column.id) : replacements.end();
    return found == replacements.end() ? nullptr : found->second;
  });
}

size_t size_of(const Expr& expr) {
  size_t size = 1;
  for (const ExprPtr& arg : expr.args) size += size_of(*arg);
  return size;
}

bool can_fail(const Expr& expr) {
  return expr.kind == Expr::Kind::call &&
         (expr.function->can_fail || std::ranges::any_of(expr.args, [](const ExprPtr& arg) { return can_fail(*arg); }));
}

const Attribute* root_of_path(const Expr& expr) {
  if (expr.is_call("FIELD")) return root_of_path(*expr.args[0]);
  return expr.is_column() ? &expr.column : nullptr;
}

size_t field_position(const Expr& field) { return static_cast<size_t>(field.args[1]->value.cell().integer()); }

bool is_equality(const Expr& term) { return term.is_call("=") || term.is_call("IS NOT DISTINCT FROM"); }

bool rejects_nulls(const Expr& term, const ColumnSet& columns) {
  const auto rejects = [&](const ExprPtr& arg) { return rejects_nulls(*arg, columns); };
  if (term.is_call("AND") || term.is_call("IS TRUE")) return std::ranges::any_of(term.args, rejects);
  if (term.is_call("OR")) return std::ranges::all_of(term.args, rejects);
  return is_null_with(term.is_call("IS NOT NULL") || term.is_call("IS FALSE") ? *term.args[0] : term, columns);
}

Exprs distinct_terms(const Exprs& terms) {
  Exprs distinct;
  std::unordered_map<size_t, Exprs> seen;
  for (const ExprPtr& term : terms) {
    Exprs& alike = seen[hash_of(*term)];
    if (std::ranges::any_of(alike, [&](const ExprPtr& other) { return same(*term, *other); })) continue;
    if (is_deterministic(*term)) alike.push_back(term);
    distinct.push_back(term);
  }
  return distinct;
}

void append(Exprs& terms, const Exprs& more) { terms.insert(terms.end(), more.begin(), more.end()); }

Exprs take_terms(Exprs& terms, FunctionRef<bool(const ExprPtr&)> wanted) {
  Exprs taken;
  Exprs left;
  for (const ExprPtr& term : terms) (wanted(term) ? taken : left).push_back(term);
  terms = std::move(left);
  return taken;
}

EqualColumns::EqualColumns(const Exprs& terms) {
  const auto index_of = [&](const Attribute& column) {
    const auto [entry, is_new] = set_index_.try_emplace(column.id, sets_.size());
    if (is_new) sets_.push_back({column});
    return entry->second;
  };
  for (const ExprPtr& term : terms) {
    if (!term->is_call("=") || !term->args[0]->is_column() || !term->args[1]->is_column()) continue;
    size_t into = index_of(term->args[0]->column);
    size_t from = index_of(term->args[1]->column);
    if (into == from) continue;
    if (sets_[into].size() < sets_[from].size()) std::swap(into, from);
    for (const Attribute& column : std::exchange(sets_[from], {})) {
      set_index_[column.id] = into;
      sets_[into].push_back(column);
    }
  }
}

const Attributes* EqualColumns::set_of(ColumnId id) const {
  const auto found = set_index_.find(id);
  return found == set_index_.end() ? nullptr : &sets_[found->second];
}

}  // namespace millrace::sql
