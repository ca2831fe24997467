#pragma once

#include <millrace/engine/sql/data/codec.hpp>
#include <millrace/engine/sql/join/join_plan.hpp>

namespace millrace::sql {

/// One input of a join, as its operators see it. Positions are those in its records.
struct SideSpec {
  struct Time {
    size_t position;
    Duration span;
  };

  /// The cells of a record, which ends in its weight if it is updating.
  size_t width = 0;
  bool is_updating = false;
  KeySpec key;
  /// A row with NULL in one of these matches nothing.
  std::vector<size_t> required;
  /// The columns that pairs have of it. Unless it is the right side of a test of existence, they are its first.
  Attributes columns;
  RecordCodec codec;
  /// A row is kept until the watermark is past the earliest of these times, each with its span added.
  std::vector<Time> deadlines;
  /// A row is late if one of these is more than its span before the watermark.
  std::vector<Time> times;
  /// As in JoinPlan.
  std::optional<Duration> reach;
  /// Only whether it has a row counts, and not how often.
  bool is_distinct = false;
  /// The time to live applies to it.
  bool is_perishable = false;
};

/// What the operators of one join share. It never changes.
struct JoinSpec {
  JoinKind kind = JoinKind::inner;
  std::array<SideSpec, 2> sides;
  /// Null if there is none.
  ExprPtr residual;
  Inequalities inequalities;
  /// Of the result.
  Attributes columns;
  bool is_updating = false;
  std::optional<std::vector<size_t>> key;
  /// Set if rows match only within their window: how long after its end it takes rows.
  std::optional<Duration> window_lateness;
  std::optional<Duration> time_to_live;

  bool has_inequalities() const { return inequalities != Inequalities(); }
  /// A left row's first match is all that will ever count.
  bool settles() const { return tests_existence(kind) && !sides[kLeft].is_updating && !sides[kRight].is_updating; }
};

using JoinSpecPtr = std::shared_ptr<const JoinSpec>;

}  // namespace millrace::sql
