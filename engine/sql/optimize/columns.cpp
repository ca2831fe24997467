#include <millrace/engine/sql/optimize/passes.hpp>

#include <map>

namespace millrace::sql {

namespace {

/// How much of a value is used.
struct Use {
  bool is_whole = false;
  /// Of a ROW, by position.
  std::map<size_t, Use> fields;

  void add(const Use& other) {
    is_whole = is_whole || other.is_whole;
    for (const auto& [position, use] : other.fields) fields[position].add(use);
  }
  std::vector<Wanted> wanted_fields() const {
    std::vector<Wanted> wanted;
    if (is_whole) return wanted;
    wanted.reserve(fields.size());
    for (const auto& [position, use] : fields) wanted.push_back({position, use.wanted_fields()});
    return wanted;
  }
};

/// Goes down a plan, so that on reaching an operation it knows all that is used of its columns.
class Pruner {
 public:
  explicit Pruner(const Attributes& result) {
    for (const Attribute& column : result) uses_[column.id].is_whole = true;
  }

  RelPtr prune(const RelPtr& rel) {
    if (const auto* scan = rel->as<Scan>()) return make_rel(prune_scan(*scan));
    if (const auto* values = rel->as<Values>()) return prune_values(*values);
    if (const auto* project = rel->as<Project>()) return prune_project(*project, rel->inputs[0]);
    if (rel->as<Union>()) return prune_union(*rel);

    Operation operation = rel->operation;
    if (!drop_unused_results(operation)) return prune(rel->inputs[0]);
    visit_parts(
        operation, [&](ExprPtr& expr) { use_whole(*expr); },
        [&](Attribute& column) { uses_[column.id].is_whole = true; }, [](Attribute& /*column*/) {});
    if (auto* lookup = std::get_if<Lookup>(&operation)) lookup->scan = prune_scan(lookup->scan);
    const bool narrows = !rel->as<Filter>() && !rel->as<Watermark>();
    std::vector<RelPtr> inputs = rel->inputs;
    // The right side of a lateral join uses columns of the left, so it goes first.
    for (size_t i = inputs.size(); i-- > 0;) {
      const Attributes needed = narrows ? used_of(inputs[i]->columns) : Attributes();
      inputs[i] = narrows ? pick(prune(inputs[i]), needed) : prune(inputs[i]);
    }
    return make_rel(std::move(operation), std::move(inputs));
  }

 private:
  bool is_used(const Attribute& column) const { return uses_.contains(column.id); }

  /// Each only once.
  Attributes used_of(const Attributes& columns) const {
    Attributes used;
    ColumnSet seen;
    for (const Attribute& column : columns) {
      if (is_used(column) && seen.insert(column.id).second) used.push_back(column);
    }
    return used;
  }

  Use& use_of_path(const Expr& path) {
    return path.is_column() ? uses_[path.column.id] : use_of_path(*path.args[0]).fields[field_position(path)];
  }

  void use_whole(const Expr& expr) {
    if (root_of_path(expr)) {
      use_of_path(expr).is_whole = true;
    } else {
      for (const ExprPtr& arg : expr.args) use_whole(*arg);
    }
  }

  /// `column`, which is used, gets its value from `value`.
  void use_for(const Attribute& column, const Expr& value) {
    if (!root_of_path(value)) {
      use_whole(value);
    } else if (!value.is_column() || value.column.id != column.id) {
      const Use& use = uses_.at(column.id);
      use_of_path(value).add(use);
    }
  }

  /// False if that leaves the operation with nothing to do.
  bool drop_unused_results(Operation& operation) const {
    const auto drop_if_unused = [&](std::optional<Attribute>& column) {
      if (column && !is_used(*column)) column.reset();
    };
    if (auto* aggregate = std::get_if<Aggregate>(&operation)) {
      std::erase_if(aggregate->calls, [&](const AggregateCall& call) { return !is_used(call.result); });
      if (aggregate->calls.empty() && is_scalar(*aggregate)) aggregate->calls.push_back(aggregate_call("COUNT", {}));
    } else if (auto* over = std::get_if<Over>(&operation)) {
      std::erase_if(over->calls, [&](const OverCall& call) { return !is_used(call.call.result); });
      return !over->calls.empty();
    } else if (auto* top = std::get_if<TopN>(&operation)) {
      drop_if_unused(top->number);
    } else if (auto* unnest = std::get_if<Unnest>(&operation)) {
      drop_if_unused(unnest->ordinality);
    } else if (const auto* join = std::get_if<Join>(&operation)) {
      return join->kind != JoinKind::mark || is_used(join->mark);
    }
    return true;
  }

  Scan prune_scan(const Scan& scan) const {
    Scan pruned{scan.table};
    for (size_t i = 0; i < scan.columns.size(); ++i) {
      if (!is_used(scan.columns[i])) continue;
      pruned.wanted.push_back({scan.wanted[i].position, uses_.at(scan.columns[i].id).wanted_fields()});
      pruned.columns.push_back(scan.columns[i]);
    }
    return pruned;
  }

  RelPtr prune_values(const Values& values) {
    Values pruned{{}, std::vector<Exprs>(values.rows.size())};
    for (size_t i = 0; i < values.columns.size(); ++i) {
      if (!is_used(values.columns[i])) continue;
      pruned.columns.push_back(values.columns[i]);
      for (size_t row = 0; row < values.rows.size(); ++row)
        use_whole(*pruned.rows[row].emplace_back(values.rows[row][i]));
    }
    return make_rel(std::move(pruned));
  }

  RelPtr prune_project(const Project& project, const RelPtr& input) {
    Project pruned;
    for (size_t i = 0; i < project.columns.size(); ++i) {
      if (is_used(project.columns[i])) add_to(pruned, project.columns[i], project.values[i]);
    }
    for (size_t i = 0; i < pruned.columns.size(); ++i) use_for(pruned.columns[i], *pruned.values[i]);
    return make_rel(std::move(pruned), {prune(input)});
  }

  RelPtr prune_union(const Rel& rel) {
    std::vector<RelPtr> inputs;
    inputs.reserve(rel.inputs.size());
    for (const RelPtr& input : rel.inputs) {
      Attributes needed;
      for (size_t i = 0; i < rel.columns.size(); ++i) {
        if (is_used(rel.columns[i])) use_for(rel.columns[i], *reference(needed.emplace_back(input->columns[i])));
      }
      inputs.push_back(pick(prune(input), needed));
    }
    return make_rel(Union{used_of(rel.columns)}, std::move(inputs));
  }

  std::unordered_map<ColumnId, Use> uses_;
};

}  // namespace

RelPtr prune_columns(const RelPtr& plan, const Attributes& result) { return Pruner(result).prune(plan); }

}  // namespace millrace::sql
