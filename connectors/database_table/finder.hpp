#pragma once

#include <millrace/connectors/database/backend.hpp>
#include <millrace/connectors/database_table/conditions.hpp>
#include <millrace/engine/sql/catalog/table.hpp>

namespace millrace::database_table {

/// Gives the rows of `plan`, whose layout is a record's, by the columns of `conditions` at `keys`. It connects when it
/// is first used, and asks again after a passing error.
std::unique_ptr<sql::Finder> make_finder(database::ReadPlan plan, std::shared_ptr<const Conditions> conditions,
                                         std::vector<size_t> keys);

}  // namespace millrace::database_table
