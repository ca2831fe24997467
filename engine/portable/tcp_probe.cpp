#include <millrace/engine/portable/tcp_probe.hpp>

#include <boost/asio/ip/tcp.hpp>

namespace millrace::portable {

bool accepts_connections(const std::string& endpoint) {
  const size_t colon = endpoint.rfind(':');
  if (colon == std::string::npos) return false;
  std::string host = endpoint.substr(0, colon);
  std::erase_if(host, [](char c) { return c == '[' || c == ']'; });
  boost::asio::ip::tcp::iostream stream;
  stream.expires_after(std::chrono::seconds(2));
  stream.connect(host, endpoint.substr(colon + 1));
  return stream.good();
}

}  // namespace millrace::portable
