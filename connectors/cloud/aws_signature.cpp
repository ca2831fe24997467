#include <millrace/connectors/cloud/aws_signature.hpp>
#include <millrace/connectors/cloud/crypto.hpp>
#include <millrace/windowing/time.hpp>

#include <algorithm>

namespace millrace::cloud {
namespace {

/// As 20150830T123600Z.
std::string time_now() {
  std::string time = millrace::to_string(Timestamp(std::chrono::system_clock::now()));
  std::erase_if(time, [](char c) { return c == ':' || c == '-'; });
  return time.substr(0, time.find('.')) + 'Z';
}

}  // namespace

std::string to_string(const Query& query) {
  std::string text;
  for (const auto& [name, value] : query)
    text += fmt::format("{}{}={}", text.empty() ? "" : "&", http::escape(name), http::escape(value));
  return text;
}

void sign(http::Request& request, const AwsKeys& keys, std::string_view region, std::string_view service,
          std::string_view payload) {
  const std::string_view address = std::string_view(request.url).substr(request.url.find("://") + 3);
  const size_t path = address.find('/');
  const size_t query = std::min(address.size(), address.find('?'));
  const std::string time = time_now();
  request.headers.push_back({"host", std::string(address.substr(0, path))});
  request.headers.push_back({"x-amz-date", time});
  if (!keys.session_token.empty()) request.headers.push_back({"x-amz-security-token", keys.session_token.reveal()});

  std::map<std::string, std::string_view> sorted;
  for (const auto& [name, value] : request.headers) sorted.emplace(http::lower_case(name), value);
  std::string lines;
  std::string names;
  for (const auto& [name, value] : sorted) {
    lines += fmt::format("{}:{}\n", name, value);
    names += names.empty() ? name : ";" + name;
  }
  const std::string canonical =
      fmt::format("{}\n{}\n{}\n{}\n{}\n{}", request.method, address.substr(path, query - path),
                  address.substr(std::min(address.size(), query + 1)), lines, names, payload);

  const std::string_view date = std::string_view(time).substr(0, time.find('T'));
  const std::string scope = fmt::format("{}/{}/{}/aws4_request", date, region, service);
  const std::string summary = fmt::format("AWS4-HMAC-SHA256\n{}\n{}\n{}", time, scope, to_hex(sha256(canonical)));
  std::string signature = "AWS4" + keys.secret.reveal();
  for (const auto part : std::initializer_list<std::string_view>{date, region, service, "aws4_request", summary})
    signature = hmac_sha256(signature, part);
  request.headers.push_back(
      {"Authorization", fmt::format("AWS4-HMAC-SHA256 Credential={}/{}, SignedHeaders={}, Signature={}", keys.id, scope,
                                    names, to_hex(signature))});
}

}  // namespace millrace::cloud
