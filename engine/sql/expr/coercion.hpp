#pragma once

#include <millrace/engine/sql/expr/functions.hpp>

namespace millrace::sql {

/// A text constant, which converts by itself to a number or a time where one is needed.
inline bool is_text_literal(const Expr& value) { return value.is_constant() && value.type == TypeId::varchar; }

/// Whether coerce() takes values of this kind. A literal's text may still not suit.
bool can_coerce(const Expr& value, const Type& type);
/// Whether each value of `from` is the same cell in `to`, so that a cast has nothing to do.
bool has_same_cells(const Type& from, const Type& to);
/// The narrowest DECIMAL that holds an integer or decimal type.
Type as_decimal(const Type& exact);

/// A text literal as the number that it spells. Throws GraphError if it spells none. Anything else is unchanged.
ExprPtr literal_as_number(const ExprPtr& value);
/// Converts all to the type in which they meet, and returns that. Throws GraphError, naming `user`, if there is none.
Type unify(std::string_view user, std::span<ExprPtr> values);

}  // namespace millrace::sql
