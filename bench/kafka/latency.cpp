// latency SERVERS TO_TOPIC FROM_TOPIC RATE WARM_UP_SECONDS SECONDS
//
// Sends messages of 100 bytes at a steady rate, receives them again, and prints the median, the 99th percentile and the
// highest of their delays in milliseconds. A delay counts from when the message was due, however late it was sent.

#include "bare.hpp"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <string>
#include <thread>
#include <vector>

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

int main(int argc, char** argv) {
  if (argc != 7) bare::fail("usage: latency SERVERS TO_TOPIC FROM_TOPIC RATE WARM_UP_SECONDS SECONDS");
  const int64_t rate = std::stoll(argv[4]);
  const int64_t warm_up = rate * std::stoll(argv[5]);
  const int64_t total = warm_up + (rate * std::stoll(argv[6]));
  rd_kafka_t* const producer = bare::client(RD_KAFKA_PRODUCER, argv[1], {{"linger.ms", "0.2"}});
  rd_kafka_t* const consumer = bare::client(
      RD_KAFKA_CONSUMER, argv[1],
      {{"enable.auto.commit", "false"}, {"enable.auto.offset.store", "false"}, {"queued.min.messages", "10000000"}});
  const bare::Topic to(producer, argv[2]);
  const bare::Topic from(consumer, argv[3]);
  rd_kafka_consume_start(from.handle, 0, 0);

  const Clock::time_point start = Clock::now();
  const auto due = [&](int64_t number) { return start + (number * 1000 / rate * 1ms); };
  const std::jthread sender([&] {
    std::array<char, 100> value{};
    for (int64_t number = 0; number < total; ++number) {
      std::this_thread::sleep_until(due(number));
      std::memcpy(value.data(), &number, sizeof number);
      if (rd_kafka_produce(to.handle, 0, RD_KAFKA_MSG_F_COPY | RD_KAFKA_MSG_F_BLOCK, value.data(), value.size(),
                           nullptr, 0, nullptr) != 0)
        bare::check(rd_kafka_last_error());
    }
  });

  std::vector<double> delays;
  delays.reserve(total);
  for (int64_t number = 0; number < total; ++number) {
    rd_kafka_message_t* const message = rd_kafka_consume(from.handle, 0, 60'000);
    if (message == nullptr) bare::fail("nothing has come for a minute");
    bare::check(message->err);
    if (std::memcmp(message->payload, &number, sizeof number) != 0) bare::fail("a message is lost or out of order");
    if (number >= warm_up)
      delays.push_back(std::chrono::duration<double, std::milli>(Clock::now() - due(number)).count());
    rd_kafka_message_destroy(message);
  }
  std::sort(delays.begin(), delays.end());
  fmt::print("{} {} {}\n", delays[delays.size() / 2], delays[delays.size() * 99 / 100], delays.back());
}
