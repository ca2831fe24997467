#pragma once

#include <millrace/engine/sql/functions/row_kernel.hpp>

namespace millrace::sql {

/// Gathers the items of one array, map or row after another.
class ItemList {
 public:
  void clear() { items_.clear(); }
  void add(Cell item) { items_.push_back(item); }
  void add(std::span<const Cell> items);
  std::span<Cell> items() { return items_; }

  /// Each copies the items to the arena, as the call's result.
  Cell keep(const Arguments& in) const;
  /// Only the first of equal items.
  Cell keep_distinct(const Arguments& in);
  /// The items are keys and values in turn. A key that comes twice has its last value. Throws BadRecord for a NULL key.
  Cell keep_as_map(const Arguments& in);

 private:
  /// Of groups of `width` cells whose first cells are equal, the last takes the place of the first and the others go.
  void merge_repeats(const Type& type, size_t width);

  std::vector<Cell> items_;
  std::vector<size_t> order_;
  std::vector<uint8_t> is_repeat_;
};

}  // namespace millrace::sql
