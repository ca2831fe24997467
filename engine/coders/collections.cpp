#include <millrace/engine/coders/collections.hpp>

#include <limits>

namespace millrace::detail {
namespace {

constexpr uint32_t kUnknownCount = std::numeric_limits<uint32_t>::max();
constexpr uint64_t kTokenFollows = std::numeric_limits<uint64_t>::max();
constexpr uint32_t kMaxCount = std::numeric_limits<int32_t>::max();

// Items that take no bytes, such as global windows, are the only ones that can outnumber the bytes left.
constexpr uint64_t kMaxEmptyItems = 1024;

}  // namespace

void encode_count(size_t count, Encoder& out) {
  if (count > kMaxCount) throw Error("cannot encode a collection of more than 2147483647 items");
  out.big_endian32(static_cast<uint32_t>(count));
}

ItemCursor::ItemCursor(Decoder& in) : in_(in) {
  const uint32_t count = in.big_endian32();
  in_blocks_ = count == kUnknownCount;
  if (!in_blocks_) expect(count);
}

bool ItemCursor::next_block() {
  const uint64_t count = in_.varint();
  if (count == kTokenFollows && token_ != nullptr) {
    *token_ = in_.sized();
  } else {
    expect(count);
  }
  in_blocks_ = left_ > 0;
  return in_blocks_;
}

void ItemCursor::expect(uint64_t count) {
  if (count > in_.remaining() + kMaxEmptyItems) Decoder::fail("a collection claims more items than its bytes can hold");
  left_ = count;
}

}  // namespace millrace::detail
