#include <millrace/engine/sql/bind/binder.hpp>
#include <millrace/engine/sql/bind/lookups.hpp>
#include <millrace/engine/sql/expr/functions.hpp>

#include <algorithm>

namespace millrace::sql::bind {

namespace {

using Kind = syntax::JoinClause::Kind;

bool is_inner(const syntax::JoinClause& clause) { return clause.kind == Kind::inner || clause.kind == Kind::comma; }

/// Whether the Unnest operation does all that the join asks for.
bool only_unnests(const syntax::JoinClause& clause) {
  if (clause.right->kind != syntax::Relation::Kind::unnest || clause.is_natural || !clause.shared.empty()) return false;
  const bool keeps_all =
      clause.on == nullptr || (clause.on->kind == syntax::Term::Kind::boolean && clause.on->text == "TRUE");
  return is_inner(clause) || (clause.kind == Kind::left && keeps_all);
}

bool reads_endless_table(const Rel& rel) {
  if (const auto* const scan = rel.as<Scan>()) return scan->table->facts().is_endless;
  return std::any_of(rel.inputs.begin(), rel.inputs.end(),
                     [](const RelPtr& input) { return reads_endless_table(*input); });
}

Visibles beside(Visibles left, const Visibles& right) {
  std::string_view checked;
  for (const Visible& each : right) {
    if (each.table.empty() || each.table == checked) continue;
    checked = each.table;
    if (std::any_of(left.begin(), left.end(), [&](const Visible& other) { return other.table == checked; })) {
      throw GraphError("two tables here are called " + in_quotes(checked) + "; give one another name with AS");
    }
  }
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

syntax::Names common_names(std::span<const Visible> left, std::span<const Visible> right, size_t at) {
  syntax::Names names;
  for (const Visible& each : left) {
    if (each.reach == Visible::Reach::all && find_column(right, each.name) != nullptr) names.push_back({each.name, at});
  }
  if (names.empty()) throw GraphError("the sides of this NATURAL JOIN have no column's name in common");
  return names;
}

}  // namespace

Rows Binder::join(Rows left, const syntax::JoinClause& clause, Scope* outer) {
  if (only_unnests(clause)) return join_unnest(std::move(left), clause, outer);
  Scope lateral{"LATERAL", left.names, outer};
  Rows right = relation(*clause.right, clause.right->is_lateral ? &lateral : outer);
  const bool looks_up = clause.right->as_of != nullptr && can_be_looked_up(*right.rel);
  if (const syntax::Term* const time = clause.right->as_of) {
    const ExprPtr moment = expression(*time, lateral);
    if (looks_up && !is_processing_time(*moment, *left.rel))
      fail(time->at, "this table has only its present rows; write FOR SYSTEM_TIME AS OF PROCTIME()");
    if (reads_endless_table(*right.rel))
      fail(time->at, "FOR SYSTEM_TIME AS OF needs a finite table, and this one is endless");
  }
  Join operation{.kind = is_inner(clause) ? JoinKind::inner : static_cast<JoinKind>(clause.kind),
                 .is_lateral = !lateral.captured.empty()};
  if (operation.is_lateral && operation.kind != JoinKind::inner && operation.kind != JoinKind::left) {
    throw GraphError("the right side of a RIGHT or FULL JOIN cannot use columns of the left");
  }

  const size_t left_size = left.names.size();
  Visibles names = beside(std::move(left.names), right.names);
  Attachments attachments;
  Scope scope{"ON", names, outer, &attachments};
  const ExprPtr test = clause.is_natural || !clause.shared.empty() ? share_columns(clause, names, left_size)
                                                                   : condition(clause.on, scope);
  if (looks_up) {
    if (!attachments.empty()) throw GraphError("the ON of a lookup takes no subquery; put that in WHERE");
    return {look_up({operation.kind, test}, left.rel, right.rel), std::move(names)};
  }
  if (is_inner(clause) && !attachments.empty()) {
    return {filter(attach(make_rel(std::move(operation), {left.rel, right.rel}), attachments), test), std::move(names)};
  }
  attach_to_sides(attachments, left.rel, right.rel);
  operation.condition = test;
  return {make_rel(std::move(operation), {left.rel, right.rel}), std::move(names)};
}

Rows Binder::join_unnest(Rows left, const syntax::JoinClause& clause, Scope* outer) {
  Scope items{"UNNEST", left.names, outer};
  Rows rows = unnest(*clause.right, left.rel, items, !is_inner(clause));
  apply_alias(*clause.right, rows.names);
  rows.names = beside(std::move(left.names), rows.names);
  if (is_inner(clause)) {
    Attachments attachments;
    Scope scope{"ON", rows.names, outer, &attachments};
    const ExprPtr test = condition(clause.on, scope);
    rows.rel = filter(attach(rows.rel, attachments), test);
  }
  return rows;
}

/// For USING and NATURAL. Gives the condition, and puts one column for each shared name in front of the others.
ExprPtr Binder::share_columns(const syntax::JoinClause& clause, Visibles& names, size_t left_size) {
  const std::span<Visible> left = std::span(names).first(left_size);
  const std::span<Visible> right = std::span(names).subspan(left_size);
  Visibles shared;
  Exprs tests;
  for (const syntax::Name& name : clause.is_natural ? common_names(left, right, clause.at) : clause.shared) {
    at(name.at, [&] {
      const auto take = [&](std::span<Visible> side, std::string_view noun) {
        const Visible* const found = find_column(side, name.text);
        if (found == nullptr) throw GraphError(unknown(name.text, names_of(Visibles(side.begin(), side.end())), noun));
        side[found - side.data()].reach = Visible::Reach::by_table;
        return found;
      };
      const Visible* const a = take(left, "left column");
      const Visible* const b = take(right, "right column");
      tests.push_back(call("=", {a->value, b->value}));
      ExprPtr value = clause.kind == Kind::right ? b->value : a->value;
      if (clause.kind == Kind::full) value = limits_.check(call("COALESCE", {a->value, b->value}));
      shared.push_back({{}, a->name, std::move(value)});
    });
  }
  names.insert(names.begin(), shared.begin(), shared.end());
  return conjunction(std::move(tests));
}

/// An outer join's condition cannot wait until after the join.
void Binder::attach_to_sides(const Attachments& attachments, RelPtr& left, RelPtr& right) {
  for (const Attachment& attachment : attachments) {
    const auto uses = [&](const RelPtr& side) {
      return std::any_of(attachment.uses.begin(), attachment.uses.end(),
                         [&](const Attribute& used) { return find(side->columns, used.id).has_value(); });
    };
    if (uses(left) && uses(right))
      throw GraphError("a subquery in the ON of an outer join can use the columns of only one side");
    RelPtr& side = uses(left) ? left : right;
    side = attach(side, {attachment});
  }
}

}  // namespace millrace::sql::bind
