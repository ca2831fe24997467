#pragma once

#include <millrace/engine/sql/expr/evaluator.hpp>
#include <millrace/engine/sql/join/row_store.hpp>

#include <boost/unordered/unordered_flat_map.hpp>

// Narrows a key's rows down by the join's inequalities, so that a join on an interval does not test every pair. It may
// leave in rows that do not match, since the condition is still tested on what is left.

namespace millrace::sql {

/// Values as integers that keep their order, though not always their differences. Rows can match only if each one's
/// `low` is at most the other's `high`.
struct Extent {
  int64_t low = INT64_MIN;
  int64_t high = INT64_MAX;
};

/// Computes the extents of one side's records. One thread at a time uses it.
class Extents {
 public:
  /// The records have the side's columns in their first cells, and `width` cells in all.
  Extents(const JoinSpec& spec, Side side, size_t width);

  /// Empty for a record that a NULL keeps from matching. Valid until the next call.
  std::span<const std::optional<Extent>> of(const Cell* records, size_t count);

 private:
  /// Of `low` and `high`. Either may be null.
  std::array<ExprPtr, 2> ends_;
  Evaluator evaluator_;
  std::vector<std::optional<Extent>> extents_;
};

/// The rows of a store's larger keys, in order. Any thread may use it while the store stays as it is.
class RangeIndex {
 public:
  struct Entry {
    Extent extent;
    /// The greatest `high` of its key's entries up to it.
    int64_t highest;
    StoredRow* row;
  };
  /// Of these, the entries whose `high` is at least `least` may match.
  struct Found {
    std::span<const Entry> entries;
    int64_t least = 0;
  };

  RangeIndex() = default;
  /// The store is linked, and holds rows of `side`.
  RangeIndex(const RowStore& store, const JoinSpec& spec, Side side);

  /// What may match among the rows of the key whose newest is given. Nothing if that key has too few to be listed.
  std::optional<Found> find(const StoredRow* newest, const std::optional<Extent>& probe) const;

 private:
  LargeVector<Entry> entries_;
  boost::unordered_flat_map<const StoredRow*, std::pair<size_t, size_t>> keys_;
};

}  // namespace millrace::sql
