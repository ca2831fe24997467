#include <millrace/engine/sql/optimize/estimate.hpp>
#include <millrace/engine/sql/optimize/passes.hpp>

#include <algorithm>
#include <map>

namespace millrace::sql {

namespace {

/// Whether the second had better be the left side of a join, the right one being held in memory.
bool should_swap(const Estimate& left, const Estimate& right) {
  return !left.is_endless && (right.is_endless || left.rows < right.rows);
}

/// Whether it compares times, give or take constants. Joins free their state by such terms, so these go to the join
/// that has both times although a sum could overflow.
bool is_time_bound(const Expr& term) {
  const auto is_shifted = [](const ExprPtr& side) {
    const bool is_sum = (side->is_call("+") || side->is_call("-")) && side->args.size() == 2;
    return side->type.id() == TypeId::timestamp &&
           (is_sum ? side->args[0]->is_column() && side->args[1]->is_constant() : side->is_column());
  };
  return term.args.size() == 2 && std::ranges::all_of(term.args, is_shifted);
}

RelPtr order(const RelPtr& rel, Estimator& estimator);

/// Inner joins that are each other's inputs. Their other inputs are the *leaves*, which are joined into ever larger
/// *parts*. A part goes by the number of one of its leaves.
class Cluster {
 public:
  Cluster(const RelPtr& root, Estimator& estimator)
      : estimator_(estimator), is_endless_(estimator.of(root).is_endless) {
    gather(root);
  }

  RelPtr build() {
    if (is_endless_) {
      for (const auto& [left, right] : written_) join(part_of_[left], part_of_[right]);
    } else {
      count_values();
      for (size_t i = 1; i < leaves_.size(); ++i) join_cheapest();
    }
    return parts_[part_of_[0]].rel;
  }

 private:
  struct Part {
    RelPtr rel;
    Estimate estimate;
  };
  struct Term {
    ExprPtr expr;
    /// Those that it mentions.
    std::vector<size_t> leaves;
    /// Those that must be joined before it is evaluated: for a term that can fail, all that were where it stood.
    std::vector<size_t> waits_for;
    /// Of an equality between two leaves: how many values its sides take.
    double values = 1;
  };
  using Pair = std::pair<size_t, size_t>;

  bool is_inner_join(const RelPtr& rel) {
    if (const auto* project = rel->as<Project>()) return definitions(*project).empty() && is_inner_join(rel->inputs[0]);
    const auto* join = rel->as<Join>();
    return join && join->kind == JoinKind::inner && estimator_.of(rel).is_endless == is_endless_;
  }

  void gather(const RelPtr& rel) {
    const size_t first = leaves_.size();
    if (!is_inner_join(rel)) {
      const RelPtr leaf = order(rel, estimator_);
      for (const Attribute& column : rel->columns) leaf_of_[column.id] = first;
      leaves_.push_back(estimator_.of(leaf));
      parts_.push_back({leaf, leaves_.back()});
      part_of_.push_back(first);
      return;
    }
    gather(rel->inputs[0]);
    if (rel->as<Project>()) return;
    const size_t middle = leaves_.size();
    gather(rel->inputs[1]);
    written_.emplace_back(first, middle);
    for (const ExprPtr& expr : conjuncts(rel->as<Join>()->condition)) {
      Term term{expr, leaves_in(*expr)};
      if (term.leaves.size() > 1 && (is_safe(*expr) || is_time_bound(*expr))) {
        term.waits_for = term.leaves;
      } else {
        for (size_t leaf = first; leaf < leaves_.size(); ++leaf) term.waits_for.push_back(leaf);
      }
      terms_.push_back(std::move(term));
    }
  }

  std::vector<size_t> leaves_in(const Expr& expr) const {
    std::vector<size_t> leaves;
    for_each_column(expr, [&](const Attribute& column) {
      const size_t leaf = leaf_of_.at(column.id);
      if (std::ranges::count(leaves, leaf) == 0) leaves.push_back(leaf);
    });
    return leaves;
  }

  /// Takes columns that are equal for the key of the smallest of their tables, and references to that.
  void count_values() {
    Exprs all;
    for (const Term& term : terms_) all.push_back(term.expr);
    const EqualColumns equal(all);
    for (Term& term : terms_) {
      if (!is_equality(*term.expr) || term.leaves.size() < 2) continue;
      term.values = std::min(leaves_[term.leaves[0]].keys, leaves_[term.leaves[1]].keys);
      const Attributes* set = term.expr->args[0]->is_column() ? equal.set_of(term.expr->args[0]->column.id) : nullptr;
      if (!set) continue;
      for (const Attribute& column : *set) term.values = std::min(term.values, leaves_[leaf_of_.at(column.id)].keys);
    }
  }

  std::optional<size_t> only_part(const std::vector<size_t>& leaves) const {
    const auto is_apart = [&](size_t leaf) { return part_of_[leaf] != part_of_[leaves[0]]; };
    return leaves.empty() || std::ranges::any_of(leaves, is_apart) ? std::nullopt : std::optional(part_of_[leaves[0]]);
  }

  /// For a term that can be the key of a join of two parts: those, the lesser first.
  std::optional<Pair> keyed_parts(const Term& term) const {
    if (!is_equality(*term.expr) || !is_deterministic(*term.expr)) return std::nullopt;
    const auto a = only_part(leaves_in(*term.expr->args[0]));
    const auto b = only_part(leaves_in(*term.expr->args[1]));
    return a && b && *a != *b ? std::optional(Pair(std::min(*a, *b), std::max(*a, *b))) : std::nullopt;
  }

  /// Joins the two parts that give the fewest rows, of those that have a key; one that cannot fail if there are such.
  void join_cheapest() {
    struct Keys {
      double values = 1;
      bool is_safe = false;
    };
    std::map<Pair, Keys> candidates;
    for (const Term& term : terms_) {
      const std::optional<Pair> parts = keyed_parts(term);
      if (!parts) continue;
      // The columns of one key are far from independent: together they have no more values than a table has rows.
      const double most = std::min(leaves_[term.leaves[0]].keys, leaves_[term.leaves[1]].keys);
      Keys& keys = candidates[*parts];
      keys.values = std::max(keys.values, std::min(keys.values * term.values, most));
      keys.is_safe = keys.is_safe || !can_fail(*term.expr);
    }
    if (candidates.empty()) candidates[two_smallest()] = {};
    const auto cost = [&](const auto& candidate) {
      const auto& [parts, keys] = candidate;
      return std::pair(!keys.is_safe,
                       parts_[parts.first].estimate.rows * parts_[parts.second].estimate.rows / keys.values);
    };
    const auto best = std::ranges::min_element(candidates, {}, cost);
    const double rows = cost(*best).second;
    parts_[join(best->first.first, best->first.second)].estimate.rows = std::max(rows, 1.0);
  }

  Pair two_smallest() const {
    std::vector<std::pair<double, size_t>> sizes;
    for (size_t i = 0; i < parts_.size(); ++i) {
      if (part_of_[i] == i) sizes.emplace_back(parts_[i].estimate.rows, i);
    }
    std::partial_sort(sizes.begin(), sizes.begin() + 2, sizes.end());
    return std::minmax(sizes[0].second, sizes[1].second);
  }

  /// Takes the first key of two parts, if all their keys can fail: without it there would be a cross product. The terms
  /// before it that are about one of the parts are applied to that, since they may be its guards.
  ExprPtr take_key_of_last_resort(const Pair& parts) {
    const auto is_key = [&](const Term& term) { return keyed_parts(term) == parts; };
    const auto is_safe_key = [&](const Term& term) { return is_key(term) && !can_fail(*term.expr); };
    const auto key = std::ranges::find_if(terms_, is_key);
    if (key == terms_.end() || std::ranges::any_of(terms_, is_safe_key)) return nullptr;
    ExprPtr taken = std::exchange(key->expr, nullptr);
    for (auto term = terms_.begin(); term != key; ++term) {
      const std::optional<size_t> part = only_part(term->leaves);
      if ((part != parts.first && part != parts.second) || !is_deterministic(*term->expr)) continue;
      parts_[*part].rel = filter(parts_[*part].rel, std::exchange(term->expr, nullptr));
    }
    std::erase_if(terms_, [](const Term& term) { return !term.expr; });
    return taken;
  }

  /// Gives the number of the new part.
  size_t join(size_t left, size_t right) {
    const Pair parts = std::minmax(left, right);
    Exprs condition = conjuncts(take_key_of_last_resort(parts));
    // Terms that wait come last, after their guards. A join would evaluate one that looks like a key for all its rows.
    Exprs waiting;
    Exprs above;
    std::erase_if(terms_, [&](const Term& term) {
      const auto is_joined = [&](size_t leaf) { return part_of_[leaf] == left || part_of_[leaf] == right; };
      if (!std::ranges::all_of(term.waits_for, is_joined)) return false;
      if (is_safe(*term.expr) || is_time_bound(*term.expr)) {
        condition.push_back(term.expr);
      } else {
        (!above.empty() || keyed_parts(term) || only_part(term.leaves) ? above : waiting).push_back(term.expr);
      }
      return true;
    });
    append(condition, waiting);

    if (should_swap(parts_[left].estimate, parts_[right].estimate)) std::swap(left, right);
    const Join inner{.condition = conjunction(std::move(condition))};
    parts_[left].rel = filter_by(make_rel(inner, {parts_[left].rel, parts_[right].rel}), above);
    std::ranges::replace(part_of_, right, left);
    return left;
  }

  Estimator& estimator_;
  bool is_endless_;
  std::vector<Estimate> leaves_;
  std::unordered_map<ColumnId, size_t> leaf_of_;
  /// By leaf.
  std::vector<size_t> part_of_;
  std::vector<Part> parts_;
  /// Those that no join has yet, in the order in which they were evaluated.
  std::vector<Term> terms_;
  /// A leaf of each side of each join, in the order in which the joins were made.
  std::vector<Pair> written_;
};

RelPtr order(const RelPtr& rel, Estimator& estimator) {
  const auto* join = rel->as<Join>();
  if (join && join->kind == JoinKind::inner) return Cluster(rel, estimator).build();
  RelPtr ordered = map_inputs(rel, [&](const RelPtr& input) { return order(input, estimator); });
  if (!join || join->kind >= JoinKind::semi) return ordered;
  const std::vector<RelPtr>& sides = ordered->inputs;
  if (!should_swap(estimator.of(sides[0]), estimator.of(sides[1]))) return ordered;
  Join swapped = *join;
  if (join->kind != JoinKind::full) swapped.kind = join->kind == JoinKind::left ? JoinKind::right : JoinKind::left;
  return make_rel(std::move(swapped), {sides[1], sides[0]});
}

}  // namespace

RelPtr order_joins(const RelPtr& plan) {
  Estimator estimator;
  return order(plan, estimator);
}

}  // namespace millrace::sql
