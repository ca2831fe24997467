#include <millrace/engine/sql/bind/ordered_aggregate.hpp>
#include <millrace/engine/sql/functions/builtin.hpp>

#include <algorithm>

namespace millrace::sql::bind {

namespace {

/// Takes an array of rows of a value and its keys, and two constants for each key: whether it descends, and whether
/// its NULLs come first. Gives the values in order, with ties by value.
class InOrder final : public Kernel {
 public:
  explicit InOrder(const Expr& call) : fields_(call.args[0]->type.item_type(0).parts()) {}

  void apply(std::span<const Vector> args, Selection rows, Cell* results, StringArena& arena) override {
    for (size_t i = 0; i < rows.size; ++i) {
      const Cell& array = args[0][rows[i]];
      results[rows[i]] = array.is_null() ? array : values_of(array.items(), args.subspan(1), rows[i], arena);
    }
  }

 private:
  Cell values_of(std::span<const Cell> items, std::span<const Vector> flags, size_t row, StringArena& arena) const {
    const std::span<Cell> values = allocate_cells(items.size(), arena);
    std::copy(items.begin(), items.end(), values.begin());
    std::sort(values.begin(), values.end(), [&](const Cell& first, const Cell& second) {
      for (size_t key = 1; key < fields_.size(); ++key) {
        const Cell& a = first.items()[key];
        const Cell& b = second.items()[key];
        if (a.is_null() != b.is_null()) return a.is_null() == flags[(2 * key) - 1][row].is_true();
        const int rank = compare(fields_[key].type, a, b);
        if (rank != 0) return (rank > 0) == flags[(2 * key) - 2][row].is_true();
      }
      return compare(fields_[0].type, first.items()[0], second.items()[0]) < 0;
    });
    for (Cell& value : values) value = value.items()[0];
    return Cell::of_items(values);
  }

  Columns fields_;
};

std::unique_ptr<Kernel> make_in_order(const Expr& call) { return std::make_unique<InOrder>(call); }

}  // namespace

ExprPtr ordered_aggregate(const AggregateCall& written, const SortValues& order, Grouping& grouping) {
  const std::string& name = written.function->name;
  const ExprPtr& value = written.args[0];
  const bool reverses = name == "LAST_VALUE";
  Exprs fields{value};
  Exprs args{nullptr};
  for (const SortValue& key : order) {
    if (written.is_distinct && !same(*key.value, *value)) {
      throw GraphError("with DISTINCT, an aggregate's ORDER BY can only be its argument");
    }
    fields.push_back(key.value);
    args.push_back(boolean_constant(key.is_descending != reverses));
    args.push_back(boolean_constant(key.nulls_first != reverses));
  }
  AggregateCall collect = aggregate_call("ARRAY_AGG", {call("ROW", std::move(fields))});
  collect.is_distinct = written.is_distinct;
  Exprs tests = conjuncts(written.filter);
  if (name != "ARRAY_AGG") tests.push_back(call("IS NOT NULL", {value}));
  collect.filter = conjunction(std::move(tests));
  args[0] = grouping.add_call(std::move(collect));

  ExprPtr values = make_call("IN_ORDER", Type::array(value->type), std::move(args), make_in_order, kNeverFails);
  if (name == "ARRAY_AGG") return values;
  return name == "STRING_AGG" ? call("ARRAY_JOIN", {values, written.args[1]})
                              : call("ITEM", {values, bigint_constant(1)});
}

}  // namespace millrace::sql::bind
