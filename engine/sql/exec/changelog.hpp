#pragma once

#include <millrace/engine/sql/exec/flow.hpp>

namespace millrace::sql {

/// Replaces the weights of an updating flow by Changes. A row that goes and one that comes straight after it with the
/// same `key` are an update, of which upserts give only the new row. `computation` says how the rows come about:
/// a job is not resumed with another, which would take back rows that it never gave.
AnyCollection label_changes(const Flow& input, const std::optional<std::vector<size_t>>& key, Updates form,
                            const std::string& computation);

}  // namespace millrace::sql
