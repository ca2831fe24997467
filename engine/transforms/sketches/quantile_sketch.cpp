#include <millrace/engine/transforms/sketches/quantile_sketch.hpp>

#include <algorithm>
#include <utility>

namespace millrace {

void QuantileSketch::place(const Bucket& bucket) {
  constexpr uint64_t kOddMultiplier = 0x9E3779B97F4A7C15;
  const uint64_t prefix = bucket.key >> shift_;
  const size_t mask = slots_.size() - 1;
  for (size_t at = ((prefix ^ (prefix >> 32)) * kOddMultiplier) >> std::countl_zero(mask);; at = (at + 1) & mask) {
    Bucket& slot = slots_[at];
    if (slot.count == 0) {
      slot = bucket;
      ++occupied_;
      return;
    }
    if (slot.key >> shift_ == prefix) {
      slot.count += bucket.count;
      slot.low = std::min(slot.low, bucket.low);
      slot.high = std::max(slot.high, bucket.high);
      return;
    }
  }
}

void QuantileSketch::rebuild(size_t slots) {
  const std::vector<Bucket> old = std::exchange(slots_, std::vector<Bucket>(slots));
  occupied_ = 0;
  for (const Bucket& bucket : old) {
    if (bucket.count != 0) place(bucket);
  }
}

void QuantileSketch::add_bucket(const Bucket& bucket) {
  if (slots_.empty()) slots_.resize(2);
  place(bucket);
  while (occupied_ > max_buckets_) {
    ++shift_;
    rebuild(slots_.size());
  }
  if (occupied_ > slots_.size() / 2) rebuild(2 * slots_.size());
}

void QuantileSketch::merge(const QuantileSketch& other) {
  if (other.shift_ > shift_) {
    shift_ = other.shift_;
    rebuild(slots_.size());
  }
  // Filling a smaller table in the other's hash order would pile every bucket up at its start.
  if (other.slots_.size() > slots_.size()) rebuild(other.slots_.size());
  for (const Bucket& bucket : other.slots_) {
    if (bucket.count != 0) add_bucket(bucket);
  }
}

std::vector<uint64_t> QuantileSketch::ordinals_at(std::span<const double> fractions) const {
  if (occupied_ == 0) return {};
  std::vector<Bucket> sorted;
  sorted.reserve(occupied_);
  std::copy_if(slots_.begin(), slots_.end(), std::back_inserter(sorted), [](const Bucket& b) { return b.count != 0; });
  std::sort(sorted.begin(), sorted.end(), [](const Bucket& a, const Bucket& b) { return a.low < b.low; });
  // From here on, a bucket's count includes those before it.
  uint64_t total = 0;
  for (Bucket& bucket : sorted) bucket.count = total += bucket.count;

  std::vector<uint64_t> ordinals;
  ordinals.reserve(fractions.size());
  for (const double fraction : fractions) {
    constexpr double kBelowRounding = 1 - 1e-15;  // 0.07 * 100 is a little over 7.
    const double wanted = std::ceil(fraction * static_cast<double>(total) * kBelowRounding);
    const uint64_t rank = std::clamp<uint64_t>(static_cast<uint64_t>(wanted), 1, total);
    const auto at = std::partition_point(sorted.begin(), sorted.end(), [&](const Bucket& b) { return b.count < rank; });
    const uint64_t first_rank = at == sorted.begin() ? 1 : std::prev(at)->count + 1;
    ordinals.push_back(rank - first_rank <= at->count - rank ? at->low : at->high);
  }
  return ordinals;
}

void Coder<QuantileSketch>::encode(const QuantileSketch& sketch, Encoder& out) {
  out.varint(sketch.max_buckets_);
  out.byte(sketch.shift_);
  out.varint(sketch.occupied_);
  for (const QuantileSketch::Bucket& bucket : sketch.slots_) {
    if (bucket.count == 0) continue;
    out.big_endian64(bucket.key);
    out.varint(bucket.count);
    out.big_endian64(bucket.low);
    out.varint(bucket.high - bucket.low);
  }
}

void Coder<QuantileSketch>::decode(Decoder& in, QuantileSketch& sketch) {
  const uint64_t max_buckets = in.varint();
  const uint8_t shift = in.byte();
  const uint64_t occupied = in.varint();
  if (max_buckets < QuantileSketch::kMinBuckets || max_buckets > QuantileSketch::kMaxBuckets || shift >= 64 ||
      occupied > std::min(max_buckets, in.remaining())) {
    Decoder::fail("a quantile sketch has an impossible size");
  }
  sketch = QuantileSketch(static_cast<int>(max_buckets));
  sketch.shift_ = shift;
  sketch.slots_.resize(2 * std::bit_ceil(occupied));
  for (uint64_t i = 0; i < occupied; ++i) {
    QuantileSketch::Bucket bucket{.key = in.big_endian64(), .count = in.varint(), .low = in.big_endian64()};
    bucket.high = bucket.low + in.varint();
    if (bucket.count == 0) Decoder::fail("a quantile sketch has an empty bucket");
    sketch.place(bucket);
  }
}

}  // namespace millrace
