#include <millrace/engine/sql/exec/flow.hpp>
#include <millrace/engine/sql/expr/evaluator.hpp>
#include <millrace/engine/sql/expr/functions.hpp>

#include <numeric>

namespace millrace::sql {

namespace {

struct Calculation {
  Attributes input;
  size_t input_width = 0;
  /// The output's cells, and then the condition if there is one.
  Exprs expressions;
  size_t outputs = 0;
  /// The output's records are the input's.
  bool keeps_cells = false;
};

class Calculator final : public Operator {
 public:
  Calculator(NodeContext& context, std::shared_ptr<const Calculation> calculation)
      : Operator(context),
        plan_(std::move(calculation)),
        evaluator_(plan_->expressions, plan_->input, plan_->input_width),
        results_(plan_->outputs) {}

 private:
  void process(const Batch& batch) override { run(batch, Selection::all(batch.size)); }

  // Rows that fail are found by halving.
  void run(const Batch& batch, Selection rows) {
    Selection kept = rows;
    try {
      evaluator_.begin(batch.values<Cell>(), batch.size);
      if (plan_->expressions.size() > plan_->outputs) kept = evaluator_.select(plan_->outputs, rows);
      if (kept.size == 0) return;
      for (size_t i = 0; i < results_.size(); ++i) results_[i] = evaluator_.evaluate(i, kept);
    } catch (...) {
      if (rows.size == 1) return context().recover(batch, rows[0]);
      kept = {};
    }
    if (kept.size > 0) return send(batch, kept.size == batch.size ? Selection::all(batch.size) : kept);
    if (rows.list == nullptr) {
      all_rows_.resize(rows.size);
      std::iota(all_rows_.begin(), all_rows_.end(), 0);
      rows.list = all_rows_.data();
    }
    const size_t half = rows.size / 2;
    run(batch, {rows.list, half});
    run(batch, {rows.list + half, rows.size - half});
  }

  void send(const Batch& batch, Selection rows) {
    Outlet& out = context().output();
    if (plan_->keeps_cells && rows.list == nullptr) return out.send(batch);
    const size_t width = results_.size();
    Cell* const records = static_cast<Cell*>(out.untyped_room_for(rows.size));
    for (size_t at = 0; at < width; ++at) {
      const Vector values = results_[at];
      Cell* cell = records + at;
      if (rows.list == nullptr) {
        for (size_t row = 0; row < rows.size; ++row, cell += width) *cell = values[row];
      } else {
        for (size_t i = 0; i < rows.size; ++i, cell += width) *cell = values[rows.list[i]];
      }
    }
    out.added(rows.size);
    out.send_mapped(batch, rows);
  }

  std::shared_ptr<const Calculation> plan_;
  Evaluator evaluator_;
  std::vector<Vector> results_;
  std::vector<uint32_t> all_rows_;
};

bool keeps_cells(const Attributes& input, const Exprs& values) {
  return std::equal(input.begin(), input.end(), values.begin(), values.end(),
                    [](const Attribute& column, const ExprPtr& value) {
                      return value->is_column() && value->column.id == column.id;
                    });
}

}  // namespace

Flow calculate(const Flow& input, const ExprPtr& condition, const Project& project) {
  Flow output{input.records, project.columns, derive_traits({project}, {&input.traits, 1})};
  Calculation plan{input.columns, input.width(), project.values};
  plan.keeps_cells = keeps_cells(input.columns, project.values);
  if (plan.keeps_cells && !condition) return output;
  if (input.traits.is_updating) {
    plan.expressions.push_back(reference(plan.input.emplace_back(Attribute::make("weight", TypeId::bigint))));
  }
  plan.outputs = plan.expressions.size();
  if (condition) plan.expressions.push_back(condition);

  std::string payload;
  for (const ExprPtr& expression : plan.expressions) payload += to_string(*expression) + "; ";
  const auto make = [shared = std::make_shared<const Calculation>(std::move(plan))](NodeContext& context) {
    return std::make_unique<Calculator>(context, shared);
  };
  output.records = step(condition ? "Filter" : "Project", {input.records}, [&] {
    return input.records.then(record_type(output.cells()), {.make_operator = make, .windows = WindowUse::ignores},
                              payload);
  });
  return output;
}

}  // namespace millrace::sql
