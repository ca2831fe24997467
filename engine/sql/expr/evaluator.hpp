#pragma once

#include <millrace/engine/runtime/batch.hpp>
#include <millrace/engine/sql/expr/expr.hpp>

namespace millrace::sql {

/// Evaluates expressions over many records at a time, one kernel after another. One thread at a time uses it.
///
/// AND, OR, CASE and COALESCE evaluate an argument only for the rows that need it, from left to right, so a guard
/// protects what follows it. When a row has no result the call throws BadRecord, naming the expression and the cause.
/// The caller finds the row by trying fewer.
class Evaluator {
 public:
  /// The records that it gets have `columns` in their first cells, and `width` cells in all.
  Evaluator(const Exprs& expressions, const Attributes& columns, size_t width);
  Evaluator(Evaluator&&) noexcept;
  Evaluator& operator=(Evaluator&&) noexcept;
  ~Evaluator();

  /// The calls that follow are about these records. It frees the results of earlier ones.
  void begin(const Cell* records, size_t count);
  /// One expression's results, by row, for `rows` only. They are valid until begin() or its next evaluation, and what
  /// they point to until begin(). A subexpression that an earlier call computed for all these rows may be reused.
  Vector evaluate(size_t expression, Selection rows);
  /// Those of `rows`, which ascend, for which it is TRUE. Valid for as long as results are.
  Selection select(size_t expression, Selection rows);

 private:
  class Program;
  std::unique_ptr<Program> program_;
};

/// The value of an expression that has no columns. Throws BadRecord if it has none.
Constant evaluate_constant(const ExprPtr& expr);

}  // namespace millrace::sql
