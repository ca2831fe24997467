#include <millrace/engine/sql/join/join_plan.hpp>

#include <algorithm>

namespace millrace::sql {

namespace {

using Inputs = std::array<const Traits*, 2>;
using ColumnIds = std::vector<ColumnId>;

bool has(const ColumnIds& ids, ColumnId id) { return std::find(ids.begin(), ids.end(), id) != ids.end(); }

bool is_column(const Expr& expr, ColumnId id) { return expr.is_column() && expr.column.id == id; }

/// Whether a row of the other side matches at most one of this one's.
bool is_unique(const JoinPlan& plan, Side side, const Traits& input) {
  const Exprs& keys = plan.sides[side].keys;
  return input.key && std::all_of(input.key->begin(), input.key->end(), [&](ColumnId id) {
           return std::any_of(keys.begin(), keys.end(), [&](const ExprPtr& key) { return is_column(*key, id); });
         });
}

/// A side's key, unless a row's versions could lie in different key groups, from which they would come in any order.
std::optional<ColumnIds> usable_key(const JoinPlan& plan, Side side, const Traits& input) {
  if (!input.key || !input.is_updating || plan.built) return input.key;
  bool stays = true;
  const auto check = [&](const Exprs& exprs) {
    for (const ExprPtr& expr : exprs) {
      for_each_column(*expr, [&](const Attribute& column) { stays &= has(*input.key, column.id); });
    }
  };
  check(plan.sides[side].keys);
  if (preserves(plan.kind, side)) check(plan.sides[side].guards);
  return stays ? input.key : std::nullopt;
}

std::optional<ColumnIds> key_of(const JoinPlan& plan, Inputs inputs) {
  const std::array keys{usable_key(plan, kLeft, *inputs[kLeft]), usable_key(plan, kRight, *inputs[kRight])};
  if (tests_existence(plan.kind)) return keys[kLeft];
  if (plan.kind == JoinKind::full) return std::nullopt;
  for (const Side side : kSides) {
    const Side far = other(side);
    if (keys[side] && !preserves(plan.kind, far) && is_unique(plan, far, *inputs[far])) return keys[side];
  }
  if (!keys[kLeft] || !keys[kRight]) return std::nullopt;
  ColumnIds both = *keys[kLeft];
  both.insert(both.end(), keys[kRight]->begin(), keys[kRight]->end());
  return both;
}

/// A row is given when it comes, or later for as long as it is kept.
void add_times(const JoinPlan& plan, Side side, const Traits& input, std::vector<TimeColumn>& times) {
  if (preserves(plan.kind, other(side))) return;
  const std::vector<TimeBound>& bounds = plan.sides[side].bounds;
  std::vector<TimeColumn> candidates = input.times;
  for (const TimeBound& bound : plan.sides[other(side)].bounds) candidates.push_back(bound.other_time);
  for (const TimeColumn& time : candidates) {
    if (std::any_of(times.begin(), times.end(), [&](const TimeColumn& one) { return one.id == time.id; })) continue;
    std::optional<Duration> kept;
    for (const TimeBound& bound : bounds) {
      if (is_column(*bound.limit, time.id)) kept = std::min(kept.value_or(bound.slack), bound.slack);
    }
    if (kept) times.push_back({time.id, std::max(time.lag, *kept)});
  }
}

std::string method_of(const JoinPlan& plan, bool is_endless) {
  const JoinPlan::Input& left = plan.sides[kLeft];
  const JoinPlan::Input& right = plan.sides[kRight];
  if (plan.built) return is_endless ? "lookup join" : left.keys.empty() ? "nested-loop join" : "hash join";
  if (plan.is_per_window) return "window join";
  if (left.bounds.empty() && right.bounds.empty()) return "symmetric join";
  if (left.bounds.empty()) return "symmetric join that frees its right side";
  if (right.bounds.empty()) return "symmetric join that frees its left side";
  const bool has_time_key = std::any_of(left.bounds.begin(), left.bounds.end(), [&](const TimeBound& bound) {
    return std::any_of(left.keys.begin(), left.keys.end(), [&](auto& key) { return same(*key, *bound.limit); });
  });
  return has_time_key ? "window join" : "interval join";
}

Traits comparison_traits(const Rel& join, const Traits& left, const Traits& right) {
  Traits traits = left;
  StateGrowth state = StateGrowth::none;
  std::string method;
  for (const RelPtr& step : split_comparison(join).joins) {
    traits = join_traits(*step, traits, right);
    state = std::max(state, traits.state);
    if (method.empty()) method = traits.method;
  }
  traits.state = state;
  traits.method = method;
  return traits;
}

}  // namespace

Traits join_traits(const Rel& join, const Traits& left, const Traits& right) {
  if (join.as<Join>()->comparison) return comparison_traits(join, left, right);
  const Inputs inputs{&left, &right};
  const JoinPlan plan(join, left, right);
  Traits traits;
  if (plan.built) traits = *inputs[other(*plan.built)];
  if (plan.built && preserves(plan.kind, *plan.built)) traits.clocks.clear();
  traits.is_endless = left.is_endless || right.is_endless;
  traits.is_updating = plan.is_updating;
  traits.is_windowed = left.is_windowed || right.is_windowed;
  traits.key = key_of(plan, inputs);
  traits.method = method_of(plan, traits.is_endless);
  traits.state = StateGrowth::bounded;
  if (plan.built || plan.is_per_window) return traits;
  for (const Side side : kSides) {
    if (inputs[side]->is_endless && plan.sides[side].bounds.empty()) traits.state = StateGrowth::unbounded;
    if (!plan.is_updating) add_times(plan, side, *inputs[side], traits.times);
  }
  return traits;
}

}  // namespace millrace::sql
