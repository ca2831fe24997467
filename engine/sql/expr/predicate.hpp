#pragma once

#include <millrace/engine/sql/expr/functions.hpp>

namespace millrace::sql {

/// A kernel of a BOOLEAN call that can pick rows without storing its results.
class Predicate : public Kernel {
 public:
  /// Writes the rows for which it is TRUE to `chosen`, which may be the list of `rows`. Returns how many.
  virtual size_t select(std::span<const Vector> args, Selection rows, uint32_t* chosen, StringArena& arena) = 0;
};

}  // namespace millrace::sql
