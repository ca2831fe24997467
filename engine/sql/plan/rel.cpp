#include <millrace/engine/sql/plan/rel.hpp>

#include <algorithm>

namespace millrace::sql {

namespace {

class ColumnLister {
 public:
  explicit ColumnLister(const std::vector<RelPtr>& inputs) : inputs_(inputs) {}

  Attributes operator()(const Scan& scan) const { return scan.columns; }
  Attributes operator()(const Values& values) const { return values.columns; }
  Attributes operator()(const Project& project) const { return project.columns; }
  Attributes operator()(const Union& all) const { return all.columns; }
  Attributes operator()(const Filter& /*filter*/) const { return input_and({}); }
  Attributes operator()(const Watermark& /*watermark*/) const { return input_and({}); }
  Attributes operator()(const Sort& /*sort*/) const { return input_and({}); }
  Attributes operator()(const Windows& windows) const { return input_and({windows.window.start, windows.window.end}); }
  Attributes operator()(const Lookup& lookup) const { return input_and(lookup.scan.columns); }
  Attributes operator()(const TopN& top) const {
    return input_and(top.number ? Attributes{*top.number} : Attributes());
  }

  Attributes operator()(const Aggregate& aggregate) const {
    Attributes columns = aggregate.keys;
    for (const AggregateCall& call : aggregate.calls) columns.push_back(call.result);
    if (aggregate.window) columns.insert(columns.end(), {aggregate.window->start, aggregate.window->end});
    return columns;
  }
  Attributes operator()(const Join& join) const {
    if (join.kind == JoinKind::mark) return input_and({join.mark});
    return input_and(join.kind == JoinKind::semi || join.kind == JoinKind::anti ? Attributes() : inputs_[1]->columns);
  }
  Attributes operator()(const Unnest& unnest) const {
    Attributes columns = input_and(unnest.columns);
    if (unnest.ordinality) columns.push_back(*unnest.ordinality);
    return columns;
  }
  Attributes operator()(const Over& over) const {
    Attributes columns = input_and({});
    for (const OverCall& call : over.calls) columns.push_back(call.call.result);
    return columns;
  }

 private:
  Attributes input_and(const Attributes& more) const {
    Attributes columns = inputs_[0]->columns;
    columns.insert(columns.end(), more.begin(), more.end());
    return columns;
  }

  const std::vector<RelPtr>& inputs_;
};

}  // namespace

Project passing_on(const Attributes& columns) {
  Project project{columns};
  for (const Attribute& column : columns) project.values.push_back(reference(column));
  return project;
}

RelPtr make_rel(Operation operation, std::vector<RelPtr> inputs) {
  Attributes columns = std::visit(ColumnLister(inputs), operation);
  return std::make_shared<const Rel>(Rel{std::move(operation), std::move(inputs), std::move(columns)});
}

RelPtr filter(RelPtr input, ExprPtr condition) {
  return condition ? make_rel(Filter{std::move(condition)}, {std::move(input)}) : input;
}

RelPtr pick(RelPtr input, const Attributes& columns) {
  const bool is_same = std::equal(columns.begin(), columns.end(), input->columns.begin(), input->columns.end(),
                                  [](const Attribute& a, const Attribute& b) { return a.id == b.id; });
  return is_same ? input : make_rel(passing_on(columns), {std::move(input)});
}

Attribute add_column(RelPtr& input, const ExprPtr& value, std::string name) {
  if (value->is_column() && find(input->columns, value->column.id)) return value->column;
  Project project = passing_on(input->columns);
  Attribute added = project.columns.emplace_back(Attribute::make(std::move(name), value->type));
  project.values.push_back(value);
  input = make_rel(std::move(project), {input});
  return added;
}

}  // namespace millrace::sql
