#pragma once

#include <millrace/engine/sql/data/type.hpp>

#include <cmath>

// What can be done with a Cell of any type.

namespace millrace::sql {

/// One value for each row of a batch: a column of its records, an array, or with a stride of 0 a constant.
struct Vector {
  const Cell* cells = nullptr;
  size_t stride = 1;

  const Cell& operator[](size_t row) const { return cells[row * stride]; }
};

/// NaN equals itself and is above every number, and the two zeros are equal.
inline int compare_reals(double a, double b) {
  if (a < b) return -1;
  return a > b ? 1 : static_cast<int>(std::isnan(a)) - static_cast<int>(std::isnan(b));
}

/// The order of ORDER BY, MIN, MAX and grouping: negative, zero or positive. NULL equals itself and comes last, text
/// goes by its bytes, and nested values go item by item.
int compare(const Type& type, const Cell& a, const Cell& b);

/// A cell whose text and items, at every depth, lie in `arena`.
Cell copy(const Type& type, const Cell& cell, StringArena& arena);

/// A value that owns what it points to. Copies share it.
class Constant {
 public:
  /// NULL.
  Constant() = default;
  /// The text of `cell` need not be padded.
  Constant(const Type& type, const Cell& cell);

  const Cell& cell() const { return cell_; }

 private:
  Cell cell_ = Cell::null();
  std::shared_ptr<StringArena> storage_;
};

}  // namespace millrace::sql
