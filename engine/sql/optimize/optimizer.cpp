#include <millrace/engine/sql/optimize/passes.hpp>
#include <millrace/engine/sql/plan/optimizer.hpp>

namespace millrace::sql {

RelPtr optimize(RelPtr plan, const Settings& settings) {
  const Attributes result = plan->columns;
  const auto tidy = [&](const RelPtr& rel) { return merge_projects(prune_columns(rel, result)); };

  plan = remove_renames(simplify_expressions(plan));
  if (settings.max_delay) plan = add_watermarks(plan, *settings.max_delay);
  plan = fuse_windows(drop_watermarks(tidy(plan)));
  // Filters go down first, so that a subquery is evaluated only for the rows that pass them.
  plan = push_filters(plan);
  if (RelPtr flat = decorrelate(plan); flat != plan) plan = push_filters(simplify_expressions(flat));
  plan = order_joins(find_top_n(plan));
  plan = tidy(extract_fields(hand_over_filters(plan)));
  if (RelPtr expanded = expand_sessions(plan); expanded != plan) plan = tidy(expanded);

  plan = pick(merge_projects(pick(plan, result)), result);
  return only_renames(*plan) ? plan->inputs[0] : plan;
}

}  // namespace millrace::sql
