#pragma once

#include <millrace/engine/sql/catalog/table.hpp>

namespace millrace {

/// TYPE kafka, which also takes quoted locations that start with kafka://. docs/sql-kafka.md has the details.
sql::TableType kafka_table_type();

}  // namespace millrace
