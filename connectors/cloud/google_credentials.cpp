#include <millrace/connectors/cloud/crypto.hpp>
#include <millrace/connectors/cloud/document.hpp>
#include <millrace/connectors/cloud/google_credentials.hpp>
#include <millrace/engine/base/wording.hpp>

#include <nlohmann/json.hpp>

#include <algorithm>
#include <ctime>
#include <mutex>

namespace millrace::cloud {
namespace {

constexpr std::string_view kScope = "https://www.googleapis.com/auth/cloud-platform";
constexpr std::string_view kUsualTokenUrl = "https://oauth2.googleapis.com/token";
constexpr uint64_t kTokenSeconds = 3600;

std::string to_base64url(std::string_view bytes) {
  std::string text = to_base64(bytes);
  std::replace(text.begin(), text.end(), '+', '-');
  std::replace(text.begin(), text.end(), '/', '_');
  std::erase(text, '=');
  return text;
}

/// A file of credentials, and how it is exchanged for a token.
class KeyFile {
 public:
  KeyFile(std::string path, const std::string& text) : path_(std::move(path)), json_(Document::from_json(text)) {
    if (json_.empty()) throw CredentialsError(fmt::format("{} is not a JSON file of Google credentials", path_));
    const std::string type = field("type");
    is_user_ = type == "authorized_user";
    if (!is_user_ && type != "service_account") {
      throw CredentialsError(fmt::format("{} is of the type {}; only service_account and authorized_user are read",
                                         path_, printable(type)));
    }
    token_url_ = json_["token_uri"].text();
    if (token_url_.empty()) token_url_ = environment({"CLOUDSDK_AUTH_TOKEN_HOST"});
    if (token_url_.empty()) token_url_ = kUsualTokenUrl;
  }

  std::string owner() const {
    return is_user_ ? "the user in " + path_
                    : fmt::format("the service account {} in {}", printable(field("client_email")), path_);
  }
  std::string quota_project() const { return json_["quota_project_id"].text(); }

  http::Response ask_for_token() const {
    const std::string form =
        is_user_ ? fmt::format("grant_type=refresh_token&client_id={}&client_secret={}&refresh_token={}",
                               http::escape(field("client_id")), http::escape(field("client_secret")),
                               http::escape(field("refresh_token")))
                 : fmt::format("grant_type={}&assertion={}",
                               http::escape("urn:ietf:params:oauth:grant-type:jwt-bearer"), assertion());
    return http::send_with_retries(http::Client(),
                                   {.method = "POST",
                                    .url = token_url_,
                                    .headers = {{"Content-Type", "application/x-www-form-urlencoded"}},
                                    .body = form},
                                   kIssuerBackoff);
  }

 private:
  std::string field(std::string_view name) const {
    std::string value = json_[name].text();
    if (value.empty()) throw CredentialsError(fmt::format("the Google credentials in {} have no {}", path_, name));
    return value;
  }

  std::string assertion() const {
    const auto now = static_cast<uint64_t>(std::time(nullptr));
    const nlohmann::json header{{"alg", "RS256"}, {"typ", "JWT"}, {"kid", json_["private_key_id"].text()}};
    const nlohmann::json claims{{"iss", field("client_email")},
                                {"scope", kScope},
                                {"aud", kUsualTokenUrl},
                                {"iat", now},
                                {"exp", now + kTokenSeconds}};
    const std::string text = to_base64url(header.dump()) + "." + to_base64url(claims.dump());
    const std::optional<std::string> signature = sign_rs256(Secret(field("private_key")), text);
    if (!signature) throw CredentialsError(fmt::format("the private_key in {} is not a key in PEM", path_));
    return text + "." + to_base64url(*signature);
  }

  std::string path_;
  Document json_;
  bool is_user_ = false;
  std::string token_url_;
};

std::optional<KeyFile> find_key_file() {
  if (const std::string named = environment({"GOOGLE_APPLICATION_CREDENTIALS"}); !named.empty()) {
    // People put the key itself there.
    if (named.find('{') != std::string::npos && named.find('"') != std::string::npos)
      throw CredentialsError("GOOGLE_APPLICATION_CREDENTIALS takes the path of a file, not its contents");
    if (const auto text = read_settings(named)) return KeyFile(named, *text);
    constexpr size_t kLongestShown = 256;
    throw CredentialsError(fmt::format("GOOGLE_APPLICATION_CREDENTIALS names {}, which does not exist",
                                       named.size() > kLongestShown ? "a file" : printable(named)));
  }
  std::string folder = environment({"CLOUDSDK_CONFIG"});
  if (folder.empty()) folder = path_in_home(".config/gcloud");
  if (folder.empty()) return std::nullopt;
  const std::string path = folder + "/application_default_credentials.json";
  if (const auto text = read_settings(path)) return KeyFile(path, *text);
  return std::nullopt;
}

http::Response ask_metadata_server(http::BackoffPolicy policy) {
  const std::string host = environment({"GCE_METADATA_HOST", "GCE_METADATA_ROOT"});
  const std::string url = base_url(host.empty() ? "metadata.google.internal" : host, "http") +
                          "/computeMetadata/v1/instance/service-accounts/default/token";
  return http::send_with_retries(http::Client(metadata_client_options()),
                                 {.url = url, .headers = {{"Metadata-Flavor", "Google"}}}, policy);
}

}  // namespace

class GoogleCredentials::State {
 public:
  bool authorize(http::Headers& headers) {
    const std::scoped_lock lock(mutex_);
    lease_.renew_if_due([this] { return fetch(); });
    if (token_.empty()) return false;
    headers.push_back({"Authorization", "Bearer " + token_.reveal()});
    std::string project = environment({"GOOGLE_CLOUD_QUOTA_PROJECT"});
    if (project.empty() && file_) project = file_->quota_project();
    if (!project.empty()) headers.push_back({"x-goog-user-project", std::move(project)});
    return true;
  }

  void forget() {
    const std::scoped_lock lock(mutex_);
    lease_.end();
  }

  std::string describe() const {
    const std::scoped_lock lock(mutex_);
    if (!token_.empty()) return "the credentials are those of " + owner();
    return "no Google credentials were found: set GOOGLE_APPLICATION_CREDENTIALS, or run `gcloud auth "
           "application-default login`";
  }

 private:
  std::string owner() const { return file_ ? file_->owner() : "this machine's service account"; }

  Lease::Clock::time_point fetch() {
    if (token_.empty()) file_ = find_key_file();
    if (file_) return take_token(file_->ask_for_token());
    if (!token_.empty()) return take_token(ask_metadata_server(kIssuerBackoff));

    if (is_switched_on("NO_GCE_CHECK")) return Lease::Clock::time_point::max();
    http::Response answer = ask_metadata_server({.attempts = 2});
    if (answer.status != 0 && answer.is_transient()) answer = ask_metadata_server(kIssuerBackoff);
    // Elsewhere than on Google's machines nothing answers, or a stranger does. A machine may also have no account.
    if (answer.status == 404 || (answer.header("metadata-flavor") != "Google" && !has_token(answer)))
      return Lease::Clock::time_point::max();
    return take_token(answer);
  }

  static bool has_token(const http::Response& answer) {
    return answer.ok() && !Document::from_json(answer.body)["access_token"].text().empty();
  }

  Lease::Clock::time_point take_token(const http::Response& answer) {
    const Document json = Document::from_json(answer.body);
    if (!has_token(answer)) {
      std::string detail = json["error"].text();
      if (const Document more = json["error_description"]; !more.empty()) detail += ": " + more.text();
      const bool is_refused = answer.status >= 400 && answer.status < 500 && !answer.is_transient();
      const std::string message =
          fmt::format("the credentials of {} {} ({})", owner(), is_refused ? "are refused" : "give no token",
                      describe_failure(answer, detail));
      if (is_refused) throw CredentialsRefused(message);
      throw CredentialsError(message);
    }
    token_ = Secret(json["access_token"].text());
    const uint64_t seconds = http::parse_number(json["expires_in"].text()).value_or(kTokenSeconds);
    return Lease::Clock::now() + std::chrono::seconds(std::min(seconds, kTokenSeconds));
  }

  mutable std::mutex mutex_;
  std::optional<KeyFile> file_;
  /// Empty until there has been one.
  Secret token_;
  Lease lease_;
};

GoogleCredentials::GoogleCredentials() : state_(std::make_unique<State>()) {}
GoogleCredentials::~GoogleCredentials() = default;

http::Response GoogleCredentials::send(const http::Request& request,
                                       FunctionRef<http::Response(const http::Request&)> transport) {
  for (bool is_first = true;; is_first = false) {
    http::Request authorized = request;
    const bool has_token = state_->authorize(authorized.headers);
    http::Response answer = transport(authorized);
    // A metadata server that seemed not to exist may only have been starting.
    if (!is_first || (answer.status != 401 && (has_token || answer.status != 403))) return answer;
    state_->forget();
  }
}

std::string GoogleCredentials::describe() const { return state_->describe(); }

}  // namespace millrace::cloud
