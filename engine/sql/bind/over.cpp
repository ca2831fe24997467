#include <millrace/engine/sql/bind/binder.hpp>
#include <millrace/engine/sql/bind/literals.hpp>
#include <millrace/engine/sql/expr/functions.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace millrace::sql::bind {

namespace {

using Kind = OverCall::Kind;

void require_arguments(const std::string& name, const Exprs& args, size_t least, size_t most) {
  if (args.size() >= least && args.size() <= most) return;
  if (least < most) throw GraphError(fmt::format("{} takes {} to {} arguments", name, least, most));
  throw GraphError(fmt::format("{} takes {} argument{}", name, least, least == 1 ? "" : "s"));
}

ExprPtr count(const ExprPtr& value, std::string_view what, int64_t least) {
  const ExprPtr number = value->type.is_integer() ? fold(cast(value, TypeId::bigint), what) : nullptr;
  if (!number || number->value.cell().is_null() || number->value.cell().integer() < least) {
    throw GraphError(fmt::format("{} must be a whole number, {} or more", what, least));
  }
  return number;
}

/// Converts the arguments, adds those that are left out, and gives the result's type.
Type fit_arguments(Kind kind, const std::string& name, Exprs& args) {
  switch (kind) {
    case Kind::ntile:
      require_arguments(name, args, 1, 1);
      args[0] = count(args[0], "the number of tiles", 1);
      return TypeId::bigint;
    case Kind::lag:
    case Kind::lead: {
      require_arguments(name, args, 1, 3);
      if (args.size() < 2) args.push_back(bigint_constant(1));
      if (args.size() < 3) args.push_back(null_constant());
      Type type = common_type(args[0]->type, args[2]->type).value_or(args[0]->type);
      args = {coerce(args[0], type), coerce(args[1], TypeId::bigint), coerce(args[2], type)};
      if (uses_only(*args[1], {}) && is_deterministic(*args[1])) args[1] = fold(args[1], "the offset");
      return type;
    }
    case Kind::first_value:
    case Kind::last_value:
      require_arguments(name, args, 1, 1);
      return args[0]->type;
    case Kind::nth_value:
      require_arguments(name, args, 2, 2);
      args[1] = count(args[1], "the position", 1);
      return args[0]->type;
    default:
      require_arguments(name, args, 0, 0);
      return kind == Kind::percent_rank || kind == Kind::cume_dist ? TypeId::float64 : TypeId::bigint;
  }
}

ExprPtr range_offset(const ExprPtr& offset, const SortValues& order) {
  if (order.size() != 1) throw GraphError("RANGE with an offset needs ORDER BY one value");
  const Type& key = order[0].value->type;
  const Type& type = offset->type;
  const bool is_interval = type.id() == TypeId::interval || type.id() == TypeId::month_interval;
  if (key.is_number() ? !type.is_number() : !is_interval) {
    throw GraphError(fmt::format("an offset of {} does not suit ORDER BY {}", to_string(type), to_string(key)));
  }
  call("+", {order[0].value, offset});
  if (offset->value.cell().is_null() || compare(type, offset->value.cell(), Cell::of_integer(0)) < 0) {
    throw GraphError("a frame's offset cannot be NULL or negative");
  }
  return offset;
}

}  // namespace

const std::vector<std::string>& over_function_names() {
  static const std::vector<std::string> names{"ROW_NUMBER", "RANK", "DENSE_RANK",  "PERCENT_RANK", "CUME_DIST", "NTILE",
                                              "LAG",        "LEAD", "FIRST_VALUE", "LAST_VALUE",   "NTH_VALUE"};
  return names;
}

ExprPtr Binder::over(const syntax::Term& term, Scope& scope) {
  if (scope.analytics == nullptr) {
    const bool filters = scope.clause == "WHERE" || scope.clause == "HAVING";
    throw GraphError(
        fmt::format("a window function cannot be used in {}{}", scope.clause, filters ? "; use QUALIFY" : ""));
  }
  Analytics& analytics = *scope.analytics;
  Scope inside{"a window function", scope.names, scope.outer, scope.attachments, scope.groups, nullptr, scope.aliases};
  const syntax::OverClause clause = complete(*term.modifiers->over, analytics.named);
  OverCall bound = over_call(term, inside);
  Limits::check_width(std::max(clause.partition.size(), analytics.results.size()));
  Exprs partition = expressions(clause.partition, inside);
  for (ExprPtr& value : partition) value = settle(value, inside);
  SortValues order = sort_values(clause.order, inside);
  if (clause.frame) bound.frame = at(clause.frame->at, [&] { return frame(*clause.frame, order); });

  if (inside.used_alias) {
    Exprs inputs = partition;
    inputs.insert(inputs.end(), bound.call.args.begin(), bound.call.args.end());
    if (bound.call.filter) inputs.push_back(bound.call.filter);
    for (const SortValue& key : order) inputs.push_back(key.value);
    for (const ExprPtr& input : inputs) {
      if (mentions_any(*input, analytics.results)) throw GraphError("a window function cannot use another's result");
    }
  }
  auto pass = std::find_if(analytics.passes.begin(), analytics.passes.end(), [&](const Analytics::Pass& known) {
    return same(known.partition, partition) && known.order == order;
  });
  if (pass == analytics.passes.end()) pass = analytics.passes.insert(pass, {std::move(partition), std::move(order)});
  analytics.results.push_back(bound.call.result);
  return reference(pass->calls.emplace_back(std::move(bound)).call.result);
}

OverCall Binder::over_call(const syntax::Term& term, Scope& scope) {
  const syntax::Modifiers& modifiers = *term.modifiers;
  if (!modifiers.order.empty()) throw GraphError("a window function's ORDER BY goes inside OVER (...)");
  Exprs args = expressions(term.args, scope);
  for (ExprPtr& arg : args) arg = settle(arg, scope);
  const std::vector<std::string>& names = over_function_names();
  const auto named = std::find(names.begin(), names.end(), term.text);
  if (named == names.end()) return {Kind::aggregate, aggregate_of(term, std::move(args), scope)};

  const auto kind = static_cast<Kind>(named - names.begin() + 1);
  if (modifiers.is_distinct || modifiers.filter != nullptr)
    throw GraphError(term.text + " takes no DISTINCT or FILTER");
  if (modifiers.ignores_nulls && kind < Kind::lag) throw GraphError(term.text + " takes no IGNORE NULLS");
  Attribute result = Attribute::make(term.text, fit_arguments(kind, term.text, args));
  return {kind, {.args = std::move(args), .result = std::move(result)}, {}, modifiers.ignores_nulls};
}

/// A named window may build on an earlier one.
syntax::OverClause Binder::complete(syntax::OverClause clause, std::span<const syntax::NamedWindow> named) const {
  std::vector<std::string> names;
  for (const syntax::NamedWindow& window : named) names.push_back(window.name.text);
  while (clause.base) {
    const syntax::Name name = *clause.base;
    const size_t position = at(name.at, [&] { return require_name(name.text, names, "window"); });
    const syntax::OverClause& base = named[position].clause;
    if ((!clause.partition.empty() && !base.partition.empty()) || (!clause.order.empty() && !base.order.empty()) ||
        (clause.frame && base.frame)) {
      fail(name.at, "this window has that PARTITION BY, ORDER BY or frame already");
    }
    if (clause.partition.empty()) clause.partition = base.partition;
    if (clause.order.empty()) clause.order = base.order;
    if (!clause.frame) clause.frame = base.frame;
    clause.base = base.base;
    names.resize(position);
  }
  return clause;
}

Frame Binder::frame(const syntax::FrameClause& clause, const SortValues& order) {
  using Bound = syntax::Bound;
  if (clause.from.kind > clause.to.kind || clause.from.kind == Bound::Kind::unbounded_following ||
      clause.to.kind == Bound::Kind::unbounded_preceding) {
    throw GraphError("this frame ends before it starts");
  }
  const auto bound = [&](const Bound& written) {
    FrameBound result{static_cast<FrameBound::Kind>(written.kind)};
    if (written.offset == nullptr) return result;
    const ExprPtr offset = constant_expression(*written.offset, "a frame's offset");
    result.offset = at(written.offset->at, [&] {
      return clause.counts_rows ? count(offset, "a frame's offset", 0) : range_offset(offset, order);
    });
    return result;
  };
  return {clause.counts_rows, bound(clause.from), bound(clause.to)};
}

RelPtr Binder::apply_analytics(RelPtr rel, const Analytics& analytics) {
  for (const Analytics::Pass& pass : analytics.passes) {
    Projection projection;
    Over operation{{}, sort_keys(pass.order, rel->columns, projection), pass.calls};
    for (const ExprPtr& value : pass.partition) {
      Attribute key = projection.column_for(value, rel->columns);
      if (!find(operation.partition, key.id)) operation.partition.push_back(std::move(key));
    }
    rel = limits_.check(make_rel(std::move(operation), {projection.apply(std::move(rel))}));
  }
  return attach(std::move(rel), analytics.after);
}

}  // namespace millrace::sql::bind
