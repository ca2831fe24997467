#pragma once

#include <millrace/engine/sql/expr/expr.hpp>
#include <millrace/engine/sql/syntax/tree.hpp>

// These throw Error, without a position.

namespace millrace::sql::bind {

/// Of a term that is a literal. An interval whose amount is an argument gives one of its unit.
ExprPtr literal(const syntax::Term& term);

/// The value of `expr` as a constant. `what` is its name in the error if it has none that is known in advance.
ExprPtr fold(const ExprPtr& expr, std::string_view what);

}  // namespace millrace::sql::bind
