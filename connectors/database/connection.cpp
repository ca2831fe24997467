#include <millrace/connectors/database/connection.hpp>
#include <millrace/connectors/database/tcp_settings.hpp>
#include <millrace/connectors/http/url.hpp>
#include <millrace/connectors/text/framing.hpp>
#include <millrace/engine/base/environment.hpp>
#include <millrace/engine/base/wording.hpp>
#include <millrace/engine/files/local.hpp>
#include <millrace/engine/model/runner.hpp>
#include <millrace/engine/options/quantities.hpp>

#include <arpa/inet.h>

#include <array>
#include <fstream>

namespace millrace {
namespace {

bool is_on_this_machine(const std::string& host) {
  constexpr uint32_t kLoopbackNetwork = 127;
  // libpq takes a list of hosts.
  if (host.find(',') != std::string::npos) return false;
  if (host.empty() || host[0] == '/' || http::lower_case(host) == "localhost") return true;
  if (in_addr address{}; inet_pton(AF_INET, host.c_str(), &address) == 1)
    return ntohl(address.s_addr) >> 24 == kLoopbackNetwork;
  in6_addr address{};
  return inet_pton(AF_INET6, host.c_str(), &address) == 1 && IN6_IS_ADDR_LOOPBACK(&address);
}

/// The value is not quoted, since a password with a stray `/` or `?` in a URL would land here.
int parse_count(std::string_view what, std::string_view value, uint64_t most) {
  const std::optional<uint64_t> number = http::parse_number(value);
  if (!number || *number == 0 || *number > most)
    throw OptionError(fmt::format("a database's {} must be a number from 1 to {}", what, most));
  return static_cast<int>(*number);
}

DatabaseTls parse_tls(std::string_view value) {
  const std::string mode = fold_name(value);
  if (mode == "automatic" || mode == "prefer" || mode == "allow") return DatabaseTls::automatic;
  if (mode == "verify" || mode == "verifyfull" || mode == "verifyca" || mode == "true" || mode == "require")
    return DatabaseTls::verify;
  if (mode == "unverified") return DatabaseTls::unverified;
  if (mode == "off" || mode == "disable" || mode == "false") return DatabaseTls::off;
  throw OptionError(fmt::format("tls is automatic, verify, unverified or off, not \"{}\"", printable(value)));
}

/// Takes what comes before `separator` off `text`, and the separator too.
std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), taken.size() + 1));
  return taken;
}

DatabaseKind take_kind(std::string_view& url) {
  const size_t end = url.find("://");
  std::string scheme = http::lower_case(url.substr(0, end == std::string_view::npos ? 0 : end));
  if (scheme.starts_with("jdbc:")) scheme.erase(0, scheme.find(':') + 1);
  if (scheme != "postgresql" && scheme != "postgres" && scheme != "trino" && scheme != "presto")
    throw OptionError("a database's URL starts with postgresql://, trino:// or presto://");
  url.remove_prefix(end + 3);
  return scheme == "trino" ? DatabaseKind::trino : scheme == "presto" ? DatabaseKind::presto : DatabaseKind::postgresql;
}

void read_authority(std::string_view authority, DatabaseConnection& connection) {
  if (const size_t at = authority.rfind('@'); at != std::string_view::npos) {
    std::string_view credentials = authority.substr(0, at);
    connection.user = http::unescape_path(take_until(credentials, ':'));
    connection.password = Secret(http::unescape_path(credentials));
    authority.remove_prefix(at + 1);
  }
  if (authority.starts_with('[')) {
    connection.host = take_until(authority, ']').substr(1);
    take_until(authority, ':');
  } else {
    connection.host = http::unescape_path(take_until(authority, ':'));
  }
  if (!authority.empty()) connection.set("port", authority);
}

std::string read_password(const std::string& path) {
  constexpr size_t kLongest = 65536;
  std::ifstream file(path);
  if (!file) throw_errno("open", path);
  std::string text(kLongest, '\0');
  text.resize(static_cast<size_t>(file.read(text.data(), kLongest).gcount()));
  if (file.bad()) throw_errno("read", path);
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  text.erase(text.find_last_not_of("\r\n") + 1);
  if (text.empty() || !file.eof() || text.find('\n') != std::string::npos)
    throw IoError(fmt::format("{} must hold a password on one line, and nothing else", path));
  return text;
}

}  // namespace

DatabaseConnection DatabaseConnection::from_url(std::string_view url) {
  DatabaseConnection connection{.kind = take_kind(url)};
  std::string_view path = take_until(url, '?');
  const std::string_view authority = take_until(path, '/');
  if (path.find('@') != std::string_view::npos || url.substr(0, url.find('=')).find('@') != std::string_view::npos)
    throw OptionError("in a database's URL, a password's / and ? are written %2F and %3F, and a name's @ is %40");
  read_authority(authority, connection);
  connection.catalog = http::unescape_path(take_until(path, '/'));
  connection.schema = http::unescape_path(take_until(path, '/'));
  if (!path.empty()) throw OptionError("the path of a database's URL is at most /CATALOG/SCHEMA");
  for (int position = 1; !url.empty(); ++position) {
    std::string_view value = take_until(url, '&');
    const std::string_view name = take_until(value, '=');
    if (!connection.set(name, http::unescape_path(value))) {
      throw OptionError(fmt::format(
          "setting {} of a database's URL is none of host, port, user, password, password_env, password_file, catalog, "
          "schema, tls, ca_file, timeout, attempts, keepalives_idle, keepalives_interval, keepalives_count and "
          "tcp_user_timeout",
          position));
    }
  }
  return connection;
}

bool DatabaseConnection::set(std::string_view name, std::string_view value) {
  const std::string key = fold_name(name);
  if (key == "host") {
    host = value;
  } else if (key == "port") {
    port = parse_count("port", value, UINT16_MAX);
  } else if (key == "user" || key == "username") {
    user = value;
  } else if (key == "password") {
    password = Secret(std::string(value));
  } else if (key == "passwordenv") {
    *this = with_password_from_environment(std::string(value));
  } else if (key == "passwordfile") {
    *this = with_password_from_file(std::string(value));
  } else if (key == "catalog" || key == "database" || key == "dbname") {
    catalog = value;
  } else if (key == "schema") {
    schema = value;
  } else if (key == "tls" || key == "sslmode" || key == "ssl") {
    tls = parse_tls(value);
  } else if (key == "cafile" || key == "sslrootcert") {
    ca_file = value;
  } else if (key == "timeout") {
    timeout = Duration(parse_duration(value, Duration(1)));
  } else if (key == "connecttimeout") {
    timeout = std::chrono::seconds(parse_count("connect_timeout", value, UINT16_MAX));
  } else if (key == "attempts") {
    attempts = parse_count("attempts", value, UINT16_MAX);
  } else if (const auto* own =
                 std::ranges::find(database::kTcpSettings, key, [](const auto& one) { return fold_name(one.name); });
             own != database::kTcpSettings.end()) {
    tcp[own->name] = value == "0" ? 0 : parse_count(own->name, value, INT32_MAX);
  } else {
    return false;
  }
  return true;
}

DatabaseConnection DatabaseConnection::with_password(Secret secret) const {
  DatabaseConnection changed = *this;
  changed.password = std::move(secret);
  return changed;
}

DatabaseConnection DatabaseConnection::with_password_from_environment(const std::string& variable) const {
  const Secret secret(remember_variable(variable));
  if (secret.empty())
    throw OptionError(fmt::format("the environment variable {} holds no password", printable(variable)));
  return with_password(secret);
}

DatabaseConnection DatabaseConnection::with_password_from_file(const std::string& path) const {
  return with_password(Secret(remember("password file " + path, [&] { return read_password(path); })));
}

DatabaseTls DatabaseConnection::effective_tls() const {
  if (tls != DatabaseTls::automatic) return tls;
  bool is_local = ca_file.empty() && is_on_this_machine(host);
  if (kind == DatabaseKind::postgresql) {
    // These make libpq connect somewhere else.
    is_local = is_local && (!host.empty() || is_on_this_machine(environment({"PGHOST"}))) &&
               is_on_this_machine(environment({"PGHOSTADDR"})) && environment({"PGSERVICE"}).empty();
  }
  return is_local ? DatabaseTls::automatic : DatabaseTls::verify;
}

std::string DatabaseConnection::description() const {
  constexpr std::array kNames{"PostgreSQL", "Trino", "Presto"};
  std::string text = kNames.at(static_cast<size_t>(kind));
  if (!host.empty()) text += " at " + printable(host) + (port != 0 ? ':' + std::to_string(port) : "");
  return text;
}

}  // namespace millrace
