#pragma once

#include <millrace/engine/schema/layout.hpp>

// A date or a timestamp may be infinite, as in PostgreSQL. Its text is then "infinity" or "-infinity".

namespace millrace {

/// The count that stands for a date, or a timestamp, after or before all others.
inline int64_t infinite_count(const Layout& layout, bool is_negative) {
  if (layout.type.kind == Kind::date) return is_negative ? -INT32_MAX : INT32_MAX;
  return is_negative ? layout.min : layout.max;
}

}  // namespace millrace
