#include <millrace/connectors/database/tcp_settings.hpp>
#include <millrace/connectors/database_table/settings.hpp>
#include <millrace/connectors/http/url.hpp>
#include <millrace/connectors/tables/properties.hpp>
#include <millrace/engine/base/wording.hpp>
#include <millrace/engine/options/quantities.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace millrace::database_table {
namespace {

using Value = const std::string&;
constexpr size_t kNone = std::string::npos;

struct Property {
  std::string_view name;
  void (*set)(Settings& to, Value value);
};

constexpr std::array<Property, 10> kProperties{{
    {"table", [](Settings& to, Value value) { to.read.relation.table = value; }},
    {"query", [](Settings& to, Value value) { to.read.relation.query = value; }},
    {"split_column", [](Settings& to, Value value) { to.read.split_column = value; }},
    {"splits", [](Settings& to, Value value) { to.read.splits = tables::whole_number<uint64_t>(value); }},
    {"connections", [](Settings& to, Value value) { to.read.connections = tables::whole_number<uint64_t>(value); }},
    {"cache_lifetime",
     [](Settings& to, Value value) { to.cache_lifetime = Duration(parse_duration(value, Duration(1))); }},
    {"cache_size", [](Settings& to, Value value) { to.cache_bytes = parse_size(value).bytes; }},
    {"upsert", [](Settings& to, Value value) { to.upserts = tables::flag(value); }},
    {"marker_table", [](Settings& to, Value value) { to.write.marker_table = value; }},
    {"at_least_once", [](Settings& to, Value value) { to.write.allows_repeats = tables::flag(value); }},
}};

std::vector<std::string> property_names() {
  std::vector<std::string> names{"host",    "port",   "user", "password", "password_env", "password_file",
                                 "catalog", "schema", "tls",  "ca_file",  "timeout",      "attempts"};
  for (const database::TcpSetting& setting : database::kTcpSettings) names.emplace_back(setting.name);
  for (const Property& property : kProperties) names.emplace_back(property.name);
  return names;
}

bool set(Settings& to, std::string_view name, Value value) {
  const auto* const own =
      std::ranges::find(kProperties, fold_name(name), [](const Property& one) { return fold_name(one.name); });
  try {
    if (own == kProperties.end()) return to.connection.set(name, value);
    own->set(to, value);
    return true;
  } catch (const Error& error) {
    throw GraphError(fmt::format(R"(property "{}": {})", printable(name), error.what()));
  }
}

using Pairs = std::vector<std::pair<std::string, std::string>>;

/// Of NAME=VALUE&NAME=VALUE. A name alone is true.
Pairs pairs_of(std::string_view query) {
  Pairs pairs;
  while (!query.empty()) {
    const std::string_view pair = query.substr(0, query.find('&'));
    query.remove_prefix(std::min(pair.size() + 1, query.size()));
    const size_t equals = pair.find('=');
    pairs.emplace_back(pair.substr(0, equals), equals == kNone ? "true" : http::unescape_path(pair.substr(equals + 1)));
  }
  return pairs;
}

}  // namespace

Settings::Settings(const std::string& scheme, const sql::TableDefinition& definition) {
  std::string url = definition.location.substr(0, definition.location.find('?'));
  const std::string_view query =
      std::string_view(definition.location).substr(std::min(url.size() + 1, definition.location.size()));
  if (url.find("://") == kNone) url.insert(0, scheme + "://");
  // What follows a password's stray / or ? would be shown as a table's or a property's name.
  const size_t path = url.find('/', url.find("://") + 3);
  if (url.find('@', path) != kNone || query.find('@') != kNone)
    throw GraphError("in a location, a password's / and ? are written %2F and %3F, and any other @ is %40");

  Pairs pairs = pairs_of(query);
  tables::read_properties(definition.properties, scheme, {}, [&](std::string_view name, Value value) {
    pairs.emplace_back(name, value);
    return true;
  });
  const bool names_relation = std::ranges::any_of(
      pairs, [](const auto& pair) { return fold_name(pair.first) == "table" || fold_name(pair.first) == "query"; });
  if (const size_t last = url.rfind('/'); !names_relation && path != kNone && last > path) {
    read.relation.table = http::unescape_path(url.substr(last + 1));
    url.erase(last);
  }
  connection = DatabaseConnection::from_url(url);
  if (connection.kind != DatabaseConnection::from_url(scheme + "://").kind)
    throw GraphError(fmt::format("the location of a {0} table starts with {0}://", scheme));
  for (const auto& [name, value] : pairs) {
    if (!set(*this, name, value)) tables::refuse_property(scheme, name, property_names());
  }
  if (read.relation.table.empty() == read.relation.query.empty()) {
    throw GraphError(fmt::format(R"(a {0} table needs either a name, as in '{0}://HOST/{1}/TABLE', or a "query")",
                                 scheme, connection.kind == DatabaseKind::postgresql ? "DATABASE" : "CATALOG/SCHEMA"));
  }
  write.table = read.relation.table;
}

std::string Settings::server() const {
  constexpr std::array kSchemes{"postgresql", "trino", "presto"};
  return fmt::format("{}://{}{}/{}", kSchemes.at(static_cast<size_t>(connection.kind)), connection.host,
                     connection.port != 0 ? ':' + std::to_string(connection.port) : "", connection.catalog);
}

}  // namespace millrace::database_table
