#include <millrace/engine/base/wording.hpp>
#include <millrace/engine/sql/api/collections.hpp>
#include <millrace/engine/sql/api/transcoder.hpp>
#include <millrace/engine/sql/api/user_functions.hpp>
#include <millrace/engine/sql/exec/flow.hpp>
#include <millrace/engine/transforms/row_operators.hpp>

#include <fmt/core.h>

namespace millrace::sql {

namespace {

/// Which member of an element goes with each cell of a record.
struct Mapping {
  /// Null if the element is one value, and its only member is the element itself.
  std::shared_ptr<const Layout> row;
  std::vector<Layout::Member> members;
  Columns cells;
  size_t slot_size = 0;
  /// The element is a string in a batch.
  bool is_view = false;
  bool is_updating = false;
  void* (*open_changed)(void* slot, Change change) = nullptr;
};

Mapping mapping_of(const detail::LaidOut& elements) {
  Mapping mapping{.slot_size = elements.type->slot_size(), .is_view = !elements.layout};
  if (elements.layout && elements.layout->type.kind == Kind::row) {
    mapping.row = elements.layout;
    mapping.members = elements.layout->members;
  } else {
    mapping.members = {{"value", 0, elements.layout ? *elements.layout : layout_of<std::string>()}};
  }
  return mapping;
}

class ToRecord final : public detail::RowFunction {
 public:
  explicit ToRecord(const Mapping& mapping) : mapping_(mapping) {
    for (size_t at = 0; at < mapping.cells.size(); ++at) {
      cells_.emplace_back(mapping.members[at].layout, cell_layout(mapping.cells[at].type));
    }
  }

  void evaluate(const Batch& input, size_t& row, size_t end, void* slots, Outlet& outlet) override {
    const CellStorage storage(outlet.arena());
    for (Cell* record = static_cast<Cell*>(slots); row < end && !cells_.empty(); ++row, record += cells_.size()) {
      if (mapping_.is_view) {
        *record = Cell::of_text(input.values<std::string>()[row]);
      } else {
        fill(static_cast<const char*>(input.slots) + (row * mapping_.slot_size), record);
      }
    }
    row = end;
  }

 private:
  void fill(const void* slot, Cell* record) {
    const void* const base = mapping_.row ? mapping_.row->view(slot) : slot;
    if (base == nullptr) std::fill_n(record, cells_.size(), Cell::null());
    for (size_t at = 0; base != nullptr && at < cells_.size(); ++at) {
      try {
        cells_[at](mapping_.members[at].slot(base), record + at);
      } catch (const BadRecord&) {
        rethrow_in_field(mapping_.members[at].name);
      }
    }
  }

  const Mapping& mapping_;
  std::vector<Transcoder> cells_;
};

class ToElement final : public detail::RowFunction {
 public:
  explicit ToElement(const Mapping& mapping) : mapping_(mapping) {
    for (size_t at = 0; at < mapping.cells.size(); ++at) {
      members_.emplace_back(cell_layout(mapping.cells[at].type), mapping.members[at].layout);
    }
  }

  void evaluate(const Batch& input, size_t& row, size_t end, void* slots, Outlet& /*outlet*/) override {
    const size_t size = members_.size();
    const Records records(input, mapping_.is_updating ? size + 1 : width_of(mapping_.cells));
    for (char* slot = static_cast<char*>(slots); row < end; ++row, slot += mapping_.slot_size) {
      const auto change = static_cast<Change>(mapping_.is_updating ? records[row][size].low : 0);
      void* const target = mapping_.open_changed != nullptr ? mapping_.open_changed(slot, change) : slot;
      void* const base = mapping_.row ? mapping_.row->open(target) : target;
      for (size_t at = 0; at < size; ++at) {
        try {
          if (!fill(at, records[row][at], base)) throw BadRecord("it is NULL, which only a std::optional can hold");
        } catch (const BadRecord&) {
          rethrow_in_field(mapping_.cells[at].name);
        }
      }
    }
  }

 private:
  bool fill(size_t at, const Cell& cell, void* base) {
    if (!mapping_.is_view) return members_[at](&cell, mapping_.members[at].slot(base));
    if (!cell.is_null()) *static_cast<std::string_view*>(base) = cell.text();
    return !cell.is_null();
  }

  const Mapping& mapping_;
  std::vector<Transcoder> members_;
};

class CollectionTable final : public Table {
 public:
  CollectionTable(const AnyCollection& input, Mapping mapping) : input_(input), all_(std::move(mapping)) {
    for (const Layout::Member& member : all_.members) all_.cells.push_back({member.name, type_of(member.layout.type)});
  }

  std::string description() const override { return "a PCollection"; }
  const Columns& columns() const override { return all_.cells; }
  TableFacts facts() const override {
    const CollectionNode& node = input_.node();
    return {.is_endless = !node.bounded,
            .has_watermark = !node.bounded && node.has_event_time,
            .is_windowed = node.windowing.window_fn != WindowFn() || node.windowing.trigger != Trigger(),
            .reads_once = true};
  }

  AnyCollection read(const PBegin& begin, const std::vector<Wanted>& wanted) const override {
    if (&begin.builder() != &input_.builder()) throw GraphError("a query was given a PCollection of another pipeline");
    const auto chosen = std::make_shared<Mapping>(Mapping{all_.row, {}, {}, all_.slot_size, all_.is_view});
    for (const Wanted& one : wanted) {
      chosen->members.push_back(all_.members[one.position]);
      chosen->cells.push_back(all_.cells[one.position]);
    }
    return step("ToRecords", {input_}, [&] {
      return input_.then(record_type(chosen->cells), detail::map_rows(detail::row_function_of<ToRecord>(chosen)));
    });
  }

 private:
  AnyCollection input_;
  Mapping all_;
};

/// The column for a field: that of its very name, or else the only one whose name differs just in case and `_`.
std::optional<size_t> column_for(const std::string& field, const Columns& columns) {
  std::vector<size_t> alike;
  for (size_t at = 0; at < columns.size(); ++at) {
    if (columns[at].name == field) return at;
    if (fold_name(columns[at].name) == fold_name(field)) alike.push_back(at);
  }
  return alike.size() == 1 ? std::optional(alike[0]) : std::nullopt;
}

ExprPtr value_for(const Layout::Member& member, const Attributes& columns, std::optional<size_t> at) {
  if (!at && member.layout.type.nullable) return null_constant(type_of(member.layout.type));
  if (!at) {
    std::string names;
    for (const Attribute& column : columns) names += (names.empty() ? "" : ", ") + printable(column.name);
    throw GraphError(fmt::format("the query has no column for the field \"{}\"; it has {}", member.name, names));
  }
  try {
    return convert_for(reference(columns[*at]), member.layout.type);
  } catch (const GraphError& error) {
    throw GraphError(fmt::format("column \"{}\" cannot become {}: {}", printable(columns[*at].name),
                                 to_string(member.layout.type), error.what()));
  }
}

}  // namespace

TablePtr collection_table(const AnyCollection& input, const detail::LaidOut& elements) {
  if (elements.is_row && !elements.layout) {
    throw GraphError("SQL needs the schema of these Rows, which is not known; give it with Convert::to_rows(schema)");
  }
  return std::make_shared<CollectionTable>(input, mapping_of(elements));
}

AnyCollection to_elements(const Result& result, ResultElements elements) {
  if (result.is_updating && !elements.changed_type) {
    throw GraphError(
        "this query updates its results, which a plain PCollection cannot say; take them with .changes(), or group by "
        "a window such as TUMBLE, whose results are final");
  }
  if (elements.rows.is_row && !elements.rows.layout) {
    elements.rows = detail::LaidOut::rows(record_layout(result.columns).type.schema);
  }
  const ElementTypePtr type = elements.changed_type ? elements.changed_type : elements.rows.type;
  const auto mapping = std::make_shared<Mapping>(mapping_of(elements.rows));
  mapping->slot_size = type->slot_size();
  mapping->is_view &= !elements.changed_type;
  mapping->is_updating = result.is_updating;
  mapping->open_changed = elements.open_changed;

  const bool goes_by_name = mapping->row && !mapping->row->positional;
  if (!goes_by_name && mapping->members.size() != result.columns.size()) {
    throw GraphError(fmt::format("the query has {} columns, and its element type takes {}", result.columns.size(),
                                 mapping->members.size()));
  }
  // The Change is passed on as a weight would be.
  Flow flow{result.records, {}, {.is_updating = result.is_updating}};
  for (const Column& column : result.columns) flow.columns.push_back(Attribute::make(column.name, column.type));
  Project project;
  for (const Layout::Member& member : mapping->members) {
    const auto at = goes_by_name ? column_for(member.name, result.columns) : project.values.size();
    project.values.push_back(value_for(member, flow.columns, at));
    project.columns.push_back(
        Attribute::make(at ? result.columns[*at].name : member.name, project.values.back()->type));
  }
  mapping->cells = Flow::cells_of(project.columns, false);
  const AnyCollection records = calculate(flow, nullptr, project).records;
  return step("ToElements", {records},
              [&] { return records.then(type, detail::map_rows(detail::row_function_of<ToElement>(mapping))); });
}

}  // namespace millrace::sql
