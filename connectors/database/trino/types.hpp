#pragma once

#include <millrace/connectors/database/description.hpp>

namespace millrace::database::trino {

/// A column without a name, from a type such as `map(varchar, row("a b" decimal(5,2), bigint))`. A type that is not
/// known is text.
Column parse_type(std::string_view type);

inline bool has_time_zone(const Column& column) { return column.base == "timestamp with time zone"; }

}  // namespace millrace::database::trino
