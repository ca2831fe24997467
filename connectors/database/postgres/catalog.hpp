#pragma once

#include <millrace/connectors/database/description.hpp>
#include <millrace/connectors/database/postgres/pq.hpp>

namespace millrace::database::pq {

/// Asks on `server`, which `settings` made. It reads no row.
Description describe(Connection& server, const DatabaseConnection& settings, const Relation& relation);

}  // namespace millrace::database::pq
