// fill SERVERS TOPIC FIRST_MINUTE MINUTES EVENTS_PER_MINUTE
//
// Writes JSON events in one transaction, so that readers get them all at once, and prints the aggregate that they must
// give. One more event in each partition, whose page starts with "end", closes the last minute.

#include "bare.hpp"

#include <fmt/format.h>

#include <random>
#include <string>
#include <vector>

namespace {

constexpr int64_t kMinute = 60'000;
constexpr size_t kPages = 10'000;

struct Totals {
  int64_t views = 0;
  int64_t bytes = 0;
};

}  // namespace

int main(int argc, char** argv) {
  if (argc != 6) bare::fail("usage: fill SERVERS TOPIC FIRST_MINUTE MINUTES EVENTS_PER_MINUTE");
  const int64_t first = std::stoll(argv[3]);
  const int64_t end = first + std::stoll(argv[4]);
  const int64_t per_minute = std::stoll(argv[5]);
  rd_kafka_t* const producer = bare::client(RD_KAFKA_PRODUCER, argv[1],
                                            {{"transactional.id", "fill"},
                                             {"transaction.timeout.ms", "900000"},
                                             {"partitioner", "murmur2_random"},
                                             {"compression.type", "lz4"},
                                             {"batch.size", "131072"},
                                             {"linger.ms", "50"}});
  const bare::Topic topic(producer, argv[2]);
  bare::check(rd_kafka_init_transactions(producer, 60'000));
  bare::check(rd_kafka_begin_transaction(producer));

  std::mt19937_64 random(first);
  fmt::memory_buffer value;
  const auto send = [&](const std::string& page, int32_t partition, int64_t millis) {
    const auto bytes = static_cast<int64_t>(random() % 50'000);
    value.clear();
    fmt::format_to(fmt::appender(value),
                   R"({{"time":{},"user":"user-{}","method":"GET","page":"{}","status":200,"bytes":{}}})", millis,
                   random() % 1'000'000, page, bytes);
    for (;; rd_kafka_poll(producer, 1)) {
      const rd_kafka_resp_err_t code = rd_kafka_producev(
          producer, RD_KAFKA_VTYPE_RKT, topic.handle, RD_KAFKA_VTYPE_PARTITION, partition, RD_KAFKA_VTYPE_MSGFLAGS,
          RD_KAFKA_MSG_F_COPY, RD_KAFKA_VTYPE_KEY, page.data(), page.size(), RD_KAFKA_VTYPE_VALUE, value.data(),
          value.size(), RD_KAFKA_VTYPE_TIMESTAMP, millis, RD_KAFKA_VTYPE_END);
      if (code == RD_KAFKA_RESP_ERR__QUEUE_FULL) continue;
      bare::check(code);
      return bytes;
    }
  };

  std::vector<std::string> pages(kPages);
  for (size_t page = 0; page < kPages; ++page) pages[page] = fmt::format("/items/{}", page);
  for (int64_t minute = first; minute < end; ++minute) {
    std::vector<Totals> totals(kPages);
    for (int64_t event = 0; event < per_minute; ++event) {
      const size_t page = random() % kPages;
      totals[page].bytes +=
          send(pages[page], RD_KAFKA_PARTITION_UA, (minute * kMinute) + (event * kMinute / per_minute));
      ++totals[page].views;
    }
    for (size_t page = 0; page < kPages; ++page) {
      if (totals[page].views == 0) continue;
      fmt::print("{{\"page\":\"{}\",\"minute\":{},\"views\":{},\"bytes\":{}}}\n", pages[page], minute,
                 totals[page].views, totals[page].bytes);
    }
  }
  for (int32_t partition = 0; partition < topic.partitions; ++partition)
    send(fmt::format("end-{}", partition), partition, (end * kMinute) + 1);
  bare::check(rd_kafka_commit_transaction(producer, -1));
}
