#pragma once

#include <millrace/engine/base/function_ref.hpp>
#include <millrace/engine/checkpoint/segment.hpp>
#include <millrace/engine/state/key_index.hpp>

#include <span>
#include <vector>

// The saved form of a key group: a header, and entries from (scope, key) to bytes. It is a chain of segments, of which
// the first is whole and each later one holds what had changed. Chains are read and merged without knowing any type.

namespace millrace {

/// Writes one segment. Within it, a put() wins over an erase() or a drop_scope(), whichever came first.
class EntryWriter {
 public:
  explicit EntryWriter(bool whole) : whole_(whole) {}

  /// Whether it must get every entry. Otherwise those that changed since the group was last saved or restored will do.
  bool is_whole() const { return whole_; }

  /// What belongs to no key. It replaces the one before, so write it each time.
  Encoder& header() { return header_; }
  /// For the calls that follow. It is empty at first.
  void enter_scope(std::string_view scope);
  void enter_scope(const Window& window);
  /// Erases all that earlier segments hold in the current scope.
  void drop_scope();
  /// `write(Encoder&)` appends the value.
  template <class Write>
  void put(std::string_view key, const Write& write) {
    const size_t start = begin_value(key);
    write(bytes_);
    end_value(start);
  }
  void erase(std::string_view key);

  SegmentPtr finish();

  /// Whether a fair share of what was written took the place of earlier entries, and was neither new nor unchanged.
  bool is_churning() const { return has_dropped_ || 4 * replaced_ >= puts_; }

 private:
  friend class ChangedKeys;

  size_t begin_value(std::string_view key);
  void end_value(size_t start);

  bool whole_;
  size_t puts_ = 0;
  /// Keys of the chain that have changed or gone.
  size_t replaced_ = 0;
  bool has_dropped_ = false;
  Encoder header_;
  Encoder bytes_;
};

/// The hashes from `first` on that differ only in their lowest `bits` bits.
struct HashRange {
  uint32_t first = 0;
  int bits = 32;

  bool contains(uint32_t hash) const { return uint64_t{hash ^ first} >> bits == 0; }
};

/// The live entries of a chain, or those of some hashes.
class EntryReader {
 public:
  /// The chain is oldest first, and not empty.
  explicit EntryReader(std::span<const SegmentPtr> chain, HashRange hashes = {});

  Decoder header() const { return Decoder(header_); }
  /// Gives each once, in no particular order. The scope and key last for the call, which must read all of the value.
  void for_each(FunctionRef<void(std::string_view scope, const Key& key, uint32_t hash, Decoder& value)> visit) const;
  /// For a group whose entries each hold many keys: it reads every entry, and asks wants() about each of those keys.
  EntryReader unfiltered() const;
  bool wants(uint32_t hash) const;
  /// Whether for_each() or wants() has met another hash.
  bool has_skipped() const { return has_skipped_; }

 private:
  friend SegmentPtr merge_segments(std::span<const SegmentPtr> segments, bool starts_chain);

  std::span<const SegmentPtr> chain_;
  std::shared_ptr<const Encoder> newest_;
  std::string_view header_;
  HashRange hashes_;
  mutable bool has_skipped_ = false;
};

/// A window within an entry or as a scope: its start and its end in milliseconds, as varints.
void write_window(const Window& window, Encoder& out);
Window read_window(Decoder& in);

/// One segment that does what these consecutive ones do.
SegmentPtr merge_segments(std::span<const SegmentPtr> segments, bool starts_chain);

/// Which keys of a KeyIndex have changed since they were last saved.
class ChangedKeys {
 public:
  void mark(uint32_t id) {
    cover(id);
    bits_[id / 64].changed |= bit(id);
  }
  /// Many at once, all below `id_limit`.
  void mark(const uint32_t* ids, size_t count, size_t id_limit);
  /// The key has just been restored, so the chain has it as it is.
  void mark_restored(uint32_t id) {
    cover(id);
    bits_[id / 64].saved |= bit(id);
  }
  /// Call before the key is erased.
  void forget(uint32_t id, const Key& key);

  /// Writes the changes, or every key, in the current scope. `write(id, Encoder&)` appends a key's value.
  /// `prefetch(id)` is called a few keys before that.
  void save(
      EntryWriter& out, const KeyIndex& keys, FunctionRef<void(uint32_t, Encoder&)> write,
      FunctionRef<void(uint32_t)> prefetch = [](uint32_t /*id*/) {});

 private:
  struct Bits {
    uint64_t changed = 0;
    uint64_t saved = 0;
  };
  static uint64_t bit(uint32_t id) { return uint64_t{1} << (id % 64); }
  void cover(size_t id) {
    if (id / 64 >= bits_.size()) [[unlikely]]
      bits_.resize((id / 64) + 1);
  }

  std::vector<Bits> bits_;
  /// The keys that the chain has and the index has lost, each with its size before it.
  Encoder erased_;
};

}  // namespace millrace
