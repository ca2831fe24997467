#pragma once

#include <millrace/engine/sql/catalog/table.hpp>

namespace millrace::cli {

/// Every kind of table that the program knows.
std::vector<sql::TableType> table_types();

}  // namespace millrace::cli
