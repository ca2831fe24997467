#include <millrace/connectors/database/postgres/values.hpp>
#include <millrace/engine/schema/infinity.hpp>

#include <array>
#include <bit>

namespace millrace::database::pq {
namespace {

constexpr int64_t kNanosPerMicro = 1000;
constexpr const char* kAsText = "; read the column as a string";

int16_t take_int16(Decoder& in) {
  return static_cast<int16_t>(__builtin_bswap16(Layout::load<uint16_t>(in.raw(2).data())));
}

int64_t integer_of(std::string_view bytes) {
  Decoder in(bytes);
  if (bytes.size() == sizeof(int32_t)) return static_cast<int32_t>(in.big_endian32());
  return bytes.size() == sizeof(int16_t) ? take_int16(in) : static_cast<int64_t>(in.big_endian64());
}

void store_real(const Layout& layout, std::string_view bytes, void* content) {
  Decoder in(bytes);
  if (bytes.size() != sizeof(float)) return Layout::store(std::bit_cast<double>(in.big_endian64()), content);
  const auto number = std::bit_cast<float>(in.big_endian32());
  layout.type.kind == Kind::float32 ? layout.store_float(number, content) : Layout::store<double>(number, content);
}

/// Groups of four decimal digits, of which the first counts 10,000 to the power of `weight`.
Decimal decimal_of(std::string_view bytes) {
  constexpr int16_t kNegative = 0x4000;
  constexpr int kGroup = 4;
  Decoder in(bytes);
  const int groups = static_cast<uint16_t>(take_int16(in));
  const int weight = take_int16(in);
  const int16_t sign = take_int16(in);
  Decimal number{.scale = take_int16(in)};
  if (sign != 0 && sign != kNegative) throw BadRecord(std::string("a decimal cannot be NaN or infinite") + kAsText);
  // How many digits are still to be appended.
  int left = groups == 0 ? 0 : (kGroup * (weight + 1)) + number.scale;
  for (int i = 0; i < groups && left > 0; ++i) {
    const int digits = std::min(left, kGroup);
    const int group = take_int16(in) / static_cast<int>(power_of_ten(kGroup - digits));
    left -= digits;
    if (i == 0 && (left >= Decimal::kMaxDigits || group >= power_of_ten(Decimal::kMaxDigits - left)))
      throw BadRecord(std::string("a decimal has at most 38 digits") + kAsText);
    number.unscaled = (number.unscaled * power_of_ten(digits)) + group;
  }
  if (left > 0) number.unscaled *= power_of_ten(left);
  if (sign == kNegative) number.unscaled = -number.unscaled;
  return number;
}

int64_t days_of(const Layout& layout, int64_t days) {
  return days == INT32_MAX || days == INT32_MIN ? infinite_count(layout, days < 0) : days + kEpochDays;
}

void store_timestamp(const Layout& layout, int64_t micros, void* content) {
  std::optional<int64_t> count;
  if (micros == INT64_MAX || micros == INT64_MIN) {
    count = infinite_count(layout, micros < 0);
  } else if (micros < INT64_MAX - kEpochMicros) {
    count = micros + kEpochMicros;
    if (layout.tick != kNanosPerMicro)
      count = Moment::from_ticks(*count, kNanosPerMicro).floor(layout.type.precision).ticks(layout.tick);
  }
  if (!count || !layout.store_count(*count, content))
    throw BadRecord(std::string("the timestamp is out of the field's range") + kAsText);
}

void store_count(const Layout& layout, int64_t count, void* content) {
  if (layout.store_count(count, content)) return;
  throw BadRecord(fmt::format("{} is not between {} and {}", count, layout.min, layout.max));
}

bool is_text(const Column& column) {
  return column.base == "text" || column.base == "varchar" || column.base == "json" || column.base == "jsonb";
}

}  // namespace

ValueReader::Wire ValueReader::wire_of(const Column& column, const Layout& target) {
  const Kind kind = target.type.kind;
  if (!is_scalar(kind) || target.is_json) return Wire::json;
  if (kind == Kind::string || kind == Kind::bytes) return Wire::bytes;
  if (is_integer(column.kind) && is_integer(kind) && kind != Kind::uint64) return Wire::integer;
  if (column.base == "numeric" && kind == Kind::decimal) return Wire::numeric;
  if (column.kind != kind && !(column.kind == Kind::float32 && kind == Kind::float64)) return Wire::text;
  if (kind == Kind::boolean) return Wire::boolean;
  if (is_number(kind)) return Wire::real;
  return kind == Kind::date ? Wire::date : kind == Kind::time ? Wire::time : Wire::timestamp;
}

ValueReader::ValueReader(const Column& column, const Layout& target) : target_(&target) {
  const Column* item = &column;
  const Layout* leaf = &target;
  if (column.kind == Kind::array && target.type.kind == Kind::array) {
    while (item->kind == Kind::array) item = item->parts.data();
    for (; leaf->type.kind == Kind::array; ++dimensions_) leaf = &leaf->members[0].layout;
  }
  wire_ = wire_of(*item, *leaf);
  if (wire_ == Wire::json) {
    dimensions_ = 0;
    json_.emplace();
    before_ = is_text(column) ? "" : "pg_catalog.to_json(";
    after_ = is_text(column) ? "::text" : ")::text";
    return;
  }
  const bool as_text =
      wire_ == Wire::text || leaf->type.kind == Kind::string || (wire_ == Wire::bytes && item->kind != Kind::bytes);
  // A cast to text would take the padding off a bpchar, and put a mask on an inet.
  if (as_text && item->base == "inet") {
    before_ = dimensions_ > 0 ? "" : "pg_catalog.abbrev(";
    after_ = dimensions_ > 0 ? "::text" : ")";
  }
  const bool is_padded = item->base == "bpchar" && wire_ == Wire::bytes;
  // The cast fixes the format, whatever has become of the column since it was described.
  after_ += "::pg_catalog." + (as_text && !is_padded ? "text" : item->base == "oid" ? "int8" : item->base);
  if (dimensions_ > 0) after_ += "[]";
}

void ValueReader::read_item(const Layout& layout, std::string_view bytes, void* slot) {
  if (wire_ == Wire::json) return json_->read(bytes, layout, slot);
  void* const content = layout.open(slot);
  switch (wire_) {
    case Wire::boolean:
      return Layout::store(Decoder(bytes).byte() != 0, content);
    case Wire::integer:
      return store_count(layout, integer_of(bytes), content);
    case Wire::real:
      return store_real(layout, bytes, content);
    case Wire::numeric:
      return layout.store_decimal(decimal_of(bytes), content);
    case Wire::bytes:
      return layout.store_bytes(bytes, content);
    case Wire::date:
      return store_count(layout, days_of(layout, integer_of(bytes)), content);
    case Wire::time:
      return store_count(layout, integer_of(bytes) * kNanosPerMicro, content);
    case Wire::timestamp:
      return store_timestamp(layout, integer_of(bytes), content);
    default:
      return read_scalar(layout, bytes, {}, content);
  }
}

void ValueReader::read_array(std::string_view bytes, void* slot) {
  constexpr size_t kMostDimensions = 6;
  Decoder in(bytes);
  const uint32_t dimensions = in.big_endian32();
  // Whether it has NULLs, and the items' type.
  in.big_endian64();
  if (dimensions != 0 && (dimensions != dimensions_ || dimensions > kMostDimensions))
    throw BadRecord(
        fmt::format("the array has {} dimensions, and the field has {}{}", dimensions, dimensions_, kAsText));
  std::array<uint32_t, kMostDimensions> sizes{};
  for (size_t i = 0; i < dimensions; ++i) {
    sizes[i] = in.big_endian32();
    // Its first index.
    in.big_endian32();
  }
  read_items(*target_, std::span(sizes).first(std::max(dimensions, 1U)), in, slot);
}

void ValueReader::read_items(const Layout& layout, std::span<const uint32_t> sizes, Decoder& in, void* slot) {
  const Layout& inner = layout.members[0].layout;
  size_t index = 0;
  fill_items(
      layout, layout.open(slot), [&] { return index < sizes[0]; },
      [&](void* item) {
        try {
          if (sizes.size() > 1) {
            read_items(inner, sizes.subspan(1), in, item);
          } else if (const uint32_t size = in.big_endian32(); size != kNullSize) {
            read_item(inner, in.raw(size), item);
          } else {
            store_null(inner, item);
          }
        } catch (const BadRecord&) {
          rethrow_in_item(index);
        }
        ++index;
      });
}

}  // namespace millrace::database::pq
