#pragma once

#include <millrace/engine/runtime/batch.hpp>
#include <millrace/engine/state/key.hpp>

#include <optional>
#include <vector>

namespace millrace {

/// The one hash index under all keyed state. It gives each distinct key a small dense id, by which its user finds the
/// payload in arrays of its own. Ids follow first sight, so hot keys and their payloads lie close together.
class KeyIndex {
 public:
  KeyIndex() = default;
  KeyIndex(const KeyIndex& other);
  KeyIndex(KeyIndex&&) = default;
  KeyIndex& operator=(const KeyIndex&) = delete;
  KeyIndex& operator=(KeyIndex&&) = default;
  ~KeyIndex() = default;

  /// Sets ids[i] to the id of key rows[i], adding the keys that are new. Many at once hide each other's cache misses.
  void insert(KeySpan keys, Selection rows, uint32_t* ids);
  uint32_t insert(const Key& key, uint32_t hash);
  std::optional<uint32_t> find(const Key& key, uint32_t hash) const {
    if (!key.is_long()) return find_if(hash, [&](uint32_t id) { return keys_[id + 1].same_words(key); });
    const uint32_t entry = empty() ? 0 : long_entry(key, hash);
    return entry == 0 ? std::nullopt : std::optional(entry - 1);
  }
  /// For a user that has the keys in its payload too, and saves a cache miss by comparing those.
  template <class Matches>
  [[gnu::always_inline]] std::optional<uint32_t> find_if(uint32_t hash, const Matches& matches) const {
    if (slots_.empty()) return std::nullopt;
    for (size_t at = hash & mask_; slots_[at] != 0; at = (at + 1) & mask_) {
      const uint32_t entry = slots_[at] ^ (hash & ~mask_);
      if (entry <= mask_ && matches(entry - 1)) [[likely]]
        return entry - 1;
    }
    return std::nullopt;
  }
  /// Starts to fetch what find() looks at first.
  void prefetch(uint32_t hash) const { __builtin_prefetch(slots_.data() + (hash & mask_)); }
  /// A later key gets the same id. It may move the bytes of other long keys.
  void erase(uint32_t id);
  /// Makes room for this many keys.
  void reserve(size_t count);

  size_t size() const { return id_limit() - free_ids_.size(); }
  bool empty() const { return size() == 0; }
  /// All ids are below this. Without erase(), it equals size().
  size_t id_limit() const { return hashes_.size(); }
  bool contains(uint32_t id) const { return !key(id).same_words(kNoKey); }
  const Key& key(uint32_t id) const { return keys_[id + 1]; }
  /// By id.
  KeySpan keys() const { return {keys_.data() + 1, hashes_.data()}; }

 private:
  /// Equal to no key.
  static constexpr Key kNoKey{0, uint64_t{0xFE} << 56};

  void insert_contiguous(const Key* keys, const uint32_t* hashes, size_t count, uint32_t* ids);
  /// The id + 1, or 0.
  uint32_t long_entry(Key key, uint32_t hash) const;
  size_t slot_of(const Key& key, uint32_t hash) const;
  uint32_t add(const Key& key, uint32_t hash, size_t slot);
  void rehash(size_t slot_count);
  void compact_long_keys();

  /// Open addressing with linear probing, at most half full. A slot is 0, or id + 1 in the bits of `mask_` and the
  /// hash in those above.
  LargeVector<uint32_t> slots_;
  uint32_t mask_ = 0;
  /// By id + 1, so that an empty slot leads to kNoKey.
  LargeVector<Key> keys_;
  LargeVector<uint32_t> hashes_;
  std::vector<uint32_t> free_ids_;
  StringArena long_keys_;
  size_t erased_bytes_ = 0;
};

}  // namespace millrace
