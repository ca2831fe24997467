#include <millrace/connectors/kafka/avro/http.hpp>

#include <curl/curl.h>
#include <dlfcn.h>

#include <array>
#include <memory>

namespace millrace::avro {
namespace {

constexpr size_t kLargestAnswer = size_t{8} << 20;
constexpr long kConnectSeconds = 5;
constexpr long kRequestSeconds = 10;

/// It stays loaded until the process ends.
class Curl {
  template <class Function>
  Function find(const char* name) const {
    void* const address = library_ == nullptr ? nullptr : dlsym(library_, name);
    if (address == nullptr) throw KafkaError("a schema registry needs libcurl.so.4, which cannot be loaded");
    return reinterpret_cast<Function>(address);
  }

  void* const library_ = dlopen("libcurl.so.4", RTLD_NOW | RTLD_LOCAL);

 public:
  Curl() { find<decltype(&curl_global_init)>("curl_global_init")(CURL_GLOBAL_DEFAULT); }

  const decltype(&curl_easy_init) open = find<decltype(open)>("curl_easy_init");
  const decltype(&curl_easy_cleanup) close = find<decltype(close)>("curl_easy_cleanup");
  const decltype(&curl_easy_setopt) set = find<decltype(set)>("curl_easy_setopt");
  const decltype(&curl_easy_perform) perform = find<decltype(perform)>("curl_easy_perform");
  const decltype(&curl_easy_getinfo) get = find<decltype(get)>("curl_easy_getinfo");
  const decltype(&curl_easy_strerror) explain = find<decltype(explain)>("curl_easy_strerror");
  const decltype(&curl_easy_escape) escape = find<decltype(escape)>("curl_easy_escape");
  const decltype(&curl_free) free = find<decltype(free)>("curl_free");
  const decltype(&curl_slist_append) append = find<decltype(append)>("curl_slist_append");
  const decltype(&curl_slist_free_all) free_list = find<decltype(free_list)>("curl_slist_free_all");
};

const Curl& libcurl() {
  static const Curl loaded;
  return loaded;
}

size_t receive(char* bytes, size_t /*one*/, size_t size, void* into) {
  auto& body = *static_cast<std::string*>(into);
  if (body.size() + size > kLargestAnswer) return 0;
  body.append(bytes, size);
  return size;
}

}  // namespace

Answer send_request(const SchemaRegistry& registry, const std::string& path, const std::optional<std::string>& body) {
  const Curl& curl = libcurl();
  const std::unique_ptr<curl_slist, decltype(curl.free_list)> headers(
      curl.append(nullptr, "Content-Type: application/vnd.schemaregistry.v1+json"), curl.free_list);
  std::array<char, CURL_ERROR_SIZE> error{};
  Answer answer;
  const std::unique_ptr<CURL, decltype(curl.close)> request(curl.open(), curl.close);
  const auto set = [&](CURLoption option, auto value) { curl.set(request.get(), option, value); };
  const auto set_text = [&](CURLoption option, const std::string& text) {
    if (!text.empty()) set(option, text.c_str());
  };
  set_text(CURLOPT_URL, registry.url.substr(0, registry.url.find_last_not_of('/') + 1) + path);
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
  set(CURLOPT_TIMEOUT, kRequestSeconds);
  set(CURLOPT_ERRORBUFFER, error.data());
  set(CURLOPT_WRITEFUNCTION, &receive);
  set(CURLOPT_WRITEDATA, &answer.body);
  set(CURLOPT_HTTPHEADER, headers.get());
  set_text(CURLOPT_USERNAME, registry.user);
  set_text(CURLOPT_PASSWORD, registry.password.reveal());
  set_text(CURLOPT_XOAUTH2_BEARER, registry.bearer_token.reveal());
  if (!registry.bearer_token.empty()) set(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
  set_text(CURLOPT_CAINFO, registry.ca_file);
  if (!registry.ca_file.empty()) set(CURLOPT_CAPATH, nullptr);
  set_text(CURLOPT_SSLCERT, registry.certificate_file);
  set_text(CURLOPT_SSLKEY, registry.key_file);
  if (body) set_text(CURLOPT_POSTFIELDS, *body);

  const CURLcode result = curl.perform(request.get());
  if (result == CURLE_WRITE_ERROR) throw KafkaError("the schema registry's answer is larger than 8 MiB");
  if (result != CURLE_OK) return {.body = error[0] != '\0' ? error.data() : curl.explain(result)};
  curl.get(request.get(), CURLINFO_RESPONSE_CODE, &answer.status);
  return answer;
}

std::string escape(const std::string& text) {
  const Curl& curl = libcurl();
  const std::unique_ptr<char, decltype(curl.free)> escaped(
      curl.escape(nullptr, text.data(), static_cast<int>(text.size())), curl.free);
  if (!escaped) throw std::bad_alloc();
  return escaped.get();
}

}  // namespace millrace::avro
