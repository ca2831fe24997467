#include <millrace/engine/sql/expr/functions.hpp>

#include <algorithm>
#include <atomic>

namespace millrace::sql {

Attribute Attribute::make(std::string name, Type type) {
  static std::atomic<ColumnId> last = 0;
  return {{std::move(name), std::move(type)}, ++last};
}

std::optional<size_t> find(const Attributes& attributes, ColumnId id) {
  for (size_t i = 0; i < attributes.size(); ++i) {
    if (attributes[i].id == id) return i;
  }
  return std::nullopt;
}

size_t position_of(const Attributes& attributes, ColumnId id) {
  if (const auto position = find(attributes, id)) return *position;
  throw Error("internal error: a SQL plan uses a column that its input lacks");
}

std::vector<size_t> positions_of(const Attributes& attributes, const Attributes& some) {
  std::vector<size_t> positions;
  positions.reserve(some.size());
  for (const Attribute& attribute : some) positions.push_back(position_of(attributes, attribute.id));
  return positions;
}

bool Expr::is_call(std::string_view name) const { return kind == Kind::call && function->name == name; }

ExprPtr constant(const Type& type, const Cell& value) {
  return std::make_shared<const Expr>(Expr{.type = type, .value = {type, value}});
}

ExprPtr reference(const Attribute& column) {
  return std::make_shared<const Expr>(Expr{.kind = Expr::Kind::column, .type = column.type, .column = column});
}

bool same(const Expr& a, const Expr& b) {
  if (&a == &b) return true;
  if (a.kind != b.kind || a.type != b.type) return false;
  if (a.is_column()) return a.column.id == b.column.id;
  if (a.is_constant()) {
    // The two zeros compare equal, and are not the same.
    return a.type.is_real() && a.value.cell().low != b.value.cell().low
               ? false
               : compare(a.type, a.value.cell(), b.value.cell()) == 0;
  }
  return a.function->name == b.function->name &&
         std::equal(a.args.begin(), a.args.end(), b.args.begin(), b.args.end(),
                    [](const ExprPtr& x, const ExprPtr& y) { return same(*x, *y); });
}

bool is_deterministic(const Expr& expr) {
  return expr.kind != Expr::Kind::call ||
         (expr.function->is_deterministic &&
          std::all_of(expr.args.begin(), expr.args.end(), [](const ExprPtr& arg) { return is_deterministic(*arg); }));
}

void for_each_column(const Expr& expr, FunctionRef<void(const Attribute&)> visit) {
  if (expr.is_column()) visit(expr.column);
  for (const ExprPtr& arg : expr.args) for_each_column(*arg, visit);
}

bool uses_only(const Expr& expr, const Attributes& attributes) {
  bool all = true;
  for_each_column(expr, [&](const Attribute& column) { all = all && find(attributes, column.id).has_value(); });
  return all;
}

ExprPtr substitute(const ExprPtr& expr, FunctionRef<ExprPtr(const ExprPtr&)> replace) {
  if (ExprPtr replacement = replace(expr)) return replacement;
  Exprs args;
  args.reserve(expr->args.size());
  for (const ExprPtr& arg : expr->args) args.push_back(substitute(arg, replace));
  if (args == expr->args) return expr;
  return std::make_shared<const Expr>(
      Expr{.kind = Expr::Kind::call, .type = expr->type, .function = expr->function, .args = std::move(args)});
}

Exprs conjuncts(const ExprPtr& condition) {
  if (!condition || (condition->is_constant() && condition->value.cell().is_true())) return {};
  if (!condition->is_call("AND")) return {condition};
  Exprs terms;
  for (const ExprPtr& arg : condition->args) {
    const Exprs inner = conjuncts(arg);
    terms.insert(terms.end(), inner.begin(), inner.end());
  }
  return terms;
}

}  // namespace millrace::sql
