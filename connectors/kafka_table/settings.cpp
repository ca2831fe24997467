#include <millrace/connectors/formats/json_reader.hpp>
#include <millrace/connectors/kafka_table/settings.hpp>
#include <millrace/connectors/tables/properties.hpp>
#include <millrace/engine/base/wording.hpp>
#include <millrace/engine/options/quantities.hpp>
#include <millrace/engine/schema/time_text.hpp>
#include <millrace/engine/sql/data/record.hpp>

#include <fmt/format.h>

namespace millrace::kafka_table {
namespace {

using tables::flag;
using Value = const std::string&;
using Names = std::vector<std::string>;
using Place = KafkaPosition::Kind;

constexpr std::string_view kClientPrefix = "properties.";
/// These are as for files.
constexpr std::array<std::string_view, 11> kFormatProperties{
    "format",         "csvformat",  "regex",      "log_format", "separator", "decimal_mark",
    "guard_formulas", "date_order", "epoch_unit", "time_zone",  "year"};

/// Leaves out empty pieces.
Names split(std::string_view text, char separator) {
  Names pieces;
  while (!text.empty()) {
    const std::string_view piece = text.substr(0, text.find(separator));
    if (!piece.empty()) pieces.emplace_back(piece);
    text.remove_prefix(std::min(piece.size() + 1, text.size()));
  }
  return pieces;
}

/// From a JSON array, or from text with commas.
void add_names(Value value, Names& names) {
  const auto add = [&](std::string_view name) {
    if (std::ranges::find(names, name) == names.end()) names.emplace_back(name);
  };
  if (!value.starts_with("[\"") && value != "[]" && !value.starts_with("[ ") && !value.starts_with("[\n")) {
    for (const std::string& name : split(value, ',')) add(name);
    return;
  }
  StringArena arena;
  const CellStorage storage(arena);
  Cell list = Cell::null();
  JsonReader().read(value, sql::cell_layout(sql::Type::array(sql::TypeId::varchar)), &list);
  for (const Cell& item : list.items()) {
    if (item.is_null()) throw GraphError("null is no name");
    add(item.text());
  }
}

void for_each_member(Value object, FunctionRef<void(std::string_view name, Value value)> visit) {
  if (!object.starts_with('{')) throw GraphError("it is a JSON object");
  tables::read_properties(object, "kafka", {}, [&](std::string_view name, Value value) {
    visit(name, value);
    return true;
  });
}

/// The topic of an offset is left empty if only a partition's number is given.
KafkaPosition position_of(Value value) {
  if (value.starts_with('{')) {
    KafkaPosition position{.kind = Place::offsets};
    for_each_member(value, [&](std::string_view name, Value offset) {
      const size_t bracket = name.ends_with(']') ? name.find('[') : std::string_view::npos;
      const bool has_topic = bracket != std::string_view::npos;
      const std::string number(has_topic ? name.substr(bracket + 1, name.size() - bracket - 2) : name);
      position.offsets[{std::string(name.substr(0, has_topic ? bracket : 0)), tables::whole_number<int32_t>(number)}] =
          tables::whole_number<int64_t>(offset);
    });
    return position;
  }
  if (!value.empty() && value[0] >= '0' && value[0] <= '9')
    return {.kind = Place::timestamp, .timestamp = parse_timestamp(value)};
  return {.kind = tables::choose(value, {"earliest", "latest"}) == 0 ? Place::earliest : Place::latest};
}

void name_topics(KafkaPosition& position, const Names& topics) {
  for (const auto& [partition, offset] : std::exchange(position.offsets, {})) {
    if (partition.topic.empty() && topics.size() != 1)
      throw GraphError(R"(with several topics, an offset names its own, as in {"orders[0]": 42})");
    position.offsets[{partition.topic.empty() ? topics[0] : partition.topic, partition.number}] = offset;
  }
}

/// What is said in any order, and comes together at the end.
struct Draft {
  void set_client_property(std::string_view name, Value value) { client.emplace_back(name, value); }
  bool set(std::string_view name, Value value);
  void read_location(std::string_view location);
  void finish(bool follows_by_default);

  Settings& to;
  Names servers;
  Names topics;
  std::string properties_file;
  std::vector<std::pair<std::string, std::string>> client;
  SchemaRegistry registry;
  bool says_avro = false;
  std::optional<bool> follow;
};

void set_end(Draft& draft, Value value) {
  KafkaPosition end = position_of(value);
  if (end.kind == Place::earliest) throw GraphError("a table cannot end at its earliest message");
  draft.to.read.end = std::move(end);
}

void set_client_properties(Draft& draft, Value object) {
  for_each_member(object, [&](std::string_view name, Value value) { draft.set_client_property(name, value); });
}

void set_timeout(Draft& draft, Value value) {
  draft.to.read.connection = draft.to.read.connection.with_timeout(Duration(parse_duration(value, Duration(1))));
}

struct Property {
  std::string_view name;
  void (*set)(Draft& draft, Value value);
};

constexpr std::array<Property, 23> kProperties{{
    {"bootstrap_servers", [](Draft& draft, Value value) { add_names(value, draft.servers); }},
    {"topics", [](Draft& draft, Value value) { add_names(value, draft.topics); }},
    {"properties", set_client_properties},
    {"properties_file", [](Draft& draft, Value value) { draft.properties_file = value; }},
    {"timeout", set_timeout},
    {"start", [](Draft& draft, Value value) { draft.to.read.start = position_of(value); }},
    {"start_group", [](Draft& draft, Value value) { draft.to.read.start = {.kind = Place::group, .group = value}; }},
    {"end", set_end},
    {"follow", [](Draft& draft, Value value) { draft.follow = flag(value); }},
    {"group", [](Draft& draft, Value value) { draft.to.read.group = value; }},
    {"skipping_lost_records", [](Draft& draft, Value value) { draft.to.read.skips_lost_records = flag(value); }},
    {"metadata", [](Draft& draft, Value value) { draft.to.has_metadata = flag(value); }},
    {"at_least_once", [](Draft& draft, Value value) { draft.to.is_at_least_once = flag(value); }},
    {"key_format",
     [](Draft& draft, Value value) {
       draft.to.key_format = static_cast<tables::Format>(tables::choose(value, {"csv", "json", "lines"}));
     }},
    {"registry", [](Draft& draft, Value value) { draft.registry.url = value; }},
    {"registry_user", [](Draft& draft, Value value) { draft.registry.user = value; }},
    {"registry_password", [](Draft& draft, Value value) { draft.registry.password = Secret(value); }},
    {"registry_token", [](Draft& draft, Value value) { draft.registry.bearer_token = Secret(value); }},
    {"registry_ca_file", [](Draft& draft, Value value) { draft.registry.ca_file = value; }},
    {"registry_certificate_file", [](Draft& draft, Value value) { draft.registry.certificate_file = value; }},
    {"registry_key_file", [](Draft& draft, Value value) { draft.registry.key_file = value; }},
    {"subject", [](Draft& draft, Value value) { draft.to.avro.subject = value; }},
    {"use_latest_schema", [](Draft& draft, Value value) { draft.to.avro.use_latest_schema = flag(value); }},
}};

Names property_names() {
  Names names(kFormatProperties.begin(), kFormatProperties.end());
  for (const Property& property : kProperties) names.emplace_back(property.name);
  return names;
}

bool Draft::set(std::string_view name, Value value) {
  if (name.starts_with(kClientPrefix)) {
    set_client_property(name.substr(kClientPrefix.size()), value);
    return true;
  }
  if (fold_name(name) == "format" && fold_name(value) == "avro") {
    says_avro = true;
    return true;
  }
  if (tables::find_name(std::string(name), kFormatProperties)) {
    to.format_properties += fmt::format("{}={} ", fold_name(name), value);
    return to.text.set(name, value);
  }
  for (const Property& property : kProperties) {
    if (fold_name(property.name) != fold_name(name)) continue;
    try {
      property.set(*this, value);
    } catch (const Error& error) {
      throw GraphError(fmt::format(R"(property "{}": {})", property.name, error.what()));
    }
    return true;
  }
  return false;
}

void Draft::read_location(std::string_view location) {
  if (location.starts_with(kScheme)) location.remove_prefix(kScheme.size());
  const std::string_view place = location.substr(0, location.find('?'));
  if (place.find('@') != std::string_view::npos)
    throw GraphError(R"(a Kafka location has no user or password; put them in a "properties_file")");
  const size_t slash = std::min(place.find('/'), place.size());
  servers = split(place.substr(0, slash), ',');
  add_names(std::string(place.substr(std::min(slash + 1, place.size()))), topics);
  for (const std::string& pair : split(location.substr(std::min(place.size() + 1, location.size())), '&')) {
    const size_t equals = pair.find('=');
    const std::string name = pair.substr(0, equals);
    if (!set(name, equals == std::string::npos ? "true" : pair.substr(equals + 1)))
      tables::refuse_property("kafka", name, property_names());
  }
}

void Draft::finish(bool follows_by_default) {
  KafkaConnection& connection = to.read.connection;
  connection = connection.with_properties_file(properties_file);
  for (const auto& [name, value] : client) connection = connection.with_property(name, value);
  if (!servers.empty())
    connection = connection.with_property("bootstrap.servers", fmt::to_string(fmt::join(servers, ",")));
  if (connection.servers().empty() || topics.empty())
    throw GraphError("a kafka table needs a server and a topic, as in 'localhost:9092/orders'");
  to.read.topics = topics;
  to.location = connection.servers() + '/' + to.topic_names();

  if (to.read.end && follow == true) throw GraphError(R"(a table that has an "end" cannot "follow")");
  if (!to.read.end && !follow.value_or(follows_by_default)) to.read.end = {.kind = Place::latest};
  name_topics(to.read.start, topics);
  if (to.read.end) name_topics(*to.read.end, topics);

  if (says_avro && registry.url.empty())
    throw GraphError(R"(the format avro needs a "registry", such as "http://localhost:8081")");
  if (registry.url.empty()) return;
  if (to.text.format) throw GraphError(R"(only the format avro takes a "registry")");
  to.registry = registry;
}

}  // namespace

Settings::Settings(const sql::TableDefinition& definition) : read{.topics = Names()} {
  Draft draft{*this};
  draft.read_location(definition.location);
  tables::read_properties(definition.properties, "kafka", property_names(),
                          [&](std::string_view name, Value value) { return draft.set(name, value); });
  draft.finish(definition.follow);
}

std::string Settings::topic_names() const { return fmt::to_string(fmt::join(read.topics.names(), ",")); }

}  // namespace millrace::kafka_table
