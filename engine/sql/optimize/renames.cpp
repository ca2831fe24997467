#include <millrace/engine/sql/optimize/passes.hpp>

namespace millrace::sql {

namespace {

class RenameRemover {
 public:
  const Replacements& originals() const { return originals_; }

  RelPtr remove(const RelPtr& rel) {
    std::vector<RelPtr> inputs = rel->inputs;
    for (RelPtr& input : inputs) input = remove(input);
    Operation operation = rel->operation;
    const auto restore = [&](Attribute& column) {
      if (const auto found = originals_.find(column.id); found != originals_.end()) column = found->second->column;
    };
    visit_parts(operation, [&](ExprPtr& expr) { expr = replace_columns(expr, originals_); }, restore, restore);
    if (auto* project = std::get_if<Project>(&operation)) keep_ids(*project, *inputs[0]);
    return make_rel(std::move(operation), std::move(inputs));
  }

 private:
  /// A column that is given twice keeps its id only once.
  void keep_ids(Project& project, const Rel& input) {
    ColumnSet free = ids_of(input.columns);
    for (const Attribute& column : project.columns) free.erase(column.id);
    for (size_t i = 0; i < project.columns.size(); ++i) {
      const ExprPtr& value = project.values[i];
      if (!value->is_column() || free.erase(value->column.id) == 0) continue;
      originals_[std::exchange(project.columns[i], value->column).id] = value;
    }
  }

  Replacements originals_;
};

}  // namespace

RelPtr remove_renames(const RelPtr& plan) {
  RenameRemover remover;
  const RelPtr plain = remover.remove(plan);
  return compute(plain, plan->columns, remover.originals());
}

}  // namespace millrace::sql
