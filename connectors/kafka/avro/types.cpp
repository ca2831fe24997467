#include <millrace/connectors/kafka/avro/types.hpp>
#include <millrace/engine/base/wording.hpp>
#include <millrace/engine/schema/scalars.hpp>

#include <nlohmann/json.hpp>

#include <algorithm>
#include <set>

namespace millrace::avro {
namespace {

using Json = nlohmann::json;

constexpr std::pair<std::string_view, Form> kForms[] = {
    {"null", Form::null},     {"boolean", Form::boolean},  {"int", Form::int32},   {"long", Form::int64},
    {"float", Form::float32}, {"double", Form::float64},   {"bytes", Form::bytes}, {"string", Form::string},
    {"fixed", Form::fixed},   {"enum", Form::enumeration}, {"array", Form::array}, {"map", Form::map},
    {"record", Form::record}, {"error", Form::record}};

struct TimeType {
  std::string_view name;
  Form form;
  Kind kind;
  int64_t tick;
};
/// A local timestamp is taken to be in UTC, as text without a zone is.
constexpr TimeType kTimeTypes[] = {{"date", Form::int32, Kind::date, 0},
                                   {"time-millis", Form::int32, Kind::time, 1'000'000},
                                   {"time-micros", Form::int64, Kind::time, 1000},
                                   {"timestamp-millis", Form::int64, Kind::timestamp, 1'000'000},
                                   {"timestamp-micros", Form::int64, Kind::timestamp, 1000},
                                   {"timestamp-nanos", Form::int64, Kind::timestamp, 1},
                                   {"local-timestamp-millis", Form::int64, Kind::timestamp, 1'000'000},
                                   {"local-timestamp-micros", Form::int64, Kind::timestamp, 1000},
                                   {"local-timestamp-nanos", Form::int64, Kind::timestamp, 1}};

class Parser {
 public:
  explicit Parser(std::deque<Type>& all) : all_(all) {}

  /// `space` is the namespace around it, with its dot.
  const Type& parse(const Json& json, const std::string& space, int depth) {
    if (depth > Types::kMaxDepth)
      throw BadRecord("its types lie more than " + std::to_string(Types::kMaxDepth) + " deep");
    if (json.is_array()) return parse_union(json, space, depth);
    const Json& head = json.is_object() ? json.at("type") : json;
    if (json.is_object() && !head.is_string()) return parse(head, space, depth + 1);
    const auto& name = head.get_ref<const std::string&>();
    const auto* const form = std::ranges::find(kForms, name, [](const auto& entry) { return entry.first; });
    if (form == std::end(kForms) || (json.is_string() && form->second > Form::string)) return find(name, space);

    Type& type = all_.emplace_back(Type{.form = form->second, .is_empty = form->second == Form::null, .label = name});
    if (json.is_string()) return type;
    if (type.form == Form::array || type.form == Form::map) {
      type.parts.push_back(&parse(json.at(type.form == Form::array ? "items" : "values"), space, depth + 1));
    } else if (type.form > Form::string) {
      define(type, json, space, depth);
    }
    if (const auto logical = json.find("logicalType"); logical != json.end() && logical->is_string())
      add_meaning(type, logical->get<std::string>(), json);
    return type;
  }

 private:
  const Type& parse_union(const Json& branches, const std::string& space, int depth) {
    Type& type = all_.emplace_back(Type{.form = Form::choice, .label = "union"});
    for (const Json& branch : branches) {
      type.parts.push_back(&parse(branch, space, depth + 1));
      if (type.parts.back()->form == Form::choice) throw BadRecord("a union holds a union");
    }
    return type;
  }

  const Type& find(const std::string& name, const std::string& space) const {
    for (const std::string& full : {name.find('.') == std::string::npos ? space + name : name, name}) {
      if (const auto found = named_.find(full); found != named_.end()) return *found->second;
    }
    throw BadRecord("the type \"" + printable(name) + "\" is not defined");
  }

  void define(Type& type, const Json& json, const std::string& space, int depth) {
    auto name = json.at("name").get<std::string>();
    if (name.find('.') == std::string::npos) {
      const auto own = json.find("namespace");
      const bool inherits = own == json.end() || own->is_null();
      const std::string prefix = inherits ? "" : own->get<std::string>();
      name.insert(0, inherits ? space : prefix.empty() ? "" : prefix + '.');
    }
    named_[name] = &type;
    if (type.form == Form::fixed) {
      type.size = json.at("size").get<size_t>();
      type.is_empty = type.size == 0;
    } else if (type.form == Form::enumeration) {
      json.at("symbols").get_to(type.names);
      for (std::string& symbol : type.names) symbol.reserve(symbol.size() + kPadding);
    } else {
      const std::string inner = name.substr(0, name.rfind('.') + 1);
      for (const Json& field : json.at("fields")) {
        type.names.push_back(field.at("name").get<std::string>());
        type.parts.push_back(&parse(field.at("type"), inner, depth + 1));
      }
      type.is_empty = std::ranges::all_of(type.parts, &Type::is_empty);
    }
  }

  /// One that is unknown, or does not suit its type, means nothing.
  static void add_meaning(Type& type, const std::string& name, const Json& json) {
    type.label += " (" + printable(name) + ')';
    for (const TimeType& time : kTimeTypes) {
      if (time.name != name || time.form != type.form) continue;
      type.logical = time.kind;
      type.tick = time.tick;
    }
    if (name != "decimal" || (type.form != Form::bytes && type.form != Form::fixed)) return;
    type.precision = json.value("precision", 0);
    type.scale = json.value("scale", 0);
    if (type.precision > 0 && type.scale >= 0 && type.scale <= type.precision) type.logical = Kind::decimal;
  }

  std::deque<Type>& all_;
  std::map<std::string, const Type*> named_;
};

class Deriver {
 public:
  explicit Deriver(int decimal_scale) : decimal_scale_(decimal_scale) {}

  /// `name` is for a record.
  Json derive(const Layout& layout, const std::string& name) {
    Json type = derive_present(layout, name);
    return layout.type.nullable ? Json::array({"null", std::move(type)}) : type;
  }

  static void check_name(std::string_view name, bool may_have_dots) {
    bool is_first = true;
    for (const char c : name) {
      const bool is_letter = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
      const bool fits = is_letter || (!is_first && ((c >= '0' && c <= '9') || (may_have_dots && c == '.')));
      is_first = !fits || c == '.';
      if (!fits) break;
    }
    if (is_first)
      throw Error("\"" + printable(name) + "\" cannot be a name in Avro, which takes letters, digits and _");
  }

 private:
  static Json logical(const char* type, const char* name) { return {{"type", type}, {"logicalType", name}}; }

  Json derive_present(const Layout& layout, const std::string& name) {
    switch (layout.type.kind) {
      case Kind::boolean:
        return "boolean";
      case Kind::int8:
      case Kind::int16:
      case Kind::int32:
        return "int";
      case Kind::int64:
      case Kind::uint64:
        return "long";
      case Kind::float32:
        return "float";
      case Kind::float64:
        return "double";
      case Kind::string:
        return "string";
      case Kind::bytes:
        return "bytes";
      case Kind::decimal:
        return {{"type", "bytes"},
                {"logicalType", "decimal"},
                {"precision", layout.in_cell ? layout.digits : Decimal::kMaxDigits},
                {"scale", layout.in_cell ? layout.scale : decimal_scale_}};
      case Kind::date:
        return logical("int", "date");
      case Kind::time:
        return logical("long", "time-micros");
      case Kind::timestamp:
        return logical("long", layout.type.precision == TimePrecision::millis   ? "timestamp-millis"
                               : layout.type.precision == TimePrecision::micros ? "timestamp-micros"
                                                                                : "timestamp-nanos");
      case Kind::array:
        return {{"type", "array"}, {"items", derive(layout.members[0].layout, name)}};
      case Kind::map:
        return {{"type", "map"}, {"values", derive(layout.members[1].layout, name)}};
      default:
        return derive_record(layout, name);
    }
  }

  Json derive_record(const Layout& layout, std::string name) {
    while (!names_.insert(name).second) name += '_';
    Json fields = Json::array();
    for (const Layout::Member& member : layout.members) {
      check_name(member.name, false);
      Json& field =
          fields.emplace_back(Json{{"name", member.name}, {"type", derive(member.layout, name + '_' + member.name)}});
      // A registry accepts a new field only if it has a default.
      if (member.layout.type.nullable) field["default"] = nullptr;
    }
    return {{"type", "record"}, {"name", name}, {"fields", std::move(fields)}};
  }

  int decimal_scale_;
  std::set<std::string> names_;
};

}  // namespace

Types::Types(std::span<const std::string> texts) {
  Parser parser(all_);
  try {
    for (const std::string& text : texts) root_ = &parser.parse(Json::parse(text), "", 0);
  } catch (const Json::exception& error) {
    throw BadRecord(error.what());
  }
}

std::string schema_for(const Layout& layout, const std::string& record_name, int decimal_scale) {
  Deriver::check_name(record_name, true);
  return Deriver(decimal_scale).derive(layout, record_name).dump();
}

}  // namespace millrace::avro
