#include <millrace/engine/base/error.hpp>
#include <millrace/engine/base/wording.hpp>
#include <millrace/engine/monitor/http_server.hpp>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/host_name.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_static_buffer.hpp>
#include <boost/beast/core/string.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/read.hpp>
#include <fcntl.h>
#include <fmt/core.h>

#include <charconv>
#include <deque>
#include <thread>
#include <tuple>

namespace millrace::monitor {

namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;
using Response = HttpServer::Response;

constexpr uint16_t kFirstPort = 7171;
constexpr uint16_t kPortsTried = 100;
/// Browsers send the cookies of every other server on the same host too.
constexpr size_t kLargestRequest = size_t{32} << 10;
/// For the whole of a connection.
constexpr std::chrono::seconds kTimeLimit(10);
/// One more closes the oldest, so that idle connections cannot shut a health check out.
constexpr size_t kMostConnections = 64;
constexpr std::chrono::milliseconds kAcceptPause(100);

constexpr std::string_view kHeaders =
    "Content-Security-Policy: default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'\r\n"
    "X-Content-Type-Options: nosniff\r\n"
    "Cross-Origin-Resource-Policy: same-origin\r\n"
    "Referrer-Policy: no-referrer\r\n"
    "Cache-Control: no-store\r\n"
    "Allow: GET, HEAD\r\n"
    "Connection: close\r\n";

struct HostAndPort {
  std::string host;
  std::string port;
};

/// Either may be empty. An IPv6 address loses its brackets.
HostAndPort split_address(std::string_view address) {
  const size_t colon = address.ends_with(']') ? std::string_view::npos : address.rfind(':');
  std::string_view host = address.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  return {std::string(host), colon == std::string_view::npos ? "" : std::string(address.substr(colon + 1))};
}

/// Programs that the job starts must not hold its port.
void close_on_exec(int descriptor) { fcntl(descriptor, F_SETFD, FD_CLOEXEC); }

/// One request and its response.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  using Request = http::request<http::empty_body>;
  using Answer = std::function<Response(const Request&)>;

  Connection(tcp::socket socket, const Answer& answer)
      : socket_(std::move(socket)), limit_(socket_.get_executor(), kTimeLimit), answer_(answer) {
    parser_.header_limit(kLargestRequest);
  }

  void start() {
    limit_.async_wait([weak = weak_from_this()](const error_code& /*error*/) {
      if (const auto self = weak.lock()) self->close();
    });
    http::async_read_header(
        socket_, buffer_, parser_,
        [self = shared_from_this()](const error_code& error, size_t /*size*/) { self->respond(error); });
  }

  void close() {
    error_code ignored;
    std::ignore = socket_.close(ignored);
  }

 private:
  Response response_to(const error_code& error) const {
    if (error == http::error::header_limit || error == http::error::buffer_overflow)
      return {.status = 431, .body = "The request is larger than 32 KiB.\n"};
    if (error) return {.status = 400, .body = "That is no HTTP request.\n"};
    try {
      return answer_(parser_.get());
    } catch (const std::exception& failure) {
      return {.status = 500, .body = printable(failure.what()) + '\n'};
    }
  }

  void respond(const error_code& error) {
    if (!socket_.is_open() || error == http::error::end_of_stream) return;
    const Response response = response_to(error);
    text_ = fmt::format("HTTP/1.1 {} {}\r\n{}Content-Type: {}\r\nContent-Length: {}\r\n\r\n", response.status,
                        std::string(http::obsolete_reason(http::int_to_status(response.status))), kHeaders,
                        response.content_type, response.body.size());
    if (error || parser_.get().method() != http::verb::head) text_ += response.body;
    asio::async_write(socket_, asio::buffer(text_),
                      [self = shared_from_this()](const error_code& /*error*/, size_t /*size*/) {
                        error_code ignored;
                        std::ignore = self->socket_.shutdown(tcp::socket::shutdown_send, ignored);
                        self->discard_input();
                      });
  }

  /// Closing with input unread would reset the connection, and the client might lose the response.
  void discard_input() {
    buffer_.clear();
    socket_.async_read_some(buffer_.prepare(buffer_.max_size()),
                            [self = shared_from_this()](const error_code& error, size_t size) {
                              if (!error && (self->discarded_ += size) < 32 * kLargestRequest) self->discard_input();
                            });
  }

  tcp::socket socket_;
  asio::steady_timer limit_;
  const Answer& answer_;
  boost::beast::flat_static_buffer<kLargestRequest> buffer_;
  http::request_parser<http::empty_body> parser_;
  std::string text_;
  size_t discarded_ = 0;
};

}  // namespace

class HttpServer::Impl {
 public:
  explicit Impl(const std::string& address) {
    const bool is_only_port = address.find_first_not_of("0123456789") == std::string::npos;
    const auto [host, port] = is_only_port ? HostAndPort{"", address} : split_address(address);
    uint16_t number = kFirstPort;
    const auto [end, fault] = std::from_chars(port.data(), port.data() + port.size(), number);
    if (!address.empty() && (fault != std::errc() || end != port.data() + port.size())) {
      throw OptionError(fmt::format("--ui: \"{}\" is not HOST:PORT, with a port up to 65535", printable(address)));
    }
    given_host_ = host.empty() ? "127.0.0.1" : host;
    error_code error = listen(number);
    while (address.empty() && error == asio::error::address_in_use && ++number < kFirstPort + kPortsTried)
      error = listen(number);
    if (error) {
      throw OptionError(
          fmt::format("--ui: cannot listen on port {} of {}: {}", number, printable(given_host_), error.message()));
    }
    const tcp::endpoint bound = acceptor_.local_endpoint();
    is_loopback = bound.address().is_loopback();
    const std::string shown = bound.address().is_unspecified() ? own_name_ : given_host_;
    url = fmt::format("http://{}:{}/", shown.find(':') == std::string::npos ? shown : '[' + shown + ']', bound.port());
  }

  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;
  ~Impl() {
    io_.stop();
    if (thread_.joinable()) thread_.join();
  }

  void serve(Handler handler) {
    answer_ = [this, handler = std::move(handler)](const Connection::Request& request) -> Response {
      if (!is_addressed_here(request)) {
        return {.status = 403,
                .body = "The Host header names another server. To be reached under a name, give it: --ui=NAME:PORT\n"};
      }
      if (request.method() != http::verb::get && request.method() != http::verb::head)
        return {.status = 405, .body = "The dashboard is read-only.\n"};
      const std::string_view target(request.target().data(), request.target().size());
      return handler(target.substr(0, target.find('?')));
    };
    accept();
    thread_ = std::thread([this] { io_.run(); });
  }

  std::string url;
  bool is_loopback = true;

 private:
  error_code listen(uint16_t port) {
    error_code error;
    tcp::endpoint endpoint(asio::ip::make_address(given_host_, error), port);
    if (error) {
      const auto found = tcp::resolver(io_).resolve(given_host_, "", tcp::resolver::flags(), error);
      if (error) return error;
      endpoint.address(found.begin()->endpoint().address());
    }
    acceptor_ = tcp::acceptor(io_);
    if (acceptor_.open(endpoint.protocol(), error)) return error;
    close_on_exec(acceptor_.native_handle());
    acceptor_.set_option(tcp::acceptor::reuse_address(true));
    if (acceptor_.bind(endpoint, error)) return error;
    return acceptor_.listen(tcp::acceptor::max_listen_connections, error);
  }

  /// A page from elsewhere can have its own name resolve to this machine, but cannot change the Host that it then
  /// sends. The port does not count, since tunnels change it.
  bool is_addressed_here(const Connection::Request& request) const {
    const size_t count = request.count(http::field::host);
    // Health checkers may speak HTTP/1.0, which has no such header. Browsers do not.
    if (count != 1) return count == 0 && request.version() == 10;
    const std::string host = split_address(std::string(request[http::field::host])).host;
    using boost::beast::iequals;
    if (iequals(host, "localhost") || iequals(host, given_host_)) return true;
    error_code is_name;
    const asio::ip::address address = asio::ip::make_address(host, is_name);
    if (is_loopback) return !is_name && address.is_loopback();
    return !is_name || iequals(host, own_name_);
  }

  void accept() {
    acceptor_.async_accept([this](const error_code& error, tcp::socket socket) {
      if (error) {
        // Descriptors may have run out.
        pause_.expires_after(kAcceptPause);
        pause_.async_wait([this](const error_code& /*error*/) { accept(); });
        return;
      }
      close_on_exec(socket.native_handle());
      std::erase_if(connections_, [](const auto& connection) { return connection.expired(); });
      if (connections_.size() == kMostConnections) {
        connections_.front().lock()->close();
        connections_.pop_front();
      }
      const auto connection = std::make_shared<Connection>(std::move(socket), answer_);
      connections_.push_back(connection);
      connection->start();
      accept();
    });
  }

  std::string given_host_;
  const std::string own_name_ = asio::ip::host_name();
  Connection::Answer answer_;
  asio::io_context io_{1};
  tcp::acceptor acceptor_{io_};
  asio::steady_timer pause_{io_};
  /// Oldest first.
  std::deque<std::weak_ptr<Connection>> connections_;
  std::thread thread_;
};

HttpServer::HttpServer(const std::string& address) : impl_(std::make_unique<Impl>(address)) {}
HttpServer::~HttpServer() = default;

void HttpServer::serve(Handler handler) { impl_->serve(std::move(handler)); }
const std::string& HttpServer::url() const { return impl_->url; }
bool HttpServer::is_loopback() const { return impl_->is_loopback; }

}  // namespace millrace::monitor
