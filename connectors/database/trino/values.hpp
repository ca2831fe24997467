#pragma once

#include <millrace/connectors/database/backend.hpp>

namespace millrace::database::trino {

/// For rows that have a value of each of `columns`, which go to the members of `layout` in order. It borrows `layout`.
std::unique_ptr<RowDecoder> make_decoder(std::vector<Column> columns, const Layout& layout);

}  // namespace millrace::database::trino
