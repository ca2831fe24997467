#pragma once

#include <millrace/engine/sql/bind/grouping.hpp>

namespace millrace::sql::bind {

/// The result of a built-in aggregate that depends on order, with an ORDER BY. The group collects the values with their
/// keys and then sorts them, so no order of the input matters. Throws GraphError, without a position.
ExprPtr ordered_aggregate(const AggregateCall& written, const SortValues& order, Grouping& grouping);

}  // namespace millrace::sql::bind
