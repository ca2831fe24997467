#pragma once

#include <millrace/engine/runtime/outlet.hpp>
#include <millrace/engine/schema/layout.hpp>
#include <millrace/engine/sql/data/cells.hpp>

// A *record* is a SQL row in a batch: one Cell for each column, side by side. As with strings, the text and items that
// cells point to are borrowed for the push, and whatever keeps a record copies them.

namespace millrace::sql {

/// Cells from one record to the next. A record without columns takes the room of one.
inline size_t width_of(const Columns& columns) { return std::max<size_t>(1, columns.size()); }

/// The elements of a collection of records.
ElementTypePtr record_type(Columns columns);

/// Lets the formats read and write a record as a row, under a CellStorage. Names must differ.
Layout record_layout(const Columns& columns);
/// The same for one Cell. NULL's type is a string there, and intervals are their counts.
Layout cell_layout(const Type& type);

/// The records of a batch.
struct Records {
  Records(const Batch& batch, size_t cells_each) : cells(batch.values<Cell>()), width(cells_each) {}

  const Cell* operator[](size_t row) const { return cells + (row * width); }
  Vector column(size_t position) const { return {cells + position, width}; }

  const Cell* cells;
  size_t width;
};

/// One more record in an outlet, for the caller to fill. What it points to must lie in out.arena(), or last until the
/// outlet is flushed.
inline Cell* add_record(Outlet& out) {
  auto* const record = static_cast<Cell*>(out.untyped_room_for(1));
  out.added(1);
  return record;
}

}  // namespace millrace::sql
