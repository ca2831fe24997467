#pragma once

#include <millrace/engine/state/key.hpp>

#include <array>
#include <vector>

// The loops that every key goes through, in vector code for each instruction set.

namespace millrace {

/// The most keys in one call, which keeps all that the passes over them touch in the first-level cache.
inline constexpr size_t kKeyChunk = 256;

/// Positions in a chunk.
struct ChunkRows {  // NOLINT(cppcoreguidelines-pro-type-member-init)
  std::array<uint16_t, kKeyChunk> rows;
  size_t size = 0;

  void add(size_t row) { rows[size++] = static_cast<uint16_t>(row); }
  const uint16_t* begin() const { return rows.data(); }
  const uint16_t* end() const { return rows.data() + size; }
};

/// The arrays of a KeyIndex.
struct KeySlots {
  const uint32_t* slots;
  uint32_t mask;
  const Key* keys;
};

struct KeyKernels {
  /// Packs and hashes the short ones of some padded strings. It lists those that it leaves: the long, and the last few.
  void (*pack)(const std::string_view* strings, size_t count, Key* keys, uint32_t* hashes, ChunkRows& left);
  /// Gives the ids of the short keys that sit in their home slot, and lists the others and the last few.
  void (*find_at_home)(const KeySlots& table, KeySpan keys, size_t count, uint32_t* ids, ChunkRows& left);
};

/// Those that this processor can run, the fastest first.
const std::vector<KeyKernels>& key_kernels();

}  // namespace millrace
