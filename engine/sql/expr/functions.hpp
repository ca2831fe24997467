#pragma once

#include <millrace/engine/runtime/batch.hpp>
#include <millrace/engine/sql/expr/expr.hpp>

#include <functional>

// Scalar functions and operators. Syntax becomes a call, under these names:
//
//   AND, OR (any number of terms), NOT, =, <>, <, <=, >, >=, IS DISTINCT FROM, IS NOT DISTINCT FROM
//   IS NULL, IS NOT NULL, IS TRUE, IS NOT TRUE, IS FALSE, IS NOT FALSE
//   + and - (one argument or two), *, /, MOD, ||
//   CASE(when, then, ..., else), IN(value, candidates...), LIKE, ILIKE and SIMILAR TO (text, pattern[, escape])
//   ARRAY(items...), MAP(key, value, ...), ROW(fields...), ITEM(array or map, subscript), FIELD(row, BIGINT position)
//   POSITION(needle, text[, from]), SUBSTRING(text, from[, for]), OVERLAY(text, placing, from[, for])
//   TRIM, LTRIM and RTRIM (text[, characters]), AT TIME ZONE(timestamp, zone)
//   EXTRACT, TIMESTAMPADD and TIMESTAMPDIFF (unit, ...), FLOOR and CEIL (time, unit): the unit is text, such as 'HOUR'
//   JSON_VALUE and JSON_QUERY (text, path), IS JSON(text); CURRENT_TIMESTAMP and the like, without arguments
//   CAST and TRY_CAST (value), whose target is the call's type
//
// BETWEEN, a CASE with an operand, NOT IN and NOT LIKE are written with those.

namespace millrace::sql {

/// One call in an expression, on one lane.
class Kernel {
 public:
  Kernel() = default;
  Kernel(const Kernel&) = delete;
  Kernel& operator=(const Kernel&) = delete;
  virtual ~Kernel() = default;

  /// Sets results[row] from args[i][row] for each row of `rows`. A result may point into an argument, the kernel's
  /// constants or `arena`. Throws BadRecord if a row has no result, and may then be called again for any of the rows.
  virtual void apply(std::span<const Vector> args, Selection rows, Cell* results, StringArena& arena) = 0;
};

struct Function {
  /// In upper case. Calls with the same name, type and arguments mean the same.
  std::string name;
  bool is_deterministic = true;
  /// It gives NULL if any argument is NULL.
  bool is_strict = true;
  /// Some argument makes it throw, so it must not move to where it would meet rows that it did not meet before.
  bool can_fail = true;
  /// Gets the call, whose arguments have their types and may be constants. Unset for those that evaluate only some of
  /// their arguments, which the Evaluator knows.
  std::function<std::unique_ptr<Kernel>(const Expr& call)> make_kernel;
};

/// A call of the built-in function `name`, in upper case, with its arguments converted as it needs. Throws GraphError,
/// without a position, if they do not suit it or a constant such as a pattern is malformed.
ExprPtr call(std::string_view name, Exprs args);
/// Those that a user may type.
const std::vector<std::string>& function_names();
/// Null for no terms.
ExprPtr conjunction(Exprs terms);

/// Each gives `value` itself if that has the type already, and throws GraphError if no value could be converted.
ExprPtr cast(const ExprPtr& value, const Type& type);
ExprPtr try_cast(const ExprPtr& value, const Type& type);
/// Only what SQL converts without being told, as for an argument or an inserted value.
ExprPtr coerce(const ExprPtr& value, const Type& type);
/// The type in which both meet in a UNION, a CASE or a comparison.
std::optional<Type> common_type(const Type& a, const Type& b);

/// As SQL, for EXPLAIN, payloads and messages.
std::string to_string(const Expr& expr);

}  // namespace millrace::sql
