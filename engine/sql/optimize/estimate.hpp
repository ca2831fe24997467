#pragma once

#include <millrace/engine/sql/optimize/rewrite.hpp>

namespace millrace::sql {

/// A guess at what an operation gives, from the sizes of its tables alone.
struct Estimate {
  double rows = 1;
  /// The rows of its largest table before any filter, which is how many values a key of that table has.
  double keys = 1;
  bool is_endless = false;
};

/// The share of rows for which a condition is TRUE.
double selectivity(const Expr& condition);

/// Remembers its answers, and keeps the plans that they are about.
class Estimator {
 public:
  Estimate of(const RelPtr& rel);

 private:
  Estimate derive(const Rel& rel);

  std::unordered_map<RelPtr, Estimate> known_;
};

}  // namespace millrace::sql
