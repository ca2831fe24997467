#include <millrace/engine/base/error.hpp>
#include <millrace/engine/portable/flink_rest.hpp>

#include <boost/asio/ip/tcp.hpp>
#include <nlohmann/json.hpp>

namespace millrace::portable {
namespace {

/// Returns the body of a successful answer.
std::string ask(std::string master, const std::string& request) {
  if (master.starts_with("http://")) master.erase(0, 7);
  if (master.ends_with('/')) master.pop_back();
  const size_t colon = master.rfind(':');
  boost::asio::ip::tcp::iostream stream;
  stream.expires_after(std::chrono::seconds(20));
  stream.connect(master.substr(0, colon), colon == std::string::npos ? "8081" : master.substr(colon + 1));
  stream << request << " HTTP/1.0\r\nHost: " << master << "\r\nContent-Length: 0\r\n\r\n" << std::flush;
  const std::string answer(std::istreambuf_iterator<char>(stream), {});
  const size_t body = answer.find("\r\n\r\n");
  if (body == std::string::npos) throw Error(master + " does not answer: " + stream.error().message());
  if (answer[answer.find(' ') + 1] != '2') throw Error(master + " answers " + answer.substr(0, answer.find('\r')));
  return answer.substr(body + 4);
}

}  // namespace

bool cancel_flink_job(const std::string& master, const std::string& job_name) {
  const nlohmann::json overview = nlohmann::json::parse(ask(master, "GET /jobs/overview"));
  for (const nlohmann::json& job : overview.at("jobs")) {
    if (job.at("name") != job_name) continue;
    if (job.at("end-time") < 0) ask(master, "PATCH /jobs/" + job.at("jid").get<std::string>() + "?mode=cancel");
    return true;
  }
  return false;
}

}  // namespace millrace::portable
