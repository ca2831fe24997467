#include <millrace/engine/sql/aggregate/default_row.hpp>
#include <millrace/engine/sql/aggregate/first_sights.hpp>
#include <millrace/engine/sql/aggregate/updating_group.hpp>
#include <millrace/engine/sql/exec/windows.hpp>
#include <millrace/engine/sql/expr/functions.hpp>
#include <millrace/engine/sql/optimize/terms.hpp>
#include <millrace/engine/state/keyed_stage.hpp>
#include <millrace/engine/transforms/group_by_key.hpp>
#include <millrace/engine/transforms/with_timestamps.hpp>

#include <algorithm>

namespace millrace::sql {

namespace {

using Calls = std::vector<AggregateCall>;

/// A key that advances with the watermark, which therefore tells when a group is complete.
std::optional<TimeColumn> closing_key(const Aggregate& aggregate, const Traits& input) {
  std::optional<TimeColumn> earliest;
  for (const Attribute& key : aggregate.keys) {
    const std::optional<Duration> lag = input.lag_of(key.id);
    if (lag && (!earliest || *lag < earliest->lag)) earliest = {key.id, *lag};
  }
  return earliest;
}

/// It keeps nothing but totals, and skips NULLs.
bool only_adds(const AggregateCall& call) {
  const std::string& name = call.function->name;
  return name == "COUNT" || name == "SUM" || name == "AVG" || name.starts_with("BOOL_");
}

bool can_precombine(const Calls& calls) {
  return std::none_of(calls.begin(), calls.end(), [](const AggregateCall& call) {
    return call.function->needs_order || call.function->keeps_values;
  });
}

/// The position of a column that holds `value`, which is added if there is none.
size_t place(Project& project, const ExprPtr& value) {
  for (size_t at = 0; at < project.values.size(); ++at) {
    if (same(*project.values[at], *value)) return at;
  }
  project.columns.push_back(value->is_column() ? value->column : Attribute::make(to_string(*value), value->type));
  project.values.push_back(value);
  return project.values.size() - 1;
}

/// An argument is not computed for the rows that the call's FILTER leaves out, if it could fail there.
ExprPtr guarded(const ExprPtr& arg, const ExprPtr& filter) {
  return filter && can_fail(*arg) ? call("CASE", {filter, arg, null_constant(arg->type)}) : arg;
}

/// One keyed stage.
struct Level {
  Attributes keys;
  Calls calls;
  /// The calls from this one on never meet a row that is taken back, and then no group ever goes.
  std::optional<size_t> first_appending;
};

class AggregateLowering {
 public:
  explicit AggregateLowering(const Settings& settings) : settings_(settings) {}

  /// Groups that the input's windows close.
  static AnyCollection reduce(const Flow& input, const Level& level) {
    const auto [records, grouping] = prepare(input, level);
    return step("Group", {records}, [&, &records = records, &grouping = grouping] {
      detail::check_groupable(records, true);
      const AnyCollection output = detail::grouped_collection(records, record_type(grouping->output));
      detail::define_reduction(
          urn::kCombinePerKey, records, output,
          {grouping->keys.reader(), std::make_shared<GroupStates>(grouping), can_precombine(level.calls)});
      return output;
    });
  }

  /// Groups in the global window. They update if the input is endless.
  Flow group(const Flow& input, const Level& level) const {
    Flow output{input.records,
                make_rel(Aggregate{level.keys, level.calls})->columns,
                {.is_endless = input.traits.is_endless, .is_updating = input.traits.is_endless}};
    output.records = input.traits.is_endless ? update(input, level, output.cells()) : reduce(input, level);
    return output;
  }

  /// The same, where the values of DISTINCT calls are spread over the key groups by a stage of their own.
  Flow group_with_distinct(const Flow& input, const Attributes& keys, const Calls& calls) const {
    Calls plain;
    std::vector<Calls> sets;
    for (AggregateCall one : calls) {
      one.is_distinct &= one.function->name != "MIN" && one.function->name != "MAX";
      const auto has_same_args = [&](const Calls& set) {
        return std::equal(one.args.begin(), one.args.end(), set[0].args.begin(), set[0].args.end(),
                          [](const ExprPtr& a, const ExprPtr& b) { return same(*a, *b) && !can_fail(*a); });
      };
      if (!one.is_distinct || one.function->needs_order) {
        plain.push_back(one);
      } else if (const auto set = std::find_if(sets.begin(), sets.end(), has_same_args); set != sets.end()) {
        set->push_back(one);
      } else {
        sets.push_back({one});
      }
    }
    if (sets.empty()) return group(input, {keys, plain});

    std::vector<Branch> branches;
    branches.reserve(sets.size() + 1);
    for (const Calls& set : sets) {
      branches.push_back(suits_first_sights(input, set) ? sighted_values(input, keys, set)
                                                        : distinct_values(input, keys, set));
    }
    if (!plain.empty()) branches.push_back({input, plain});
    Level last{keys};
    const Flow all = branches.size() == 1 ? branches[0].flow : side_by_side(branches, keys);
    for (const Branch& branch : branches) last.calls.insert(last.calls.end(), branch.calls.begin(), branch.calls.end());
    if (!input.traits.is_updating) last.first_appending = last.calls.size() - plain.size();
    return group(all, last);
  }

 private:
  /// Rows, and the calls that are to see them.
  struct Branch {
    Flow flow;
    Calls calls;
  };

  static std::pair<AnyCollection, std::shared_ptr<const Grouping>> prepare(const Flow& input, const Level& level) {
    Project project;
    std::vector<size_t> keys;
    Columns output;
    for (const Attribute& key : level.keys) {
      keys.push_back(place(project, reference(key)));
      output.push_back(key);
    }
    std::vector<Grouping::Call> calls;
    for (const AggregateCall& one : level.calls) {
      const bool retracts = input.traits.is_updating && calls.size() < level.first_appending.value_or(SIZE_MAX);
      Grouping::Call& placed =
          calls.emplace_back(Grouping::Call{one, retracts ? Retraction::possible : Retraction::never});
      for (const ExprPtr& arg : one.args) {
        placed.args.push_back(arg->is_constant() ? std::nullopt
                                                 : std::optional(place(project, guarded(arg, one.filter))));
      }
      if (one.filter) placed.filter = place(project, one.filter);
      output.push_back(one.result);
    }
    const Flow source = calculate(input, nullptr, project);
    const auto weight = input.traits.is_updating ? std::optional(project.columns.size()) : std::nullopt;
    return {source.records, std::make_shared<Grouping>(Grouping{
                                source.width(), weight, KeySpec(source.cells(), keys, source.width()), calls, output})};
  }

  AnyCollection update(const Flow& input, Level level, const Columns& cells) const {
    const bool counts_rows = input.traits.is_updating && !level.first_appending;
    if (counts_rows) level.calls.push_back(aggregate_call("COUNT", {}));
    const auto prepared = prepare(input, level);
    const AnyCollection& records = prepared.first;
    const UpdatingGrouping plan{prepared.second, std::make_shared<GroupStates>(prepared.second), counts_rows,
                                level.keys.empty() ? std::nullopt : settings_.state_ttl};
    KeyedLogic logic{.read_keys = plan.grouping->keys.reader(),
                     .make_group = [plan] { return make_updating_group(plan); },
                     .signature = {{"keys and aggregates", plan.prototype->coder().payload},
                                   {"time to live", plan.time_to_live ? "set" : "none"}},
                     .expiry = [](const Window& window) { return window.max_timestamp(); },
                     // Partial counts could make a group look empty on the way.
                     .precombine = !counts_rows && can_precombine(level.calls) ? plan.prototype : nullptr,
                     .combines_per_step = true,
                     .outlives_drain = true};
    return step("Update", {records}, [&] { return records.then(record_type(cells), run_by_key(logic)); });
  }

  bool suits_first_sights(const Flow& input, const Calls& calls) const {
    return input.traits.is_endless && !input.traits.is_updating && !settings_.state_ttl &&
           calls.size() <= kMostSightFlags && std::all_of(calls.begin(), calls.end(), [](const AggregateCall& one) {
             return only_adds(one) && one.args[0]->type.storage() == Storage::integer;
           });
  }

  static Branch sighted_values(const Flow& input, const Attributes& keys, Calls calls) {
    Project project = passing_on(keys);
    const auto add = [&](const ExprPtr& value) {
      project.values.push_back(value);
      return reference(project.columns.emplace_back(Attribute::make(to_string(*value), value->type)));
    };
    const ExprPtr value = add(guarded(calls[0].args[0], calls[0].filter));
    for (AggregateCall& one : calls) {
      one.is_distinct = false;
      one.args = {value};
      one.filter = add(one.filter ? one.filter : boolean_constant(true));
    }
    const Flow flagged = calculate(input, nullptr, project);
    return {{first_sights(flagged, keys.size()), flagged.columns, {.is_endless = true}}, calls};
  }

  /// Groups by the keys and the arguments that the calls share, noting which of the calls' filters each value passed.
  Branch distinct_values(const Flow& input, const Attributes& keys, Calls calls) const {
    Project project = passing_on(keys);
    Exprs args;
    for (const ExprPtr& arg : calls[0].args) {
      args.push_back(arg->is_constant() ? arg
                                        : reference(project.columns[place(project, guarded(arg, calls[0].filter))]));
    }
    Level level{project.columns};
    for (AggregateCall& one : calls) {
      one.is_distinct = false;
      one.args = args;
      if (!one.filter) continue;
      const Attribute passes = project.columns[place(project, one.filter)];
      one.filter = reference(level.calls.emplace_back(aggregate_call("BOOL_OR", {reference(passes)})).result);
    }
    return {group(calculate(input, nullptr, project), level), calls};
  }

  /// The rows of all branches, each with the keys and with NULL in the columns of the others. It makes their calls take
  /// only their own.
  static Flow side_by_side(std::vector<Branch>& branches, const Attributes& keys) {
    std::vector<Project> own(branches.size());
    Attributes columns = keys;
    for (size_t i = 0; i < branches.size(); ++i) {
      const size_t first = columns.size();
      const auto column_for = [&](const ExprPtr& value) {
        const size_t at = first + place(own[i], value);
        if (at == columns.size()) columns.push_back(Attribute::make(to_string(*value), value->type));
        return reference(columns[at]);
      };
      for (AggregateCall& one : branches[i].calls) {
        for (ExprPtr& arg : one.args) arg = arg->is_constant() ? arg : column_for(guarded(arg, one.filter));
        one.filter = column_for(one.filter ? one.filter : boolean_constant(true));
      }
    }
    std::vector<Flow> padded;
    Traits traits{.is_endless = branches[0].flow.traits.is_endless};
    for (size_t i = 0; i < branches.size(); ++i) {
      Project project{columns, passing_on(keys).values};
      for (size_t other = 0; other < own.size(); ++other) {
        for (const ExprPtr& value : own[other].values) {
          project.values.push_back(other == i ? value : null_constant(value->type));
        }
      }
      traits.is_updating |= branches[i].flow.traits.is_updating;
      padded.push_back(calculate(branches[i].flow, nullptr, project));
    }
    return {unite(padded, columns), columns, std::move(traits)};
  }

  const Settings& settings_;
};

AnyCollection reduce_in_windows(Flow input, const Aggregate& aggregate) {
  const WindowSpec& window = *aggregate.window;
  if (input.traits.is_endless && input.traits.is_clock(window.time.id)) {
    input.records = step("Clock", {input.records}, [&] { return detail::with_arrival_time(input.records); });
  } else {
    if (input.traits.is_endless) input.records = hold_back(input.records, lag_for_windows(window, input.traits));
    input.records = stamp(input, window.time, Duration(0));
  }
  input.records = rewindow(input.records, window.fn);
  const Attributes columns = make_rel(Aggregate{aggregate.keys, aggregate.calls})->columns;
  return leave_windows(AggregateLowering::reduce(input, {aggregate.keys, aggregate.calls}),
                       Flow::cells_of(columns, false));
}

}  // namespace

Traits aggregate_traits(const Aggregate& aggregate, const Traits& input) {
  Traits traits{.is_endless = input.is_endless, .key = std::vector<ColumnId>(), .state = StateGrowth::bounded};
  for (const Attribute& key : aggregate.keys) traits.key->push_back(key.id);
  if (aggregate.window) traits.key->push_back(aggregate.window->end.id);
  if (input.is_windowed) traits.key.reset();

  if (aggregate.window && !input.is_updating) {
    if (!input.is_endless) return traits;
    if (!input.is_clock(aggregate.window->time.id)) lag_for_windows(*aggregate.window, input);
    add_window_times(*aggregate.window, Duration(0), traits);
    traits.method = "final when each window closes";
  } else if (input.is_windowed) {
    traits.is_windowed = true;
    traits.method = "in each window of its input";
  } else if (const auto closing = closing_key(aggregate, input)) {
    traits.times = {*closing};
    traits.method = "final when the watermark passes its key";
  } else if (input.is_endless) {
    if (aggregate.window && aggregate.window->fn.is_merging()) {
      throw GraphError("SESSION cannot take a result that updates its rows; make the sessions first");
    }
    const bool grows = std::any_of(aggregate.calls.begin(), aggregate.calls.end(), [&](const AggregateCall& call) {
      return call.is_distinct || call.function->keeps_values || (input.is_updating && !only_adds(call));
    });
    traits.is_updating = true;
    if (grows || aggregate.window || !aggregate.keys.empty()) traits.state = StateGrowth::unbounded;
  }
  return traits;
}

AnyCollection lower_aggregate(const Rel& rel, const Flow& input, const Traits& traits, const Settings& settings) {
  const Aggregate& aggregate = *rel.as<Aggregate>();
  if (aggregate.window && !input.traits.is_updating) return reduce_in_windows(input, aggregate);
  if (traits.is_windowed) return AggregateLowering::reduce(input, {aggregate.keys, aggregate.calls});
  if (const auto closing = closing_key(aggregate, input.traits)) {
    Flow instants = input;
    instants.records = rewindow(stamp(input, input.columns[position_of(input.columns, closing->id)], closing->lag),
                                FixedWindows::of(Duration(1)));
    return rewindow(AggregateLowering::reduce(instants, {aggregate.keys, aggregate.calls}), GlobalWindows());
  }

  Attributes keys = aggregate.keys;
  if (aggregate.window) keys.insert(keys.end(), {aggregate.window->start, aggregate.window->end});
  const Flow groups = AggregateLowering(settings).group_with_distinct(
      aggregate.window ? expand_windows(input, *aggregate.window) : input, keys, aggregate.calls);
  const Flow output = calculate(groups, nullptr, passing_on(rel.columns));
  if (!keys.empty()) return output.records;
  Exprs empty;
  for (const AggregateCall& one : aggregate.calls) empty.push_back(empty_result(one));
  return with_default_row(output, empty);
}

}  // namespace millrace::sql
