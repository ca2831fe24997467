#include <millrace/engine/sql/bind/binder.hpp>
#include <millrace/engine/sql/expr/functions.hpp>

#include <fmt/core.h>

namespace millrace::sql::bind {

namespace {

bool is_values(const Rel& rel) { return rel.as<Project>() ? is_values(*rel.inputs[0]) : rel.as<Values>() != nullptr; }

/// Null stands for a column that the INSERT leaves out. The texts of a VALUES convert as literals do.
ExprPtr assigned(const ExprPtr& value, const Column& column, bool is_written_out) {
  if (!value) return null_constant(column.type);
  const bool is_literal =
      is_written_out && value->is_column() && value->type == TypeId::varchar && column.type.storage() != Storage::items;
  try {
    return is_literal || (value->type.is_number() && column.type.is_number()) ? cast(value, column.type)
                                                                              : coerce(value, column.type);
  } catch (const GraphError& error) {
    throw GraphError(fmt::format("for the column {}: {}", in_quotes(column.name), error.what()));
  }
}

}  // namespace

TablePtr Binder::insert(const syntax::Statement& statement, RelPtr& plan) {
  const syntax::Names& listed = statement.subject.columns;
  return at(statement.target->name.at, [&] {
    TablePtr target = open_target(statement, plan->columns);
    const Columns& columns = target->columns();
    const size_t given = plan->columns.size();
    const size_t wanted = listed.empty() ? columns.size() : listed.size();
    if (wanted == 0) return target;
    if (wanted != given)
      throw GraphError(
          fmt::format("this takes {} column{}, and the query gives {}", wanted, wanted == 1 ? "" : "s", given));

    Exprs values = outputs_of(*plan);
    Projection projection;
    if (columns.empty()) {
      for (size_t i = 0; i < given; ++i) projection.add(values[i], listed[i].text);
    } else if (!listed.empty()) {
      const std::vector<std::string> names = names_of(columns);
      Exprs placed(columns.size());
      for (size_t i = 0; i < given; ++i) {
        ExprPtr& value = placed[at(listed[i].at, [&] { return require_name(listed[i].text, names, "column"); })];
        if (value) fail(listed[i].at, "this column is listed twice");
        value = values[i];
      }
      values = std::move(placed);
    }
    for (size_t i = 0; i < columns.size(); ++i)
      projection.add(assigned(values[i], columns[i], is_values(*plan)), columns[i].name);
    plan = projection.apply_alone(plan);
    return target;
  });
}

}  // namespace millrace::sql::bind
