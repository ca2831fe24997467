#pragma once

#include <millrace/engine/coders/coder.hpp>

#include <cstdint>
#include <string_view>
#include <vector>

namespace millrace {

/// Counts distinct byte strings in 2^precision bytes. It keeps their hashes while they fit, and is exact; after that it
/// is a HyperLogLog. The estimate depends only on the set of strings, not on the order of adds and merges.
class DistinctSketch {
 public:
  static constexpr int kMinPrecision = 6;
  static constexpr int kMaxPrecision = 18;
  static constexpr int kDefaultPrecision = 14;

  explicit DistinctSketch(int precision = kDefaultPrecision) : precision_(static_cast<uint8_t>(precision)) {}

  void add(std::string_view bytes);
  void add_word(uint64_t word);
  /// Both have the same precision.
  void merge(const DistinctSketch& other);
  int64_t estimate() const;

 private:
  friend struct Coder<DistinctSketch>;

  size_t register_count() const { return size_t{1} << precision_; }
  void add_hash(uint64_t hash);
  void remember(uint64_t hash);
  /// Moves the hashes to a table of `slots`, or to the registers if `slots` is 0.
  void rebuild(size_t slots);

  // One of the two is empty. The hashes are an open table, at most half full, in which 0 marks a free slot.
  std::vector<uint64_t> hashes_;
  std::vector<uint8_t> registers_;
  uint32_t hash_count_ = 0;
  uint8_t precision_;
};

template <>
struct Coder<DistinctSketch> {
  static CoderSpec spec() { return {"millrace:coder:distinct_sketch:v1"}; }
  static constexpr bool deterministic = false;
  static void encode(const DistinctSketch& sketch, Encoder& out);
  static void decode(Decoder& in, DistinctSketch& sketch);
};

}  // namespace millrace
