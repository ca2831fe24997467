#include <millrace/engine/base/large_vector.hpp>
#include <millrace/engine/sql/data/same_cells.hpp>
#include <millrace/engine/sql/exec/changelog.hpp>

namespace millrace::sql {

namespace {

struct Labelling {
  Columns columns;
  std::optional<std::vector<size_t>> key;
  bool drops_old_rows = false;
  std::string computation;
};

/// It keeps a row that goes at the end of a batch until it has seen what follows, or its task ends.
class Labeller final : public Operator {
 public:
  Labeller(NodeContext& context, const Labelling& labelling)
      : Operator(context), plan_(labelling), size_(labelling.columns.size()) {}

  void end_task() override {
    if (!is_holding_) return;
    is_holding_ = false;
    begin(1);
    add(held_.data(), Change::remove);
    send();
  }

 private:
  void process(const Batch& batch) override {
    const Records records(batch, size_ + 1);
    begin(batch.size + 1);
    const Cell* gone = std::exchange(is_holding_, false) ? held_.data() : nullptr;
    for (size_t row = 0; row < batch.size; ++row) {
      const Cell* const record = records[row];
      const bool comes = record[size_].integer() > 0;
      const bool is_update = comes && gone != nullptr && has_same_key(gone, record);
      if (gone != nullptr && !(is_update && plan_.drops_old_rows)) {
        add(gone, is_update ? Change::update_before : Change::remove);
      }
      if (comes) add(record, is_update ? Change::update_after : Change::insert);
      gone = comes ? nullptr : record;
    }
    send();
    if (gone != nullptr) hold(gone);
  }

  bool has_same_key(const Cell* a, const Cell* b) const {
    return plan_.key && std::all_of(plan_.key->begin(), plan_.key->end(),
                                    [&](size_t at) { return is_same(plan_.columns[at].type, a[at], b[at]); });
  }

  void begin(size_t most) {
    if (cells_.size() < most * (size_ + 1)) cells_.resize(most * (size_ + 1));
    end_ = cells_.data();
  }
  void add(const Cell* record, Change change) {
    Cell* cell = end_;
    for (size_t at = 0; at < size_; ++at) *cell++ = record[at];
    *cell++ = Cell::of_integer(static_cast<int64_t>(change));
    end_ = cell;
  }
  void send() {
    context().output().send({.slots = cells_.data(),
                             .size = static_cast<size_t>(end_ - cells_.data()) / (size_ + 1),
                             .timestamps = std::min(context().watermark(), Window::global().max_timestamp())});
  }
  void hold(const Cell* record) {
    arena_.clear();
    held_.resize(size_ + 1);
    for (size_t at = 0; at < size_; ++at) held_[at] = copy(plan_.columns[at].type, record[at], arena_);
    is_holding_ = true;
  }

  const Labelling& plan_;
  size_t size_;
  LargeVector<Cell> cells_;
  Cell* end_ = nullptr;
  bool is_holding_ = false;
  std::vector<Cell> held_;
  StringArena arena_;
};

/// A stage so that its operators learn when a task ends. Its state is what it has emitted, for which it saves one zero
/// byte.
class LabelStage final : public Stage {
 public:
  explicit LabelStage(Labelling labelling) : labelling_(std::move(labelling)) {}

  std::unique_ptr<Operator> make_inlet(NodeContext& context, size_t /*input*/) override {
    return std::make_unique<Labeller>(context, labelling_);
  }
  void run(Step& /*step*/) override {}
  void save(Step& /*step*/, SavedState& state) override { state.bytes.byte(0); }
  StateSignature signature() const override { return {{"way of computing updates", labelling_.computation}}; }

 private:
  Labelling labelling_;
};

}  // namespace

AnyCollection label_changes(const Flow& input, const std::optional<std::vector<size_t>>& key, Updates form,
                            const std::string& computation) {
  const Labelling labelling{Flow::cells_of(input.columns, false), key, form == Updates::upserts, computation};
  Columns cells = labelling.columns;
  cells.push_back({"op", TypeId::tinyint});
  const auto make = [labelling](const StageContext& /*context*/) { return std::make_unique<LabelStage>(labelling); };
  return step("Changes", {input.records}, [&] { return input.records.then(record_type(cells), {.make_stage = make}); });
}

}  // namespace millrace::sql
