#include <millrace/engine/sql/exec/changelog.hpp>
#include <millrace/engine/sql/exec/lower.hpp>
#include <millrace/engine/sql/exec/shared_work.hpp>
#include <millrace/engine/sql/exec/windows.hpp>
#include <millrace/engine/sql/expr/evaluator.hpp>
#include <millrace/engine/sql/expr/functions.hpp>
#include <millrace/engine/sql/join/lookup.hpp>
#include <millrace/engine/sql/optimize/terms.hpp>
#include <millrace/engine/sql/plan/optimizer.hpp>
#include <millrace/engine/transforms/create.hpp>

#include <algorithm>

namespace millrace::sql {

namespace {

std::vector<Wanted>::iterator find_wanted(std::vector<Wanted>& all, size_t position) {
  return std::find_if(all.begin(), all.end(), [&](const Wanted& one) { return one.position == position; });
}

void merge_wanted(std::vector<Wanted>& into, const std::vector<Wanted>& more) {
  for (const Wanted& wanted : more) {
    const auto known = find_wanted(into, wanted.position);
    if (known == into.end()) {
      into.push_back(wanted);
    } else if (known->fields.empty() || wanted.fields.empty()) {
      known->fields.clear();
    } else {
      merge_wanted(known->fields, wanted.fields);
    }
  }
}

AnyCollection create(const PBegin& begin, const Values& values) {
  const Columns cells = Flow::cells_of(values.columns, false);
  auto held = std::make_shared<detail::HeldValues>();
  held->type = record_type(cells);
  held->column = held->type->make_column();
  held->size = values.rows.size();
  Cell* cell = static_cast<Cell*>(held->column->reserve(held->size));
  bool may_vary = false;
  for (const Exprs& row : values.rows) {
    for (const ExprPtr& value : row) {
      may_vary = may_vary || !is_deterministic(*value);
      try {
        *cell++ =
            copy(value->type, (value->is_constant() ? value->value : evaluate_constant(value)).cell(), held->arena);
      } catch (const BadRecord& error) {
        throw GraphError(error.what());
      }
    }
  }
  const AnyCollection impulse = begin | Impulse();
  return step("Read", {impulse},
              [&] { return detail::define_read(impulse, held->type, detail::source_of(held, may_vary)); });
}

class Lowering {
 public:
  Lowering(const PBegin& begin, const Settings& settings, const Rel& plan) : begin_(begin), settings_(settings) {
    note_scans(plan);
  }

  Flow lower(const Rel& rel) {
    if (const Project* project = rel.as<Project>()) {
      const Filter* const below = rel.inputs[0]->as<Filter>();
      const Flow input = lower(below != nullptr ? *rel.inputs[0]->inputs[0] : *rel.inputs[0]);
      const ExprPtr condition = below != nullptr ? below->condition : nullptr;
      return {work_.once(rel, condition, input, [&] { return calculate(input, condition, *project).records; }),
              rel.columns, derive_traits(rel, {&input.traits, 1})};
    }
    if (const Scan* scan = rel.as<Scan>()) return read(*scan, derive_traits(rel, {}));
    if (const Values* values = rel.as<Values>()) {
      return {source("Values", [&] { return create(begin_, *values); }), rel.columns};
    }
    std::vector<Flow> inputs;
    std::vector<Traits> traits;
    traits.reserve(rel.inputs.size());
    for (const RelPtr& input : rel.inputs) traits.push_back(inputs.emplace_back(lower(*input)).traits);
    const Traits own = derive_traits(rel, traits);
    if (own.is_updating && begin_.builder().is_distributed) {
      begin_.builder().refuse(
          "this query updates its results, which needs an order that distributed runners do not keep; group by a "
          "window, or use the embedded engine");
    }
    return {work_.once(rel, nullptr, inputs[0], [&] { return apply(rel, inputs, own).records; }), rel.columns, own};
  }

  Flow apply(const Rel& rel, const std::vector<Flow>& inputs, const Traits& traits) const {
    const Flow& input = inputs[0];
    const auto composite = [&](const char* name, FunctionRef<AnyCollection()> expand) {
      std::vector<AnyCollection> records;
      records.reserve(inputs.size());
      for (const Flow& flow : inputs) records.push_back(flow.records);
      return Flow{step(name, records, expand), rel.columns, traits};
    };
    if (const auto* filter = rel.as<Filter>()) return calculate(input, filter->condition, passing_on(input.columns));
    if (const auto* watermark = rel.as<Watermark>()) {
      return {traits.is_endless ? set_watermark(input, watermark->time, watermark->max_delay) : input.records,
              rel.columns, traits};
    }
    if (const auto* windows = rel.as<Windows>())
      return {expand_windows(input, windows->window).records, rel.columns, traits};
    if (rel.as<Union>()) return composite("Union", [&] { return unite(inputs, rel.columns); });
    if (rel.as<Unnest>()) return composite("Unnest", [&] { return lower_unnest(rel, input); });
    if (rel.as<Lookup>()) return composite("Lookup", [&] { return lower_lookup(rel, input); });
    if (rel.as<Aggregate>())
      return composite("Aggregate", [&] { return lower_aggregate(rel, input, traits, settings_); });
    if (rel.as<Join>()) return composite("Join", [&] { return lower_join(rel, input, inputs[1], traits, settings_); });
    if (const auto* sort = rel.as<Sort>(); sort && only_sorts_display(*sort, input.traits)) return input;
    const char* const name = rel.as<Sort>() ? "Sort" : rel.as<Over>() ? "Over" : "TopN";
    return composite(name, [&] { return lower_order(rel, input, traits, settings_); });
  }

 private:
  /// One read of a table, for all its scans.
  struct SharedRead {
    std::vector<Wanted> wanted;
    std::optional<Flow> flow;
  };

  // A finite table that can be is read once for each scan, so that neither side of a join waits for the other.
  void note_scans(const Rel& rel) {
    for (const RelPtr& input : rel.inputs) note_scans(*input);
    const Scan* const scan = rel.as<Scan>();
    if (scan == nullptr) return;
    const TableFacts facts = scan->table->facts();
    if (facts.is_endless || facts.reads_once) merge_wanted(shared_[scan->table.get()].wanted, scan->wanted);
  }

  Flow read(const Scan& scan, const Traits& traits) {
    const auto read_columns = [&](const std::vector<Wanted>& wanted) {
      return source("Scan", [&] { return scan.table->read(begin_, wanted); });
    };
    const auto found = shared_.find(scan.table.get());
    if (found == shared_.end()) return {read_columns(scan.wanted), scan.columns, traits};
    SharedRead& shared = found->second;
    if (!shared.flow) {
      shared.flow = Flow{read_columns(shared.wanted), {}, traits};
      for (const Wanted& wanted : shared.wanted) {
        const Column& column = scan.table->columns()[wanted.position];
        shared.flow->columns.push_back(Attribute::make(column.name, column.type));
      }
    }
    Project own{scan.columns};
    for (const Wanted& wanted : scan.wanted) {
      own.values.push_back(
          reference(shared.flow->columns[find_wanted(shared.wanted, wanted.position) - shared.wanted.begin()]));
    }
    const auto choose = [&] { return calculate(*shared.flow, nullptr, own).records; };
    return {work_.once({own}, nullptr, *shared.flow, choose), scan.columns, traits};
  }

  AnyCollection source(const std::string& name, FunctionRef<AnyCollection()> expand) const {
    GraphBuilder::Scope scope(begin_.builder(), name, false);
    const AnyCollection output = expand();
    scope.finish({}, {output.id()});
    return output;
  }

  PBegin begin_;
  const Settings& settings_;
  std::map<const Table*, SharedRead> shared_;
  SharedWork work_;
};

/// The operation under the Projects and Filters at the top of a plan, and where each of its columns ends up, if it
/// does.
struct Top {
  explicit Top(const Rel& plan) : rel(&plan) {
    for (size_t at = 0; at < plan.columns.size(); ++at) positions.try_emplace(plan.columns[at].id, at);
    for (; rel->as<Project>() || rel->as<Filter>(); rel = rel->inputs[0].get()) {
      const Project* const project = rel->as<Project>();
      for (size_t i = 0; project != nullptr && i < project->values.size(); ++i) {
        const auto known = positions.find(project->columns[i].id);
        if (known != positions.end() && project->values[i]->is_column()) {
          positions.try_emplace(project->values[i]->column.id, known->second);
        }
      }
    }
  }

  const Rel* rel;
  std::map<ColumnId, size_t> positions;
};

std::vector<ResultOrder> display_order(const Top& top) {
  std::vector<ResultOrder> order;
  const Sort* const sort = top.rel->as<Sort>();
  for (const SortKey& key : sort != nullptr ? sort->keys : SortKeys()) {
    const auto shown = top.positions.find(key.column.id);
    if (shown == top.positions.end()) break;
    order.push_back({shown->second, key.is_descending, key.nulls_first});
  }
  return order;
}

std::optional<std::vector<size_t>> key_positions(const Flow& flow) {
  if (!flow.traits.key) return std::nullopt;
  std::vector<size_t> positions;
  for (const ColumnId id : *flow.traits.key) positions.push_back(position_of(flow.columns, id));
  return positions;
}

/// Leaves one row for each value of `key`, whose changes then come in order from one key group.
Flow one_row_per_key(const Lowering& lowering, const Flow& flow, const std::vector<size_t>& key) {
  Project packed;
  for (const size_t at : key) {
    packed.columns.push_back(Attribute::make(flow.columns[at].name, flow.columns[at].type));
    packed.values.push_back(reference(flow.columns[at]));
  }
  const Attributes keys = packed.columns;
  packed.values.push_back(call("ROW", passing_on(flow.columns).values));
  packed.columns.push_back(Attribute::make("row", packed.values.back()->type));
  const Flow input = calculate(flow, nullptr, packed);

  const AggregateCall choice = aggregate_call("ANY_VALUE", {reference(packed.columns.back())});
  const RelPtr grouped = make_rel(Aggregate{keys, {choice}});
  const Flow chosen = lowering.apply(*grouped, {input}, derive_traits(*grouped, {&input.traits, 1}));
  Project unpacked{flow.columns};
  for (size_t at = 0; at < flow.columns.size(); ++at) {
    unpacked.values.push_back(call("FIELD", {reference(choice.result), bigint_constant(static_cast<int64_t>(at))}));
  }
  return calculate(chosen, nullptr, unpacked);
}

/// For a checkpoint's signature. Expressions call the input's columns $1, $2 and so on, since names may repeat.
std::string describe_operation(const Rel& rel) {
  const Project* const project = rel.as<Project>();
  const Filter* const filter = rel.as<Filter>();
  if (project == nullptr && filter == nullptr) {
    const std::string line = explain(rel, {}).front();
    return line.substr(0, line.rfind("  ["));
  }
  Replacements numbered;
  size_t number = 0;
  for (Attribute column : rel.inputs[0]->columns) {
    column.name = '$' + std::to_string(++number);
    numbered[column.id] = reference(column);
  }
  std::string text;
  for (const ExprPtr& value : project != nullptr ? project->values : Exprs{filter->condition})
    text += (text.empty() ? "" : ", ") + to_string(*replace_columns(value, numbered));
  return (project != nullptr ? "Project " : "Filter ") + text;
}

/// Appends the operations whose rows update, inputs first.
Traits describe_updates(const Rel& rel, std::string& text) {
  std::vector<Traits> inputs;
  inputs.reserve(rel.inputs.size());
  for (const RelPtr& input : rel.inputs) inputs.push_back(describe_updates(*input, text));
  Traits traits = derive_traits(rel, inputs);
  if (traits.is_updating) text += (text.empty() ? "" : "; ") + describe_operation(rel);
  return traits;
}

[[noreturn]] void refuse_updates(const Table& target, const std::string& cause) {
  const std::string advice = target.advice_on_updates();
  throw GraphError("this query updates its results, and " + target.description() + ' ' + cause + "; " +
                   (advice.empty() ? "" : advice + ", or ") +
                   "group by a window such as TUMBLE, whose results are final. EXPLAIN shows what updates");
}

}  // namespace

Result apply_query(const PBegin& begin, const Query& query, const Settings& settings) {
  Lowering lowering(begin, settings, *query.plan);
  Flow flow = lowering.lower(*query.plan);
  Result result{flow.records, query.columns, flow.traits.is_updating, key_positions(flow)};
  if (result.is_updating) {
    const Top top(*query.plan);
    result.order = display_order(top);
    const Updates form = query.target ? query.target->updates() : Updates::changelog;
    if (form == Updates::refused) refuse_updates(*query.target, "can only be appended to");
    if (form == Updates::upserts) {
      const std::vector<size_t> declared = query.target->primary_key();
      if (declared.empty() && !result.key) refuse_updates(*query.target, "has no key to update them by");
      const bool is_in_order = (top.rel->as<Aggregate>() || top.rel->as<TopN>()) && result.key &&
                               (declared.empty() || std::is_permutation(declared.begin(), declared.end(),
                                                                        result.key->begin(), result.key->end()));
      if (!declared.empty()) result.key = declared;
      if (!is_in_order) flow = one_row_per_key(lowering, flow, *result.key);
    }
    std::string computation;
    describe_updates(*query.plan, computation);
    result.records = label_changes(flow, result.key, form, computation);
  }
  if (query.target) {
    GraphBuilder::Scope scope(begin.builder(), "Insert", false);
    query.target->write(result);
    scope.finish({result.records.id()}, {});
  }
  return result;
}

}  // namespace millrace::sql
