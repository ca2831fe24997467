#include <millrace/engine/sql/optimize/estimate.hpp>

#include <algorithm>

namespace millrace::sql {

namespace {

/// A table of unknown size, such as a pipe, had better not be the one that is held in memory.
constexpr double kUnknownRows = 1e9;
constexpr double kEqualShare = 0.1;
constexpr double kOtherShare = 0.4;
constexpr double kRowsPerGroup = 4;

Estimate of_join(const Join& join, const Estimate& left, const Estimate& right) {
  Estimate estimate = left;
  if (join.kind == JoinKind::semi || join.kind == JoinKind::anti) estimate.rows *= kOtherShare;
  if (join.kind >= JoinKind::semi) return estimate;
  estimate.keys = std::max(left.keys, right.keys);
  estimate.rows = left.rows * right.rows / (join.condition ? std::min(left.keys, right.keys) : 1);
  if (keeps_unmatched(join.kind, 0)) estimate.rows = std::max(estimate.rows, left.rows);
  if (keeps_unmatched(join.kind, 1)) estimate.rows = std::max(estimate.rows, right.rows);
  return estimate;
}

}  // namespace

double selectivity(const Expr& condition) {
  const auto product = [&](bool of_rest) {
    double share = 1;
    for (const ExprPtr& arg : condition.args) share *= of_rest ? 1 - selectivity(*arg) : selectivity(*arg);
    return share;
  };
  if (condition.is_call("AND")) return product(false);
  if (condition.is_call("OR")) return 1 - product(true);
  if (condition.is_call("NOT")) return product(true);
  if (condition.is_call("IN"))
    return std::min(kOtherShare, kEqualShare * static_cast<double>(condition.args.size() - 1));
  if (is_equality(condition) || condition.is_call("IS NULL") || condition.is_call("LIKE")) return kEqualShare;
  return condition.is_call("<>") || condition.is_call("IS NOT NULL") ? 1 - kEqualShare : kOtherShare;
}

Estimate Estimator::of(const RelPtr& rel) {
  if (const auto found = known_.find(rel); found != known_.end()) return found->second;
  Estimate estimate = derive(*rel);
  for (const RelPtr& input : rel->inputs) estimate.is_endless = estimate.is_endless || of(input).is_endless;
  estimate.rows = std::clamp(estimate.rows, 1.0, kUnknownRows * kUnknownRows);
  estimate.keys = std::max(estimate.keys, 1.0);
  return known_[rel] = estimate;
}

Estimate Estimator::derive(const Rel& rel) {
  if (const auto* scan = rel.as<Scan>()) {
    const TableFacts facts = scan->table->facts();
    return {facts.rows.value_or(kUnknownRows), facts.rows.value_or(kUnknownRows), facts.is_endless};
  }
  if (const auto* values = rel.as<Values>()) {
    return {static_cast<double>(values->rows.size()), static_cast<double>(values->rows.size())};
  }
  Estimate estimate = of(rel.inputs[0]);
  if (const auto* join = rel.as<Join>()) return of_join(*join, estimate, of(rel.inputs[1]));
  for (size_t i = 1; i < rel.inputs.size(); ++i) {
    estimate.rows += of(rel.inputs[i]).rows;
    estimate.keys += of(rel.inputs[i]).keys;
  }
  if (const auto* filter = rel.as<Filter>()) estimate.rows *= selectivity(*filter->condition);
  if (const auto* sort = rel.as<Sort>(); sort && sort->limit) {
    estimate.rows = std::min(estimate.rows, static_cast<double>(*sort->limit));
  }
  if (rel.as<Aggregate>() && is_scalar(*rel.as<Aggregate>())) return {};
  if (rel.as<Aggregate>() || rel.as<TopN>()) return {estimate.rows / kRowsPerGroup, estimate.keys / kRowsPerGroup};
  if (rel.as<Unnest>()) estimate.rows *= kRowsPerGroup;
  return estimate;
}

}  // namespace millrace::sql
