#include <millrace/engine/base/wording.hpp>
#include <millrace/engine/sql/optimize/rewrite.hpp>
#include <millrace/engine/sql/plan/optimizer.hpp>
#include <millrace/engine/sql/plan/traits.hpp>

#include <array>

namespace millrace::sql {

namespace {

std::string text_of(const Attribute& column) { return column.name; }
std::string text_of(const ExprPtr& expr) { return to_string(*expr); }
std::string text_of(const AggregateCall& call) { return to_string(call); }
std::string text_of(const std::string& text) { return text; }

std::string text_of(const SortKey& key) {
  const char* const nulls = key.nulls_first ? " NULLS FIRST" : " NULLS LAST";
  return key.column.name + (key.is_descending ? " DESC" : "") + (key.nulls_first == key.is_descending ? "" : nulls);
}

std::string text_of(const FrameBound& bound) {
  static constexpr std::array kNames{"UNBOUNDED PRECEDING", "PRECEDING", "CURRENT ROW", "FOLLOWING",
                                     "UNBOUNDED FOLLOWING"};
  return (bound.offset ? text_of(bound.offset) + ' ' : "") + kNames[static_cast<size_t>(bound.kind)];
}

std::string text_of(const WindowSpec& window) { return to_string(window.fn) + " of " + window.time.name; }
std::string text_of(const OverCall& call);

/// Nothing for no items.
template <class T>
std::string list(std::string_view before, const std::vector<T>& items) {
  std::string text;
  for (size_t i = 0; i < items.size(); ++i) text.append(i == 0 ? before : ", ").append(text_of(items[i]));
  return text;
}

std::string text_of(const OverCall& call) {
  static constexpr std::array kNames{"",      "ROW_NUMBER", "RANK", "DENSE_RANK",  "PERCENT_RANK", "CUME_DIST",
                                     "NTILE", "LAG",        "LEAD", "FIRST_VALUE", "LAST_VALUE",   "NTH_VALUE"};
  std::string text = call.kind == OverCall::Kind::aggregate
                         ? to_string(call.call)
                         : kNames[static_cast<size_t>(call.kind)] + ('(' + list("", call.call.args) + ')');
  if (call.ignores_nulls) text += " IGNORE NULLS";
  const Frame& frame = call.frame;
  if (frame.counts_rows || frame.from.kind != Frame().from.kind || frame.to.kind != Frame().to.kind) {
    text +=
        (frame.counts_rows ? " ROWS BETWEEN " : " RANGE BETWEEN ") + text_of(frame.from) + " AND " + text_of(frame.to);
  }
  return text;
}

std::string named(const std::string& text, const Attribute& column) {
  return text == column.name ? text : text + " AS " + column.name;
}

void add_paths(const std::string& before, const Columns& columns, const std::vector<Wanted>& wanted,
               std::vector<std::string>& paths) {
  for (const Wanted& one : wanted) {
    const Column& column = columns[one.position];
    if (one.fields.empty()) paths.push_back(before + column.name);
    if (!one.fields.empty()) add_paths(before + column.name + '.', column.type.parts(), one.fields, paths);
  }
}

std::string describe_scan(const Scan& scan) {
  std::vector<std::string> paths;
  add_paths("", scan.table->columns(), scan.wanted, paths);
  return scan.table->description() + list(": ", paths);
}

struct Describer {
  std::string operator()(const Scan& scan) const { return "Scan " + describe_scan(scan); }
  std::string operator()(const Lookup& lookup) const {
    std::vector<std::string> keys;
    keys.reserve(lookup.keys.size());
    for (size_t i = 0; i < lookup.keys.size(); ++i)
      keys.push_back(lookup.keys[i].name + " = " + text_of(lookup.values[i]));
    return (lookup.is_outer ? "Left lookup in " : "Lookup in ") + describe_scan(lookup.scan) + list(" by ", keys) +
           (lookup.condition ? " testing " + text_of(lookup.condition) : "");
  }
  std::string operator()(const Values& values) const {
    return "Values " + std::to_string(values.rows.size()) + (values.rows.size() == 1 ? " row" : " rows") +
           list(": ", values.columns);
  }
  std::string operator()(const Filter& filter) const { return "Filter " + text_of(filter.condition); }
  std::string operator()(const Project& project) const {
    std::vector<std::string> items;
    items.reserve(project.values.size());
    for (size_t i = 0; i < project.values.size(); ++i)
      items.push_back(named(text_of(project.values[i]), project.columns[i]));
    return "Project" + list(" ", items);
  }
  std::string operator()(const Watermark& watermark) const {
    return "Watermark " + duration_text(watermark.max_delay) + " behind " + watermark.time.name;
  }
  std::string operator()(const Windows& windows) const {
    return "Windows " + text_of(windows.window) + list(" by ", windows.session_keys);
  }
  std::string operator()(const Aggregate& aggregate) const {
    std::vector<std::string> items;
    items.reserve(aggregate.calls.size());
    for (const AggregateCall& call : aggregate.calls) items.push_back(named(text_of(call), call.result));
    return "Aggregate" + list(" ", items) + list(" by ", aggregate.keys) +
           (aggregate.window ? " in " + text_of(*aggregate.window) : "");
  }
  std::string operator()(const Join& join) const {
    static constexpr std::array kNames{"Join",      "Left join", "Right join", "Full join",
                                       "Semi join", "Anti join", "Mark join"};
    std::string text = kNames[static_cast<size_t>(join.kind)];
    if (join.kind == JoinKind::mark) text += " giving " + join.mark.name;
    if (join.condition) text += " on " + text_of(join.condition);
    return join.comparison ? text + " testing " + text_of(join.comparison) : text;
  }
  std::string operator()(const Union& /*all*/) const { return "Union all"; }
  std::string operator()(const Unnest& unnest) const {
    return (unnest.is_outer ? "Outer unnest " : "Unnest ") + text_of(unnest.collection) +
           list(" into ", unnest.columns) + (unnest.ordinality ? " numbered as " + unnest.ordinality->name : "");
  }
  std::string operator()(const Sort& sort) const {
    return (sort.keys.empty() ? "Take" : list("Sort by ", sort.keys)) +
           (sort.limit ? " limit " + std::to_string(*sort.limit) : "") +
           (sort.offset > 0 ? " offset " + std::to_string(sort.offset) : "");
  }
  std::string operator()(const Over& over) const {
    return list("Over ", over.calls) + list(" for each ", over.partition) + list(" ordered by ", over.order);
  }
  std::string operator()(const TopN& top) const {
    return "Top " + std::to_string(top.limit) + list(" for each ", top.partition) + list(" ordered by ", top.order) +
           (top.number ? " numbered as " + top.number->name : "");
  }
};

/// Its operation, in which a column of a join's right side is `right.name` if one of the left has its name.
Operation with_distinct_names(const Rel& rel) {
  if (!rel.as<Join>()) return rel.operation;
  std::unordered_set<std::string_view> taken;
  for (const Attribute& column : rel.inputs[0]->columns) taken.insert(column.name);
  Replacements renamed;
  for (Attribute column : rel.inputs[1]->columns) {
    if (!taken.contains(column.name)) continue;
    column.name.insert(0, "right.");
    renamed[column.id] = reference(column);
  }
  return map_expressions(rel.operation, [&](const ExprPtr& expr) { return replace_columns(expr, renamed); });
}

std::string remarks(const Rel& rel, const Traits& traits, bool input_updates, const Settings& settings) {
  std::vector<std::string> items;
  if (rel.as<Scan>() && traits.is_endless) items.emplace_back("endless");
  if (!traits.method.empty()) items.push_back(traits.method);
  if (traits.is_updating && (!input_updates || traits.state != StateGrowth::none))
    items.emplace_back("updates its rows");
  if (traits.state == StateGrowth::unbounded) {
    items.push_back(settings.state_ttl ? "state expires after " + duration_text(*settings.state_ttl)
                                       : "state grows without bound");
  }
  return items.empty() ? "" : list("  [", items) + ']';
}

Traits add_lines(const Rel& rel, size_t depth, const Settings& settings, std::vector<std::string>& lines) {
  const size_t own = lines.size();
  lines.push_back(std::string(2 * depth, ' ') + printable(std::visit(Describer(), with_distinct_names(rel))));
  std::vector<Traits> inputs;
  inputs.reserve(rel.inputs.size());
  bool input_updates = false;
  for (const RelPtr& input : rel.inputs) {
    input_updates |= inputs.emplace_back(add_lines(*input, depth + 1, settings, lines)).is_updating;
  }
  Traits traits = derive_traits(rel, inputs);
  lines[own] += remarks(rel, traits, input_updates, settings);
  return traits;
}

}  // namespace

std::vector<std::string> explain(const Rel& plan, const Settings& settings) {
  std::vector<std::string> lines;
  add_lines(plan, 0, settings, lines);
  return lines;
}

}  // namespace millrace::sql
