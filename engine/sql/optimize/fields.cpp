#include <millrace/engine/sql/optimize/passes.hpp>

#include <map>

namespace millrace::sql {

namespace {

/// Whether the columns that it gives have been held in state on their way.
bool holds_rows(const Rel& rel) {
  if (rel.as<Join>() || rel.as<Sort>() || rel.as<Over>() || rel.as<TopN>()) return true;
  if (const auto* windows = rel.as<Windows>(); windows && windows->window.fn.is_merging()) return true;
  return rel.inputs.size() == 1 && !rel.as<Aggregate>() && !rel.as<Union>() && holds_rows(*rel.inputs[0]);
}

/// Fields that are wanted as columns of their own.
class Fields {
 public:
  const Project& all() const { return all_; }

  void add(const Attribute& column, const ExprPtr& path) {
    columns_.try_emplace(key_of(*path), column);
    add_to(all_, column, path);
  }

  ExprPtr column_for(const ExprPtr& path) {
    const std::vector<uint64_t> key = key_of(*path);
    if (!columns_.contains(key)) {
      add(Attribute::make(path->args[0]->type.parts()[field_position(*path)].name, path->type), path);
    }
    return reference(columns_.at(key));
  }

 private:
  static std::vector<uint64_t> key_of(const Expr& path) {
    if (path.is_column()) return {path.column.id};
    std::vector<uint64_t> key = key_of(*path.args[0]);
    key.push_back(field_position(path));
    return key;
  }

  Project all_;
  std::map<std::vector<uint64_t>, Attribute> columns_;
};

/// `rel` with the columns of `wanted` too, each of which is a field of one that it gives.
RelPtr extract(const RelPtr& rel, const Project& wanted) {
  const bool is_aggregate = rel->as<Aggregate>() != nullptr;
  if (!holds_rows(is_aggregate ? *rel->inputs[0] : *rel)) {
    return extend(map_inputs(rel, [](const RelPtr& input) { return extract(input, {}); }), wanted);
  }
  std::vector<Fields> below(rel->inputs.size());
  const auto fields_for = [&](const Expr& path) -> Fields* {
    for (size_t i = 0; i < below.size(); ++i) {
      if (find(rel->inputs[i]->columns, root_of_path(path)->id)) return &below[i];
    }
    return nullptr;
  };

  Operation operation = rel->operation;
  auto* project = std::get_if<Project>(&operation);
  const Replacements values = project && !wanted.values.empty() ? definitions(*project) : Replacements();
  Project above;
  for (size_t i = 0; i < wanted.values.size(); ++i) {
    const ExprPtr path = replace_columns(wanted.values[i], values);
    Fields* const fields = root_of_path(*path) && !is_aggregate ? fields_for(*path) : nullptr;
    if (!fields) {
      add_to(above, wanted.columns[i], wanted.values[i]);
    } else if (project) {
      add_to(*project, wanted.columns[i], path);
    } else {
      fields->add(wanted.columns[i], path);
    }
  }
  operation = map_expressions(std::move(operation), [&](const ExprPtr& expr) {
    return substitute(expr, [&](const ExprPtr& part) {
      // The columns of a Lookup's own table come from no input.
      Fields* const fields = part->is_call("FIELD") && root_of_path(*part) ? fields_for(*part) : nullptr;
      return fields != nullptr ? fields->column_for(part) : nullptr;
    });
  });

  std::vector<RelPtr> inputs = rel->inputs;
  for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = extract(inputs[i], below[i].all());
  return extend(make_rel(std::move(operation), std::move(inputs)), above);
}

}  // namespace

RelPtr extract_fields(const RelPtr& plan) { return extract(plan, {}); }

}  // namespace millrace::sql
