#pragma once

#include <millrace/engine/base/large_vector.hpp>
#include <millrace/engine/sql/aggregate/aggregator.hpp>
#include <millrace/engine/transforms/combine_fn.hpp>

namespace millrace::sql {

/// The Aggregator of an `Op`, which has:
///
///   State create() const;
///   void add(State&, const Vector* args, size_t row, int64_t weight) const;
///   void merge(State&, const State&) const;
///   Cell result(const State&, StringArena&) const;
///   void encode(const State&, Encoder&) const;
///   void decode(State&, Decoder&) const;
template <class Op>
class TypedAggregator final : public Aggregator {
  using State = decltype(std::declval<const Op&>().create());

 public:
  explicit TypedAggregator(Op op) : op_(std::move(op)) {}

  std::unique_ptr<Aggregator> clone() const override { return std::make_unique<TypedAggregator>(*this); }
  void grow(size_t count) override {
    if (count > states_.size()) states_.resize(count, op_.create());
  }
  void reset(Selection ids) override {
    for (size_t i = 0; i < ids.size; ++i) [[maybe_unused]]
      const State old = std::exchange(states_[ids[i]], op_.create());
  }

  void add(const AggregateInput& input) override {
    State* const states = states_.data();
    const Selection rows = input.rows;
    const uint32_t* const ids = input.ids;
    prefetch(ids, rows.size);
    // A local copy, which the states cannot alias.
    std::array<Vector, 2> args{};
    std::copy_n(input.args.begin(), std::min(args.size(), input.args.size()), args.begin());
    if (const Vector weights = input.weights; weights.cells != nullptr) {
      for (size_t i = 0; i < rows.size; ++i) op_.add(states[ids[i]], args.data(), rows[i], weights[rows[i]].integer());
    } else {
      for (size_t i = 0; i < rows.size; ++i) op_.add(states[ids[i]], args.data(), rows[i], 1);
    }
  }
  void merge(const Aggregator& from, Selection rows, const uint32_t* ids) override {
    const State* const others = static_cast<const TypedAggregator&>(from).states_.data();
    prefetch(ids, rows.size);
    for (size_t i = 0; i < rows.size; ++i) op_.merge(states_[ids[i]], others[rows[i]]);
  }
  void results(Selection ids, Cell* cells, size_t stride, StringArena& arena) const override {
    if (ids.list != nullptr) prefetch(ids.list, ids.size);
    for (size_t i = 0; i < ids.size; ++i) cells[i * stride] = op_.result(states_[ids[i]], arena);
  }

  void encode(uint32_t id, Encoder& out) const override { op_.encode(states_[id], out); }
  void decode(uint32_t id, Decoder& in) override { op_.decode(states_[id], in); }

 private:
  void prefetch(const uint32_t* ids, size_t count) const {
    if (states_.size() * sizeof(State) > detail::kCachedBytes) {
      detail::prefetch_cells(states_.data(), sizeof(State), ids, count);
    }
  }

  Op op_;
  LargeVector<State> states_;
};

template <class Op>
std::unique_ptr<Aggregator> aggregator_of(Op op) {
  return std::make_unique<TypedAggregator<Op>>(std::move(op));
}

}  // namespace millrace::sql
