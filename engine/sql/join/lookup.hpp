#pragma once

#include <millrace/engine/sql/exec/flow.hpp>

namespace millrace::sql {

/// Of a Lookup: records of rel.columns, in the order of the input.
AnyCollection lower_lookup(const Rel& rel, const Flow& input);

}  // namespace millrace::sql
