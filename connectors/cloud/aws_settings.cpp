#include <millrace/connectors/cloud/aws_settings.hpp>
#include <millrace/connectors/cloud/credentials.hpp>
#include <millrace/engine/base/wording.hpp>

#include <algorithm>

namespace millrace::cloud {
namespace {

std::string shared_file(const char* variable, std::string_view usual) {
  const std::string named = environment({variable});
  if (named.starts_with("~/")) return path_in_home(named.substr(2));
  return named.empty() ? path_in_home(usual) : named;
}

/// Empty for a section of the config file that is no profile.
std::string profile_of(std::string_view heading, bool is_config) {
  constexpr std::string_view kProfile = "profile ";
  heading = http::trimmed(heading.substr(1, heading.find(']') - 1));
  if (!is_config || heading == "default") return std::string(heading);
  if (!heading.starts_with(kProfile)) return {};
  std::string name(http::trimmed(heading.substr(kProfile.size())));
  std::erase(name, '"');
  return name;
}

}  // namespace

AwsSettings::AwsSettings() : profile_(environment({"AWS_PROFILE", "AWS_DEFAULT_PROFILE"})) {
  read(shared_file("AWS_CONFIG_FILE", ".aws/config"), true);
  read(shared_file("AWS_SHARED_CREDENTIALS_FILE", ".aws/credentials"), false);
  if (profile_.empty()) profile_ = "default";
  if (profile_ != "default" && !profiles_.contains(profile_)) {
    throw CredentialsError(fmt::format("AWS_PROFILE names {}, which neither AWS's config nor its credentials file has",
                                       printable(profile_)));
  }
}

void AwsSettings::read(const std::string& path, bool is_config) {
  const std::string text = read_settings(path).value_or("");
  std::map<std::string, std::string>* section = nullptr;
  // A setting that is indented further than the one before belongs to that, and is for some other tool.
  size_t outer_indent = std::string_view::npos;
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view whole = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(rest.size(), whole.size() + 1));
    const std::string_view line = http::trimmed(whole);
    const size_t indent = whole.find_first_not_of(" \t");
    if (line.starts_with('[')) {
      section = &profiles_[profile_of(line, is_config)];
      outer_indent = std::string_view::npos;
    }
    const size_t equals = line.find('=');
    if (section == nullptr || equals == std::string_view::npos || line.find_first_of("#;[") == 0) continue;
    if (indent > outer_indent) continue;
    outer_indent = indent;
    (*section)[http::lower_case(http::trimmed(line.substr(0, equals)))] = http::trimmed(line.substr(equals + 1));
  }
}

std::string AwsSettings::get(const std::string& profile, const std::string& name) const {
  const auto section = profiles_.find(profile);
  return section != profiles_.end() && section->second.contains(name) ? section->second.at(name) : "";
}

std::string AwsSettings::region() const {
  std::string name = environment({"AWS_REGION", "AWS_DEFAULT_REGION"});
  if (name.empty()) name = get(profile_, "region");
  if (name.empty()) return "us-east-1";
  if (!is_region(name)) throw CredentialsError(fmt::format("\"{}\" is not the name of an AWS region", printable(name)));
  return name;
}

std::string AwsSettings::endpoint(std::string_view service) const {
  std::string url = environment({fmt::format("AWS_ENDPOINT_URL_{}", service).c_str(), "AWS_ENDPOINT_URL"});
  if (url.empty()) url = get(profile_, "endpoint_url");
  return url.empty() ? url : base_url(url, "https");
}

std::string AwsSettings::ca_file() const {
  const std::string named = environment({"AWS_CA_BUNDLE"});
  return named.empty() ? get(profile_, "ca_bundle") : named;
}

bool is_region(std::string_view name) {
  return !name.empty() && http::escape(name) == name && name.find('.') == std::string_view::npos;
}

std::string aws_host(std::string_view service, std::string_view region) {
  return fmt::format("{}.{}.amazonaws.com{}", service, region, region.starts_with("cn-") ? ".cn" : "");
}

}  // namespace millrace::cloud
