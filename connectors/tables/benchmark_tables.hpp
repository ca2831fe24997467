#pragma once

#include <millrace/engine/sql/catalog/table.hpp>

// Tables for measuring queries. docs/nexmark.md has the details.

namespace millrace {

/// TYPE nexmark: generated events, each with a person, an auction or a bid.
sql::TableType nexmark_table_type();

/// TYPE blackhole, which takes any result, reads all of it and keeps nothing. It counts the rows in the counter `rows`
/// of the namespace `blackhole`.
sql::TableType blackhole_table_type();

}  // namespace millrace
