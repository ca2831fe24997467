// loop SERVERS TOPIC QUEUE
//
// Reads a topic with librdkafka alone, and writes the number of its messages and of their bytes to the file "totals".
//
// Before version 2.2 a full queue stops fetching for up to a second. A "long" queue is never full. A "short" one stays
// in the processor's cache, and the loop wakes the fetching thread as it drains.

#include "bare.hpp"

#include <fmt/os.h>

#include <string_view>

namespace {

struct Totals {
  int64_t messages = 0;
  int64_t bytes = 0;
  int32_t ended = 0;
};

void add(rd_kafka_message_t* message, void* to) {
  Totals& totals = *static_cast<Totals*>(to);
  if (message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
    ++totals.ended;
    return;
  }
  bare::check(message->err);
  ++totals.messages;
  totals.bytes += static_cast<int64_t>(message->len);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) bare::fail("usage: loop SERVERS TOPIC long|short");
  const bool is_short = argv[3] == std::string_view("short");
  rd_kafka_t* const consumer = bare::client(RD_KAFKA_CONSUMER, argv[1],
                                            {{"enable.partition.eof", "true"},
                                             {"enable.auto.commit", "false"},
                                             {"enable.auto.offset.store", "false"},
                                             {"fetch.wait.max.ms", "10"},
                                             {"queued.min.messages", is_short ? "20000" : "10000000"},
                                             {"queued.max.messages.kbytes", is_short ? "2048" : "2097151"}});
  const bare::Topic topic(consumer, argv[2]);
  rd_kafka_queue_t* const queue = rd_kafka_queue_new(consumer);
  for (int32_t partition = 0; partition < topic.partitions; ++partition)
    rd_kafka_consume_start_queue(topic.handle, partition, 0, queue);

  Totals totals;
  for (int64_t woken_at = 0; totals.ended < topic.partitions;) {
    const int served = rd_kafka_consume_callback_queue(queue, 10, add, &totals);
    if (!is_short || (served > 0 && totals.messages < woken_at + 5000)) continue;
    bare::check(rd_kafka_sasl_set_credentials(consumer, "", ""));
    woken_at = totals.messages;
  }
  fmt::output_file("totals").print("{} {}\n", totals.messages, totals.bytes);
}
