#include "table_types.hpp"

#include <millrace/connectors/database_table/database_table.hpp>
#include <millrace/connectors/kafka_table/kafka_table.hpp>
#include <millrace/connectors/tables/benchmark_tables.hpp>
#include <millrace/connectors/tables/text_table.hpp>

#include "awaiting.hpp"

namespace millrace::cli {

std::vector<sql::TableType> table_types() {
  std::vector<sql::TableType> types;
  types.push_back(awaiting_rows(text_table_type()));
  types.push_back(nexmark_table_type());
  types.push_back(blackhole_table_type());
#ifdef MILLRACE_WITH_KAFKA
  types.push_back(kafka_table_type());
#endif
#ifdef MILLRACE_WITH_DATABASES
  for (sql::TableType& type : database_table_types()) types.push_back(std::move(type));
#endif
  return types;
}

}  // namespace millrace::cli
