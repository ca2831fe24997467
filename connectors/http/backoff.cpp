#include <millrace/connectors/http/backoff.hpp>

#include <algorithm>
#include <condition_variable>
#include <ctime>
#include <mutex>
#include <random>

namespace millrace::http {
namespace {

std::chrono::seconds asked_pause(const Response& response) {
  constexpr int64_t kLongest = 300;
  const std::string_view asked = response.header("retry-after");
  if (const auto seconds = parse_number(asked)) return std::chrono::seconds(std::min<uint64_t>(*seconds, kLongest));
  const std::optional<int64_t> time = parse_date(asked);
  return std::chrono::seconds(time ? std::clamp<int64_t>(*time - std::time(nullptr), 0, kLongest) : 0);
}

}  // namespace

bool Backoff::wait(const Response& failed, const std::stop_token& stop) {
  if (++failures_ >= policy_.attempts) return false;
  const int64_t full = std::min(policy_.first.count() << std::min(failures_ - 1, 20), policy_.longest.count());
  std::random_device random;
  const std::chrono::milliseconds pause(std::uniform_int_distribution<int64_t>(full / 2, full)(random));

  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, std::max<std::chrono::milliseconds>(pause, asked_pause(failed)),
                                         [] { return false; });
  return !stop.stop_requested();
}

Response send_with_retries(const Client& client, const Request& request, BackoffPolicy policy) {
  for (Backoff backoff(policy);;) {
    Response response = client.send(request);
    if (!response.is_transient() || !backoff.wait(response, request.stop)) return response;
  }
}

}  // namespace millrace::http
