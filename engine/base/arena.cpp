#include <millrace/engine/base/arena.hpp>

#include <algorithm>

namespace millrace {

namespace {
constexpr size_t kSmallestBlock = 128;
constexpr size_t kLargestBlock = size_t{64} << 10;
}  // namespace

void StringArena::add_block(size_t at_least) {
  if (blocks_in_use_ == blocks_.size()) blocks_.emplace_back();
  Block& block = blocks_[blocks_in_use_++];
  if (block.size <= at_least) {
    const size_t size = std::max(at_least + 1, std::clamp(stored_, kSmallestBlock, kLargestBlock));
    block = {std::make_unique_for_overwrite<char[]>(size + kPadding), size};
  }
  next_ = block.bytes.get();
  room_ = block.size;
}

void StringArena::clear() {
  if (blocks_in_use_ == 0) return;
  std::erase_if(blocks_, [](const Block& block) { return block.size > kLargestBlock; });
  blocks_in_use_ = room_ = stored_ = 0;
}

}  // namespace millrace
