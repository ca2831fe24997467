#include <millrace/engine/sql/optimize/passes.hpp>

#include <algorithm>

namespace millrace::sql {

namespace {

/// Merging stops at expressions this deep, which whatever walks them must have the stack for.
constexpr size_t kMaxDepth = 64;

size_t depth_of(const Expr& expr) {
  size_t depth = 0;
  for (const ExprPtr& arg : expr.args) depth = std::max(depth, depth_of(*arg));
  return depth + 1;
}

/// Nothing if that would compute something twice.
std::optional<Project> merge(Project outer, const Project& inner) {
  const Replacements values = definitions(inner);
  ColumnSet used;
  bool repeats_work = false;
  for (ExprPtr& value : outer.values) {
    bool has_work = false;
    for_each_column(*value, [&](const Attribute& column) {
      const auto found = values.find(column.id);
      if (found == values.end() || found->second->is_constant() || root_of_path(*found->second)) return;
      has_work = true;
      repeats_work = repeats_work || !used.insert(column.id).second;
    });
    if (repeats_work) return std::nullopt;
    const ExprPtr merged = replace_columns(value, values);
    if (value->is_column()) {
      value = merged;
    } else if (merged != value) {
      if (has_work && depth_of(*merged) > kMaxDepth) return std::nullopt;
      value = simplify(merged);
    }
  }
  return outer;
}

RelPtr merge_project(RelPtr rel) {
  while (const auto* inner = rel->inputs[0]->as<Project>()) {
    std::optional<Project> merged = merge(*rel->as<Project>(), *inner);
    if (!merged) break;
    rel = make_rel(std::move(*merged), rel->inputs[0]->inputs);
  }
  const bool only_reorders =
      definitions(*rel->as<Project>()).empty() && ids_of(rel->columns).size() == rel->inputs[0]->columns.size();
  return only_reorders ? rel->inputs[0] : rel;
}

/// Adds the inputs of a Union, and those of the Unions among them.
void add_branches(const RelPtr& rel, std::vector<RelPtr>& branches) {
  if (!rel->as<Union>() && !only_renames(*rel)) {
    const RelPtr branch = pick(merge_projects(rel), rel->columns);
    branches.push_back(only_renames(*branch) ? branch->inputs[0] : branch);
    return;
  }
  for (const RelPtr& input : rel->inputs) add_branches(input, branches);
}

}  // namespace

RelPtr merge_projects(const RelPtr& plan) {
  if (plan->as<Union>()) {
    std::vector<RelPtr> branches;
    add_branches(plan, branches);
    return make_rel(plan->operation, std::move(branches));
  }
  RelPtr rel = map_inputs(plan, [](const RelPtr& input) { return merge_projects(input); });
  return rel->as<Project>() ? merge_project(std::move(rel)) : rel;
}

}  // namespace millrace::sql
