#include <millrace/engine/schema/row.hpp>

namespace millrace {
namespace {

using detail::as;

template <class T>
void hold(Layout& layout) {
  layout.view_slot = [](const Layout&, const void* slot) -> const void* {
    return std::get_if<T>(&as<Value>(slot).data());
  };
  layout.open_slot = [](const Layout&, void* slot) -> void* { return &as<Value>(slot).become<T>(); };
}

template <class T>
void hold_count(Layout& layout, size_t range_size = sizeof(int64_t)) {
  static_assert(sizeof(T) == sizeof(int64_t));
  hold<T>(layout);
  layout.set_count(range_size, true);
  layout.width = sizeof(T);
}

Layout value_layout(const FieldType& type);

template <class T>
void hold_items(Layout& layout) {
  hold<T>(layout);
  for (const FieldType& part : layout.type.parts) {
    layout.members.push_back({{}, layout.members.size() * sizeof(Value), value_layout(part)});
  }
  detail::lay_out_access<T>(layout);
}

const void* view_row(const Layout& layout, const Row& row) {
  if (row.schema() != layout.type.schema) {
    throw BadRecord("expected a " + to_string(layout.type.schema) + ", not a " + to_string(row.schema()));
  }
  return row.values().empty() ? static_cast<const void*>(&row) : row.values().data();
}

Layout value_layout(const FieldType& type) {
  Layout layout = type.kind == Kind::row ? row_layout(type.schema) : Layout();
  layout.type = type;
  layout.reset = [](void* slot) { as<Value>(slot).become<std::monostate>(); };
  switch (type.kind) {
    case Kind::boolean:
      hold<bool>(layout);
      break;
    case Kind::int8:
      hold_count<int64_t>(layout, 1);
      break;
    case Kind::int16:
      hold_count<int64_t>(layout, 2);
      break;
    case Kind::int32:
      hold_count<int64_t>(layout, 4);
      break;
    case Kind::int64:
      hold_count<int64_t>(layout);
      break;
    case Kind::uint64:
      hold_count<uint64_t>(layout);
      break;
    case Kind::float32:
      hold<float>(layout);
      break;
    case Kind::float64:
      hold<double>(layout);
      break;
    case Kind::string:
      hold<std::string>(layout);
      break;
    case Kind::bytes:
      hold<Bytes>(layout);
      break;
    case Kind::decimal:
      hold<Decimal>(layout);
      break;
    case Kind::date:
      hold_count<Date>(layout);
      break;
    case Kind::time:
      hold_count<TimeOfDay>(layout);
      break;
    case Kind::timestamp:
      hold_count<Instant>(layout);
      layout.tick = detail::tick_of<Instant>();
      break;
    case Kind::array:
      hold_items<Value::Array>(layout);
      break;
    case Kind::map:
      hold_items<Value::Map>(layout);
      break;
    case Kind::row:
      layout.view_slot = [](const Layout& self, const void* slot) {
        return as<Value>(slot).is_null() ? nullptr : view_row(self, as<Value>(slot).as<Row>());
      };
      layout.open_slot = [](const Layout& self, void* slot) -> void* {
        return as<Value>(slot).become<Row>().overwrite(self.type.schema);
      };
  }
  return layout;
}

/// Whether `value` is plainly of this type already. If not, it may still convert.
bool plainly_fits(const Value& value, const FieldType& type) {
  const Value::Data& data = value.data();
  if (value.is_null()) return type.nullable;
  switch (type.kind) {
    case Kind::boolean:
      return std::holds_alternative<bool>(data);
    case Kind::int64:
      return std::holds_alternative<int64_t>(data);
    case Kind::float64:
      return std::holds_alternative<double>(data);
    case Kind::string:
      return std::holds_alternative<std::string>(data);
    case Kind::row:
      return std::holds_alternative<Row>(data) && std::get<Row>(data).schema() == type.schema;
    default:
      return false;
  }
}

void conform(Value& value, const Field& field) {
  if (plainly_fits(value, field.type)) return;
  try {
    Value converted;
    detail::store_value(value, value_layout(field.type), &converted);
    value = std::move(converted);
  } catch (const BadRecord&) {
    rethrow_in_field(field.name);
  }
}

}  // namespace

Layout row_layout(const Schema& schema) {
  Layout layout;
  layout.type = FieldType::row(schema);
  for (const Field& field : schema.fields()) {
    layout.members.push_back({field.name, layout.members.size() * sizeof(Value), value_layout(field.type)});
  }
  layout.view_slot = [](const Layout& self, const void* slot) { return view_row(self, as<Row>(slot)); };
  layout.open_slot = [](const Layout& self, void* slot) -> void* { return as<Row>(slot).overwrite(self.type.schema); };
  return layout;
}

Row::Row() = default;
Row::Row(const Row&) = default;
Row::Row(Row&&) noexcept = default;
Row& Row::operator=(const Row&) = default;
Row& Row::operator=(Row&&) noexcept = default;
Row::~Row() = default;
bool Row::operator==(const Row&) const = default;

Row::Row(Schema schema, std::vector<Value> values) : schema_(std::move(schema)), values_(std::move(values)) {
  if (values_.size() != schema_.size()) {
    throw Error(std::to_string(values_.size()) + " values cannot make a " + to_string(schema_));
  }
  for (size_t i = 0; i < values_.size(); ++i) conform(values_[i], schema_[i]);
}

const Value& Row::operator[](size_t index) const {
  schema_.check_index(index);
  return values_[index];
}

void Row::set(size_t index, Value value) {
  conform(value, schema_[index]);
  values_[index] = std::move(value);
}

void Row::set(std::string_view name, Value value) { set(schema_.index_of(name), std::move(value)); }

Value* Row::overwrite(const Schema& schema) {
  schema_ = schema;
  values_.resize(schema.size());
  return values_.data();
}

Value::Value() = default;
Value::Value(const Value&) = default;
Value::Value(Value&&) noexcept = default;
Value& Value::operator=(const Value&) = default;
Value& Value::operator=(Value&&) noexcept = default;
Value::~Value() = default;
bool Value::operator==(const Value&) const = default;

Value::Value(Timestamp time) { detail::load_value(layout_of<Timestamp>(), &time, *this); }

}  // namespace millrace
