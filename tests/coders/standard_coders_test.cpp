// Beam's own examples of its standard coders, against both the coders built at run time and the static ones.

#include <millrace/engine/coders/dynamic_coder.hpp>
#include <millrace/engine/schema/scalar_text.hpp>

#include "coders/round_trip.hpp"
#include "support/files.hpp"

#include <doctest/doctest.h>
#include <yaml-cpp/yaml.h>

#include <map>

namespace {

using mr::Dynamic;
using mr::DynamicCoder;
using mr::Kind;
using mr::Value;
namespace urn = mr::coder_urn;

/// The file writes each byte as the code point of that number.
std::string bytes_of(const YAML::Node& node) {
  const std::string& text = node.Scalar();
  std::string bytes;
  for (size_t i = 0; i < text.size(); ++i) {
    const bool pair = (text[i] & 0xFE) == 0xC2;
    bytes += pair ? static_cast<char>(text[i] << 6 | (text[i + 1] & 0x3F)) : text[i];
    i += pair ? 1 : 0;
  }
  return bytes;
}

mr::CoderSpec spec_of(const YAML::Node& node) {
  mr::CoderSpec spec{node["urn"].Scalar(), node["payload"] ? bytes_of(node["payload"]) : ""};
  for (const auto& part : node["components"]) spec.components.push_back(spec_of(part));
  return spec;
}

int64_t integer(const YAML::Node& node) { return std::stoll(node.Scalar()); }
mr::Timestamp time_of(const YAML::Node& node) { return mr::Timestamp::from_millis(integer(node)); }
double real(const YAML::Node& node) { return std::strtod(node.Scalar().c_str(), nullptr); }

mr::PaneInfo pane_of(const YAML::Node& node) {
  using enum mr::PaneInfo::Timing;
  const std::map<std::string, mr::PaneInfo::Timing> timings{
      {"EARLY", early}, {"ON_TIME", on_time}, {"LATE", late}, {"UNKNOWN", unknown}};
  return {timings.at(node["timing"].Scalar()), node["is_first"].as<bool>(), node["is_last"].as<bool>(),
          integer(node["index"]), integer(node["on_time_index"])};
}

Value field_of(const mr::FieldType& type, const YAML::Node& node) {
  if (node.IsNull()) return {};
  switch (type.kind) {
    case Kind::boolean:
      return node.as<bool>();
    case Kind::float32:
    case Kind::float64:
      return real(node);
    case Kind::string:
      return node.Scalar();
    case Kind::bytes:
      return mr::Bytes{bytes_of(node)};
    case Kind::decimal:
      return mr::parse_decimal(node.Scalar()).value();
    case Kind::timestamp:
      if (node.IsScalar()) return mr::Timestamp::from_millis(integer(node) ^ INT64_MIN);
      return mr::Instant(std::chrono::microseconds(integer(node["seconds"]) * 1'000'000 + integer(node["micros"])));
    case Kind::array: {
      Value::Array items;
      for (const auto& item : node) items.push_back(field_of(type.parts[0], item));
      return items;
    }
    case Kind::map: {
      Value::Map entries;
      for (const auto& entry : node)
        entries.emplace_back(field_of(type.parts[0], entry.first), field_of(type.parts[1], entry.second));
      return entries;
    }
    case Kind::row: {
      std::vector<Value> values;
      for (const mr::Field& field : type.schema.fields()) values.push_back(field_of(field.type, node[field.name]));
      return mr::Row(type.schema, values);
    }
    default:
      return integer(node);
  }
}

Dynamic value_of(const mr::CoderSpec& spec, const YAML::Node& node) {
  const auto part = [&](size_t index, const YAML::Node& inner) { return value_of(spec.components[index], inner); };
  const auto list = [&](size_t index, const YAML::Node& inner) {
    Dynamic::List items;
    for (const auto& item : inner) items.push_back(part(index, item));
    return Dynamic{items};
  };
  if (spec.urn == urn::kBytes) return {field_of(Kind::bytes, node)};
  if (spec.urn == urn::kString) return {field_of(Kind::string, node)};
  if (spec.urn == urn::kBool) return {field_of(Kind::boolean, node)};
  if (spec.urn == urn::kVarint) return {field_of(Kind::int64, node)};
  if (spec.urn == urn::kDouble) return {field_of(Kind::float64, node)};
  if (spec.urn == urn::kRow) return {field_of(mr::FieldType::row(mr::Schema::from_proto(spec.payload)), node)};
  if (spec.urn == urn::kGlobalWindow) return {mr::Window::global()};
  if (spec.urn == urn::kIntervalWindow)
    return {mr::Window{time_of(node["end"]) - mr::Duration(integer(node["span"])), time_of(node["end"])}};
  if (spec.urn == urn::kCustomWindow) return part(0, node["window"]);
  if (spec.urn == urn::kNullable) return node.IsNull() ? Dynamic() : part(0, node);
  if (spec.urn == urn::kIterable || spec.urn == urn::kStateBackedIterable) return list(0, node);
  if (spec.urn == urn::kKv) return {Dynamic::List{part(0, node["key"]), part(1, node["value"])}};
  if (spec.urn == urn::kShardedKey)
    return {Dynamic::List{{field_of(Kind::bytes, node["shardId"])}, part(0, node["key"])}};
  if (spec.urn == urn::kTimer) {
    Dynamic::List parts{part(0, node["userKey"]), {Value(node["dynamicTimerTag"].Scalar())}, list(1, node["windows"])};
    if (node["clearBit"].as<bool>()) return {parts};
    parts.insert(parts.end(),
                 {{time_of(node["fireTimestamp"])}, {time_of(node["holdTimestamp"])}, {pane_of(node["pane"])}});
    return {parts};
  }
  return {Dynamic::List{
      {time_of(node["timestamp"])}, list(1, node["windows"]), {pane_of(node["pane"])}, part(0, node["value"])}};
}

struct Plain {
  std::string str;
  int32_t i32;
  double f64;
  std::vector<std::string> arr;
};
BOOST_DESCRIBE_STRUCT(Plain, (), (str, i32, f64, arr))

struct Nulls {
  std::optional<std::string> str;
  std::optional<int32_t> i32;
  std::optional<double> f64;
};
BOOST_DESCRIBE_STRUCT(Nulls, (), (str, i32, f64))

struct Flags {
  bool f_bool;
  std::optional<mr::Bytes> f_bytes;
};
BOOST_DESCRIBE_STRUCT(Flags, (), (f_bool, f_bytes))

struct Mapped {
  std::map<std::string, std::optional<int64_t>> f_map;
};
BOOST_DESCRIBE_STRUCT(Mapped, (), (f_map))

struct Micros {
  mr::Instant f_timestamp;
  std::string f_string;
  int64_t f_int;
};
BOOST_DESCRIBE_STRUCT(Micros, (), (f_timestamp, f_string, f_int))

struct Millis {
  mr::Timestamp f_timestamp;
  std::string f_string;
  int64_t f_int;
};
BOOST_DESCRIBE_STRUCT(Millis, (), (f_timestamp, f_string, f_int))

struct Single {
  float f_float;
};
BOOST_DESCRIBE_STRUCT(Single, (), (f_float))

struct Exact : Single {
  mr::Decimal f_decimal;
};
BOOST_DESCRIBE_STRUCT(Exact, (Single), (f_decimal))

/// If T's coder is this one, checks it against an example and gives 1.
template <class T>
int check_static(mr::CoderSpec spec, const std::string& bytes, const Dynamic& expected, bool same_bytes) {
  if (spec.urn == urn::kRow) spec.payload = mr::Schema::from_proto(spec.payload).to_proto();
  if (mr::Coder<T>::spec() != spec) return 0;
  const T value = decoded<T>(bytes);
  if (same_bytes) CHECK(encoded(value) == bytes);
  if constexpr (mr::Described<T>) {
    const auto& row = std::get<Value>(expected.data).as<mr::Row>();
    CHECK(encoded(value) == encoded(mr::from_row<T>(row)));
    if (same_bytes) CHECK(mr::to_row(value) == row);
  } else if constexpr (std::same_as<T, mr::Window>) {
    CHECK(Dynamic{value} == expected);
  } else if constexpr (std::same_as<T, int64_t> || std::same_as<T, std::string> || std::same_as<T, bool>) {
    CHECK(Dynamic{Value(value)} == expected);
  }
  return 1;
}

template <class... Ts>
int check_statics(const mr::CoderSpec& spec, const std::string& bytes, const Dynamic& expected, bool same_bytes) {
  return (check_static<Ts>(spec, bytes, expected, same_bytes) + ...);
}

TEST_CASE("every example in standard_coders.yaml" * doctest::skip(!support::has_shared_data())) {
  int dynamic_checks = 0;
  int static_checks = 0;
  for (const YAML::Node& section : YAML::LoadAllFromFile(support::shared_data() / "beam/standard_coders.yaml")) {
    const mr::CoderSpec spec = spec_of(section["coder"]);
    const bool same_bytes = !section["coder"]["non_deterministic"];
    const DynamicCoder coder(
        spec, [&](std::string_view token) { return bytes_of(section["coder"]["state"][std::string(token)]); });
    for (const auto& example : section["examples"]) {
      const std::string bytes = bytes_of(example.first);
      const Dynamic expected = value_of(spec, example.second);
      INFO(spec.urn, " on line ", example.first.Mark().line + 1);
      for (const bool nested : {true, false}) {
        if (section["nested"] && section["nested"].as<bool>() != nested) continue;
        const auto context = nested ? DynamicCoder::Context::nested : DynamicCoder::Context::outer;
        mr::Decoder in(bytes);
        const Dynamic value = coder.decode(in, context);
        CHECK(in.remaining() == 0);
        CHECK((value == expected) == (example.second.Scalar() != "NaN"));
        for (const Dynamic& source : {expected, value}) {
          mr::Encoder out;
          coder.encode(source, out, context);
          if (same_bytes) CHECK(std::string(out.view()) == bytes);
        }
        ++dynamic_checks;
        if (!nested) continue;
        using mr::Bytes, mr::KV;
        static_checks +=
            check_statics<Bytes, bool, std::string, int64_t, double, mr::Window, KV<Bytes, int>, KV<Bytes, Bytes>,
                          std::pair<Bytes, bool>, std::vector<int>, mr::Iterable<Bytes>, std::vector<bool>,
                          std::optional<Bytes>, Plain, Nulls, Flags, Mapped, Micros, Millis, Single, Exact>(
                spec, bytes, expected, same_bytes);
      }
    }
  }
  CHECK(dynamic_checks == 213);
  CHECK(static_checks == 71);
}

TEST_CASE("a schema's wire form is Beam's, but for its id" * doctest::skip(!support::has_shared_data())) {
  const auto without_id = [](const std::string& proto) { return proto.substr(0, proto.size() - 36); };
  int same = 0;
  for (const YAML::Node& section : YAML::LoadAllFromFile(support::shared_data() / "beam/standard_coders.yaml")) {
    const mr::CoderSpec spec = spec_of(section["coder"]);
    if (spec.urn != urn::kRow) continue;
    const mr::Schema schema = mr::Schema::from_proto(spec.payload);
    CHECK(mr::Schema::from_proto(schema.to_proto()) == schema);
    same += without_id(schema.to_proto()) == without_id(spec.payload) ? 1 : 0;
  }
  CHECK(same == 7);  // The other three have an inner id, an id that is not last, or logical types that we do not keep.
}

}  // namespace
