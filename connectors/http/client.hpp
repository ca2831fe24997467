#pragma once

#include <millrace/connectors/http/url.hpp>
#include <millrace/engine/options/secret.hpp>

#include <chrono>
#include <cstdint>
#include <memory>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

namespace millrace::http {

struct Header {
  std::string name;
  std::string value;
};
using Headers = std::vector<Header>;

struct Request {
  std::string method = "GET";
  /// http or https, and already escaped.
  std::string url;
  Headers headers;
  /// Borrowed.
  std::string_view body;
  /// If it is not empty, the body of a 2xx answer goes here, and must fit.
  std::span<char> into;
  /// The limit of a body that goes into the Response, after decompression.
  size_t max_body = size_t{64} << 20;
  std::stop_token stop;
  /// A request is sent again if a kept connection closes before any answer, though the server may have acted on it.
  /// With this it has a connection of its own, and is not.
  bool is_sent_once = false;
};

/// Why there is no whole answer.
enum class Fault : uint8_t {
  none,
  /// No connection was made, so the server has not seen the request.
  unreachable,
  /// The connection broke or timed out. The server may have acted on the request.
  interrupted,
  /// Trying again will not help: a certificate that is not trusted, a malformed URL, a missing file.
  unusable,
  too_large,
  cancelled,
};

struct Response {
  /// 0 if there is a fault.
  int status = 0;
  Fault fault = Fault::none;
  /// The fault in words.
  std::string failure;
  /// In order, with their names in lower case.
  Headers headers;
  std::string body;
  /// How much of Request::into was filled, also before a fault.
  size_t received = 0;

  bool ok() const { return status >= 200 && status < 300; }
  /// Whether the same request may well succeed later: a lost connection, 408, 429, 500, 502, 503 or 504.
  bool is_transient() const;
  /// The first value of a header, whose name is given in lower case. Empty if there is none.
  std::string_view header(std::string_view name) const;
};

struct ClientOptions {
  std::chrono::milliseconds connect_timeout = std::chrono::seconds(10);
  /// For a whole request; 0 is none.
  std::chrono::milliseconds timeout{0};
  /// How long a request may go on with no byte moving; 0 is for ever.
  std::chrono::seconds stall_timeout{60};
  /// For basic authentication, unless a request has its own Authorization header.
  std::string user;
  Secret password;
  /// PEM files: the authorities to trust in place of the system's, and this client's own certificate and key.
  std::string ca_file;
  std::string certificate_file;
  std::string key_file;
  /// Asks for compressed bodies, and unpacks them.
  bool accepts_compression = false;
  /// Whether http_proxy, https_proxy and no_proxy apply.
  bool uses_proxy = true;
};

/// Sends requests, from any number of threads at once, and keeps their connections for later ones. It always verifies
/// TLS. It follows no redirection, so no header reaches a host that the caller did not name: see origin_of(). libcurl
/// is loaded by the first request.
class Client {
 public:
  explicit Client(ClientOptions options = {});
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client();

  /// Waits for the whole answer. Throws Error only if libcurl is missing or a header holds a line break or a NUL.
  Response send(const Request& request) const;

 private:
  struct Pool;

  ClientOptions options_;
  std::unique_ptr<Pool> pool_;
};

}  // namespace millrace::http
