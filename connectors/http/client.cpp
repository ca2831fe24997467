#include <millrace/connectors/http/client.hpp>
#include <millrace/engine/base/error.hpp>
#include <millrace/engine/base/shared_library.hpp>
#include <millrace/engine/base/wording.hpp>

#include <curl/curl.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <mutex>
#include <utility>

namespace millrace::http {
namespace {

const SharedLibrary kLibcurl("libcurl.so.4", "HTTP");

#define MILLRACE_CURL(name) const decltype(&curl_##name) name = kLibcurl.find<decltype(&curl_##name)>("curl_" #name)
struct Curl {
  Curl() { global_init(CURL_GLOBAL_DEFAULT); }

  MILLRACE_CURL(global_init);
  MILLRACE_CURL(easy_init);
  MILLRACE_CURL(easy_reset);
  MILLRACE_CURL(easy_cleanup);
  MILLRACE_CURL(easy_setopt);
  MILLRACE_CURL(easy_getinfo);
  MILLRACE_CURL(easy_strerror);
  MILLRACE_CURL(multi_init);
  MILLRACE_CURL(multi_cleanup);
  MILLRACE_CURL(multi_add_handle);
  MILLRACE_CURL(multi_remove_handle);
  MILLRACE_CURL(multi_perform);
  MILLRACE_CURL(multi_poll);
  MILLRACE_CURL(multi_wakeup);
  MILLRACE_CURL(multi_info_read);
  MILLRACE_CURL(slist_append);
  MILLRACE_CURL(slist_free_all);
};
#undef MILLRACE_CURL

const Curl& curl() {
  static const Curl loaded;
  return loaded;
}

using HeaderList = std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)>;

HeaderList list_of(const Headers& headers) {
  // Without this, a large body waits for the server's leave.
  HeaderList list(curl().slist_append(nullptr, "Expect:"), curl().slist_free_all);
  bool has_type = false;
  for (const auto& [name, value] : headers) {
    const std::string line = value.empty() ? name + ";" : fmt::format("{}: {}", name, value);
    if (line.find_first_of(std::string_view("\r\n\0", 3)) != std::string::npos) {
      throw Error("the HTTP header " + printable(name) + " holds a line break or a NUL");
    }
    has_type |= lower_case(name) == "content-type";
    curl().slist_append(list.get(), line.c_str());
  }
  // Nor is a body a form unless the caller says so.
  if (!has_type) curl().slist_append(list.get(), "Content-Type:");
  return list;
}

/// Takes an answer in, as libcurl's callbacks.
struct Receiver {
  static size_t take_header(char* bytes, size_t /*one*/, size_t size, void* self) {
    Response& response = static_cast<Receiver*>(self)->response;
    const std::string_view line(bytes, size);
    if (line.starts_with("HTTP/")) {
      response.headers.clear();
      response.status = static_cast<int>(parse_number(line.substr(line.find(' ') + 1, 3)).value_or(0));
    } else if (const size_t colon = line.find(':'); colon != std::string_view::npos) {
      response.headers.push_back({lower_case(line.substr(0, colon)), std::string(trimmed(line.substr(colon + 1)))});
    }
    return response.headers.size() > kMostHeaders ? 0 : size;
  }

  static size_t take_body(char* bytes, size_t /*one*/, size_t size, void* self) {
    auto& [request, response] = *static_cast<Receiver*>(self);
    if (request.into.empty() || !response.ok()) {
      if (response.body.size() + size > request.max_body) return 0;
      response.body.append(bytes, size);
    } else {
      if (response.received + size > request.into.size()) return 0;
      std::copy_n(bytes, size, request.into.data() + response.received);
      response.received += size;
    }
    return size;
  }

  static constexpr size_t kMostHeaders = 1000;

  const Request& request;
  Response response;
};

Fault fault_of(CURLcode code, bool has_sent) {
  switch (code) {
    case CURLE_OPERATION_TIMEDOUT:
      return has_sent ? Fault::interrupted : Fault::unreachable;
    case CURLE_COULDNT_RESOLVE_PROXY:
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_CONNECT:
    case CURLE_SSL_CONNECT_ERROR:
      return Fault::unreachable;
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_URL_MALFORMAT:
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CERTPROBLEM:
    case CURLE_SSL_CACERT_BADFILE:
      return Fault::unusable;
    case CURLE_WRITE_ERROR:
      return Fault::too_large;
    case CURLE_ABORTED_BY_CALLBACK:
      return Fault::cancelled;
    default:
      return Fault::interrupted;
  }
}

/// One request at a time, and the connections that earlier ones left open.
class Channel {
 public:
  Channel() {
    if (!multi_ || !easy_) throw std::bad_alloc();
  }

  Response send(const Request& request, const ClientOptions& options) {
    const HeaderList headers = list_of(request.headers);
    Receiver receiver{request, {}};
    error_.front() = '\0';
    curl().easy_reset(easy_.get());
    configure(options);
    describe(request);
    set(CURLOPT_HTTPHEADER, headers.get());
    set(CURLOPT_HEADERFUNCTION, &Receiver::take_header);
    set(CURLOPT_HEADERDATA, &receiver);
    set(CURLOPT_WRITEFUNCTION, &Receiver::take_body);
    set(CURLOPT_WRITEDATA, &receiver);

    const CURLcode code = perform(request.stop);
    Response& response = receiver.response;
    if (code != CURLE_OK) {
      response.status = 0;
      response.fault = fault_of(code, has_sent());
      response.failure = error_.front() != '\0' ? error_.data() : curl().easy_strerror(code);
      if (response.fault == Fault::too_large) response.failure = "the answer is too large";
      if (response.fault == Fault::cancelled) response.failure = "cancelled";
    }
    return std::move(response);
  }

 private:
  template <class Value>
  void set(CURLoption option, Value value) {
    curl().easy_setopt(easy_.get(), option, value);
  }
  void set_text(CURLoption option, const std::string& text) {
    if (!text.empty()) set(option, text.c_str());
  }

  bool has_sent() const {
    long size = 0;
    return curl().easy_getinfo(easy_.get(), CURLINFO_REQUEST_SIZE, &size) != CURLE_OK || size > 0;
  }

  void configure(const ClientOptions& options) {
    constexpr long kBufferSize = 256 << 10;
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_ERRORBUFFER, error_.data());
    set(CURLOPT_USERAGENT, "millrace");
    set(CURLOPT_BUFFERSIZE, kBufferSize);
    set(CURLOPT_UPLOAD_BUFFERSIZE, kBufferSize);
    set(CURLOPT_TCP_KEEPALIVE, 1L);
    set(CURLOPT_PATH_AS_IS, 1L);
    // A channel has one request at a time, so HTTP/2 would only add work.
    set(CURLOPT_HTTP_VERSION, static_cast<long>(CURL_HTTP_VERSION_1_1));
    set(CURLOPT_CONNECTTIMEOUT_MS, static_cast<long>(options.connect_timeout.count()));
    set(CURLOPT_TIMEOUT_MS, static_cast<long>(options.timeout.count()));
    set(CURLOPT_LOW_SPEED_LIMIT, 1L);
    set(CURLOPT_LOW_SPEED_TIME, static_cast<long>(options.stall_timeout.count()));
    set_text(CURLOPT_USERNAME, options.user);
    set_text(CURLOPT_PASSWORD, options.password.reveal());
    set_text(CURLOPT_CAINFO, options.ca_file);
    if (!options.ca_file.empty()) set(CURLOPT_CAPATH, nullptr);
    set_text(CURLOPT_SSLCERT, options.certificate_file);
    set_text(CURLOPT_SSLKEY, options.key_file);
    if (options.accepts_compression) set(CURLOPT_ACCEPT_ENCODING, "");
    if (!options.uses_proxy) set(CURLOPT_PROXY, "");
  }

  void describe(const Request& request) {
    set_text(CURLOPT_URL, request.url);
    set(CURLOPT_FRESH_CONNECT, long{request.is_sent_once});
    set(CURLOPT_FORBID_REUSE, long{request.is_sent_once});
    if (request.method == "HEAD") return set(CURLOPT_NOBODY, 1L);
    set_text(CURLOPT_CUSTOMREQUEST, request.method);
    if (request.body.empty() && (request.method == "GET" || request.method == "DELETE")) return;
    set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
    set(CURLOPT_POSTFIELDS, request.body.empty() ? "" : request.body.data());
  }

  CURLcode perform(const std::stop_token& stop) {
    constexpr int kLongestWaitMs = 1000;
    const std::stop_callback wake(stop, [this] { curl().multi_wakeup(multi_.get()); });
    curl().multi_add_handle(multi_.get(), easy_.get());
    int count = 1;
    while (!stop.stop_requested() && curl().multi_perform(multi_.get(), &count) == CURLM_OK && count > 0) {
      curl().multi_poll(multi_.get(), nullptr, 0, kLongestWaitMs, nullptr);
    }
    const CURLMsg* const end = curl().multi_info_read(multi_.get(), &count);
    const CURLcode unfinished = stop.stop_requested() ? CURLE_ABORTED_BY_CALLBACK : CURLE_FAILED_INIT;
    const CURLcode code = end != nullptr ? end->data.result : unfinished;
    curl().multi_remove_handle(multi_.get(), easy_.get());
    return code;
  }

  std::array<char, CURL_ERROR_SIZE> error_{};
  std::unique_ptr<CURLM, decltype(&curl_multi_cleanup)> multi_{curl().multi_init(), curl().multi_cleanup};
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> easy_{curl().easy_init(), curl().easy_cleanup};
};

}  // namespace

bool Response::is_transient() const {
  return fault == Fault::unreachable || fault == Fault::interrupted || status == 408 || status == 429 ||
         status == 500 || (status >= 502 && status <= 504);
}

std::string_view Response::header(std::string_view name) const {
  for (const Header& each : headers) {
    if (each.name == name) return each.value;
  }
  return {};
}

struct Client::Pool {
  std::unique_ptr<Channel> take() {
    const std::scoped_lock lock(mutex);
    if (idle.empty()) return std::make_unique<Channel>();
    std::unique_ptr<Channel> channel = std::move(idle.back());
    idle.pop_back();
    return channel;
  }

  std::mutex mutex;
  std::vector<std::unique_ptr<Channel>> idle;
};

Client::Client(ClientOptions options) : options_(std::move(options)), pool_(std::make_unique<Pool>()) {}

Client::~Client() = default;

Response Client::send(const Request& request) const {
  if (origin_of(request.url).empty()) {
    return {.fault = Fault::unusable, .failure = "an address starts with http:// or https://"};
  }
  std::unique_ptr<Channel> channel = pool_->take();
  Response response = channel->send(request, options_);
  const std::scoped_lock lock(pool_->mutex);
  pool_->idle.push_back(std::move(channel));
  return response;
}

}  // namespace millrace::http
