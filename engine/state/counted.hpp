#pragma once

#include <millrace/engine/state/accumulators.hpp>

namespace millrace {

/// Accumulators that also know how many elements went into each, for a trigger that counts them.
class CountedAccumulators final : public Accumulators {
 public:
  explicit CountedAccumulators(const Accumulators& inner) : inner_(inner.clone()) {}

  const Accumulators& inner() const { return *inner_; }
  int64_t count(size_t id) const { return counts_[id]; }

  std::unique_ptr<Accumulators> clone() const override;
  void grow(size_t count) override;
  void reset(Selection ids) override;
  void add(const Batch& batch, Selection rows, const uint32_t* ids) override;
  void add_to(uint32_t id, const Batch& batch, Selection rows) override;
  void merge(const Accumulators& from, Selection rows, const uint32_t* ids) override;
  void emit(const Key* keys, const uint32_t* ids, size_t count, After after, Outlet& out) override {
    inner_->emit(keys, ids, count, after, out);
  }

  CoderSpec coder() const override { return inner_->coder(); }
  /// The count as a varint, then the accumulator.
  void encode(uint32_t id, Encoder& out) const override;
  void decode(uint32_t id, Decoder& in) override;

 private:
  std::unique_ptr<Accumulators> inner_;
  LargeVector<int64_t> counts_;
};

}  // namespace millrace
