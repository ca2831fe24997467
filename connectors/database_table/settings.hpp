#pragma once

#include <millrace/connectors/database/read.hpp>
#include <millrace/connectors/database/write.hpp>
#include <millrace/engine/sql/catalog/table.hpp>

namespace millrace::database_table {

/// What a table's location and properties say.
struct Settings {
  /// `scheme` is the table type's name. Throws GraphError, which quotes no password.
  Settings(const std::string& scheme, const sql::TableDefinition& definition);

  /// The server and catalog as a location without credentials.
  std::string server() const;

  DatabaseConnection connection;
  database::ReadOptions read;
  database::WriteOptions write;
  /// By the server's primary key.
  bool upserts = false;
  Duration cache_lifetime = std::chrono::seconds(10);
  size_t cache_bytes = size_t{64} << 20;
};

}  // namespace millrace::database_table
