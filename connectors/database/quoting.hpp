#pragma once

#include <millrace/connectors/database/connection.hpp>
#include <millrace/engine/schema/row.hpp>

#include <span>

// Names and values as SQL text, for statements such as COPY that take no parameters. Each throws Error for a NUL that
// the server cannot take.

namespace millrace::database {

std::string quote_name(std::string_view name);

/// The parts of `orders`, `sales.orders` or `sales."orders.2024"`. Letter case is kept.
std::vector<std::string> split_table_name(std::string_view table);
/// Such a name with each part quoted, and the connection's schema in front if it has none.
std::string quote_table(const DatabaseConnection& connection, std::string_view table);

/// From ISO 8601 to what the servers read. PostgreSQL has no year 0, and takes "BC" for a sign.
std::string server_time(std::string text, bool is_postgres);

std::string quote_text(DatabaseKind kind, std::string_view text);
/// A literal of a scalar, or NULL. Timestamps are in UTC, the time zone of every session. Throws Error for another
/// type.
std::string quote_value(DatabaseKind kind, const Layout& layout, const void* slot);
std::string quote_value(DatabaseKind kind, const Value& value);

/// `sql` with a literal in place of each of $1, $2 and so on that is outside strings, quoted names and comments.
/// Throws Error if one has no value, or a value is not used.
std::string bind_values(DatabaseKind kind, std::string_view sql, std::span<const Value> values);

}  // namespace millrace::database
