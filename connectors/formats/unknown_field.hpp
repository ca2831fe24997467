#pragma once

#include <millrace/engine/schema/layout.hpp>

namespace millrace {

/// Throws BadRecord, for a value that a reader of whole rows has no place for.
[[noreturn]] inline void refuse_unknown_field(std::string_view name) {
  try {
    throw BadRecord("the table has no such column, so its value would be lost");
  } catch (const BadRecord&) {
    rethrow_in_field(name);
  }
}

}  // namespace millrace
