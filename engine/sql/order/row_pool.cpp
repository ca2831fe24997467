#include <millrace/engine/sql/order/row_pool.hpp>

#include <algorithm>

namespace millrace::sql::ordering {

namespace {
constexpr size_t kSmallestBlock = 1024;
constexpr size_t kMiddlingBlock = size_t{256} << 10;
constexpr size_t kHugePage = size_t{2} << 20;
}  // namespace

char* RowPool::carve(size_t room) {
  if (room > rest_.size()) {
    const size_t usual = held_ >= kHugePage ? kHugePage : std::clamp(held_ / 2, kSmallestBlock, kMiddlingBlock);
    const bool is_large = room > usual / 8;
    LargeVector<char>& block = blocks_.emplace_back(is_large ? room + kPadding : usual);
    held_ += block.size();
    if (is_large) return block.data();
    rest_ = {block.data(), usual - kPadding};
  }
  return std::exchange(rest_, rest_.subspan(room)).data();
}

}  // namespace millrace::sql::ordering
