#include <millrace/engine/sql/bind/grouping.hpp>
#include <millrace/engine/sql/bind/limits.hpp>
#include <millrace/engine/sql/expr/functions.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace millrace::sql::bind {

namespace {

bool has(const KeySet& set, size_t key) { return std::find(set.begin(), set.end(), key) != set.end(); }

ExprPtr bigint_array(const std::vector<Cell>& items) {
  return constant(Type::array(TypeId::bigint), Cell::of_items(items));
}

}  // namespace

std::optional<size_t> Grouping::find_key(const Expr& value) const {
  for (size_t i = 0; i < keys_.size(); ++i) {
    if (same(*keys_[i].value, value)) return i;
  }
  return std::nullopt;
}

size_t Grouping::add_key(const ExprPtr& value) {
  if (const auto known = find_key(*value)) return *known;
  Limits::check_width(keys_.size() + 1);
  const Attribute column = computed_.column_for(value, input_);
  keys_.push_back({value, column, column});
  return keys_.size() - 1;
}

void Grouping::set_window(WindowCall window) {
  if (window_) throw GraphError("GROUP BY takes only one window");
  window_ = window.spec(input_, computed_);
  written_window_ = std::move(window);
}

void Grouping::set_sets(std::vector<KeySet> sets) {
  sets_ = std::move(sets);
  if (sets_.size() < 2) return;
  set_number_ = Attribute::make("grouping set", TypeId::bigint);
  for (Key& key : keys_) key.result = Attribute::make(key.column.name, key.column.type);
}

ExprPtr Grouping::add_call(AggregateCall call) {
  for (const AggregateCall& known : calls_) {
    if (known.function->name == call.function->name && known.is_distinct == call.is_distinct &&
        same(known.args, call.args) && same(Exprs{known.filter}, Exprs{call.filter})) {
      return reference(known.result);
    }
  }
  Limits::check_width(calls_.size() + 1);
  return reference(calls_.emplace_back(std::move(call)).result);
}

bool Grouping::keys_mention(const Expr& column) const {
  Attributes columns;
  for_each_column(column, [&](const Attribute& part) { columns.push_back(part); });
  return std::any_of(keys_.begin(), keys_.end(), [&](const Key& key) { return mentions_any(*key.value, columns); });
}

const WindowSpec& Grouping::window(const WindowCall& written) const {
  if (written.name != written_window_.name || !same(written.args, written_window_.args)) {
    throw GraphError(fmt::format("this needs GROUP BY {}(...) with the same arguments", written.name));
  }
  return *window_;
}

ExprPtr Grouping::absent_keys(const Exprs& keys) const {
  constexpr size_t kMostKeys = 63;
  if (keys.empty() || keys.size() > kMostKeys) throw GraphError("GROUPING takes 1 to 63 keys");
  std::vector<Cell> masks(sets_.size(), Cell::of_integer(0));
  for (const ExprPtr& value : keys) {
    const auto key = find_key(*value);
    if (!key) throw GraphError("each argument of GROUPING must be in GROUP BY");
    for (size_t i = 0; i < sets_.size(); ++i) masks[i].low = (masks[i].low * 2) + (has(sets_[i], *key) ? 0 : 1);
  }
  return set_number_ ? call("ITEM", {bigint_array(masks), reference(*set_number_)}) : bigint_constant(0);
}

ExprPtr Grouping::over_results(const ExprPtr& expr, FunctionRef<void(const Attribute&)> stray) const {
  return substitute(expr, [&](const ExprPtr& part) -> ExprPtr {
    if (part->is_constant()) return part;
    if (const auto position = find_key(*part)) return key(*position);
    if (part->is_column() && find(input_, part->column.id)) stray(part->column);
    return nullptr;
  });
}

Exprs Grouping::sets_with(size_t key) const {
  Exprs numbers;
  for (size_t i = 0; i < sets_.size(); ++i) {
    if (has(sets_[i], key)) numbers.push_back(bigint_constant(static_cast<int64_t>(i + 1)));
  }
  return numbers;
}

/// So that the input is read once, however many sets there are. Gives the input's columns, the set's number,
/// and the keys, which are NULL in the sets that lack them.
RelPtr Grouping::once_for_each_set(RelPtr input) const {
  std::vector<Cell> numbers;
  numbers.reserve(sets_.size());
  for (size_t i = 1; i <= sets_.size(); ++i) numbers.push_back(Cell::of_integer(static_cast<int64_t>(i)));
  const Attributes number = renewed({*set_number_});
  Projection masked;
  for (size_t i = 0; i < keys_.size(); ++i) {
    const Attribute& key = keys_[i].column;
    Exprs test = sets_with(i);
    const bool is_in_all = test.size() == sets_.size();
    test.insert(test.begin(), reference(number[0]));
    masked.add(is_in_all ? reference(key)
                         : call("CASE", {call("IN", std::move(test)), reference(key), null_constant(key.type)}),
               key.name);
  }
  return masked.apply(make_rel(Unnest{bigint_array(numbers), number}, {std::move(input)}));
}

/// A set without keys gives a row even for no input, so each gets a row that no call counts. Points the calls at the
/// new columns.
RelPtr Grouping::with_seeds(RelPtr input, std::vector<AggregateCall>& calls) const {
  Projection marking;
  marking.add(boolean_constant(true), "is input");
  const size_t number_at = input->columns.size() - keys_.size() - 1;
  input = marking.apply(std::move(input));
  Values seeds{renewed(input->columns)};
  for (size_t i = 0; i < sets_.size(); ++i) {
    if (!sets_[i].empty()) continue;
    Exprs& row = seeds.rows.emplace_back();
    for (const Attribute& column : input->columns) row.push_back(null_constant(column.type));
    row[number_at] = bigint_constant(static_cast<int64_t>(i + 1));
  }
  const Attributes columns = renewed(input->columns);
  const auto moved = [&](const ExprPtr& expr) {
    return substitute(expr, [&](const ExprPtr& part) {
      const auto position = part->is_column() ? find(input->columns, part->column.id) : std::nullopt;
      return position ? reference(columns[*position]) : nullptr;
    });
  };
  for (AggregateCall& each : calls) {
    for (ExprPtr& arg : each.args) arg = moved(arg);
    Exprs tests{reference(columns.back())};
    if (each.filter) tests.push_back(moved(each.filter));
    each.filter = conjunction(std::move(tests));
  }
  return make_rel(Union{columns}, {std::move(input), make_rel(std::move(seeds))});
}

RelPtr Grouping::apply(RelPtr input) const {
  input = computed_.apply(std::move(input));
  Aggregate aggregate{{}, calls_, window_};
  if (set_number_) aggregate.keys.push_back(*set_number_);
  for (const Key& key : keys_) aggregate.keys.push_back(key.result);
  if (!set_number_) return make_rel(std::move(aggregate), {std::move(input)});

  const size_t first_key = input->columns.size();
  input = once_for_each_set(std::move(input));
  if (!window_ && std::find(sets_.begin(), sets_.end(), KeySet()) != sets_.end()) {
    input = with_seeds(std::move(input), aggregate.calls);
  }
  Project keyed{input->columns, references(input->columns)};
  std::copy(aggregate.keys.begin(), aggregate.keys.end(), keyed.columns.begin() + static_cast<ptrdiff_t>(first_key));
  return make_rel(std::move(aggregate), {make_rel(std::move(keyed), {std::move(input)})});
}

}  // namespace millrace::sql::bind
