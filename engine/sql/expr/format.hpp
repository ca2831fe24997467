#pragma once

#include <millrace/engine/sql/expr/expr.hpp>

namespace millrace::sql {

/// The start of to_string(), short enough for a message.
std::string abbreviate(const Expr& expr);

}  // namespace millrace::sql
