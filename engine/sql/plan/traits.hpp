#pragma once

#include <millrace/engine/sql/plan/rel.hpp>

namespace millrace::sql {

/// A TIMESTAMP column that advances with the watermark: a row whose value is before the watermark less `lag` is late.
/// The end of a window that has just closed has a lag of -1 ms.
struct TimeColumn {
  ColumnId id = 0;
  Duration lag{};
};

/// How long an operation keeps state.
enum class StateGrowth : uint8_t {
  none,
  /// Its input is finite, the watermark frees it, or it has a fixed size.
  bounded,
  /// It grows with the keys or rows of endless input, unless a time to live is set.
  unbounded,
};

/// What is known about the rows that an operation gives.
struct Traits {
  bool is_endless = false;
  /// It takes rows back. Only endless results do.
  bool is_updating = false;
  /// See TableFacts.
  bool is_windowed = false;
  /// Its watermark is a PCollection's own, which any TIMESTAMP column is trusted to follow, as in Beam.
  bool trusts_any_time = false;
  /// Only of endless rows that are not updating.
  std::vector<TimeColumn> times;
  /// Columns that hold PROCTIME().
  std::vector<ColumnId> clocks;
  /// Columns in which no two rows agree at any one time.
  std::optional<std::vector<ColumnId>> key;

  // Of the operation itself, and not of those below it:
  StateGrowth state = StateGrowth::none;
  /// How it runs, for EXPLAIN, such as "interval join".
  std::string method;

  std::optional<Duration> lag_of(ColumnId id) const;
  bool is_clock(ColumnId id) const;
};

/// From those of its inputs. Throws GraphError, saying what to do, for an operation that cannot run on such input.
Traits derive_traits(const Rel& rel, std::span<const Traits> inputs);
Traits traits_of(const Rel& rel);

// The parts of derive_traits() that stand beside the operators which they describe.
Traits aggregate_traits(const Aggregate& aggregate, const Traits& input);
Traits join_traits(const Rel& join, const Traits& left, const Traits& right);
/// Of a Sort, an Over or a TopN.
Traits order_traits(const Rel& rel, const Traits& input);

}  // namespace millrace::sql
