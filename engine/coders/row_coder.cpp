#include <millrace/engine/schema/row.hpp>

#include <algorithm>

namespace millrace {
namespace {

constexpr int64_t kInstantTick = detail::tick_of<Instant>();

void encode_item(const FieldType& type, const Value& value, Encoder& out);
void decode_item(const FieldType& type, Decoder& in, Value& value);

void encode_present(const FieldType& type, const Value& value, Encoder& out) {
  std::visit(
      [&]<class T>(const T& held) {
        if constexpr (std::same_as<T, int64_t>) {
          detail::encode_integer(type.kind, held, out);
        } else if constexpr (std::same_as<T, Instant>) {
          detail::encode_instant(type.precision, held.time_since_epoch().count(), kInstantTick, out);
        } else if constexpr (std::same_as<T, Value::Array>) {
          detail::encode_count(held.size(), out);
          for (const Value& item : held) encode_item(type.parts[0], item, out);
        } else if constexpr (std::same_as<T, Value::Map>) {
          detail::encode_count(held.size(), out);
          for (const auto& [key, mapped] : held) {
            encode_item(type.parts[0], key, out);
            encode_item(type.parts[1], mapped, out);
          }
        } else if constexpr (std::same_as<T, Row>) {
          encode_row(held, out);
        } else {
          Coder<T>::encode(held, out);
        }
      },
      value.data());
}

void encode_item(const FieldType& type, const Value& value, Encoder& out) {
  if (type.nullable) Coder<bool>::encode(!value.is_null(), out);
  if (!value.is_null()) encode_present(type, value, out);
}

template <class T>
void decode_as(Decoder& in, Value& value) {
  Coder<T>::decode(in, value.become<T>());
}

void decode_present(const FieldType& type, Decoder& in, Value& value) {
  switch (type.kind) {
    case Kind::boolean:
      return decode_as<bool>(in, value);
    case Kind::uint64:
      return decode_as<uint64_t>(in, value);
    case Kind::float32:
      return decode_as<float>(in, value);
    case Kind::float64:
      return decode_as<double>(in, value);
    case Kind::string:
      return decode_as<std::string>(in, value);
    case Kind::bytes:
      return decode_as<Bytes>(in, value);
    case Kind::decimal:
      return decode_as<Decimal>(in, value);
    case Kind::date:
      return decode_as<Date>(in, value);
    case Kind::time:
      return decode_as<TimeOfDay>(in, value);
    case Kind::timestamp:
      value.become<Instant>() = Instant(Instant::duration(detail::decode_instant(type.precision, kInstantTick, in)));
      return;
    case Kind::array:
      return detail::decode_items(in, value.become<Value::Array>(),
                                  [&](Decoder& from, Value& item) { decode_item(type.parts[0], from, item); });
    case Kind::map:
      return detail::decode_items(in, value.become<Value::Map>(), [&](Decoder& from, std::pair<Value, Value>& entry) {
        decode_item(type.parts[0], from, entry.first);
        decode_item(type.parts[1], from, entry.second);
      });
    case Kind::row:
      return decode_row(type.schema, in, value.become<Row>());
    default:
      value.become<int64_t>() = detail::decode_integer(type.kind, in);
  }
}

void decode_item(const FieldType& type, Decoder& in, Value& value) {
  bool present = true;
  if (type.nullable) Coder<bool>::decode(in, present);
  if (present) return decode_present(type, in, value);
  value.become<std::monostate>();
}

/// Remembers the last few that this thread parsed, so that Rows decoded one by one still share their schema.
const Schema& schema_with(std::string_view signature) {
  thread_local std::array<Schema, 4> recent;
  const auto found =
      std::find_if(recent.begin(), recent.end(), [&](const Schema& s) { return s.signature() == signature; });
  if (found != recent.end()) return *found;
  std::shift_right(recent.begin(), recent.end(), 1);
  return recent.front() = Schema::from_proto(signature);
}

}  // namespace

void encode_row(const Row& row, Encoder& out) {
  const std::vector<size_t>& order = row.schema().encoding_order();
  const std::vector<Field>& fields = row.schema().fields();
  std::string nulls;
  for (size_t position = 0; position < order.size(); ++position) {
    if (!row.values()[order[position]].is_null()) continue;
    nulls.resize(position / 8 + 1);
    detail::RowHead::mark_null(nulls.data(), position);
  }
  detail::RowHead::write(order.size(), nulls, out);
  for (const size_t index : order) {
    if (!row.values()[index].is_null()) encode_present(fields[index].type, row.values()[index], out);
  }
}

void decode_row(const Schema& schema, Decoder& in, Row& row) {
  const std::vector<Field>& fields = schema.fields();
  const detail::RowHead head(in, fields.size());
  Value* const values = row.overwrite(schema);
  size_t position = 0;
  for (const size_t index : schema.encoding_order()) {
    if (!head.is_null(position++)) {
      decode_present(fields[index].type, in, values[index]);
    } else if (fields[index].type.nullable) {
      values[index].become<std::monostate>();
    } else {
      Decoder::fail("a field that is not optional is null");
    }
  }
}

void Coder<Row>::encode(const Row& row, Encoder& out) {
  out.sized(row.schema().signature());
  encode_row(row, out);
}

void Coder<Row>::decode(Decoder& in, Row& row) { decode_row(schema_with(in.sized()), in, row); }

}  // namespace millrace
