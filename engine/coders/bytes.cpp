#include <millrace/engine/coders/bytes.hpp>

#include <algorithm>
#include <string>

namespace millrace {

void Encoder::grow(size_t count) {
  const size_t capacity = std::max({size_ + count, 2 * capacity_, size_t{64}});
  auto larger = std::make_unique_for_overwrite<char[]>(capacity + kPadding);
  std::copy_n(data_.get(), size_, larger.get());
  data_ = std::move(larger);
  capacity_ = capacity;
}

void Decoder::fail(const char* cause) { throw DecodeError(std::string("cannot decode: ") + cause); }

}  // namespace millrace
