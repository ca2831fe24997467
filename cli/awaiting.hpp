#pragma once

#include <millrace/engine/sql/catalog/table.hpp>

namespace millrace::cli {

/// Thrown when a signal ends the wait. It is no Error, so that it passes through the planner.
struct WaitInterrupted {
  int signal = 0;
};

/// The same type, except that opening a followed table which has no rows to infer from says so and waits for some. It
/// catches signals meanwhile, so no job may be running.
sql::TableType awaiting_rows(sql::TableType type);

}  // namespace millrace::cli
