#include <millrace/engine/sql/data/positions.hpp>
#include <millrace/engine/sql/data/record.hpp>
#include <millrace/engine/sql/order/top_n.hpp>

#include <algorithm>

namespace millrace::sql::ordering {

namespace {

bool precedes(PackedRow a, PackedRow b) {
  if (a.data() == b.data()) return false;
  const int order = compare_keys(a.key(), b.key());
  return order != 0 ? order < 0 : a.cells() < b.cells();
}

class TopGroup final : public PartitionGroup {
 public:
  explicit TopGroup(const TopSpec& spec)
      : PartitionGroup(spec),
        spec_(spec),
        codec_(spec.packing.columns),
        changes_(spec.packing.columns, all_positions(spec.packing.columns.size()), spec.key) {
    PackedRow::write({}, placeholder_, [] {});
  }

 private:
  void on_edit(const Edit& edit, Outlet& out) override {
    if (spec_.emission == TopSpec::Emission::final) {
      return set_timer(edit.id, spec_.packing.times.empty() ? Window::global().max_timestamp() : edit.timestamp);
    }
    const std::span<PackedRow> rows = rows_of(edit.id);
    if (spec_.emission == TopSpec::Emission::immediate) {
      for (size_t place = edit.first; place < rows.size(); ++place) {
        fill(add_record(out), rows[place], place, out);
        replace(rows[place], PackedRow(placeholder_.view().data()));
      }
      return;
    }
    const size_t first = std::max<uint64_t>(edit.first, spec_.first);
    if (first >= spec_.end) return;
    const auto visible = [&](PackedRows from_edit) {
      from_edit = from_edit.subspan(std::min(first - edit.first, from_edit.size()));
      return from_edit.first(std::min<uint64_t>(spec_.end - first, from_edit.size()));
    };
    const PackedRows before = visible(edit.before);
    const PackedRows after = visible(rows.subspan(edit.first));
    spec_.has_number || spec_.end == 1 ? emit_by_place(before, after, first, out) : emit_difference(before, after, out);
  }

  void on_timer(uint32_t id, Timestamp /*watermark*/, Outlet& out) override {
    const PackedRows rows = rows_of(id);
    for (size_t place = 0; place < rows.size(); ++place) fill(add_record(out), rows[place], place, out);
    drop_first(id, rows.size());
  }

  /// Gives the cell after those that it has filled.
  Cell* fill(Cell* record, PackedRow row, size_t place, Outlet& out) const {
    row.unpack(codec_, record, out.arena());
    record += codec_.size();
    if (spec_.has_number) *record++ = Cell::of_integer(static_cast<int64_t>(place + 1));
    return record;
  }

  void emit_by_place(PackedRows before, PackedRows after, size_t first, Outlet& out) const {
    for (size_t i = 0; i < std::max(before.size(), after.size()); ++i) {
      const bool goes = i < before.size();
      const bool comes = i < after.size();
      if (goes && comes && before[i].bytes() == after[i].bytes()) continue;
      const size_t count = goes && comes ? 2 : 1;
      auto* record = static_cast<Cell*>(out.untyped_room_for(count));
      if (goes) {
        record = fill(record, before[i], first + i, out);
        *record++ = Cell::of_integer(-1);
      }
      if (comes) *fill(record, after[i], first + i, out) = Cell::of_integer(1);
      out.added(count);
    }
  }

  void emit_difference(PackedRows before, PackedRows after, Outlet& out) {
    before_.assign(before.begin(), before.end());
    after_.assign(after.begin(), after.end());
    for (std::vector<PackedRow>* rows : {&before_, &after_}) {
      if (!spec_.packing.has_weights && !std::is_sorted(rows->begin(), rows->end(), precedes))
        std::sort(rows->begin(), rows->end(), precedes);
    }
    const auto add_only_in = [&](PackedRows some, PackedRows others, int weight) {
      difference_.clear();
      std::set_difference(some.begin(), some.end(), others.begin(), others.end(), std::back_inserter(difference_),
                          precedes);
      for (const PackedRow row : difference_) changes_.add(row, weight);
    };
    add_only_in(before_, after_, -1);
    add_only_in(after_, before_, 1);
    changes_.emit(out);
  }

  const TopSpec& spec_;
  RecordCodec codec_;
  ChangeList changes_;
  Encoder placeholder_;
  std::vector<PackedRow> before_;
  std::vector<PackedRow> after_;
  std::vector<PackedRow> difference_;
};

}  // namespace

std::unique_ptr<KeyGroup> make_top_group(const TopSpec& spec) { return std::make_unique<TopGroup>(spec); }

}  // namespace millrace::sql::ordering
