#include <millrace/engine/coders/bytes.hpp>

#include <sys/mman.h>

#include <algorithm>
#include <string>

namespace millrace {

namespace {

constexpr size_t kHugePage = size_t{2} << 20;

/// Page faults would cost more than writing a large buffer does.
void prefer_huge_pages(char* bytes, size_t size) {
  const size_t lead = -reinterpret_cast<uintptr_t>(bytes) % kHugePage;
  if (size >= lead + kHugePage) madvise(bytes + lead, (size - lead) / kHugePage * kHugePage, MADV_HUGEPAGE);
}

}  // namespace

void Encoder::grow(size_t count) {
  const size_t capacity = std::max({size_ + count, 2 * capacity_, size_t{64}});
  auto larger = std::make_unique_for_overwrite<char[]>(capacity + kPadding);
  prefer_huge_pages(larger.get(), capacity);
  std::copy_n(data_.get(), size_, larger.get());
  data_ = std::move(larger);
  capacity_ = capacity;
}

void Decoder::fail(const char* cause) { throw DecodeError(std::string("cannot decode: ") + cause); }

}  // namespace millrace
