#include <millrace/engine/schema/layout_of.hpp>
#include <millrace/engine/sql/data/record.hpp>

#include <boost/container/small_vector.hpp>

namespace millrace::sql {

namespace {

void make_null(void* slot) { *static_cast<Cell*>(slot) = Cell::null(); }

const void* view_items(const Layout& /*layout*/, const void* slot) {
  return static_cast<const Cell*>(slot)->is_null() ? nullptr : slot;
}

const void* view_fields(const Layout& /*layout*/, const void* slot) {
  const Cell& cell = *static_cast<const Cell*>(slot);
  return cell.is_null() ? nullptr : cell.items().data();
}

// A reader may have been given only some of the members, and the others are NULL then.
void* open_fields(const Layout& layout, void* slot) {
  const std::span<Cell> fields = allocate_cells(static_cast<size_t>(layout.max), CellStorage::current().arena());
  std::fill(fields.begin(), fields.end(), Cell::null());
  *static_cast<Cell*>(slot) = Cell::of_items(fields);
  return fields.data();
}

template <size_t kCellsEach>
void read_items(const void* content, ItemReader& reader) {
  const std::span<const Cell> items = static_cast<const Cell*>(content)->items();
  for (size_t i = 0; i < items.size(); i += kCellsEach) reader.read(&items[i]);
}

template <size_t kCellsEach>
bool write_items(void* content, ItemWriter& writer) {
  boost::container::small_vector<Cell, 32> gathered;
  while (writer.more()) {
    gathered.resize(gathered.size() + kCellsEach, Cell::null());
    writer.write(&gathered[gathered.size() - kCellsEach]);
  }
  const std::span<Cell> items = allocate_cells(gathered.size(), CellStorage::current().arena());
  std::copy(gathered.begin(), gathered.end(), items.begin());
  *static_cast<Cell*>(content) = Cell::of_items(items);
  return true;
}

Layout compound_layout(Kind kind, const Columns& parts) {
  Layout layout{.type = kind};
  for (const Column& part : parts) {
    layout.members.push_back({part.name, layout.members.size() * sizeof(Cell), cell_layout(part.type)});
  }
  if (kind == Kind::map) layout.members[0].layout.type.nullable = false;
  detail::derive_type(layout);
  return layout;
}

Layout nested_layout(const Type& type) {
  if (type.id() == TypeId::row) {
    Layout layout = record_layout(type.parts());
    layout.max = static_cast<int64_t>(type.parts().size());
    layout.view_slot = view_fields;
    layout.open_slot = open_fields;
    return layout;
  }
  const bool is_map = type.id() == TypeId::map;
  Layout layout = compound_layout(is_map ? Kind::map : Kind::array, type.parts());
  layout.view_slot = view_items;
  layout.read_items = is_map ? read_items<2> : read_items<1>;
  layout.write_items = is_map ? write_items<2> : write_items<1>;
  return layout;
}

Layout scalar_layout(const Type& type) {
  // In the order of TypeId.
  constexpr std::array kKinds{Kind::string,  Kind::boolean,   Kind::int8,    Kind::int16,  Kind::int32, Kind::int64,
                              Kind::decimal, Kind::float32,   Kind::float64, Kind::string, Kind::bytes, Kind::date,
                              Kind::time,    Kind::timestamp, Kind::int64,   Kind::int64};
  Layout layout{.type = kKinds.at(static_cast<size_t>(type.id())),
                .in_cell = true,
                .digits = static_cast<uint8_t>(type.digits()),
                .scale = static_cast<uint8_t>(type.scale())};
  const Kind kind = layout.type.kind;
  layout.set_count(kind == Kind::int8 ? 1 : kind == Kind::int16 ? 2 : kind == Kind::int32 ? 4 : 8, true);
  layout.width = sizeof(int64_t);
  if (kind == Kind::timestamp) layout.tick = detail::tick_of<Instant>();
  return layout;
}

}  // namespace

Layout record_layout(const Columns& columns) { return compound_layout(Kind::row, columns); }

Layout cell_layout(const Type& type) {
  Layout layout = type.storage() == Storage::items ? nested_layout(type) : scalar_layout(type);
  layout.type.nullable = true;
  layout.reset = make_null;
  return layout;
}

}  // namespace millrace::sql
