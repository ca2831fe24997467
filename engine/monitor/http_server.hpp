#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

namespace millrace::monitor {

/// A read-only web server on a thread of its own. It answers one GET or HEAD on each connection, and itself refuses
/// other methods, foreign Host headers, and requests that are large or slow.
class HttpServer {
 public:
  struct Response {
    unsigned status = 200;
    std::string_view content_type = "text/plain; charset=utf-8";
    std::string body;
  };
  /// Gets a path without its query, on the server's thread. It must not wait.
  using Handler = std::function<Response(std::string_view path)>;

  /// Listens at HOST:PORT. Without a host that is 127.0.0.1, and without either it is the first free port from 7171 on.
  /// Throws OptionError if it cannot.
  explicit HttpServer(const std::string& address);
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;
  ~HttpServer();

  /// Call once. Connections wait until then.
  void serve(Handler handler);
  const std::string& url() const;
  bool is_loopback() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace millrace::monitor
