#include <millrace/engine/runtime/ordered_inbox.hpp>
#include <millrace/engine/sql/aggregate/default_row.hpp>

namespace millrace::sql {

namespace {

class DefaultRow final : public Stage {
 public:
  DefaultRow(const StageContext& context, Exprs row, bool is_updating)
      : inbox_(context), row_(std::move(row)), is_updating_(is_updating) {}

  std::unique_ptr<Operator> make_inlet(NodeContext& context, size_t /*input*/) override {
    return inbox_.make_inlet(context);
  }

  void run(Step& step) override {
    inbox_.collect();
    const bool is_due = is_updating_ || step.watermark() == Timestamp::max();
    if (inbox_.empty() && (rows_ > 0 || shows_default_ || !is_due)) return;
    step.for_each(1, false, [&](NodeContext& context, size_t /*task*/) {
      if (std::exchange(shows_default_, false)) send_default(context, -1);
      for (; !inbox_.empty(); inbox_.pop_front()) {
        const Batch batch = inbox_[0].elements.batch();
        for (size_t row = 0; row < batch.size; ++row) {
          rows_ += is_updating_ ? Records(batch, row_.size() + 1)[row][row_.size()].integer() : 1;
        }
        context.output().send(batch);
      }
      shows_default_ = rows_ == 0;
      if (shows_default_) send_default(context, 1);
    });
  }

  // The number of rows that its input has, and whether the default is out.
  void save(Step& /*step*/, SavedState& state) override {
    state.bytes.varint(rows_);
    state.bytes.byte(shows_default_ ? 1 : 0);
  }
  void restore(Step& /*step*/, const SavedState& state) override {
    Decoder in(state.bytes.view());
    rows_ = static_cast<int64_t>(in.varint());
    shows_default_ = in.byte() != 0;
  }

 private:
  void send_default(NodeContext& context, int64_t weight) const {
    std::vector<Cell> record;
    for (const ExprPtr& value : row_) record.push_back(value->value.cell());
    record.push_back(Cell::of_integer(weight));
    const Timestamp time = is_updating_ ? context.output_watermark() : Window::global().max_timestamp();
    context.output().send({.slots = record.data(), .size = 1, .timestamps = time});
  }

  OrderedInbox inbox_;
  Exprs row_;
  bool is_updating_;
  int64_t rows_ = 0;
  bool shows_default_ = false;
};

}  // namespace

AnyCollection with_default_row(const Flow& input, const Exprs& row) {
  const auto make = [row, is_updating = input.traits.is_updating](const StageContext& context) {
    return std::make_unique<DefaultRow>(context, row, is_updating);
  };
  return step("Default", {input.records},
              [&] { return input.records.then(input.records.node().type, {.make_stage = make}); });
}

}  // namespace millrace::sql
