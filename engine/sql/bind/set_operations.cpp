#include <millrace/engine/sql/bind/projection.hpp>
#include <millrace/engine/sql/bind/set_operations.hpp>
#include <millrace/engine/sql/functions/builtin.hpp>

#include <algorithm>

namespace millrace::sql::bind {

namespace {

/// An array of as many NULLs as its argument says.
class Blanks final : public Kernel {
 public:
  void apply(std::span<const Vector> args, Selection rows, Cell* results, StringArena& arena) override {
    size_t longest = 0;
    for (size_t i = 0; i < rows.size; ++i) longest = std::max(longest, length(args[0][rows[i]]));
    const std::span<Cell> nulls = allocate_cells(longest, arena);
    std::fill(nulls.begin(), nulls.end(), Cell::null());
    for (size_t i = 0; i < rows.size; ++i) results[rows[i]] = Cell::of_items(nulls.first(length(args[0][rows[i]])));
  }

 private:
  static size_t length(const Cell& count) { return std::max<int64_t>(count.integer(), 0); }
};

RelPtr repeated(RelPtr input, ExprPtr times) {
  const auto make_blanks = [](const Expr& /*call*/) -> std::unique_ptr<Kernel> { return std::make_unique<Blanks>(); };
  ExprPtr array = make_call("BLANKS", Type::array(TypeId::boolean), {std::move(times)}, make_blanks, kTotal);
  return make_rel(Unnest{std::move(array), {Attribute::make("copy", TypeId::boolean)}}, {std::move(input)});
}

/// Each distinct row, and how often each side has it.
struct Tally {
  Tally(const RelPtr& left_side, const RelPtr& right_side) {
    const auto marked = [](const RelPtr& side, bool is_left) {
      Projection marks;
      marks.add(is_left ? boolean_constant(true) : null_constant(TypeId::boolean), "left");
      marks.add(is_left ? null_constant(TypeId::boolean) : boolean_constant(true), "right");
      return marks.apply(side);
    };
    const RelPtr both = union_all({marked(left_side, true), marked(right_side, false)});
    const size_t width = left_side->columns.size();
    columns.assign(both->columns.begin(), both->columns.end() - 2);
    Aggregate counts{columns,
                     {aggregate_call("COUNT", {reference(both->columns[width])}),
                      aggregate_call("COUNT", {reference(both->columns[width + 1])})}};
    left = reference(counts.calls[0].result);
    right = reference(counts.calls[1].result);
    rel = make_rel(std::move(counts), {both});
  }

  RelPtr rel;
  Attributes columns;
  ExprPtr left;
  ExprPtr right;
};

}  // namespace

RelPtr union_all(std::vector<RelPtr> inputs) {
  if (inputs.size() == 1) return inputs[0];
  Union all{renewed(inputs[0]->columns)};
  return make_rel(std::move(all), std::move(inputs));
}

RelPtr intersect(const RelPtr& left, const RelPtr& right, bool keeps_duplicates) {
  const Tally tally(left, right);
  const ExprPtr fewer = call("LEAST", {tally.left, tally.right});
  const RelPtr shared = filter(tally.rel, call(">", {fewer, bigint_constant(0)}));
  return pick(keeps_duplicates ? repeated(shared, fewer) : shared, tally.columns);
}

RelPtr except(const RelPtr& left, const RelPtr& right, bool keeps_duplicates) {
  const Tally tally(left, right);
  return pick(keeps_duplicates ? repeated(tally.rel, call("-", {tally.left, tally.right}))
                               : filter(tally.rel, call("=", {tally.right, bigint_constant(0)})),
              tally.columns);
}

}  // namespace millrace::sql::bind
