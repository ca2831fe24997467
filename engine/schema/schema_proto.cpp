#include <millrace/engine/coders/bytes.hpp>
#include <millrace/engine/schema/schema_proto.hpp>

#include <fmt/core.h>
#include <xxhash.h>

#include <algorithm>
#include <array>

namespace millrace::detail {
namespace {

// The numbers of the fields of each message.
enum : uint8_t { kSchemaField = 1, kSchemaId = 2, kSchemaHasPositions = 4 };
enum : uint8_t { kFieldName = 1, kFieldType = 3, kFieldPosition = 5 };
enum : uint8_t { kNullable = 1, kAtomic = 2, kArray = 3, kIterable = 4, kMap = 5, kRow = 6, kLogical = 7 };
enum : uint8_t { kLogicalUrn = 1, kLogicalRepresentation = 3 };

enum : uint8_t { kWireVarint = 0, kWire64 = 1, kWireSized = 2, kWire32 = 5 };

/// AtomicType's values, from 1.
constexpr std::array kAtomicKinds{Kind::int8,    Kind::int16,  Kind::int32,   Kind::int64, Kind::float32,
                                  Kind::float64, Kind::string, Kind::boolean, Kind::bytes};

struct LogicalType {
  std::string_view urn;
  Kind kind;
  Kind representation;
  TimePrecision precision = TimePrecision::micros;
};

constexpr std::array<LogicalType, 7> kLogicalTypes{{
    {"millrace:logical_type:uint64:v1", Kind::uint64, Kind::int64},
    {"beam:logical_type:decimal:v1", Kind::decimal, Kind::bytes},
    {"beam:logical_type:date:v1", Kind::date, Kind::int64},
    {"beam:logical_type:time:v1", Kind::time, Kind::int64},
    {"beam:logical_type:millis_instant:v1", Kind::timestamp, Kind::int64, TimePrecision::millis},
    {"beam:logical_type:micros_instant:v1", Kind::timestamp, Kind::row, TimePrecision::micros},
    {"beam:logical_type:nanos_instant:v1", Kind::timestamp, Kind::row, TimePrecision::nanos},
}};

class MessageWriter {
 public:
  /// Zero is the default, and is left out.
  MessageWriter& number(unsigned field, uint64_t value) {
    if (value != 0) {
      out_.varint(field << 3 | kWireVarint);
      out_.varint(value);
    }
    return *this;
  }
  MessageWriter& bytes(unsigned field, std::string_view value) {
    out_.varint(field << 3 | kWireSized);
    out_.sized(value);
    return *this;
  }
  std::string str() const { return std::string(out_.view()); }

 private:
  Encoder out_;
};

struct WireField {
  uint64_t field = 0;
  uint64_t number = 0;
  std::string_view bytes;
};

std::vector<WireField> read_message(std::string_view bytes) {
  std::vector<WireField> fields;
  for (Decoder in(bytes); in.remaining() > 0;) {
    const uint64_t tag = in.varint();
    WireField& next = fields.emplace_back(WireField{.field = tag >> 3});
    switch (tag & 7) {
      case kWireVarint:
        next.number = in.varint();
        break;
      case kWireSized:
        next.bytes = in.sized();
        break;
      case kWire64:
        in.raw(8);
        break;
      case kWire32:
        in.raw(4);
        break;
      default:
        Decoder::fail("a schema is not a protobuf message");
    }
  }
  return fields;
}

/// The last occurrence counts. A missing field reads as zero or empty.
WireField pick(const std::vector<WireField>& message, unsigned field) {
  const auto found =
      std::find_if(message.rbegin(), message.rend(), [&](const WireField& f) { return f.field == field; });
  return found == message.rend() ? WireField{} : *found;
}

/// A UUID of version 8, the one for hashes of one's own choice.
std::string id_of(const Schema& schema) {
  const auto [low, high] = XXH3_128bits(schema.signature().data(), schema.signature().size());
  return fmt::format("{:08x}-{:04x}-8{:03x}-{:04x}-{:012x}", high >> 32, high >> 16 & 0xFFFF, high & 0xFFF,
                     0x8000 | low >> 50, low & 0xFFFF'FFFF'FFFF);
}

FieldType representation_of(const LogicalType& logical) {
  if (logical.representation != Kind::row) return logical.representation;
  const bool micros = logical.precision == TimePrecision::micros;
  return FieldType::row(
      {{"seconds", Kind::int64}, micros ? Field{"micros", Kind::int64} : Field{"nanos", Kind::int32}});
}

std::string write_type(const FieldType& type, SchemaIds ids) {
  MessageWriter out;
  out.number(kNullable, type.nullable ? 1 : 0);
  for (const LogicalType& logical : kLogicalTypes) {
    if (logical.kind != type.kind || (type.kind == Kind::timestamp && logical.precision != type.precision)) continue;
    MessageWriter inner;
    inner.bytes(kLogicalUrn, logical.urn).bytes(kLogicalRepresentation, write_type(representation_of(logical), ids));
    return out.bytes(kLogical, inner.str()).str();
  }
  if (type.kind == Kind::row)
    return out.bytes(kRow, MessageWriter().bytes(1, write_schema(type.schema, ids)).str()).str();
  if (type.parts.empty()) {
    const auto* const atomic = std::find(kAtomicKinds.begin(), kAtomicKinds.end(), type.kind);
    return out.number(kAtomic, static_cast<uint64_t>(atomic - kAtomicKinds.begin()) + 1).str();
  }
  MessageWriter inner;
  for (unsigned i = 0; i < type.parts.size(); ++i) inner.bytes(i + 1, write_type(type.parts[i], ids));
  return out.bytes(type.kind == Kind::map ? kMap : kArray, inner.str()).str();
}

Schema read_fields(std::string_view bytes, int depth);
FieldType read_type(std::string_view bytes, int depth);

FieldType read_logical_type(const std::vector<WireField>& message, int depth) {
  for (const LogicalType& logical : kLogicalTypes) {
    if (logical.urn != pick(message, kLogicalUrn).bytes) continue;
    FieldType type(logical.kind);
    type.precision = logical.precision;
    return type;
  }
  return read_type(pick(message, kLogicalRepresentation).bytes, depth + 1);
}

FieldType read_choice(const WireField& choice, int depth) {
  if (choice.field == kAtomic) {
    if (choice.number - 1 >= kAtomicKinds.size()) Decoder::fail("a schema has an unknown atomic type");
    return kAtomicKinds[choice.number - 1];
  }
  const auto inner = read_message(choice.bytes);
  if (choice.field == kLogical) return read_logical_type(inner, depth);
  if (choice.field == kRow) return FieldType::row(read_fields(pick(inner, 1).bytes, depth + 1));
  FieldType first = read_type(pick(inner, 1).bytes, depth + 1);
  if (choice.field == kMap) return FieldType::map(std::move(first), read_type(pick(inner, 2).bytes, depth + 1));
  return FieldType::array(std::move(first));
}

FieldType read_type(std::string_view bytes, int depth) {
  if (depth > Schema::kMaxDepth) Decoder::fail("a schema is nested too deeply");
  const auto message = read_message(bytes);
  for (const WireField& choice : message) {
    if (choice.field < kAtomic || choice.field > kLogical) continue;
    FieldType type = read_choice(choice, depth);
    type.nullable = pick(message, kNullable).number != 0;
    return type;
  }
  Decoder::fail("a field of a schema has no type");
}

Schema read_fields(std::string_view bytes, int depth) {
  const auto message = read_message(bytes);
  std::vector<Field> fields;
  std::vector<uint64_t> positions;
  for (const WireField& entry : message) {
    if (entry.field != kSchemaField) continue;
    const auto field = read_message(entry.bytes);
    fields.push_back({std::string(pick(field, kFieldName).bytes), read_type(pick(field, kFieldType).bytes, depth)});
    positions.push_back(pick(field, kFieldPosition).number);
  }
  std::vector<size_t> order;
  if (pick(message, kSchemaHasPositions).number != 0) {
    order.assign(fields.size(), fields.size());
    for (size_t i = 0; i < fields.size(); ++i) {
      if (positions[i] < order.size()) order[positions[i]] = i;
    }
  }
  try {
    return Schema(std::move(fields), std::move(order));
  } catch (const Error& error) {
    Decoder::fail(error.what());
  }
}

}  // namespace

std::string write_schema(const Schema& schema, SchemaIds ids) {
  const std::vector<size_t>& order = schema.encoding_order();
  const bool reordered = !std::is_sorted(order.begin(), order.end());
  std::vector<size_t> positions(order.size());
  for (size_t i = 0; reordered && i < order.size(); ++i) positions[order[i]] = i;

  MessageWriter out;
  for (size_t i = 0; i < schema.size(); ++i) {
    MessageWriter field;
    field.bytes(kFieldName, schema[i].name).bytes(kFieldType, write_type(schema[i].type, ids));
    out.bytes(kSchemaField, field.number(kFieldPosition, positions[i]).str());
  }
  if (ids == SchemaIds::write) out.bytes(kSchemaId, id_of(schema));
  return out.number(kSchemaHasPositions, reordered ? 1 : 0).str();
}

Schema read_schema(std::string_view bytes) { return read_fields(bytes, 1); }

}  // namespace millrace::detail
