#include <millrace/engine/runtime/element_buffer.hpp>

namespace millrace {

void ElementBuffer::append(const Batch& from, Selection rows) {
  if (rows.size == 0) return;
  column_->reserve(size_ + rows.size);
  column_->assign(size_, from, rows, &arena_);
  timestamps_.append(size_, from.timestamps, rows);
  windows_.append(size_, from.windows, rows);
  panes_.append(size_, from.panes, rows);
  size_ += rows.size;
}

void ElementBuffer::clear() {
  size_ = 0;
  arena_.clear();
}

Batch ElementBuffer::batch(size_t first, size_t count) const {
  return {.slots = column_->slots(first),
          .size = count,
          .timestamps = timestamps_.column().from(first),
          .windows = windows_.column().from(first),
          .panes = panes_.column().from(first)};
}

}  // namespace millrace
