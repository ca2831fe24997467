#include <millrace/engine/transforms/sketches/distinct_sketch.hpp>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numbers>
#include <utility>

namespace millrace {
namespace {

constexpr size_t kFirstSlots = 4;

[[gnu::always_inline]] inline uint64_t hash_of(const void* bytes, size_t size) {
  return std::max<uint64_t>(XXH3_64bits(bytes, size), 1);
}

/// x + the sum over k >= 1 of x^(2^k) * 2^(k-1), for x < 1: what the registers that are still 0 add to the estimator.
double empty_register_term(double x) {
  double sum = x;
  for (double weight = 1; x > 0; weight *= 2) {
    x *= x;
    sum += x * weight;
  }
  return sum;
}

}  // namespace

void DistinctSketch::add(std::string_view bytes) { add_hash(hash_of(bytes.data(), bytes.size())); }

void DistinctSketch::add_word(uint64_t word) { add_hash(hash_of(&word, sizeof word)); }

void DistinctSketch::add_hash(uint64_t hash) {
  if (registers_.empty()) return remember(hash);
  uint8_t& rank = registers_[hash >> (64 - precision_)];
  const uint64_t rest = (hash << precision_) | (uint64_t{1} << (precision_ - 1));
  rank = std::max(rank, static_cast<uint8_t>(std::countl_zero(rest) + 1));
}

void DistinctSketch::remember(uint64_t hash) {
  if (hashes_.empty()) hashes_.resize(kFirstSlots);
  const size_t mask = hashes_.size() - 1;
  size_t at = hash & mask;
  for (; hashes_[at] != 0; at = (at + 1) & mask) {
    if (hashes_[at] == hash) return;
  }
  hashes_[at] = hash;
  if (++hash_count_ <= hashes_.size() / 2) return;
  rebuild(hashes_.size() * sizeof hash < register_count() ? 2 * hashes_.size() : 0);
}

void DistinctSketch::rebuild(size_t slots) {
  const std::vector<uint64_t> old = std::exchange(hashes_, std::vector<uint64_t>(slots));
  hash_count_ = 0;
  if (slots == 0) registers_.resize(register_count());
  for (const uint64_t hash : old) {
    if (hash != 0) add_hash(hash);
  }
}

void DistinctSketch::merge(const DistinctSketch& other) {
  for (const uint64_t hash : other.hashes_) {
    if (hash != 0) add_hash(hash);
  }
  if (other.registers_.empty()) return;
  rebuild(0);
  std::transform(registers_.begin(), registers_.end(), other.registers_.begin(), registers_.begin(),
                 [](uint8_t a, uint8_t b) { return std::max(a, b); });
}

// Ertl's estimator, which needs no table of biases. Its term for full registers is left out: with 64-bit hashes it
// matters only near 2^64 values.
int64_t DistinctSketch::estimate() const {
  if (registers_.empty()) return hash_count_;
  std::array<uint32_t, 256> ranks{};
  for (const uint8_t rank : registers_) ++ranks[rank];
  if (ranks[0] == registers_.size()) return 0;
  const auto m = static_cast<double>(registers_.size());
  double sum = 0;
  for (int rank = 65 - precision_; rank > 0; --rank) sum = (sum + ranks[rank]) / 2;
  sum += m * empty_register_term(ranks[0] / m);
  return std::llround(m * m / (2 * std::numbers::ln2 * sum));
}

void Coder<DistinctSketch>::encode(const DistinctSketch& sketch, Encoder& out) {
  out.byte(sketch.precision_);
  out.sized({reinterpret_cast<const char*>(sketch.registers_.data()), sketch.registers_.size()});
  out.varint(sketch.hash_count_);
  for (const uint64_t hash : sketch.hashes_) {
    if (hash != 0) out.big_endian64(hash);
  }
}

void Coder<DistinctSketch>::decode(Decoder& in, DistinctSketch& sketch) {
  const int precision = in.byte();
  const std::string_view registers = in.sized();
  if (precision < DistinctSketch::kMinPrecision || precision > DistinctSketch::kMaxPrecision ||
      (!registers.empty() && registers.size() != size_t{1} << precision)) {
    Decoder::fail("a distinct sketch has an impossible size");
  }
  sketch = DistinctSketch(precision);
  sketch.registers_.assign(registers.begin(), registers.end());
  for (uint64_t left = in.varint(); left > 0; --left) sketch.add_hash(in.big_endian64());
}

}  // namespace millrace
