#pragma once

#include <millrace/engine/sql/exec/flow.hpp>

namespace millrace::sql {

/// For a flow that has at most one row at a time: gives `row`, whose values are constants, whenever it has none. One
/// that does not update gets it at its end.
AnyCollection with_default_row(const Flow& input, const Exprs& row);

}  // namespace millrace::sql
