#pragma once

#include <millrace/engine/sql/plan/traits.hpp>

#include <array>

namespace millrace::sql {

enum Side : uint8_t { kLeft, kRight };
inline constexpr std::array<Side, 2> kSides{kLeft, kRight};
constexpr Side other(Side side) { return side == kLeft ? kRight : kLeft; }

/// It asks only whether a left row has a match.
constexpr bool tests_existence(JoinKind kind) { return kind >= JoinKind::semi; }
/// Whether it gives that side's rows alone too, by whether they have a match.
constexpr bool preserves(JoinKind kind, Side side) {
  if (kind == JoinKind::inner || kind == JoinKind::full) return kind == JoinKind::full;
  return (kind == JoinKind::right) == (side == kRight);
}

/// A row can meet no more matches once the watermark is past `limit` + `slack`, if the other side's rows that are late
/// by `other_time` are kept out.
struct TimeBound {
  ExprPtr limit;
  Duration slack{};
  TimeColumn other_time;
};

/// [side] is a term by which that side's expression is at most the other's: the two expressions, by side, or nulls.
using Inequalities = std::array<std::array<ExprPtr, 2>, 2>;

/// A join's condition taken apart, and what follows from it and from the inputs.
struct JoinPlan {
  struct Input {
    /// Each equals the other side's in a pair that matches.
    Exprs keys;
    /// Terms about this side alone.
    Exprs guards;
    std::vector<TimeBound> bounds;
    /// Set on both sides or neither: a row matches none whose deadline is more than this before its own.
    std::optional<Duration> reach;
  };

  JoinPlan(const Rel& rel, const Traits& left, const Traits& right);

  JoinKind kind;
  std::array<Input, 2> sides;
  /// For each key.
  std::vector<bool> nulls_match;
  /// What is left to test on pairs.
  Exprs residual;
  /// Some of those.
  Inequalities inequalities;
  /// The finite side that is complete before the other's rows look for matches. Without one, both are kept by key.
  std::optional<Side> built;
  /// Rows match only within a window of their PCollections.
  bool is_per_window = false;
  bool is_updating = false;
};

/// A mark join that has a comparison, as mark joins that have none.
struct MarkSteps {
  /// Each has the one before it as its left input, and the original's right input.
  std::vector<RelPtr> joins;
  /// Makes the original's columns from those of the last.
  Project project;
};
MarkSteps split_comparison(const Rel& rel);

/// The left input's argument and then the right one's, if `term` is a call of two that each use one input.
struct Opposed {
  std::array<ExprPtr, 2> args;
  /// The call has them the other way round.
  bool is_reversed = false;
};
std::optional<Opposed> opposed_args(const Expr& term, const Rel& join);

}  // namespace millrace::sql
