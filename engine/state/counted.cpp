#include <millrace/engine/state/counted.hpp>

namespace millrace {

std::unique_ptr<Accumulators> CountedAccumulators::clone() const {
  auto copy = std::make_unique<CountedAccumulators>(*inner_);
  copy->counts_ = counts_;
  return copy;
}

void CountedAccumulators::grow(size_t count) {
  inner_->grow(count);
  if (count > counts_.size()) counts_.resize(count, 0);
}

void CountedAccumulators::reset(Selection ids) {
  inner_->reset(ids);
  for (size_t i = 0; i < ids.size; ++i) counts_[ids[i]] = 0;
}

void CountedAccumulators::add(const Batch& batch, Selection rows, const uint32_t* ids) {
  inner_->add(batch, rows, ids);
  for (size_t i = 0; i < rows.size; ++i) ++counts_[ids[i]];
}

void CountedAccumulators::add_to(uint32_t id, const Batch& batch, Selection rows) {
  inner_->add_to(id, batch, rows);
  counts_[id] += static_cast<int64_t>(rows.size);
}

void CountedAccumulators::merge(const Accumulators& from, Selection rows, const uint32_t* ids) {
  const auto& other = static_cast<const CountedAccumulators&>(from);
  inner_->merge(other.inner(), rows, ids);
  for (size_t i = 0; i < rows.size; ++i) counts_[ids[i]] += other.count(rows[i]);
}

void CountedAccumulators::encode(uint32_t id, Encoder& out) const {
  out.varint(counts_[id]);
  inner_->encode(id, out);
}

void CountedAccumulators::decode(uint32_t id, Decoder& in) {
  counts_[id] = static_cast<int64_t>(in.varint());
  inner_->decode(id, in);
}

}  // namespace millrace
