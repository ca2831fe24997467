#pragma once

#include <millrace/engine/sql/session.hpp>

namespace millrace::sql {

/// Applies the transforms that compute a query, and for an INSERT INTO those that write it. Throws GraphError, saying
/// what to do, if the query cannot run on its input or its target cannot take it.
Result apply_query(const PBegin& begin, const Query& query, const Settings& settings);

}  // namespace millrace::sql
