#include <millrace/engine/sql/data/positions.hpp>
#include <millrace/engine/sql/order/over.hpp>
#include <millrace/engine/sql/order/over_evaluator.hpp>

#include <algorithm>

namespace millrace::sql::ordering {

namespace {

/// Small partitions are evaluated together.
constexpr size_t kRowsAtOnce = 1024;

ChangeList change_list(const OverSpec& spec) {
  Columns cells = spec.plan.cells();
  std::vector<size_t> shown = all_positions(spec.plan.input_columns);
  for (const Column& result : spec.plan.results()) {
    shown.push_back(cells.size());
    cells.push_back(result);
  }
  return {cells, std::move(shown), spec.key};
}

/// A stored row has, after its cells, the results that it was emitted with. So they are taken back exactly, however
/// floating-point sums were grouped.
class UpdatingOverGroup final : public PartitionGroup {
 public:
  explicit UpdatingOverGroup(const OverSpec& spec)
      : PartitionGroup(spec),
        evaluator_(spec.plan),
        cells_(spec.plan.cells()),
        results_(spec.plan.results()),
        changes_(change_list(spec)) {
    for (const OverFunction& function : spec.plan.functions) {
      const Reach own = reach_of(function.call);
      reach_ = {std::max(reach_.before, own.before), std::max(reach_.after, own.after)};
    }
  }

 private:
  void on_edit(const Edit& edit, Outlet& out) override {
    for (const PackedRow row : edit.gone) changes_.add(row, -1);
    // Changes are dealt with together if they reach the same rows.
    const auto near = static_cast<size_t>(reach_.before + reach_.after) + 1;
    size_t first = 0;
    for (size_t i = 1; i <= edit.places.size(); ++i) {
      if (i < edit.places.size() && edit.places[i] - edit.places[i - 1] <= near) continue;
      recompute(rows_of(edit.id), static_cast<int64_t>(edit.places[first]), static_cast<int64_t>(edit.places[i - 1]));
      first = i;
    }
    changes_.emit(out);
  }

  /// After changes from `first` to `last`.
  void recompute(std::span<PackedRow> rows, int64_t first, int64_t last) {
    const auto within = [&](int64_t place) {
      return static_cast<size_t>(std::clamp<int64_t>(place, 0, std::ssize(rows)));
    };
    const size_t loaded = within(first - reach_.after - reach_.before);
    evaluator_.load(rows.subspan(loaded, within(last + 1 + reach_.before + reach_.after) - loaded), false);
    evaluator_.evaluate_all();
    for (size_t place = within(first - reach_.after); place < within(last + 1 + reach_.before); ++place) {
      PackedRow& row = rows[place];
      size_t size_without_results = 0;
      bytes_.clear();
      PackedRow::write(row.key(), bytes_, [&] {
        cells_.encode(evaluator_.record(place - loaded), bytes_);
        size_without_results = bytes_.size();
        results_.encode(evaluator_.results(place - loaded), bytes_);
      });
      if (bytes_.view() == row.bytes()) continue;
      if (row.size() > size_without_results) changes_.add(row, -1);
      replace(row, PackedRow(bytes_.view().data()));
      changes_.add(row, 1);
    }
  }

  OverEvaluator evaluator_;
  RecordCodec cells_;
  RecordCodec results_;
  ChangeList changes_;
  Reach reach_;
  Encoder bytes_;
};

}  // namespace

SliceWriter make_over_writer(const OverSpec& spec) {
  return [evaluator = std::make_shared<OverEvaluator>(spec.plan)](PackedRows rows, Outlet& out) {
    while (!rows.empty()) {
      size_t count = std::min(kRowsAtOnce, rows.size());
      const std::string_view last = partition_of(rows[count - 1].key());
      while (count < rows.size() && rows[count].key().starts_with(last)) ++count;
      evaluator->load(rows.first(count), true);
      evaluator->evaluate_all();
      evaluator->emit(0, out);
      rows = rows.subspan(count);
    }
  };
}

std::unique_ptr<KeyGroup> make_updating_over_group(const OverSpec& spec) {
  return std::make_unique<UpdatingOverGroup>(spec);
}

}  // namespace millrace::sql::ordering
