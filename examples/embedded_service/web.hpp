#pragma once

// A small HTTP server, which stands for the one that your service has already. It knows nothing of Millrace.

#include <boost/asio/awaitable.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/core/tcp_stream.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>

#include <functional>
#include <string>

namespace web {

namespace asio = boost::asio;
namespace http = boost::beast::http;

using Request = http::request<http::string_body>;
struct Reply {
  unsigned status = 200;
  std::string text;
};
using Handler = std::function<asio::awaitable<Reply>(const Request&)>;

/// One request, of up to 1 MB.
inline asio::awaitable<void> answer(boost::beast::tcp_stream client, Handler handle) {
  constexpr std::chrono::seconds kPatience(10);
  boost::beast::flat_buffer buffer;
  Request request;
  client.expires_after(kPatience);
  co_await http::async_read(client, buffer, request, asio::use_awaitable);

  const Reply reply = co_await handle(request);
  http::response<http::string_body> response(http::int_to_status(reply.status), request.version(), reply.text);
  response.set(http::field::content_type, "text/plain; charset=utf-8");
  response.keep_alive(false);
  response.prepare_payload();
  client.expires_after(kPatience);
  co_await http::async_write(client, response, asio::use_awaitable);
}

/// Until the acceptor is closed. Requests that are under way then are still answered.
inline asio::awaitable<void> serve(asio::ip::tcp::acceptor& acceptor, Handler handle) {
  while (acceptor.is_open()) {
    boost::system::error_code error;
    auto socket = co_await acceptor.async_accept(asio::redirect_error(asio::use_awaitable, error));
    if (error) continue;
    asio::co_spawn(acceptor.get_executor(), answer(boost::beast::tcp_stream(std::move(socket)), handle),
                   asio::detached);
  }
}

}  // namespace web
