#include <millrace/connectors/database/retries.hpp>
#include <millrace/connectors/database/trino/statement.hpp>
#include <millrace/connectors/database/trino/types.hpp>
#include <millrace/engine/base/environment.hpp>
#include <millrace/engine/base/wording.hpp>

#include <simdjson.h>

#include <algorithm>
#include <array>

namespace millrace::database::trino {
namespace {

namespace od = simdjson::ondemand;
using Cause = DatabaseError::Cause;

constexpr size_t kLargestPage = size_t{1} << 30;

std::string user_of(const DatabaseConnection& settings) {
  const std::string user = settings.user.empty() ? environment({"USER"}) : settings.user;
  return user.empty() ? "millrace" : user;
}

std::string origin_of(const DatabaseConnection& settings) {
  const std::string& host = settings.host;
  if (host.empty() || host.find_first_of("/?#@\\[], \t\r\n") != std::string::npos)
    throw DatabaseError("the host of Trino or Presto must be a name or an address");
  if (settings.tls == DatabaseTls::unverified)
    throw DatabaseError("TLS to Trino or Presto is always verified; name the server's certificate in ca_file");
  const bool has_tls = settings.effective_tls() == DatabaseTls::verify;
  return fmt::format("{}://{}:{}", has_tls ? "https" : "http",
                     host.find(':') != std::string::npos ? '[' + host + ']' : host,
                     settings.port != 0 ? settings.port
                     : has_tls          ? 443
                                        : 8080);
}

http::Headers headers_of(const DatabaseConnection& settings) {
  const std::string family = settings.kind == DatabaseKind::presto ? "X-Presto-" : "X-Trino-";
  // Without that capability, times are cut to milliseconds.
  http::Headers headers{{family + "User", user_of(settings)},
                        {family + "Source", "millrace"},
                        {family + "Time-Zone", "UTC"},
                        {family + "Client-Capabilities", "PARAMETRIC_DATETIME"},
                        {"Content-Type", "text/plain; charset=utf-8"}};
  if (!settings.catalog.empty()) headers.push_back({family + "Catalog", settings.catalog});
  if (!settings.catalog.empty() && !settings.schema.empty()) headers.push_back({family + "Schema", settings.schema});
  return headers;
}

http::ClientOptions options_of(const DatabaseConnection& settings) {
  const bool is_local = settings.effective_tls() == DatabaseTls::automatic;
  const Secret password = settings.password.empty() ? Secret(environment({"TRINO_PASSWORD"})) : settings.password;
  // A proxy would take what is meant for this machine, in clear, to another.
  return {.connect_timeout = settings.timeout,
          .user = password.empty() ? "" : user_of(settings),
          .password = password,
          .ca_file = settings.ca_file,
          .accepts_compression = !is_local,
          .uses_proxy = !is_local};
}

/// The query failed through no fault of its own.
bool is_passing(std::string_view name) {
  constexpr std::array<std::string_view, 9> kNames{
      "SERVER_STARTING_UP",     "SERVER_SHUTTING_DOWN", "NO_NODES_AVAILABLE",
      "QUERY_QUEUE_FULL",       "ABANDONED_QUERY",      "REMOTE_TASK_ERROR",
      "PAGE_TRANSPORT_TIMEOUT", "REMOTE_HOST_GONE",     "TOO_MANY_REQUESTS_FAILED"};
  return std::ranges::count(kNames, name) > 0;
}

std::string text_of(od::object& object, std::string_view key) {
  std::string_view text;
  return object[key].get(text) == simdjson::SUCCESS ? std::string(text) : "";
}

/// Reads the pages of one statement.
class Pages {
 public:
  Pages(const DatabaseConnection& settings, FunctionRef<void(std::string_view)> take)
      : settings_(settings), take_(take) {}

  void read(std::string& body) {
    body.reserve(body.size() + simdjson::SIMDJSON_PADDING);
    try {
      od::document page = parser_.iterate(body.data(), body.size(), body.capacity());
      bool has_id = false;
      is_last = true;
      for (od::field field : page.get_object()) {
        const std::string_view key = field.unescaped_key();
        has_id = has_id || key == "id";
        if (*field.value().raw_json_token().data() != 'n') read_field(key, field.value());
      }
      if (!has_id) throw simdjson::simdjson_error(simdjson::NO_SUCH_FIELD);
    } catch (const simdjson::simdjson_error&) {
      throw DatabaseError(settings_.description() + " gave an answer that is not a query's results");
    }
  }

  /// Without the scheme and the host, so that no password follows a link to another server.
  std::string next_path;
  bool is_last = false;
  std::vector<Column> columns;

 private:
  void read_field(std::string_view key, od::value value) {
    if (key == "nextUri") {
      const std::string_view url = value.get_string();
      const size_t host = url.find("://");
      const size_t path = url.find('/', host == std::string_view::npos ? 0 : host + 3);
      if (path == std::string_view::npos) throw simdjson::simdjson_error(simdjson::INCORRECT_TYPE);
      next_path = url.substr(path);
      is_last = false;
    } else if (key == "columns" && columns.empty()) {
      for (od::object column : value.get_array()) {
        std::string name = text_of(column, "name");
        columns.push_back(parse_type(text_of(column, "type")));
        columns.back().name = std::move(name);
      }
    } else if (key == "data") {
      for (od::array row : value.get_array()) take_(row.raw_json().value());
    } else if (key == "error") {
      od::object error = value.get_object();
      const std::string message = text_of(error, "message");
      const std::string name = text_of(error, "errorName");
      throw DatabaseError(fmt::format("{}: {}", settings_.description(), printable(message)),
                          is_passing(name) ? Cause::interrupted : Cause::refused, name);
    }
  }

  const DatabaseConnection& settings_;
  FunctionRef<void(std::string_view)> take_;
  od::parser parser_;
};

[[noreturn]] void fail(const DatabaseConnection& settings, const http::Response& response, bool is_first) {
  constexpr size_t kLongestQuote = 200;
  const std::string server = settings.description();
  if (response.fault != http::Fault::none) {
    throw DatabaseError(fmt::format("cannot reach {}: {}", server, printable(response.failure)),
                        is_first && response.fault == http::Fault::unreachable ? Cause::unreachable : Cause::refused);
  }
  const std::string_view body = http::trimmed(response.body);
  const std::string answer =
      fmt::format("HTTP {}{}", response.status,
                  body.empty() || body[0] == '<' ? "" : ": " + printable(body.substr(0, kLongestQuote)));
  if (response.status == 401 || response.status == 403) {
    throw DatabaseError(
        fmt::format("{} refused the user \"{}\" or the password ({})", server, printable(user_of(settings)), answer));
  }
  if (!is_first && (response.status == 404 || response.status == 410))
    throw DatabaseError(fmt::format("{} no longer knows the query ({})", server, answer), Cause::interrupted);
  throw DatabaseError(fmt::format("{} answered {}", server, answer));
}

}  // namespace

Client::Client(const DatabaseConnection& settings, std::stop_token stop)
    : settings_(settings),
      stop_(std::move(stop)),
      origin_(origin_of(settings)),
      headers_(headers_of(settings)),
      client_(options_of(settings)) {}

/// Any request may be repeated: a statement starts only when its first page is asked for, and a page is kept until
/// the next is.
http::Response Client::send(const http::Request& request) const {
  const bool is_first = request.method == "POST";
  for (http::Backoff backoff = backoff_of(settings_);;) {
    http::Response response = client_.send(request);
    if (response.ok()) return response;
    const bool is_absent = is_first && response.fault == http::Fault::unreachable;
    if (response.is_transient() && !is_absent && backoff.wait(response, stop_)) continue;
    if (stop_.stop_requested()) throw Stopped();
    fail(settings_, response, is_first);
  }
}

void Client::cancel(const std::string& url) const {
  http::ClientOptions options = options_of(settings_);
  options.timeout = std::chrono::seconds(3);
  const http::Client client(std::move(options));
  // Retry-After is not heeded, since the job waits for this.
  http::Backoff backoff({.attempts = 4});
  while (client.send({.method = "DELETE", .url = url, .headers = headers_}).is_transient() && backoff.wait({})) {
  }
}

/// The server abandons a query that nobody has asked about for some minutes, and taking a page's rows can last longer.
/// Every version counts a repeated request for the latest page, whereas only recent ones know HEAD.
std::jthread Client::keep_alive(const std::string& page_url) const {
  return std::jthread([this, page_url](const std::stop_token& stop) {
    const Duration pause = std::clamp<Duration>(settings_.timeout, std::chrono::seconds(1), std::chrono::seconds(30));
    for (http::Backoff pauses({.first = pause, .longest = pause, .attempts = INT32_MAX}); pauses.wait({}, stop);)
      client_.send({.url = page_url, .headers = headers_, .stop = stop});
  });
}

std::vector<Column> Client::run(const std::string& sql, FunctionRef<void(std::string_view)> take) const {
  Pages pages(settings_, take);
  http::Request request{.method = "POST",
                        .url = origin_ + "/v1/statement",
                        .headers = headers_,
                        .body = sql,
                        .max_body = kLargestPage,
                        .stop = stop_};
  try {
    while (!pages.is_last) {
      http::Response response = send(request);
      const std::jthread reminder = request.method == "GET" ? keep_alive(request.url) : std::jthread();
      pages.read(response.body);
      request.method = "GET";
      request.url = origin_ + pages.next_path;
      request.body = {};
    }
  } catch (...) {
    if (!pages.next_path.empty()) cancel(origin_ + pages.next_path);
    throw;
  }
  return std::move(pages.columns);
}

}  // namespace millrace::database::trino
