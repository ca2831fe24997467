#include "table_types.hpp"

#include <millrace/connectors/tables/benchmark_tables.hpp>
#include <millrace/connectors/tables/text_table.hpp>

namespace millrace::cli {

std::vector<sql::TableType> table_types() {
  std::vector<sql::TableType> types;
  types.push_back(text_table_type());
  types.push_back(nexmark_table_type());
  types.push_back(blackhole_table_type());
  return types;
}

}  // namespace millrace::cli
