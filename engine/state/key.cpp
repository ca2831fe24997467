#include <millrace/engine/state/key.hpp>

#include <xxhash.h>

#include <algorithm>
#include <array>

namespace millrace {

namespace {

/// For each length up to "long": the bits of 16 loaded bytes that belong to the key.
constexpr std::array<Key, Key::kInline + 2> kMasks = [] {
  std::array<Key, Key::kInline + 2> masks{};
  for (size_t size = 0; size <= Key::kInline; ++size) {
    for (size_t byte = 0; byte < size; ++byte)
      (byte < 8 ? masks[size].low : masks[size].high) |= uint64_t{0xFF} << (8 * (byte % 8));
  }
  return masks;
}();

}  // namespace

uint32_t Key::long_hash(std::string_view text) {
  if (text.size() > 32) return static_cast<uint32_t>(XXH3_64bits(text.data(), text.size()) >> 32);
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

void KeyColumn::add_padded(const std::string_view* strings, size_t count) {
  const auto [keys, hashes] = extend(count);
  long_rows_.resize(count);
  uint32_t* long_rows = long_rows_.data();
  size_t long_count = 0;
  // Lengths are unpredictable, so this loop has no branch on them: it treats all as short, and lists the others.
  for (size_t i = 0; i < count; ++i) {
    const std::string_view text = strings[i];
    const Key& mask = kMasks[std::min(text.size(), Key::kInline + 1)];
    const Key key{Key::load<uint64_t>(text.data()) & mask.low,
                  (Key::load<uint64_t>(text.data() + 8) & mask.high) | (uint64_t{text.size()} << 56)};
    keys[i] = key;
    hashes[i] = key.short_hash();
    long_rows[long_count] = static_cast<uint32_t>(i);
    long_count += text.size() > Key::kInline ? 1 : 0;
  }
  for (size_t i = 0; i < long_count; ++i) {
    const uint32_t row = long_rows[i];
    keys[row] = Key::of(strings[row]);
    hashes[row] = Key::long_hash(strings[row]);
  }
}

void KeyColumn::keep_from(size_t first) {
  for (size_t i = first; i < keys_.size(); ++i) {
    if (keys_[i].is_long()) keys_[i] = keep(keys_[i].bytes());
  }
}

}  // namespace millrace
