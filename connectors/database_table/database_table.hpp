#pragma once

#include <millrace/engine/sql/catalog/table.hpp>

namespace millrace {

/// TYPE postgresql, postgres, trino and presto, and the locations that start so. docs/sql-databases.md is the manual.
std::vector<sql::TableType> database_table_types();

}  // namespace millrace
