#pragma once

#include <millrace/engine/sql/plan/rel.hpp>

// Joins with FOR SYSTEM_TIME AS OF on a table that can be asked for rows by key. Mistakes throw GraphError.

namespace millrace::sql::bind {

/// Whether it reads such a table.
bool can_be_looked_up(const Rel& rel);
/// Whether `time`, an expression of `left`, is the clock.
bool is_processing_time(const Expr& time, const Rel& left);
/// Gives the columns of both sides, as the join would.
RelPtr look_up(const Join& join, const RelPtr& left, const RelPtr& right);

}  // namespace millrace::sql::bind
