#include <millrace/engine/sql/optimize/passes.hpp>

#include <algorithm>

namespace millrace::sql {

namespace {

/// Rebuilds the Projects and Filters between Windows and an Aggregate, from below, without the windows.
class Fusion {
 public:
  explicit Fusion(const Rel& windows)
      : windows_(*windows.as<Windows>()),
        input_(windows.inputs[0]),
        bounds_(ids_of({windows_.window.start, windows_.window.end})) {
    for (const Attribute& key : windows_.session_keys) session_keys_[key.id] = key.id;
  }

  /// False if it cannot do without them.
  bool add(const Rel& rel) {
    if (any_expression(rel.operation, [](const Expr& expr) { return !is_deterministic(expr); })) return false;
    return rel.as<Filter>() ? add_filter(*rel.as<Filter>()) : add_project(*rel.as<Project>());
  }

  /// Null if the Aggregate does not go by the windows.
  RelPtr finish(const Rel& rel) const {
    auto aggregate = std::get<Aggregate>(
        map_expressions(rel.operation, [&](const ExprPtr& expr) { return replace_columns(expr, of_window_); }));
    if (any_expression(aggregate, [&](const Expr& expr) { return !may_precede(expr); })) return nullptr;
    bool has_bound = false;
    std::erase_if(aggregate.keys, [&](const Attribute& key) {
      const ExprPtr value = replace_columns(reference(key), of_window_);
      has_bound = has_bound || (value->is_column() && bounds_.contains(value->column.id));
      return mentions(*value, bounds_);
    });
    if (!has_bound || (is_session() && !are_session_keys(aggregate.keys))) return nullptr;
    aggregate.window = windows_.window;
    return compute(filter_by(make_rel(std::move(aggregate), {input_}), window_terms_), rel.columns, of_window_);
  }

 private:
  bool is_session() const { return windows_.window.fn.is_merging(); }
  bool is_of_window(const Expr& expr) const { return mentions(expr, bounds_) && is_within(expr, bounds_); }
  /// Whether it can be evaluated before windows are assigned, and so for rows of windows that a Filter removes.
  bool may_precede(const Expr& expr) const {
    return !mentions(expr, bounds_) && (window_terms_.empty() || !can_fail(expr));
  }

  bool are_session_keys(const Attributes& keys) const {
    ColumnSet originals;
    for (const Attribute& key : keys) {
      if (!session_keys_.contains(key.id)) return false;
      originals.insert(session_keys_.at(key.id));
    }
    return originals == ids_of(windows_.session_keys);
  }

  bool add_filter(const Filter& filter) {
    Exprs terms;
    for (const ExprPtr& term : conjuncts(replace_columns(filter.condition, of_window_))) {
      if (is_of_window(*term)) {
        window_terms_.push_back(term);
        continue;
      }
      // Without some of a key's rows, its sessions would be others.
      bool splits_sessions = false;
      for_each_column(*term, [&](const Attribute& column) { splits_sessions |= !session_keys_.contains(column.id); });
      if (!may_precede(*term) || (is_session() && splits_sessions)) return false;
      terms.push_back(term);
    }
    input_ = filter_by(input_, terms);
    return true;
  }

  bool add_project(const Project& project) {
    const Attribute& time = windows_.window.time;
    Project rest{{time}, {reference(time)}};
    for (size_t i = 0; i < project.columns.size(); ++i) {
      const Attribute& column = project.columns[i];
      const ExprPtr value = replace_columns(project.values[i], of_window_);
      if (is_of_window(*value) && size_of(*value) <= kMaxSize) {
        of_window_[column.id] = value;
        continue;
      }
      if (!may_precede(*value)) return false;
      if (value->is_column() && session_keys_.contains(value->column.id)) {
        session_keys_[column.id] = session_keys_.at(value->column.id);
      }
      if (column.id != time.id) add_to(rest, column, value);
    }
    input_ = make_rel(std::move(rest), {input_});
    return true;
  }

  static constexpr size_t kMaxSize = 256;

  const Windows& windows_;
  RelPtr input_;
  ColumnSet bounds_;
  /// Columns that follow from the window alone, and so can be computed after the Aggregate.
  Replacements of_window_;
  Exprs window_terms_;
  /// For each column that holds a key of the sessions: that key.
  std::unordered_map<ColumnId, ColumnId> session_keys_;
};

RelPtr fuse(const RelPtr& rel) {
  if (!rel->as<Aggregate>() || window_of(*rel)) return rel;
  std::vector<const Rel*> between;
  const Rel* below = rel->inputs[0].get();
  for (; below->as<Project>() || below->as<Filter>(); below = below->inputs[0].get()) between.push_back(below);
  if (!below->as<Windows>()) return rel;
  Fusion fusion(*below);
  if (!std::all_of(between.rbegin(), between.rend(), [&](const Rel* step) { return fusion.add(*step); })) return rel;
  const RelPtr fused = fusion.finish(*rel);
  return fused ? fused : rel;
}

/// Gathers the rows of each session in an array, and takes that apart again.
RelPtr expand_session(const RelPtr& rel) {
  if (!rel->as<Windows>() || !window_of(*rel)->fn.is_merging()) return rel;
  const RelPtr copy = fresh_copy(rel);
  const Windows& windows = *copy->as<Windows>();
  const ColumnSet keys = ids_of(windows.session_keys);
  Replacements values;
  Exprs fields;
  Unnest unnest;
  for (size_t i = 0; i < copy->columns.size(); ++i) {
    Attribute column = copy->columns[i];
    if (i < copy->inputs[0]->columns.size() && !keys.contains(column.id)) {
      fields.push_back(reference(column));
      column = unnest.columns.emplace_back(Attribute::make(column.name, column.type));
    }
    values[rel->columns[i].id] = reference(column);
  }
  // Unnest takes a ROW apart only if it has several fields.
  while (fields.size() < 2) {
    fields.push_back(boolean_constant(true));
    unnest.columns.push_back(Attribute::make("filler", TypeId::boolean));
  }
  AggregateCall rows = aggregate_call("ARRAY_AGG", {call("ROW", std::move(fields))});
  rows.result.name = "session_rows";
  unnest.collection = reference(rows.result);
  const RelPtr sessions = make_rel(Aggregate{windows.session_keys, {rows}, windows.window}, copy->inputs);
  return compute(make_rel(std::move(unnest), {sessions}), rel->columns, values);
}

}  // namespace

RelPtr fuse_windows(const RelPtr& plan) {
  return rewrite_upwards(plan, [](const RelPtr& rel) { return fuse(rel); });
}

RelPtr expand_sessions(const RelPtr& plan) {
  return rewrite_upwards(plan, [](const RelPtr& rel) { return expand_session(rel); });
}

}  // namespace millrace::sql
