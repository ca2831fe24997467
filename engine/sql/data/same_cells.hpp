#pragma once

#include <millrace/engine/sql/data/cells.hpp>

namespace millrace::sql {

/// Whether two cells hold one value, mostly told from their words alone. Unlike compare(), it takes a real for the same
/// only if its bits are.
inline bool is_same(const Type& type, const Cell& a, const Cell& b) {
  if (a.high != b.high) return false;
  if (a.low == b.low || a.is_null()) return true;
  if (type.storage() == Storage::text) return a.text() == b.text();
  return type.is_indirect() && compare(type, a, b) == 0;
}

/// The same for one cell of each column.
inline bool are_same(std::span<const Column> columns, const Cell* a, const Cell* b) {
  for (size_t at = 0; at < columns.size(); ++at) {
    if (!is_same(columns[at].type, a[at], b[at])) return false;
  }
  return true;
}

}  // namespace millrace::sql
