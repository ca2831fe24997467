#include <millrace/engine/sql/expr/functions.hpp>
#include <millrace/engine/sql/join/join_plan.hpp>
#include <millrace/engine/sql/optimize/terms.hpp>

#include <algorithm>

namespace millrace::sql {

namespace {

using Inputs = std::array<const Traits*, 2>;

/// The one input whose columns it uses, if it always gives the same for them.
std::optional<Side> side_of(const Expr& expr, const Rel& join) {
  const bool is_left = uses_only(expr, join.inputs[kLeft]->columns);
  if (is_left == uses_only(expr, join.inputs[kRight]->columns) || !is_deterministic(expr)) return std::nullopt;
  return is_left ? kLeft : kRight;
}

/// The side that an inequality with these arguments says is the lesser.
std::optional<Side> lesser_side(const Expr& term, const Opposed& opposed) {
  const bool is_less = term.is_call("<") || term.is_call("<=");
  if (!is_less && !term.is_call(">") && !term.is_call(">=")) return std::nullopt;
  return is_less != opposed.is_reversed ? kLeft : kRight;
}

bool are_alike(const Type& left, const Type& right) {
  return left == right || (left.is_integer() && right.is_integer());
}

/// An index evaluates its expressions for rows that earlier terms would have kept from them, and expects nothing worse
/// than a BadRecord. Users' functions, which all can fail and take NULL, promise no such thing.
bool may_be_indexed(const ExprPtr& expr) {
  if (expr->kind != Expr::Kind::call) return true;
  return (expr->function->is_strict || !expr->function->can_fail) && std::ranges::all_of(expr->args, may_be_indexed);
}

/// Of several, it prefers two about the same columns, which bound an interval.
Inequalities find_inequalities(const Rel& rel, const Exprs& terms) {
  std::array<std::vector<std::array<ExprPtr, 2>>, 2> all;
  for (const ExprPtr& term : terms) {
    const std::optional<Opposed> opposed = opposed_args(*term, rel);
    const std::optional<Side> lesser = opposed ? lesser_side(*term, *opposed) : std::nullopt;
    if (!opposed || !lesser || !std::ranges::all_of(opposed->args, may_be_indexed)) continue;
    const Type& type = opposed->args[kLeft]->type;
    if (type.storage() != Storage::items && are_alike(type, opposed->args[kRight]->type))
      all[*lesser].push_back(opposed->args);
  }
  Inequalities chosen;
  for (const Side side : kSides) {
    if (!all[side].empty()) chosen[side] = all[side].front();
  }
  for (const auto& one : all[kLeft]) {
    for (const auto& another : all[kRight]) {
      if (same(*one[kLeft], *another[kLeft]) || same(*one[kRight], *another[kRight])) return {one, another};
    }
  }
  return chosen;
}

/// A time, as `base` plus a constant.
struct Shifted {
  ExprPtr base;
  Int128 micros = 0;
};

Shifted as_shifted(const ExprPtr& time) {
  const bool subtracts = time->is_call("-");
  if ((!subtracts && !time->is_call("+")) || time->args.size() != 2) return {time};
  for (const size_t at : {0, 1}) {
    const Expr& span = *time->args[at];
    const ExprPtr& rest = time->args[1 - at];
    if (!span.is_constant() || span.type.id() != TypeId::interval || span.value.cell().is_null()) continue;
    if (rest->type.id() != TypeId::timestamp) continue;
    Shifted shifted = as_shifted(rest);
    shifted.micros += Int128{span.value.cell().integer()} * (subtracts ? -1 : 1);
    return shifted;
  }
  return {time};
}

/// What `time` <= `limit` says about the rows of `limit`'s side. `input` is the other side.
std::optional<TimeBound> bound_from(const ExprPtr& time, const ExprPtr& limit, const Traits& input, bool may_trust) {
  const Shifted early = as_shifted(time);
  const Shifted late = as_shifted(limit);
  if (!early.base->is_column()) return std::nullopt;
  const ColumnId id = early.base->column.id;
  const auto known = std::find_if(input.times.begin(), input.times.end(), [&](auto& one) { return one.id == id; });
  if (known == input.times.end() && !(may_trust && input.trusts_any_time)) return std::nullopt;
  const Duration lag = known == input.times.end() ? Duration() : known->lag;
  const Int128 micros = late.micros - early.micros;
  const auto millis = static_cast<int64_t>((micros / 1000) + (micros % 1000 > 0 ? 1 : 0));
  return TimeBound{late.base, Duration(millis) + lag, {id, lag}};
}

std::array<std::vector<TimeBound>, 2> find_bounds(const Rel& rel, const Exprs& terms, Inputs inputs, bool may_trust) {
  std::array<std::vector<TimeBound>, 2> bounds;
  for (const ExprPtr& term : terms) {
    const std::optional<Opposed> opposed = opposed_args(*term, rel);
    const auto is_time = [](const ExprPtr& arg) { return arg->type.id() == TypeId::timestamp; };
    if (!opposed || !std::all_of(opposed->args.begin(), opposed->args.end(), is_time)) continue;
    const bool is_equality = term->is_call("=");
    for (const Side early : kSides) {
      if (!is_equality && early != lesser_side(*term, *opposed)) continue;
      const Side late = other(early);
      const auto bound =
          bound_from(opposed->args[early], opposed->args[late], *inputs[early], may_trust && !is_equality);
      if (bound) bounds[late].push_back(*bound);
    }
  }
  return bounds;
}

/// Whether the two columns of some bound limit each other.
bool is_interval(const std::array<std::vector<TimeBound>, 2>& bounds, Side side, const TimeBound& bound) {
  const auto limits = [](const TimeBound& a, const TimeBound& b) {
    return a.limit->is_column() && a.limit->column.id == b.other_time.id;
  };
  const std::vector<TimeBound>& others = bounds[other(side)];
  return std::any_of(others.begin(), others.end(), [&](auto& one) { return limits(one, bound) && limits(bound, one); });
}

void add_bounds(JoinPlan& plan, const Rel& rel, const Exprs& terms, Inputs inputs) {
  // Any column of a PCollection could be its time, but only an interval between two columns shows which is meant.
  const auto known = find_bounds(rel, terms, inputs, false);
  const auto trusted = find_bounds(rel, terms, inputs, true);
  for (const Side side : kSides) {
    std::vector<TimeBound>& bounds = plan.sides[side].bounds = known[side];
    if (!inputs[other(side)]->trusts_any_time) continue;
    std::copy_if(trusted[side].begin(), trusted[side].end(), std::back_inserter(bounds),
                 [&](const TimeBound& bound) { return is_interval(trusted, side, bound); });
  }
}

void add_reaches(JoinPlan& plan) {
  const std::array bounds{plan.sides[kLeft].bounds, plan.sides[kRight].bounds};
  if (bounds[kLeft].size() != 1 || bounds[kRight].size() != 1 || !is_interval(bounds, kLeft, bounds[kLeft][0])) return;
  for (const Side side : kSides) {
    // Deadlines are whole milliseconds, and times are not.
    const Duration reach = bounds[side][0].slack - bounds[other(side)][0].other_time.lag + Duration(1);
    plan.sides[side].reach = std::max(reach, Duration(0));
  }
}

/// Returns whether equal keys prove the term.
bool add_key(JoinPlan& plan, const Rel& rel, const Expr& term) {
  const bool nulls_match = term.is_call("IS NOT DISTINCT FROM");
  const std::optional<Opposed> opposed = nulls_match || term.is_call("=") ? opposed_args(term, rel) : std::nullopt;
  if (!opposed) return false;
  const Type& left = opposed->args[kLeft]->type;
  const Type& right = opposed->args[kRight]->type;
  const bool need_no_cast = are_alike(left, right);
  const std::optional<Type> common = common_type(left, right);
  if (!common) return false;
  for (const Side side : kSides) {
    plan.sides[side].keys.push_back(need_no_cast ? opposed->args[side] : try_cast(opposed->args[side], *common));
  }
  plan.nulls_match.push_back(nulls_match);
  return need_no_cast && (nulls_match || left.storage() != Storage::items);
}

std::optional<Side> choose_built_side(JoinKind kind, Inputs inputs) {
  const auto is_plain = [&](Side side) { return !inputs[side]->is_endless && !inputs[side]->is_windowed; };
  if (is_plain(kLeft) && is_plain(kRight)) return kRight;
  for (const Side side : kSides) {
    if (is_plain(side) && !preserves(kind, side)) return side;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Opposed> opposed_args(const Expr& term, const Rel& join) {
  if (term.args.size() != 2) return std::nullopt;
  const std::optional<Side> first = side_of(*term.args[0], join);
  if (!first || side_of(*term.args[1], join) != other(*first)) return std::nullopt;
  return Opposed{{term.args[*first], term.args[other(*first)]}, first == kRight};
}

JoinPlan::JoinPlan(const Rel& rel, const Traits& left, const Traits& right) : kind(rel.as<Join>()->kind) {
  const Inputs inputs{&left, &right};
  const Exprs terms = conjuncts(rel.as<Join>()->condition);
  for (const ExprPtr& term : terms) {
    const std::optional<Side> side = side_of(*term, rel);
    if (side && !can_fail(*term)) {
      sides[*side].guards.push_back(term);
    } else if (!add_key(*this, rel, *term)) {
      residual.push_back(term);
    }
  }

  inequalities = find_inequalities(rel, residual);
  built = choose_built_side(kind, inputs);
  is_updating = left.is_updating || right.is_updating;
  if (built) return;
  is_per_window = left.is_windowed && right.is_windowed;
  if (is_per_window) return;
  if (left.is_windowed || right.is_windowed) {
    throw GraphError(
        "one side of a join has windows of its own and the other has none; put both in the same windows, or make the "
        "other a finite table whose unmatched rows the join does not give");
  }
  if (!is_updating) add_bounds(*this, rel, terms, inputs);
  add_reaches(*this);
  for (const Side side : kSides) {
    // Without a time at which a row is known to have no match, it is given at once and taken back.
    is_updating |= preserves(kind, side) && kind != JoinKind::semi && sides[side].bounds.empty();
  }
}

}  // namespace millrace::sql
