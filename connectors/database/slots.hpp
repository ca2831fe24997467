#pragma once

#include <millrace/engine/schema/layout.hpp>

namespace millrace::database {

inline void store_null(const Layout& layout, void* slot) {
  if (!layout.type.nullable) throw BadRecord("is NULL, and the field is not optional");
  layout.reset(slot);
}

}  // namespace millrace::database
