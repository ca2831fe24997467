#pragma once

#include <millrace/engine/sql/optimize/rewrite.hpp>

// The two ways to be rid of a lateral join. Its left side is the *outer* one, and its right side, the *subquery*, has
// no lateral join left in it.

namespace millrace::sql {

/// Which parts of a subquery mention columns of the outer side.
class Correlation {
 public:
  /// `copied` counts the operations that copy() has made for the whole plan.
  Correlation(const Rel& lateral_join, size_t& copied);

  const RelPtr& outer() const { return outer_; }
  /// A fresh copy of a part of the outer side. Throws GraphError when there are too many, as a chain of subqueries that
  /// each use the one before doubles the plan with each.
  RelPtr copy(const RelPtr& part) const;

  /// Those that the subquery mentions, in the outer side's order.
  const Attributes& columns() const { return columns_; }
  bool touches(const Expr& expr) const { return mentions(expr, ids_); }
  bool is_all_of(const Expr& expr) const { return is_within(expr, ids_); }
  /// For a part of the subquery: whether it or one below it does.
  bool touches(const Rel& rel) const { return parts_.contains(&rel); }

 private:
  bool search(const Rel& rel, const ColumnSet& outer);

  RelPtr outer_;
  size_t& copied_;
  Attributes columns_;
  ColumnSet ids_;
  std::unordered_set<const Rel*> parts_;
};

/// The groups of an Aggregate without keys, for the right side of a left join on `terms`.
struct Groups {
  RelPtr rel;
  Exprs terms;
  /// As from aggregate_or_empty().
  Replacements results;
};

/// The cheap way, which pulls the conditions that mention the outer side up into the join. Null if they cannot be.
RelPtr pull_up_correlation(const Rel& lateral_join, const Correlation& correlation);
/// The general way, which runs the subquery once for all the distinct values that the outer side has for it.
RelPtr join_with_domain(const Rel& lateral_join, const Correlation& correlation);
/// The same for a part of the subquery that is an Aggregate without keys.
Groups group_by_domain(const Rel& aggregate, const Correlation& correlation);

/// What a Sort with a LIMIT or an OFFSET gives, for each partition.
RelPtr limit_each(const RelPtr& input, const Sort& sort, const Attributes& partition);
/// Whether it is a Sort that keeps every row. An aggregate above it may need the order, so it must stay above any join.
bool only_sorts(const Rel& rel);
/// A Project on `rel` that adds a column which is always TRUE, so that an outer join shows whether it matched.
Attribute add_match_column(RelPtr& rel);
/// An Aggregate for the right side of a left join, where a missing group stands for one without rows. Adds to `results`
/// how to compute its results above that join.
RelPtr aggregate_or_empty(Aggregate aggregate, const RelPtr& input, Replacements& results);

}  // namespace millrace::sql
