#include <millrace/connectors/tables/text_shape.hpp>

namespace millrace::tables {
namespace {

constexpr uint64_t kVersion = 1;

void encode_columns(const sql::Columns& columns, Encoder& out) {
  out.varint(columns.size());
  for (const auto& [name, type] : columns) {
    out.sized(name);
    for (const int number : {static_cast<int>(type.id()), type.digits(), type.scale()}) out.varint(number);
    encode_columns(type.parts(), out);
  }
}

sql::Columns decode_columns(Decoder& in) {
  sql::Columns columns;
  for (uint64_t count = in.varint(); count > 0; --count) {
    sql::Column& column =
        columns.emplace_back(sql::Column{std::string(in.sized()), static_cast<sql::TypeId>(in.varint())});
    const auto digits = static_cast<int>(in.varint());
    const auto scale = static_cast<int>(in.varint());
    sql::Columns parts = decode_columns(in);
    const sql::TypeId id = column.type.id();
    if (id == sql::TypeId::decimal) column.type = sql::Type::decimal(digits, scale);
    if (id == sql::TypeId::array) column.type = sql::Type::array(parts.at(0).type);
    if (id == sql::TypeId::map) column.type = sql::Type::map(parts.at(0).type, parts.at(1).type);
    if (id == sql::TypeId::row) column.type = sql::Type::row(std::move(parts));
  }
  return columns;
}

/// 0 for nothing, and otherwise one more than the value.
template <class T>
uint64_t shifted(const std::optional<T>& value) {
  return value ? static_cast<uint64_t>(*value) + 1 : 0;
}

template <class T>
std::optional<T> unshifted(uint64_t number) {
  return number == 0 ? std::nullopt : std::optional(static_cast<T>(number - 1));
}

}  // namespace

CsvOptions TextShape::options(const TextProperties& properties) const {
  CsvOptions options = properties.csv;
  if (options.separator == '\0') options.separator = separator;
  if (options.decimal_mark == '\0') options.decimal_mark = decimal_mark;
  if (options.date_order == DateOrder::unknown) options.date_order = date_order;
  options.header = header.value_or(true);
  options.allow_missing_columns = options.allow_missing_columns || files_differ;
  return options;
}

std::string TextShape::encode() const {
  Encoder out;
  out.varint(kVersion);
  out.varint(static_cast<uint64_t>(format));
  encode_columns(columns, out);
  for (const uint64_t number :
       {uint64_t{is_guessed}, static_cast<uint64_t>(separator), static_cast<uint64_t>(decimal_mark),
        static_cast<uint64_t>(date_order), shifted(header), uint64_t{files_differ}, sampled_rows, shifted(rows)}) {
    out.varint(number);
  }
  return std::string(out.view());
}

TextShape TextShape::decode(std::string_view bytes) {
  Decoder in(bytes);
  if (in.varint() != kVersion) throw DecodeError("the checkpoint describes a table in a newer format");
  return {.format = static_cast<Format>(in.varint()),
          .columns = decode_columns(in),
          .is_guessed = in.varint() != 0,
          .separator = static_cast<char>(in.varint()),
          .decimal_mark = static_cast<char>(in.varint()),
          .date_order = static_cast<DateOrder>(in.varint()),
          .header = unshifted<bool>(in.varint()),
          .files_differ = in.varint() != 0,
          .sampled_rows = in.varint(),
          .rows = unshifted<uint64_t>(in.varint())};
}

}  // namespace millrace::tables
