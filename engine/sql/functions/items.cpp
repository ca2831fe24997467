#include <millrace/engine/sql/functions/builtin.hpp>
#include <millrace/engine/sql/functions/items.hpp>

#include <algorithm>

namespace millrace::sql {

void ItemList::add(std::span<const Cell> items) {
  check_size((items_.size() + items.size()) * sizeof(Cell));
  items_.insert(items_.end(), items.begin(), items.end());
}

Cell ItemList::keep(const Arguments& in) const {
  const std::span<Cell> kept = allocate_cells(items_.size(), in.arena);
  std::copy(items_.begin(), items_.end(), kept.begin());
  return Cell::of_items(kept);
}

Cell ItemList::keep_distinct(const Arguments& in) {
  merge_repeats(in.call.type.item_type(0), 1);
  return keep(in);
}

Cell ItemList::keep_as_map(const Arguments& in) {
  for (size_t i = 0; i < items_.size(); i += 2) {
    if (items_[i].is_null()) refuse("a map's key cannot be NULL");
  }
  merge_repeats(in.call.type.item_type(0), 2);
  return keep(in);
}

void ItemList::merge_repeats(const Type& type, size_t width) {
  order_.clear();
  for (size_t i = 0; i < items_.size(); i += width) order_.push_back(i);
  std::sort(order_.begin(), order_.end(), [&](size_t a, size_t b) {
    const int order = compare(type, items_[a], items_[b]);
    return order != 0 ? order < 0 : a < b;
  });
  is_repeat_.assign(items_.size(), 0);
  for (size_t i = order_.size(); i-- > 1;) {
    if (compare(type, items_[order_[i - 1]], items_[order_[i]]) != 0) continue;
    std::copy_n(&items_[order_[i]], width, &items_[order_[i - 1]]);
    std::fill_n(&is_repeat_[order_[i]], width, 1);
  }
  size_t count = 0;
  for (size_t i = 0; i < items_.size(); ++i) {
    if (is_repeat_[i] == 0) items_[count++] = items_[i];
  }
  items_.resize(count);
}

}  // namespace millrace::sql
