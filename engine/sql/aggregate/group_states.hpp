#pragma once

#include <millrace/engine/sql/aggregate/aggregator.hpp>
#include <millrace/engine/sql/data/codec.hpp>
#include <millrace/engine/state/accumulators.hpp>

namespace millrace::sql {

/// A GROUP BY over records in which its keys, arguments and filters have been computed.
struct Grouping {
  struct Call {
    AggregateCall call;
    Retraction retraction = Retraction::never;
    /// Positions. An argument that is a constant has none.
    std::vector<std::optional<size_t>> args;
    std::optional<size_t> filter;
  };

  size_t width = 0;
  std::optional<size_t> weight;
  KeySpec keys;
  std::vector<Call> calls;
  /// The keys, and the calls' results.
  Columns output;
};

/// The accumulators of a Grouping's calls, for each of its groups.
class GroupStates final : public Accumulators {
 public:
  explicit GroupStates(std::shared_ptr<const Grouping> grouping);
  GroupStates(const GroupStates& other);

  std::unique_ptr<Accumulators> clone() const override;
  void grow(size_t count) override;
  void reset(Selection ids) override;
  void add(const Batch& batch, Selection rows, const uint32_t* ids) override;
  void add_to(uint32_t id, const Batch& batch, Selection rows) override;
  void merge(const Accumulators& from, Selection rows, const uint32_t* ids) override;
  void emit(const Key* keys, const uint32_t* ids, size_t count, After after, Outlet& out) override;
  CoderSpec coder() const override;
  void encode(uint32_t id, Encoder& out) const override;
  void decode(uint32_t id, Decoder& in) override;

  /// Writes the calls' results side by side, for each id `stride` cells after the last.
  void results(Selection ids, Cell* cells, size_t stride, StringArena& arena) const;

 private:
  std::shared_ptr<const Grouping> grouping_;
  std::vector<std::unique_ptr<Aggregator>> aggregators_;
  size_t size_ = 0;
};

}  // namespace millrace::sql
