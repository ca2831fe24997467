#include <millrace/engine/base/error.hpp>
#include <millrace/engine/base/wording.hpp>
#include <millrace/engine/schema/schema.hpp>
#include <millrace/engine/schema/schema_proto.hpp>

#include <boost/unordered/unordered_flat_map.hpp>

#include <algorithm>
#include <array>
#include <numeric>

namespace millrace {
namespace {

int checked_depth(const FieldType& type) {
  const size_t parts = type.kind == Kind::map ? 2 : type.kind == Kind::array ? 1 : 0;
  if (type.parts.size() != parts) throw Error("make arrays and maps with FieldType::array and FieldType::map");
  int depth = type.kind == Kind::row ? type.schema.depth() : 0;
  for (const FieldType& part : type.parts) depth = std::max(depth, 1 + checked_depth(part));
  return depth;
}

}  // namespace

struct Schema::Data {
  std::vector<Field> fields;
  std::vector<size_t> encoding_order;
  boost::unordered_flat_map<std::string_view, size_t, std::hash<std::string_view>> indexes;
  std::string signature;
  int depth = 1;
};

Schema::Schema(std::initializer_list<Field> fields) : Schema(std::vector<Field>(fields)) {}

Schema::Schema(std::vector<Field> fields, std::vector<size_t> encoding_order) {
  const auto made = std::make_shared<Data>();
  made->fields = std::move(fields);
  for (const Field& field : made->fields) {
    if (!made->indexes.emplace(field.name, made->indexes.size()).second) {
      throw Error("a schema has two fields named \"" + printable(field.name) + "\"");
    }
    made->depth = std::max(made->depth, 1 + checked_depth(field.type));
  }
  if (made->depth > kMaxDepth) throw Error("a schema is nested more than " + std::to_string(kMaxDepth) + " deep");

  made->encoding_order.resize(made->fields.size());
  std::iota(made->encoding_order.begin(), made->encoding_order.end(), size_t{0});
  if (!encoding_order.empty()) {
    std::vector<size_t> sorted = encoding_order;
    std::sort(sorted.begin(), sorted.end());
    if (sorted != made->encoding_order) throw Error("a schema's encoding order must name each field once");
    made->encoding_order = std::move(encoding_order);
  }
  data_ = made;
  made->signature = detail::write_schema(*this, detail::SchemaIds::omit);
}

const Schema::Data& Schema::data() const {
  if (data_) return *data_;
  static const Data empty;
  return empty;
}

const std::vector<Field>& Schema::fields() const { return data().fields; }
size_t Schema::size() const { return fields().size(); }

const std::vector<size_t>& Schema::encoding_order() const { return data().encoding_order; }
int Schema::depth() const { return data().depth; }
const std::string& Schema::signature() const { return data().signature; }
std::string Schema::to_proto() const { return detail::write_schema(*this, detail::SchemaIds::write); }
Schema Schema::from_proto(std::string_view bytes) { return detail::read_schema(bytes); }

std::optional<size_t> Schema::find(std::string_view name) const {
  const auto& indexes = data().indexes;
  const auto found = indexes.find(name);
  return found == indexes.end() ? std::nullopt : std::optional(found->second);
}

size_t Schema::index_of(std::string_view name) const {
  if (const auto index = find(name)) return *index;
  std::vector<std::string> names;
  for (const Field& field : fields()) names.push_back(field.name);
  throw Error("no field \"" + printable(name) + "\" in " + to_string(*this) + did_you_mean(name, names));
}

void Schema::check_index(size_t index) const {
  if (index >= size()) throw Error("no field " + std::to_string(index) + " in " + to_string(*this));
}

const Field& Schema::operator[](size_t index) const {
  check_index(index);
  return fields()[index];
}

FieldType FieldType::array(FieldType item) {
  FieldType type(Kind::array);
  type.parts.push_back(std::move(item));
  return type;
}

FieldType FieldType::map(FieldType key, FieldType value) {
  FieldType type(Kind::map);
  type.parts = {std::move(key), std::move(value)};
  return type;
}

FieldType FieldType::row(Schema fields) {
  FieldType type(Kind::row);
  type.schema = std::move(fields);
  return type;
}

FieldType FieldType::optional(FieldType type) {
  type.nullable = true;
  return type;
}

const char* to_string(Kind kind) {
  constexpr std::array kNames{"boolean", "int8",      "int16",  "int32", "int64",   "uint64",
                              "float32", "float64",   "string", "bytes", "decimal", "date",
                              "time",    "timestamp", "array",  "map",   "row"};
  return kNames.at(static_cast<size_t>(kind));
}

std::string to_string(const FieldType& type) {
  std::string text = type.kind == Kind::row ? to_string(type.schema) : to_string(type.kind);
  if (type.kind == Kind::timestamp && type.precision != TimePrecision::micros) {
    text += type.precision == TimePrecision::millis ? "(3)" : "(9)";
  }
  for (size_t i = 0; i < type.parts.size(); ++i) text += (i == 0 ? "<" : ", ") + to_string(type.parts[i]);
  if (!type.parts.empty()) text += '>';
  if (type.nullable) text += '?';
  return text;
}

std::string to_string(const Schema& schema) {
  std::string text = "row<";
  for (const Field& field : schema.fields()) {
    if (&field != schema.fields().data()) text += ", ";
    text += printable(field.name) + ": " + to_string(field.type);
  }
  return text + '>';
}

}  // namespace millrace
