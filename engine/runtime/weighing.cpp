#include <millrace/engine/coders/paging.hpp>
#include <millrace/engine/runtime/weighing.hpp>

namespace millrace {

size_t weigh_middle_row(const ElementType& type, const Batch& batch, Selection rows) {
  const size_t encoded = detail::weigh([&](Encoder& out) { type.encode(batch, rows[rows.size / 2], out); });
  return type.slot_size() + (encoded > type.slot_size() ? encoded : 0);
}

}  // namespace millrace
