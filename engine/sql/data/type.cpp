#include <millrace/engine/schema/scalars.hpp>
#include <millrace/engine/sql/data/type.hpp>

#include <fmt/core.h>

#include <array>

namespace millrace::sql {

Type Type::decimal(int digits, int scale) {
  if (digits < 1 || digits > Decimal::kMaxDigits || scale < 0 || scale > digits) {
    throw GraphError(fmt::format(
        "there is no DECIMAL({}, {}): it has 1 to 38 digits, and at most as many after the point", digits, scale));
  }
  Type type(TypeId::decimal);
  type.digits_ = static_cast<uint8_t>(digits);
  type.scale_ = static_cast<uint8_t>(scale);
  return type;
}

Type Type::array(Type item) {
  Type type = row({{"item", std::move(item)}});
  type.id_ = TypeId::array;
  return type;
}

Type Type::map(Type key, Type value) {
  Type type = row({{"key", std::move(key)}, {"value", std::move(value)}});
  type.id_ = TypeId::map;
  return type;
}

Type Type::row(Columns fields) {
  Type type(TypeId::row);
  type.parts_ = std::make_shared<const Columns>(std::move(fields));
  return type;
}

const Columns& Type::parts() const {
  static const Columns none;
  return parts_ ? *parts_ : none;
}

const Type& Type::item_type(size_t index) const {
  return (*parts_)[id_ == TypeId::row ? index : id_ == TypeId::map ? index % 2 : 0].type;
}

bool Type::operator==(const Type& other) const {
  return id_ == other.id_ && digits_ == other.digits_ && scale_ == other.scale_ &&
         (parts_ == other.parts_ || parts() == other.parts());
}

std::string to_string(const Type& type) {
  constexpr std::array kNames{"NULL",
                              "BOOLEAN",
                              "TINYINT",
                              "SMALLINT",
                              "INTEGER",
                              "BIGINT",
                              "DECIMAL",
                              "FLOAT",
                              "DOUBLE",
                              "VARCHAR",
                              "VARBINARY",
                              "DATE",
                              "TIME",
                              "TIMESTAMP",
                              "INTERVAL DAY TO SECOND",
                              "INTERVAL YEAR TO MONTH",
                              "ARRAY",
                              "MAP",
                              "ROW"};
  std::string text = kNames.at(static_cast<size_t>(type.id()));
  if (type.id() == TypeId::decimal) return fmt::format("{}({}, {})", text, type.digits(), type.scale());
  if (type.storage() != Storage::items) return text;
  text += '<';
  for (const Column& part : type.parts()) {
    if (&part != type.parts().data()) text += ", ";
    if (type.id() == TypeId::row) text += part.name + ' ';
    text += to_string(part.type);
  }
  return text + '>';
}

Type type_of(const FieldType& type) {
  constexpr int kBeamScale = 9;
  // In the order of Kind.
  constexpr std::array kScalars{TypeId::boolean, TypeId::tinyint, TypeId::smallint, TypeId::integer,  TypeId::bigint,
                                TypeId::bigint,  TypeId::float32, TypeId::float64,  TypeId::varchar,  TypeId::varbinary,
                                TypeId::decimal, TypeId::date,    TypeId::time,     TypeId::timestamp};
  switch (type.kind) {
    case Kind::decimal:
      return Type::decimal(Decimal::kMaxDigits, kBeamScale);
    case Kind::array:
      return Type::array(type_of(type.parts[0]));
    case Kind::map:
      return Type::map(type_of(type.parts[0]), type_of(type.parts[1]));
    case Kind::row:
      return Type::row(columns_of(type.schema));
    default:
      return kScalars.at(static_cast<size_t>(type.kind));
  }
}

Columns columns_of(const Schema& schema) {
  Columns columns;
  columns.reserve(schema.size());
  for (const Field& field : schema.fields()) columns.push_back({field.name, type_of(field.type)});
  return columns;
}

}  // namespace millrace::sql
