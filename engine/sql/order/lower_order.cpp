#include <millrace/engine/sql/exec/flow.hpp>
#include <millrace/engine/sql/order/over.hpp>
#include <millrace/engine/sql/order/top_n.hpp>

#include <algorithm>

namespace millrace::sql {

namespace {

using namespace ordering;

enum class Strategy : uint8_t {
  limit,
  sort,
  streaming_sort,
  final_top,
  first_rows,
  updating_top,
  finite_over,
  streaming_over,
  updating_over,
};

/// How an operation runs on its input.
struct Choice {
  Strategy strategy;
  /// Those by which it fires.
  std::vector<TimeColumn> times;
};

std::vector<TimeColumn> leading_time(const SortKeys& order, const Traits& input) {
  if (order.empty() || order[0].is_descending || order[0].column.type.id() != TypeId::timestamp || input.is_updating)
    return {};
  const ColumnId id = order[0].column.id;
  if (const std::optional<Duration> lag = input.lag_of(id)) return {{id, *lag}};
  return input.trusts_any_time ? std::vector{TimeColumn{id}} : std::vector<TimeColumn>{};
}

/// The clock stands for the order of arrival.
bool goes_by_arrival(const SortKeys& order, const Traits& input) {
  return !input.is_updating && order.size() == 1 && input.is_clock(order[0].column.id);
}

Choice choose(const Sort& sort, const Traits& input) {
  if (sort.keys.empty() || sort.limit == 0) return {input.is_updating ? Strategy::updating_top : Strategy::limit};
  if (!input.is_endless) return {Strategy::sort};
  if (sort.limit) return {Strategy::updating_top};
  std::vector<TimeColumn> times = leading_time(sort.keys, input);
  if (times.empty()) {
    throw GraphError("endless input cannot be sorted by " + sort.keys[0].column.name +
                     ", since a row that belongs first may still come. Add a LIMIT, or sort first by a column that "
                     "has a WATERMARK, ascending, or rank the rows of each window with ROW_NUMBER()");
  }
  return {Strategy::streaming_sort, std::move(times)};
}

Choice choose(const TopN& top, const Traits& input) {
  if (!input.is_endless) return {Strategy::final_top};
  if (input.is_updating) return {Strategy::updating_top};
  std::vector<TimeColumn> times = input.times;
  std::erase_if(times, [&](const TimeColumn& time) { return !find(top.partition, time.id); });
  if (!times.empty()) return {Strategy::final_top, std::move(times)};
  const bool keeps_first = top.order.empty() || (goes_by_arrival(top.order, input) && !top.order[0].is_descending);
  return {keeps_first ? Strategy::first_rows : Strategy::updating_top};
}

Choice choose(const Over& over, const Traits& input) {
  if (!input.is_endless) return {Strategy::finite_over};
  std::vector<TimeColumn> times = leading_time(over.order, input);
  if (times.empty() || !std::all_of(over.calls.begin(), over.calls.end(), looks_only_back))
    return {Strategy::updating_over};
  return {Strategy::streaming_over, std::move(times)};
}

Choice choose(const Rel& rel, const Traits& input) {
  const Sort* const sort = rel.as<Sort>();
  if (input.is_windowed && (sort == nullptr || !sort->keys.empty() || input.is_updating)) {
    throw GraphError(
        std::string(sort != nullptr ? "ORDER BY" : "OVER") +
        " cannot work within the windows or triggers of a PCollection. Put the input in the global window, "
        "and use TUMBLE, HOP or SESSION in the query, with their window_end in PARTITION BY");
  }
  if (sort != nullptr) return choose(*sort, input);
  return rel.as<TopN>() != nullptr ? choose(*rel.as<TopN>(), input) : choose(*rel.as<Over>(), input);
}

/// A Sort with a limit is the top of one partition.
TopN top_of(const Rel& rel) {
  const Sort* const sort = rel.as<Sort>();
  if (sort == nullptr) return *rel.as<TopN>();
  const uint64_t limit = sort->limit.value_or(kNoLimit);
  return {.order = sort->keys, .limit = limit == 0 ? 0 : limit + std::min(sort->offset, kNoLimit - limit)};
}

/// The input's key, unless an update could move a row to another partition, whose changes come in no order with these.
std::optional<std::vector<ColumnId>> lasting_key(const Attributes& partition, const Traits& input) {
  if (!input.key || !input.is_updating) return input.key;
  const auto is_in_key = [&](const Attribute& column) {
    return std::find(input.key->begin(), input.key->end(), column.id) != input.key->end();
  };
  return std::all_of(partition.begin(), partition.end(), is_in_key) ? input.key : std::nullopt;
}

std::optional<std::vector<ColumnId>> key_of(const TopN& top, const Traits& input) {
  if (top.limit > 1 && !top.number) return lasting_key(top.partition, input);
  std::vector<ColumnId> key;
  key.reserve(top.partition.size() + 1);
  for (const Attribute& column : top.partition) key.push_back(column.id);
  if (top.limit > 1) key.push_back(top.number->id);
  return key;
}

std::vector<size_t> key_positions(const Attributes& partition, const Flow& input) {
  std::vector<size_t> positions;
  for (const ColumnId id : lasting_key(partition, input.traits).value_or(std::vector<ColumnId>()))
    positions.push_back(position_of(input.columns, id));
  return positions;
}

OrderCodec order_codec(const SortKeys& keys, const Attributes& columns) {
  std::vector<KeyPart> parts;
  parts.reserve(keys.size());
  for (const SortKey& key : keys)
    parts.push_back({position_of(columns, key.column.id), key.column.type, key.is_descending, key.nulls_first});
  return OrderCodec(std::move(parts));
}

Packing packing_of(const Flow& input, const Attributes* partition, const SortKeys& order, const Choice& choice) {
  Packing packing{.columns = Flow::cells_of(input.columns, false),
                  .has_weights = input.traits.is_updating,
                  .order = order_codec(order, input.columns)};
  if (partition != nullptr) {
    SortKeys keys;
    for (const Attribute& column : *partition) keys.push_back({column});
    packing.partition = order_codec(keys, input.columns);
  }
  for (const TimeColumn& time : choice.times) {
    const size_t at = position_of(input.columns, time.id);
    packing.times.push_back({at, time.lag, input.columns[at]});
  }
  return packing;
}

std::string describe_range(uint64_t first, uint64_t end) {
  return "rows " + std::to_string(first + 1) + (end == kNoLimit ? " on" : " to " + std::to_string(end));
}

AnyCollection apply_stage(const std::string& name, const Flow& input, Columns output, Implementation stage,
                          const std::string& payload) {
  return step(name, {input.records},
              [&] { return input.records.then(record_type(std::move(output)), std::move(stage), payload); });
}

AnyCollection lower_sort(const Rel& rel, const Flow& input, const Choice& choice) {
  const Sort& sort = *rel.as<Sort>();
  const uint64_t end = top_of(rel).limit;
  const std::string range = describe_range(sort.offset, end);
  if (choice.strategy == Strategy::limit)
    return apply_stage("Limit", input, input.cells(), limit_rows(sort.offset, end), range);
  const SortSpec spec{packing_of(input, nullptr, sort.keys, choice), sort.offset, end};
  return apply_stage("Sort", input, input.cells(), sort_rows(spec), range + " of " + spec.packing.description());
}

AnyCollection lower_top(const Rel& rel, const Flow& input, const Choice& choice, Columns output,
                        std::optional<Duration> ttl) {
  const TopN top = top_of(rel);
  const bool by_arrival = goes_by_arrival(top.order, input.traits);
  const auto spec = std::make_shared<TopSpec>();
  spec->packing = packing_of(input, &top.partition, by_arrival ? SortKeys() : top.order, choice);
  spec->kept = input.traits.is_updating ? kNoLimit : top.limit;
  spec->newest_first = by_arrival && top.order[0].is_descending;
  spec->ttl = ttl;
  spec->outlives_drain = choice.strategy != Strategy::final_top;
  spec->emission = choice.strategy == Strategy::final_top    ? TopSpec::Emission::final
                   : choice.strategy == Strategy::first_rows ? TopSpec::Emission::immediate
                                                             : TopSpec::Emission::changes;
  spec->first = rel.as<Sort>() != nullptr ? rel.as<Sort>()->offset : 0;
  spec->end = top.limit;
  spec->has_number = top.number.has_value();
  spec->key = key_positions(top.partition, input);
  return group_partitions(
      input.records, spec, [spec] { return make_top_group(*spec); }, std::move(output),
      describe_range(spec->first, spec->end) + (spec->newest_first ? ", newest first," : ""));
}

AnyCollection lower_over(const Over& over, const Flow& input, const Choice& choice, Columns output,
                         std::optional<Duration> ttl) {
  const auto spec =
      std::make_shared<OverSpec>(OverSpec{{}, OverPlan(over, input.columns), key_positions(over.partition, input)});
  const bool needs_more = spec->plan.prepare.columns.size() > input.columns.size();
  const Flow prepared = needs_more ? calculate(input, nullptr, spec->plan.prepare) : input;
  spec->packing = packing_of(prepared, &over.partition, over.order, choice);
  spec->ttl = ttl;
  spec->outlives_drain = true;
  if (choice.strategy == Strategy::finite_over) {
    const SortSpec sort{.packing = spec->packing, .make_writer = [spec] { return make_over_writer(*spec); }};
    return apply_stage("Sort", prepared, std::move(output), sort_rows(sort), spec->packing.description());
  }
  const auto make = choice.strategy == Strategy::streaming_over ? make_streaming_over_group : make_updating_over_group;
  return group_partitions(
      prepared.records, spec, [spec, make] { return make(*spec); }, std::move(output), spec->plan.description());
}

}  // namespace

Traits order_traits(const Rel& rel, const Traits& input) {
  const Choice choice = choose(rel, input);
  const Over* const over = rel.as<Over>();
  const auto grows_if = [](bool grows) { return grows ? StateGrowth::unbounded : StateGrowth::bounded; };
  Traits traits{.is_endless = input.is_endless, .times = choice.times, .state = StateGrowth::bounded};
  const TopN top = over != nullptr ? TopN() : top_of(rel);
  switch (choice.strategy) {
    case Strategy::limit:
      traits = input;
      traits.state = StateGrowth::bounded;
      traits.method = "first rows read";
      break;
    case Strategy::sort:
      traits.method = top.limit == kNoLimit ? "sort" : "bounded sort";
      break;
    case Strategy::streaming_sort:
      traits.method = "sort by the watermark";
      break;
    case Strategy::final_top:
      traits.method = input.is_endless ? "window top-N" : "top-N";
      break;
    case Strategy::first_rows:
      traits = input;
      traits.state = grows_if(!top.partition.empty());
      traits.method = "keep first";
      break;
    case Strategy::updating_top:
      traits.is_updating = true;
      traits.state = grows_if(input.is_updating || !top.partition.empty());
      traits.method = input.is_updating ? "top-N of all rows" : "top-N";
      break;
    case Strategy::finite_over:
      traits.method = "sort";
      break;
    case Strategy::streaming_over:
      traits.state = grows_if(std::any_of(over->calls.begin(), over->calls.end(),
                                          [](const OverCall& call) { return memory_span(call) == kUnbounded; }));
      traits.method = "by the watermark";
      break;
    case Strategy::updating_over:
      traits.is_updating = true;
      traits.state = StateGrowth::unbounded;
      traits.method = "recompute on change";
      break;
  }
  traits.key = over != nullptr ? lasting_key(over->partition, input) : key_of(top, input);
  return traits;
}

AnyCollection lower_order(const Rel& rel, const Flow& input, const Traits& traits, const Settings& settings) {
  const Choice choice = choose(rel, input.traits);
  if (choice.strategy <= Strategy::streaming_sort) return lower_sort(rel, input, choice);
  Columns output = Flow::cells_of(rel.columns, traits.is_updating);
  const std::optional<Duration> ttl = traits.state == StateGrowth::unbounded ? settings.state_ttl : std::nullopt;
  if (const Over* const over = rel.as<Over>()) return lower_over(*over, input, choice, std::move(output), ttl);
  return lower_top(rel, input, choice, std::move(output), ttl);
}

}  // namespace millrace::sql
