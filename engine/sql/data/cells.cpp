#include <millrace/engine/sql/data/cells.hpp>

#include <algorithm>

namespace millrace::sql {

namespace {

template <class T>
int three_way(T a, T b) {
  return static_cast<int>(a > b) - static_cast<int>(a < b);
}

int compare_items(const Type& type, std::span<const Cell> a, std::span<const Cell> b) {
  for (size_t i = 0; i < std::min(a.size(), b.size()); ++i) {
    if (const int order = compare(type.item_type(i), a[i], b[i]); order != 0) return order;
  }
  return three_way(a.size(), b.size());
}

}  // namespace

int compare(const Type& type, const Cell& a, const Cell& b) {
  if (a.is_null() || b.is_null()) return three_way(a.is_null(), b.is_null());
  switch (type.storage()) {
    case Storage::integer:
      return three_way(a.integer(), b.integer());
    case Storage::wide:
      return three_way(a.wide(), b.wide());
    case Storage::real:
      return compare_reals(a.real(), b.real());
    case Storage::text:
      return three_way(a.text().compare(b.text()), 0);
    default:
      return compare_items(type, a.items(), b.items());
  }
}

Cell copy(const Type& type, const Cell& cell, StringArena& arena) {
  if (cell.is_null() || !type.is_indirect()) return cell;
  if (type.storage() == Storage::text) return Cell::of_text(arena.store(cell.text()));
  const std::span<Cell> items = allocate_cells(cell.items().size(), arena);
  for (size_t i = 0; i < items.size(); ++i) items[i] = copy(type.item_type(i), cell.items()[i], arena);
  return Cell::of_items(items);
}

Constant::Constant(const Type& type, const Cell& cell) : cell_(cell) {
  if (cell.is_null() || !type.is_indirect()) return;
  storage_ = std::make_shared<StringArena>();
  cell_ = copy(type, cell, *storage_);
}

}  // namespace millrace::sql
