#pragma once

#include <millrace/engine/base/function_ref.hpp>
#include <millrace/engine/sql/data/cells.hpp>

#include <optional>

namespace millrace::sql {

/// Tells a column of a plan from all others, wherever it moves. Ids differ from run to run, though their order does
/// not, so none may reach a name, a payload or a message.
using ColumnId = uint64_t;

/// A column of a plan. Its name is only for people.
struct Attribute : Column {
  /// With a new id.
  static Attribute make(std::string name, Type type);

  ColumnId id = 0;
};
using Attributes = std::vector<Attribute>;

std::optional<size_t> find(const Attributes& attributes, ColumnId id);
/// It must be there.
size_t position_of(const Attributes& attributes, ColumnId id);
std::vector<size_t> positions_of(const Attributes& attributes, const Attributes& some);

struct Function;
struct Expr;
using ExprPtr = std::shared_ptr<const Expr>;
using Exprs = std::vector<ExprPtr>;

/// A scalar expression whose names and types are settled, and in which every conversion is a call. It never changes.
struct Expr {
  enum class Kind : uint8_t { constant, column, call };

  Kind kind = Kind::constant;
  Type type;
  Constant value;
  Attribute column;
  std::shared_ptr<const Function> function;
  Exprs args;

  bool is_constant() const { return kind == Kind::constant; }
  bool is_column() const { return kind == Kind::column; }
  /// See functions.hpp for the names.
  bool is_call(std::string_view name) const;
};

ExprPtr constant(const Type& type, const Cell& value);
inline ExprPtr null_constant(const Type& type = {}) { return constant(type, Cell::null()); }
inline ExprPtr boolean_constant(bool value) { return constant(TypeId::boolean, Cell::of_integer(value ? 1 : 0)); }
inline ExprPtr bigint_constant(int64_t value) { return constant(TypeId::bigint, Cell::of_integer(value)); }
inline ExprPtr text_constant(std::string_view text) { return constant(TypeId::varchar, Cell::of_text(text)); }
ExprPtr reference(const Attribute& column);

/// Whether they are the same tree.
bool same(const Expr& a, const Expr& b);
bool is_deterministic(const Expr& expr);
void for_each_column(const Expr& expr, FunctionRef<void(const Attribute&)> visit);
/// Whether every column that it mentions is one of these.
bool uses_only(const Expr& expr, const Attributes& attributes);
/// Replaces each subtree, from the top, for which `replace` gives an expression, which must have the same type.
ExprPtr substitute(const ExprPtr& expr, FunctionRef<ExprPtr(const ExprPtr&)> replace);
/// The terms of an AND, at any depth. Null and TRUE have none.
Exprs conjuncts(const ExprPtr& condition);

}  // namespace millrace::sql
