#include <millrace/engine/state/key.hpp>
#include <millrace/engine/state/key_kernels.hpp>

#include <xxhash.h>

#include <algorithm>

namespace millrace {

uint32_t Key::long_hash(std::string_view text) {
  if (text.size() > 32) [[unlikely]]
    return static_cast<uint32_t>(XXH3_64bits(text.data(), text.size()) >> 32);
  const char* head = text.data();
  const char* tail = head + text.size() - 16;
  return finish(mix(load<uint64_t>(head), load<uint64_t>(head + 8)) +
                std::rotl(mix(load<uint64_t>(tail), load<uint64_t>(tail + 8)), 23) + text.size());
}

void KeyColumn::clear() {
  keys_.clear();
  hashes_.clear();
  arena_.clear();
}

std::pair<Key*, uint32_t*> KeyColumn::extend(size_t count) {
  const size_t first = size();
  keys_.resize(first + count);
  hashes_.resize(first + count);
  return {keys_.data() + first, hashes_.data() + first};
}

[[gnu::flatten]] void KeyColumn::add_padded(const std::string_view* strings, size_t count) {
  const auto [keys, hashes] = extend(count);
  const auto pack = key_kernels().front().pack;
  for (size_t first = 0; first < count; first += kKeyChunk) {
    ChunkRows left;
    pack(strings + first, std::min(kKeyChunk, count - first), keys + first, hashes + first, left);
    for (const size_t row : left) {
      const Key key = Key::of(strings[first + row]);
      keys[first + row] = key;
      hashes[first + row] = key.hash();
    }
  }
}

void KeyColumn::keep_from(size_t first) {
  for (size_t i = first; i < keys_.size(); ++i) {
    if (keys_[i].is_long()) keys_[i] = keep(keys_[i].bytes());
  }
}

}  // namespace millrace
