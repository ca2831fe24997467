#include <millrace/engine/sql/expr/evaluator.hpp>
#include <millrace/engine/sql/expr/functions.hpp>
#include <millrace/engine/sql/order/over_plan.hpp>

#include <algorithm>

namespace millrace::sql::ordering {

namespace {

using Bound = FrameBound::Kind;

int64_t rows_after(const FrameBound& bound, bool counts_rows) {
  if (bound.kind == Bound::current_row) return 0;
  const int64_t sign = bound.kind < Bound::current_row ? -1 : 1;
  if (bound.kind == Bound::unbounded_preceding || bound.kind == Bound::unbounded_following) return sign * kUnbounded;
  return counts_rows ? sign * std::min(evaluate_constant(bound.offset).cell().integer(), kUnbounded) : sign;
}

}  // namespace

OverPlan::OverPlan(const Over& over, const Attributes& input)
    : input_columns(input.size()), is_descending(!over.order.empty() && over.order[0].is_descending) {
  prepare.columns = input;
  for (const Attribute& column : input) prepare.values.push_back(reference(column));
  for (const OverCall& given : over.calls) {
    OverFunction function{.call = given};
    const ExprPtr& condition = given.call.filter;
    if (condition) function.filter = column_for(condition);
    for (const ExprPtr& arg : given.call.args) {
      if (arg->is_constant()) {
        function.args.push_back({.constant = arg->value});
      } else {
        const bool needs_guard = condition && !arg->is_column();
        function.args.push_back(
            {column_for(needs_guard ? call("CASE", {condition, arg, null_constant(arg->type)}) : arg)});
      }
    }
    if (has_frame(given)) {
      function.from = edge_for(given.frame.from, given.frame, over.order);
      function.to = edge_for(given.frame.to, given.frame, over.order);
    }
    functions.push_back(std::move(function));
  }
}

size_t OverPlan::column_for(const ExprPtr& value) {
  for (size_t at = 0; at < prepare.values.size(); ++at) {
    if (same(*prepare.values[at], *value)) return at;
  }
  prepare.columns.push_back(Attribute::make(to_string(*value), value->type));
  prepare.values.push_back(value);
  return prepare.values.size() - 1;
}

FrameEdge OverPlan::edge_for(const FrameBound& bound, const Frame& frame, const SortKeys& order) {
  FrameEdge edge{rows_after(bound, frame.counts_rows)};
  if (frame.counts_rows || (bound.kind != Bound::preceding && bound.kind != Bound::following)) return edge;
  const ExprPtr key = reference(order.at(0).column);
  const ExprPtr moved = call((edge.rows < 0) == is_descending ? "+" : "-", {key, bound.offset});
  const Type type = common_type(key->type, moved->type).value_or(moved->type);
  const bool needs_cast = !key->type.is_integer() || !type.is_integer();
  edge.values = {column_for(needs_cast ? cast(key, type) : key), column_for(cast(moved, type))};
  return edge;
}

Columns OverPlan::results() const {
  Columns columns;
  for (const OverFunction& function : functions) columns.push_back(function.call.call.result);
  return columns;
}

std::string OverPlan::description() const {
  std::string text = "over";
  for (const OverFunction& function : functions) {
    const OverCall& over = function.call;
    text += " function " + std::to_string(static_cast<int>(over.kind));
    if (over.call.function) text += " " + to_string(over.call);
    for (const ExprPtr& arg : over.call.args) text += " " + to_string(*arg);
    text += over.ignores_nulls ? " ignore nulls" : "";
    text += over.frame.counts_rows ? " rows" : " range";
    for (const FrameBound* bound : {&over.frame.from, &over.frame.to}) {
      text +=
          " " + std::to_string(static_cast<int>(bound->kind)) + (bound->offset ? ":" + to_string(*bound->offset) : "");
    }
  }
  return text;
}

bool has_frame(const OverCall& call) {
  return call.kind == OverCall::Kind::aggregate || call.kind >= OverCall::Kind::first_value;
}

Reach reach_of(const OverCall& call) {
  using Kind = OverCall::Kind;
  if (call.kind == Kind::lag || call.kind == Kind::lead) {
    const Expr& offset = *call.call.args[1];
    if (!offset.is_constant()) return {kUnbounded, kUnbounded};
    const int64_t ahead =
        std::clamp(offset.value.cell().integer(), -kUnbounded, kUnbounded) * (call.kind == Kind::lag ? -1 : 1);
    const int64_t rows = call.ignores_nulls ? kUnbounded : std::abs(ahead);
    return ahead <= 0 ? Reach{rows, 0} : Reach{0, rows};
  }
  if (call.kind == Kind::row_number || call.kind == Kind::rank || call.kind == Kind::dense_rank) return {kUnbounded, 0};
  if (!has_frame(call) || !call.frame.counts_rows) return {kUnbounded, kUnbounded};
  return {std::max<int64_t>(0, -rows_after(call.frame.from, true)),
          std::max<int64_t>(0, rows_after(call.frame.to, true))};
}

}  // namespace millrace::sql::ordering
