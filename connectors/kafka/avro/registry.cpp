#include <millrace/connectors/kafka/avro/registry.hpp>
#include <millrace/engine/base/log.hpp>
#include <millrace/engine/base/wording.hpp>

#include <nlohmann/json.hpp>

#include <algorithm>

namespace millrace::avro {
namespace {

using Json = nlohmann::json;
using Clock = std::chrono::steady_clock;

constexpr size_t kMostReferences = 100;
constexpr size_t kMostFaultsKept = 10'000;
/// A registry's replica may be behind, so an id that it lacks is asked for again.
constexpr Duration kFaultLasts = std::chrono::seconds(1);
/// Its error_code for that. A plain 404 may be a wrong address.
constexpr int kNoSuchSchema = 40403;

/// No answer, or one that says to try again.
class Away : public KafkaError {
 public:
  using KafkaError::KafkaError;
};

/// A member of an answer, or `otherwise` if it has none of that type.
template <class T>
T member_of(const std::string& answer, const char* name, T otherwise) {
  try {
    return Json::parse(answer).value(name, otherwise);
  } catch (const Json::exception&) {
    return otherwise;
  }
}

std::string versions_path(const std::string& subject) { return "/subjects/" + http::escape(subject) + "/versions"; }

}  // namespace

Registry::Registry(SchemaRegistry settings)
    : settings_(std::move(settings)),
      client_({.connect_timeout = std::chrono::seconds(5),
               .timeout = std::chrono::seconds(10),
               .user = settings_.user,
               .password = settings_.password,
               .ca_file = settings_.ca_file,
               .certificate_file = settings_.certificate_file,
               .key_file = settings_.key_file}),
      shown_url_(settings_.url) {
  if (!shown_url_.starts_with("http://") && !shown_url_.starts_with("https://"))
    throw GraphError("a schema registry's address starts with http:// or https://");
  const size_t host = shown_url_.find("//") + 2;
  if (const size_t at = shown_url_.rfind('@'); at != std::string::npos) shown_url_.erase(host, at + 1 - host);
  if (settings_.bearer_token.reveal().find_first_of("\r\n") != std::string::npos)
    throw GraphError("the schema registry's token holds a line break");
}

http::Response Registry::ask(const std::string& path, std::string_view body) const {
  http::Request request{.method = body.empty() ? "GET" : "POST",
                        .url = settings_.url.substr(0, settings_.url.find_last_not_of('/') + 1) + path,
                        .headers = {{"Content-Type", "application/vnd.schemaregistry.v1+json"}},
                        .body = body,
                        .max_body = size_t{8} << 20};
  if (!settings_.bearer_token.empty())
    request.headers.push_back({"Authorization", "Bearer " + settings_.bearer_token.reveal()});
  http::Response answer = client_.send(request);
  if (answer.fault == http::Fault::too_large) throw KafkaError("the schema registry's answer is larger than 8 MiB");
  return answer;
}

void Registry::check() const {
  // A user may well be allowed the schemas and not this.
  const http::Response answer = ask("/schemas/types");
  if (answer.status == 0 || answer.status == 401) fail("connect", answer);
}

bool Registry::prepare(uint32_t id) {
  if (id == last_prepared_) return true;
  const std::lock_guard lock(mutex_);
  try {
    const auto found = known_.find(id);
    const bool is_due = found == known_.end() || (!found->second.schema && found->second.expiry < Clock::now());
    if ((is_due ? learn(id) : found->second).schema) last_prepared_ = id;
    return true;
  } catch (const Away& error) {
    if (!std::exchange(is_away_, true)) log::warn("{}; waiting", error.what());
    return false;
  }
}

std::shared_ptr<const Types> Registry::schema(uint32_t id) {
  const std::lock_guard lock(mutex_);
  const auto found = known_.find(id);
  const Known& known = found == known_.end() ? learn(id) : found->second;
  if (!known.schema) throw BadRecord(known.fault);
  return known.schema;
}

const Registry::Known& Registry::learn(uint32_t id) {
  Known known = fetch(id);
  is_away_ = false;
  if (known_.size() > kMostFaultsKept) std::erase_if(known_, [](const auto& entry) { return !entry.second.schema; });
  return known_.insert_or_assign(id, std::move(known)).first->second;
}

Registry::Known Registry::fetch(uint32_t id) const {
  const http::Response answer = ask(fmt::format("/schemas/ids/{}", id));
  if (answer.status == 404 && member_of(answer.body, "error_code", 0) == kNoSuchSchema)
    return {.fault = fmt::format("the registry has no schema {}", id), .expiry = Clock::now() + kFaultLasts};
  if (answer.status != 200) fail(fmt::format("fetch schema {}", id), answer);
  Known known{.expiry = Clock::time_point::max()};
  try {
    std::vector<std::string> paths;
    std::vector<std::string> texts;
    collect(answer.body, paths, texts);
    known.schema = std::make_shared<Types>(texts);
  } catch (const BadRecord& error) {
    known.fault = fmt::format("schema {} cannot be used: {}", id, error.what());
  }
  return known;
}

void Registry::collect(const std::string& answer, std::vector<std::string>& paths,
                       std::vector<std::string>& texts) const {
  try {
    const Json json = Json::parse(answer);
    if (const auto kind = json.find("schemaType"); kind != json.end() && !kind->is_null() && *kind != "AVRO")
      throw BadRecord(fmt::format("it is {}, not Avro", printable(kind->get<std::string>())));
    const Json none = Json::array();
    for (const Json& reference : json.contains("references") ? json["references"] : none) {
      const std::string path = fmt::format("{}/{}", versions_path(reference.at("subject").get<std::string>()),
                                           reference.at("version").get<int>());
      if (std::ranges::count(paths, path) > 0) continue;
      if (paths.size() == kMostReferences) throw BadRecord(fmt::format("it refers to over {} others", kMostReferences));
      paths.push_back(path);
      const http::Response other = ask(path + "?deleted=true");
      if (other.status != 200) fail("fetch " + path, other);
      collect(other.body, paths, texts);
    }
    texts.push_back(json.at("schema").get<std::string>());
  } catch (const Json::exception&) {
    throw KafkaError(fmt::format("{} does not answer as a schema registry does", shown_url_));
  }
}

Registered Registry::latest(const std::string& subject) {
  const http::Response answer = ask(versions_path(subject) + "/latest");
  const auto id = member_of<uint32_t>(answer.body, "id", 0);
  if (answer.status != 200 || id == 0)
    fail(fmt::format("fetch the latest schema of \"{}\"", printable(subject)), answer);
  try {
    return {id, schema(id)};
  } catch (const BadRecord& error) {
    throw KafkaError(error.what());
  }
}

Registered Registry::add(const std::string& subject, const std::string& text) const {
  const http::Response answer = ask(versions_path(subject), Json{{"schema", text}}.dump());
  const auto id = member_of<uint32_t>(answer.body, "id", 0);
  if (answer.status != 200 || id == 0) fail(fmt::format("register a schema for \"{}\"", printable(subject)), answer);
  return {id, std::make_shared<Types>(std::span(&text, 1))};
}

void Registry::fail(const std::string& action, const http::Response& answer) const {
  constexpr size_t kLongestMessage = 1000;
  const std::string message = answer.status == 401 ? "it refuses the credentials"
                                                   : member_of<std::string>(answer.body, "message", "no reason given");
  const std::string cause = answer.status == 0
                                ? answer.failure
                                : fmt::format("{} (HTTP {})", message.substr(0, kLongestMessage), answer.status);
  const std::string news =
      fmt::format("the schema registry at {}: cannot {}: {}", shown_url_, action, printable(cause));
  if (answer.status == 0 || answer.status == 408 || answer.status == 429 || answer.status >= 500) throw Away(news);
  throw KafkaError(news);
}

}  // namespace millrace::avro
