#include <millrace/engine/base/error.hpp>
#include <millrace/engine/state/key_index.hpp>
#include <millrace/engine/state/key_kernels.hpp>

#include <algorithm>
#include <array>

namespace millrace {

namespace {

constexpr size_t kFewestSlots = 8;
constexpr size_t kMostSlots = size_t{1} << 31;
constexpr size_t kPrefetchDistance = 16;
constexpr size_t kLargeTable = size_t{1} << 17;
constexpr size_t kMostRoom = size_t{1} << 20;
/// Slots that are looked at together.
constexpr size_t kWindow = 4;

/// The id + 1 in that one of kWindow slots which has the right hash bits, or 0.
uint32_t likely_entry(const uint32_t* slots, uint32_t hash, uint32_t mask) {
  using Window = uint32_t __attribute__((vector_size(kWindow * sizeof(uint32_t))));
  Window window;
  std::memcpy(&window, slots, sizeof window);
  window ^= hash & ~mask;
  window &= static_cast<Window>((window & ~mask) == 0);
  // Two matches make a wrong number, which comparing the keys finds out.
  window |= __builtin_shufflevector(window, window, 2, 3, 0, 1);
  window |= __builtin_shufflevector(window, window, 1, 0, 3, 2);
  return window[0];
}

/// Of two long keys of equal length.
inline bool same_bytes(const Key& a, const Key& b) {
  const std::string_view x = a.bytes();
  const char* y = b.bytes().data();
  if (x.size() > 32) return std::memcmp(x.data(), y, x.size()) == 0;
  const auto differ = [&](size_t at) { return Key::load<uint64_t>(x.data() + at) ^ Key::load<uint64_t>(y + at); };
  return (differ(0) | differ(8) | differ(x.size() - 16) | differ(x.size() - 8)) == 0;
}

}  // namespace

KeyIndex::KeyIndex(const KeyIndex& other)
    : slots_(other.slots_), mask_(other.mask_), keys_(other.keys_), hashes_(other.hashes_), free_ids_(other.free_ids_) {
  if (other.long_keys_.stored() > 0) compact_long_keys();
}

void KeyIndex::insert(KeySpan keys, Selection rows, uint32_t* ids) {
  if (slots_.empty()) rehash(kFewestSlots);
  for (size_t first = 0; first < rows.size; first += kKeyChunk) {
    const size_t count = std::min(kKeyChunk, rows.size - first);
    if (rows.list == nullptr) {
      insert_contiguous(keys.keys + first, keys.hashes + first, count, ids + first);
      continue;
    }
    std::array<Key, kKeyChunk> gathered;     // NOLINT(cppcoreguidelines-pro-type-member-init)
    std::array<uint32_t, kKeyChunk> hashes;  // NOLINT(cppcoreguidelines-pro-type-member-init)
    for (size_t i = 0; i < count; ++i) {
      gathered[i] = keys.keys[rows.list[first + i]];
      hashes[i] = keys.hashes[rows.list[first + i]];
    }
    for (size_t i = 0; long_keys_.stored() > 0 && i < count; ++i) __builtin_prefetch(gathered[i].bytes().data());
    insert_contiguous(gathered.data(), hashes.data(), count, ids + first);
  }
}

void KeyIndex::insert_contiguous(const Key* keys, const uint32_t* hashes, size_t count, uint32_t* ids) {
  const uint32_t* slots = slots_.data();
  const Key* known = keys_.data();
  const uint32_t mask = mask_;

  // Most keys are short and sit in their home slot: the hot ones above all, for having come first.
  ChunkRows away;
  key_kernels().front().find_at_home({slots, mask, known}, {keys, hashes}, count, ids, away);

  // Nearly all others that are known sit in the next few slots, or are long. These passes have no branches either.
  const auto last_window = static_cast<uint32_t>(slots_.size() - kWindow);
  const auto last_entry = static_cast<uint32_t>(id_limit());
  for (const size_t i : away) {
    const uint32_t entry =
        std::min(likely_entry(slots + std::min(hashes[i] & mask, last_window), hashes[i], mask), last_entry);
    __builtin_prefetch(known + entry);
    ids[i] = entry - 1;
  }
  ChunkRows long_ones;
  ChunkRows unknown;
  size_t long_count = 0;
  size_t unknown_count = 0;
  for (const size_t i : away) {
    const Key& candidate = known[ids[i] + 1];
    const auto is_long = static_cast<size_t>(candidate.high == keys[i].high) & static_cast<size_t>(candidate.is_long());
    const uintptr_t bytes = is_long != 0 ? candidate.low : reinterpret_cast<uintptr_t>(&candidate);
    __builtin_prefetch(reinterpret_cast<const void*>(bytes));  // NOLINT(performance-no-int-to-ptr)
    long_ones.rows[long_count] = unknown.rows[unknown_count] = static_cast<uint16_t>(i);
    long_count += is_long;
    unknown_count += (is_long | static_cast<size_t>(candidate.same_words(keys[i]))) ^ 1;
  }
  long_ones.size = long_count;
  unknown.size = unknown_count;
  for (const size_t i : long_ones) {
    if (!same_bytes(key(ids[i]), keys[i])) unknown.add(i);
  }

  for (const size_t i : unknown) ids[i] = insert(keys[i], hashes[i]);
}

inline size_t KeyIndex::slot_of(const Key& key, uint32_t hash) const {
  for (size_t at = hash & mask_;; at = (at + 1) & mask_) {
    const uint32_t slot = slots_[at];
    if (slot == 0) return at;
    if ((slot ^ hash) > mask_) continue;
    const Key& known = keys_[slot & mask_];
    if (known.high == key.high && (key.is_long() ? same_bytes(known, key) : known.low == key.low)) return at;
  }
}

uint32_t KeyIndex::insert(const Key& key, uint32_t hash) {
  if (slots_.empty()) rehash(kFewestSlots);
  const size_t slot = slot_of(key, hash);
  return slots_[slot] != 0 ? (slots_[slot] & mask_) - 1 : add(key, hash, slot);
}

uint32_t KeyIndex::long_entry(Key key, uint32_t hash) const { return slots_[slot_of(key, hash)] & mask_; }

uint32_t KeyIndex::add(const Key& key, uint32_t hash, size_t slot) {
  const Key own = key.is_long() ? Key::of(long_keys_.store(key.bytes())) : key;
  auto id = static_cast<uint32_t>(id_limit());
  if (free_ids_.empty()) {
    keys_.push_back(own);
    hashes_.push_back(hash);
  } else {
    id = free_ids_.back();
    free_ids_.pop_back();
    keys_[id + 1] = own;
    hashes_[id] = hash;
  }
  slots_[slot] = (hash & ~mask_) | (id + 1);
  if (2 * keys_.size() >= slots_.size()) rehash(2 * slots_.size());
  return id;
}

void KeyIndex::reserve(size_t count) {
  const size_t wanted = std::bit_ceil(2 * (count + 2));
  if (wanted > slots_.size()) rehash(std::max(wanted, kFewestSlots));
}

void KeyIndex::rehash(size_t slot_count) {
  if (slot_count > kMostSlots) throw Error("one key group has more than a billion keys");
  // The pages of a large array cost nothing until they are used, and room to grow saves copying it to fresh ones.
  const size_t room = slot_count / 2 * (slot_count >= kLargeTable ? 16 : 1);
  if (keys_.capacity() < slot_count / 2) {
    keys_.reserve(std::min(room, std::max(slot_count / 2, kMostRoom)));
    hashes_.reserve(keys_.capacity());
  }
  if (keys_.empty()) keys_.push_back(kNoKey);
  slots_ = LargeVector<uint32_t>();
  slots_.assign(slot_count, 0);
  mask_ = static_cast<uint32_t>(slot_count - 1);
  for (uint32_t id = 0; id < id_limit(); ++id) {
    if (id + kPrefetchDistance < id_limit()) __builtin_prefetch(&slots_[hashes_[id + kPrefetchDistance] & mask_], 1);
    if (!free_ids_.empty() && !contains(id)) continue;
    size_t at = hashes_[id] & mask_;
    while (slots_[at] != 0) at = (at + 1) & mask_;
    slots_[at] = (hashes_[id] & ~mask_) | (id + 1);
  }
}

void KeyIndex::erase(uint32_t id) {
  size_t hole = hashes_[id] & mask_;
  while ((slots_[hole] & mask_) != id + 1) hole = (hole + 1) & mask_;
  // Later entries of the run move back, unless that would put them before their home slot.
  for (size_t at = (hole + 1) & mask_; slots_[at] != 0; at = (at + 1) & mask_) {
    const size_t home = hashes_[(slots_[at] & mask_) - 1] & mask_;
    if (((at - home) & mask_) < ((at - hole) & mask_)) continue;
    slots_[hole] = slots_[at];
    hole = at;
  }
  slots_[hole] = 0;

  if (key(id).is_long()) erased_bytes_ += key(id).bytes().size();
  keys_[id + 1] = kNoKey;
  free_ids_.push_back(id);
  if (2 * erased_bytes_ > long_keys_.stored() + (sizeof(Key) * keys_.size())) compact_long_keys();
}

void KeyIndex::compact_long_keys() {
  StringArena compacted;
  for (Key& key : keys_) {
    if (key.is_long()) key = Key::of(compacted.store(key.bytes()));
  }
  long_keys_ = std::move(compacted);
  erased_bytes_ = 0;
}

}  // namespace millrace
