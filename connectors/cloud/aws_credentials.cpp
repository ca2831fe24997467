#include <millrace/connectors/cloud/aws_credentials.hpp>
#include <millrace/connectors/cloud/crypto.hpp>
#include <millrace/connectors/cloud/document.hpp>
#include <millrace/engine/base/random_name.hpp>
#include <millrace/engine/base/wording.hpp>
#include <millrace/engine/schema/time_text.hpp>

#include <algorithm>

namespace millrace::cloud {
namespace {

struct Grant {
  AwsKeys keys;
  /// Completes "the credentials are from ...".
  std::string source;
  Lease::Clock::time_point expiry = Lease::Clock::time_point::max();
};
using Found = std::optional<Grant>;

Found fixed_keys(const std::string& id, const std::string& secret, const std::string& token,
                 const std::string& source) {
  if (id.empty()) return std::nullopt;
  if (secret.empty()) throw CredentialsError(source + " has an AWS access key's id, and not its secret");
  return Grant{{id, Secret(secret), Secret(token)}, source};
}

/// `fields` is the part of the answer that holds the keys.
Grant issued_keys(const http::Response& answer, const Document& fields, const std::string& source,
                  std::string_view detail = {}) {
  const std::string token = fields["Token"].text() + fields["SessionToken"].text();
  Found grant = fixed_keys(fields["AccessKeyId"].text(), fields["SecretAccessKey"].text(), token, source);
  if (!answer.ok() || !grant)
    throw CredentialsError(fmt::format("{} gives no AWS credentials ({})", source, describe_failure(answer, detail)));
  if (const Document expiry = fields["Expiration"]; !expiry.empty()) {
    try {
      const Timestamp latest = Timestamp(Lease::Clock::now()) + std::chrono::hours(24);
      grant->expiry =
          Lease::Clock::time_point(Duration(std::clamp(parse_timestamp(expiry.text()), {}, latest).millis()));
    } catch (const BadRecord&) {
      throw CredentialsError(source + " gives AWS credentials whose expiry is not a time");
    }
  }
  return *std::move(grant);
}

std::string token_in(const std::string& path) {
  const std::optional<std::string> text = read_settings(path);
  if (!text) throw CredentialsError(fmt::format("the token file {} does not exist", printable(path)));
  return std::string(http::trimmed(*text));
}

/// `caller` signs the request, unless it has a web identity.
Grant assume_role(const AwsSettings& settings, Query query, const AwsKeys& caller) {
  const std::string action = caller.id.empty() ? "AssumeRoleWithWebIdentity" : "AssumeRole";
  query.insert({{"Action", action}, {"Version", "2011-06-15"}});
  std::erase_if(query, [](const auto& entry) { return entry.second.empty(); });
  query.try_emplace("RoleSessionName", "millrace-" + random_name(8));
  const std::string form = to_string(query);
  const std::string endpoint = settings.endpoint("STS");
  http::Request request{.method = "POST",
                        .url = (endpoint.empty() ? "https://" + aws_host("sts", settings.region()) : endpoint) + "/",
                        .headers = {{"Content-Type", "application/x-www-form-urlencoded"}},
                        .body = form};
  if (!caller.id.empty()) sign(request, caller, settings.region(), "sts", to_hex(sha256(form)));
  const http::Response answer =
      http::send_with_retries(http::Client({.ca_file = settings.ca_file()}), request, kIssuerBackoff);
  const Document xml = Document::from_xml(answer.body);
  const Document error = xml["Error"];
  return issued_keys(answer, xml[action + "Result"]["Credentials"], "the role " + printable(query["RoleArn"]),
                     error.empty() ? "" : error["Code"].text() + ": " + error["Message"].text());
}

Found from_environment() {
  return fixed_keys(environment({"AWS_ACCESS_KEY_ID"}), environment({"AWS_SECRET_ACCESS_KEY"}),
                    environment({"AWS_SESSION_TOKEN"}), "the environment");
}

Found from_web_identity(const AwsSettings& settings) {
  const std::string file = environment({"AWS_WEB_IDENTITY_TOKEN_FILE"});
  if (file.empty()) return std::nullopt;
  const std::string role = environment({"AWS_ROLE_ARN"});
  if (role.empty()) throw CredentialsError("AWS_WEB_IDENTITY_TOKEN_FILE needs AWS_ROLE_ARN");
  const Query query{{"RoleArn", role},
                    {"RoleSessionName", environment({"AWS_ROLE_SESSION_NAME"})},
                    {"WebIdentityToken", token_in(file)}};
  return assume_role(settings, query, {});
}

/// The token must not cross a network in the clear.
bool may_serve_container(const std::string& url) {
  const std::string origin = http::origin_of(url);
  if (origin.starts_with("https://")) return true;
  if (origin.empty()) return false;
  const std::string host = origin.substr(0, origin.rfind(':')).substr(origin.find("//") + 2);
  const bool is_loopback = host.starts_with("127.") && host.find_first_not_of("0123456789.") == std::string::npos;
  return is_loopback || host == "localhost" || host == "[::1]" || host == "169.254.170.2" || host == "169.254.170.23" ||
         host == "[fd00:ec2::23]";
}

Found from_container() {
  const std::string path = environment({"AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"});
  http::Request request{.url = path.empty() ? environment({"AWS_CONTAINER_CREDENTIALS_FULL_URI"})
                                            : "http://169.254.170.2" + path};
  if (request.url.empty()) return std::nullopt;
  if (!may_serve_container(request.url))
    throw CredentialsError("AWS_CONTAINER_CREDENTIALS_FULL_URI must be https, loopback, or the agent of ECS or EKS");
  const std::string file = environment({"AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"});
  const std::string token = file.empty() ? environment({"AWS_CONTAINER_AUTHORIZATION_TOKEN"}) : token_in(file);
  if (!token.empty()) request.headers.push_back({"Authorization", token});
  const http::Response answer =
      http::send_with_retries(http::Client(metadata_client_options()), request, kIssuerBackoff);
  return issued_keys(answer, Document::from_json(answer.body), "the container's agent");
}

Found from_instance() {
  if (is_switched_on("AWS_EC2_METADATA_DISABLED")) return std::nullopt;
  const std::string endpoint = environment({"AWS_EC2_METADATA_SERVICE_ENDPOINT"});
  const std::string base = base_url(endpoint.empty() ? "169.254.169.254" : endpoint, "http") + "/latest/";
  const http::Client client(metadata_client_options());
  const http::Request opening{
      .method = "PUT", .url = base + "api/token", .headers = {{"X-aws-ec2-metadata-token-ttl-seconds", "300"}}};
  http::Response session = client.send(opening);
  if (session.status != 0 && session.is_transient()) session = http::send_with_retries(client, opening, kIssuerBackoff);
  // Elsewhere than on EC2 nothing answers, or another cloud's server does.
  if (!session.ok()) return std::nullopt;

  http::Request request{.url = base + "meta-data/iam/security-credentials/",
                        .headers = {{"X-aws-ec2-metadata-token", std::string(http::trimmed(session.body))}}};
  http::Response answer = http::send_with_retries(client, request, kIssuerBackoff);
  if (answer.status == 404) return std::nullopt;
  if (answer.ok()) {
    request.url += http::escape(http::trimmed(answer.body), "+=,@");
    answer = http::send_with_retries(client, request, kIssuerBackoff);
  }
  return issued_keys(answer, Document::from_json(answer.body), "this instance's role");
}

Found from_named_source(const std::string& name) {
  if (name == "Environment") return from_environment();
  if (name == "EcsContainer") return from_container();
  return name == "Ec2InstanceMetadata" ? from_instance() : std::nullopt;
}

/// `depth` counts the profiles whose roles are assumed with this one's keys.
Found from_profile(const AwsSettings& settings, const std::string& profile, int depth = 0) {
  constexpr int kDeepest = 10;
  const auto get = [&](const char* name) { return settings.get(profile, name); };
  const std::string source = "the profile " + printable(profile);
  Found own = fixed_keys(get("aws_access_key_id"), get("aws_secret_access_key"), get("aws_session_token"), source);
  if (own && (depth > 0 || get("role_arn").empty())) return own;
  if (get("role_arn").empty()) {
    if ((get("sso_session") + get("sso_start_url") + get("credential_process")).empty()) return std::nullopt;
    throw CredentialsError(source +
                           " uses single sign-on or a credential_process, which are not read; first run eval \"$(aws "
                           "configure export-credentials --format env)\"");
  }
  Query query{{"RoleArn", get("role_arn")},
              {"RoleSessionName", get("role_session_name")},
              {"DurationSeconds", get("duration_seconds")}};
  if (const std::string file = get("web_identity_token_file"); !file.empty()) {
    query["WebIdentityToken"] = token_in(file);
    return assume_role(settings, query, {});
  }
  if (depth == kDeepest) throw CredentialsError(source + " is its own source_profile, and has no keys");
  const std::string parent = get("source_profile");
  const Found caller =
      parent.empty() ? from_named_source(get("credential_source")) : from_profile(settings, parent, depth + 1);
  if (!caller) throw CredentialsError(source + " has a role, and no source_profile or credential_source with keys");
  query["ExternalId"] = get("external_id");
  return assume_role(settings, query, caller->keys);
}

Found find_keys(const AwsSettings& settings) {
  Found found = from_environment();
  if (!found) found = from_web_identity(settings);
  if (!found) found = from_profile(settings, settings.profile());
  if (!found) found = from_container();
  if (!found) found = from_instance();
  return found;
}

}  // namespace

AwsKeys AwsCredentials::keys() {
  const std::scoped_lock lock(mutex_);
  lease_.renew_if_due([this] {
    const Found found = find_keys(settings_);
    if (!found && !source_.empty()) throw CredentialsError(source_ + " no longer gives AWS credentials");
    if (!found) return Grant().expiry;
    keys_ = found->keys;
    source_ = found->source;
    return found->expiry;
  });
  return keys_;
}

void AwsCredentials::forget() {
  const std::scoped_lock lock(mutex_);
  lease_.end();
}

std::string AwsCredentials::describe() const {
  const std::scoped_lock lock(mutex_);
  if (!source_.empty()) return "the credentials are from " + source_;
  return "no AWS credentials were found: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE";
}

}  // namespace millrace::cloud
