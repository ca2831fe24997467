#include <millrace/engine/runtime/sharing.hpp>
#include <millrace/engine/sql/exec/flow.hpp>
#include <millrace/engine/sql/expr/functions.hpp>
#include <millrace/engine/sql/join/hash_stage.hpp>
#include <millrace/engine/sql/join/join_group.hpp>
#include <millrace/engine/sql/join/tagged_row.hpp>
#include <millrace/engine/transforms/flatten.hpp>

#include <algorithm>

namespace millrace::sql {

namespace {

class TagOperator final : public Operator {
 public:
  TagOperator(NodeContext& context, JoinSpecPtr spec, Side side)
      : Operator(context), spec_(std::move(spec)), tagger_(*spec_, side) {}

 private:
  void process(const Batch& batch) override { tagger_.tag(batch, context(), context().output()); }

  JoinSpecPtr spec_;
  RowTagger tagger_;
};

/// Adds to `input` the columns that the join needs computed, and takes out the rows that can give nothing.
SideSpec prepare(const JoinPlan& plan, Side side, Flow& input) {
  const JoinPlan::Input& own = plan.sides[side];
  const bool is_preserved = preserves(plan.kind, side);
  const bool is_distinct = tests_existence(plan.kind) && side == kRight;
  const ExprPtr guard = conjunction(own.guards);
  const Attributes given = input.columns;
  Project project{given};
  for (const Attribute& column : given) project.values.push_back(reference(column));
  const auto position_for = [&](const ExprPtr& value) {
    if (value->is_column()) return position_of(given, value->column.id);
    project.columns.push_back(Attribute::make(to_string(*value), value->type));
    project.values.push_back(guard && is_preserved ? call("CASE", {guard, value, null_constant(value->type)}) : value);
    return project.columns.size() - 1;
  };

  std::vector<size_t> keys;
  std::vector<size_t> required;
  std::vector<SideSpec::Time> deadlines;
  std::vector<SideSpec::Time> times;
  for (size_t i = 0; i < own.keys.size(); ++i) {
    keys.push_back(position_for(own.keys[i]));
    if (!plan.nulls_match[i]) required.push_back(keys.back());
  }
  if (guard && is_preserved) required.push_back(position_for(boolean_constant(true)));
  deadlines.reserve(own.bounds.size());
  for (const TimeBound& bound : own.bounds) {
    deadlines.push_back({required.emplace_back(position_for(bound.limit)), bound.slack});
  }
  for (const TimeBound& bound : plan.sides[other(side)].bounds) {
    times.push_back({position_of(given, bound.other_time.id), bound.other_time.lag});
  }
  const bool is_perishable = input.traits.is_endless && own.bounds.empty() && !plan.is_per_window;
  if (guard || project.columns.size() > given.size()) input = calculate(input, is_preserved ? nullptr : guard, project);

  Attributes kept = given;
  std::erase_if(kept, [&](const Attribute& column) {
    bool is_used = !is_distinct;
    for (const ExprPtr& term : plan.residual) {
      for_each_column(*term, [&](const Attribute& used) { is_used |= used.id == column.id; });
    }
    return !is_used;
  });
  return {.width = input.width(),
          .is_updating = input.traits.is_updating,
          .key = KeySpec(input.cells(), keys, input.width()),
          .required = std::move(required),
          .columns = kept,
          .codec = RecordCodec(input.cells(), positions_of(given, kept)),
          .deadlines = std::move(deadlines),
          .times = std::move(times),
          .reach = own.reach,
          .is_distinct = is_distinct,
          .is_perishable = is_perishable};
}

Duration window_lateness(const Flow& left, const Flow& right) {
  const WindowingStrategy first = left.records.windowing();
  const WindowingStrategy second = right.records.windowing();
  const GraphBuilder& builder = left.records.builder();
  if (first.window_fn != second.window_fn) {
    builder.refuse("the sides of a join are in different windows, " + to_string(first.window_fn) + " and " +
                   to_string(second.window_fn) + "; put both in the same");
  }
  if (first.needs_merging() || second.needs_merging()) {
    builder.refuse("a join cannot merge " + to_string(first.window_fn) +
                   "; use other windows, or group each side first");
  }
  return std::max(first.allowed_lateness, second.allowed_lateness);
}

/// All that its saved state depends on.
std::string payload_of(const Rel& rel, const JoinPlan& plan, const JoinSpec& spec) {
  constexpr std::array kKinds{"inner", "left", "right", "full", "semi", "anti", "mark"};
  std::string text = std::string(kKinds[static_cast<size_t>(plan.kind)]) + " join of";
  for (const SideSpec& side : spec.sides) {
    text += (side.is_updating ? " updating " : " ") + to_string(Type::row({side.columns.begin(), side.columns.end()}));
    for (const SideSpec::Time& deadline : side.deadlines) text += " kept for " + duration_text(deadline.span);
  }
  const ExprPtr& condition = rel.as<Join>()->condition;
  return condition ? text + " on " + to_string(*condition) : text;
}

/// Applies the transforms of one join.
class Lowering {
 public:
  Lowering(JoinSpec spec, std::string payload)
      : spec_(std::make_shared<const JoinSpec>(std::move(spec))),
        payload_(std::move(payload)),
        results_(record_type(Flow::cells_of(spec_->columns, spec_->is_updating))) {}

  AnyCollection tag(const AnyCollection& records, Side side) const {
    return step(side == kLeft ? "TagLeft" : "TagRight", {records}, [&] {
      return records.then(element_type<std::string>(), {.make_operator = [spec = spec_, side](NodeContext& context) {
                            return std::make_unique<TagOperator>(context, spec, side);
                          }});
    });
  }

  AnyCollection join_by_key(const std::vector<AnyCollection>& tagged) const {
    return step("JoinByKey", tagged, [&] {
      GraphBuilder& builder = tagged[0].builder();
      const AnyCollection output(builder, builder.add_collection(results_, tagged[0].id()));
      for (const AnyCollection& input : tagged) {
        output.node().bounded &= input.is_bounded();
        output.node().has_event_time &= input.node().has_event_time;
      }
      if (spec_->window_lateness) output.node().windowing.allowed_lateness = *spec_->window_lateness;
      builder.define({.payload = payload_,
                      .inputs = detail::ids_of(tagged),
                      .outputs = {output.id()},
                      .implementation = keyed_join(spec_)});
      return output;
    });
  }

  AnyCollection join_in_chain(const AnyCollection& main, const AnyCollection& tagged, Side built,
                              bool may_overflow) const {
    GraphBuilder& builder = main.builder();
    std::vector<AnyCollection> outputs;
    {
      GraphBuilder::Scope scope(builder, "HashJoin", false);
      outputs.emplace_back(builder, builder.add_collection(results_, main.id()));
      if (may_overflow) outputs.emplace_back(builder, builder.add_collection(element_type<std::string>(), main.id()));
      const auto make = [spec = spec_, built](const StageContext& stage) { return make_hash_join(stage, spec, built); };
      builder.define({.payload = payload_,
                      .inputs = {main.id()},
                      .side_inputs = {tagged.id()},
                      .outputs = detail::ids_of(outputs),
                      .implementation = {.make_stage = make, .sharing = Sharing::of(Sharing::Kind::with_copies)}});
      scope.finish({main.id()}, detail::ids_of(outputs));
    }
    if (!may_overflow) return outputs[0];
    outputs[1] = join_by_key({outputs[1]});
    return step("Results", outputs, [&] { return detail::flatten(outputs); });
  }

 private:
  JoinSpecPtr spec_;
  std::string payload_;
  ElementTypePtr results_;
};

AnyCollection lower_comparison(const Rel& rel, Flow left, const Flow& right, const Settings& settings) {
  const MarkSteps steps = split_comparison(rel);
  for (const RelPtr& join : steps.joins) {
    const Traits traits = join_traits(*join, left.traits, right.traits);
    const AnyCollection marked =
        step("Mark", {left.records, right.records}, [&] { return lower_join(*join, left, right, traits, settings); });
    left = {marked, join->columns, traits};
  }
  return calculate(left, nullptr, steps.project).records;
}

}  // namespace

AnyCollection lower_join(const Rel& rel, const Flow& left, const Flow& right, const Traits& traits,
                         const Settings& settings) {
  if (rel.as<Join>()->comparison) return lower_comparison(rel, left, right, settings);
  const JoinPlan plan(rel, left.traits, right.traits);
  std::array inputs{left, right};
  JoinSpec spec{.kind = plan.kind,
                .sides = {prepare(plan, kLeft, inputs[kLeft]), prepare(plan, kRight, inputs[kRight])},
                .residual = conjunction(plan.residual),
                .inequalities = plan.inequalities,
                .columns = rel.columns,
                .is_updating = traits.is_updating};
  if (traits.key) {
    spec.key.emplace();
    for (const ColumnId id : *traits.key) spec.key->push_back(position_of(rel.columns, id));
  }
  if (plan.is_per_window) spec.window_lateness = window_lateness(left, right);
  if (traits.state == StateGrowth::unbounded) spec.time_to_live = settings.state_ttl;
  std::string payload = payload_of(rel, plan, spec);
  const Lowering lowering(std::move(spec), std::move(payload));

  // Workers share a finite join by its keys.
  if (!plan.built || (left.records.builder().is_distributed && !traits.is_endless && !traits.is_windowed)) {
    return lowering.join_by_key(
        {lowering.tag(inputs[kLeft].records, kLeft), lowering.tag(inputs[kRight].records, kRight)});
  }
  const Side built = *plan.built;
  const bool may_overflow = !traits.is_endless && !traits.is_windowed && !plan.nulls_match.empty();
  return lowering.join_in_chain(inputs[other(built)].records, lowering.tag(inputs[built].records, built), built,
                                may_overflow);
}

}  // namespace millrace::sql
