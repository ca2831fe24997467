// Against librdkafka's mock cluster, which shows every message whatever became of its transaction, and keeps no marker
// that a transaction commits. tests/services has what needs a real broker.

#include <millrace/connectors/formats/rejects_io.hpp>
#include <millrace/connectors/kafka/client.hpp>
#include <millrace/connectors/kafka/write.hpp>
#include <millrace/engine/testing/test_stream.hpp>
#include <millrace/engine/transforms/generate_sequence.hpp>

#include "support/as_workers.hpp"
#include "support/collect.hpp"
#include "support/files.hpp"
#include "support/stored.hpp"

#include <doctest/doctest.h>
#include <librdkafka/rdkafka.h>
#include <librdkafka/rdkafka_mock.h>

using namespace std::chrono_literals;
using doctest::Contains;

namespace {

using Lines = std::vector<std::string>;
using Record = mr::KafkaRecord<std::string, std::string>;

constexpr int16_t kProduce = 0;
constexpr int16_t kFindCoordinator = 10;
constexpr int16_t kInitProducerId = 22;
constexpr int16_t kEndTransaction = 26;

/// Where the jobs of the stored checkpoints keep their markers.
constexpr const char* kFirstGroup = "millrace:3f252f43c20491e9:KafkaIO.Write";
constexpr const char* kSecondGroup = "millrace:09d721317c0e3743:KafkaIO.Write";

struct Sale {
  std::string shop;
  int64_t cents = 0;
};
BOOST_DESCRIBE_STRUCT(Sale, (), (shop, cents))

std::string shown(const void* bytes, size_t size) {
  return bytes == nullptr ? "null" : "'" + std::string(static_cast<const char*>(bytes), size) + "'";
}

std::string headers_of(const rd_kafka_message_t& message) {
  std::string line;
  rd_kafka_headers_t* headers = nullptr;
  const char* name = nullptr;
  const void* value = nullptr;
  size_t size = 0;
  rd_kafka_message_headers(&message, &headers);
  for (size_t i = 0; headers != nullptr && rd_kafka_header_get_all(headers, i, &name, &value, &size) == 0; ++i)
    line += fmt::format(" {}={}", name, shown(value, size));
  return line;
}

/// A cluster with the topic "out", of one partition, and a job directory.
class Mock {
 public:
  Mock() {
    rd_kafka_conf_t* settings = rd_kafka_conf_new();
    rd_kafka_conf_set(settings, "log_level", "0", nullptr, 0);
    rd_kafka_conf_set(settings, "fetch.wait.max.ms", "10", nullptr, 0);
    rd_kafka_conf_set(settings, "enable.partition.eof", "true", nullptr, 0);
    rd_kafka_conf_set(settings, "test.mock.num.brokers", "1", nullptr, 0);
    client_.reset(rd_kafka_new(RD_KAFKA_CONSUMER, settings, nullptr, 0));
    mock = rd_kafka_handle_mock_cluster(client_.get());
    rd_kafka_mock_topic_create(mock, "out", 1, 1);
    cluster = mr::KafkaConnection(rd_kafka_mock_cluster_bootstraps(mock)).with_timeout(20s);
  }

  /// Calls `visit` for each message in the topic.
  void read(const std::function<void(const rd_kafka_message_t&)>& visit) const {
    const mr::kafka::Owned<rd_kafka_topic_t> topic(rd_kafka_topic_new(client_.get(), "out", nullptr));
    const rd_kafka_metadata_t* metadata = nullptr;
    REQUIRE(rd_kafka_metadata(client_.get(), 0, topic.get(), &metadata, 60'000) == 0);
    rd_kafka_metadata_destroy(metadata);
    rd_kafka_consume_start(topic.get(), 0, 0);
    for (bool is_over = false; !is_over;) {
      rd_kafka_message_t* message = rd_kafka_consume(topic.get(), 0, 60'000);
      REQUIRE(message != nullptr);
      is_over = message->err != RD_KAFKA_RESP_ERR_NO_ERROR;
      if (!is_over) visit(*message);
      rd_kafka_message_destroy(message);
    }
    rd_kafka_consume_stop(topic.get(), 0);
  }

  Lines messages() const {
    Lines found;
    read([&](const rd_kafka_message_t& message) {
      found.push_back(shown(message.key, message.key_len) + " " + shown(message.payload, message.len));
    });
    return found;
  }

  void fail(int16_t request, const std::vector<rd_kafka_resp_err_t>& errors) const {
    rd_kafka_mock_push_request_errors_array(mock, request, errors.size(), errors.data());
  }

  void set_marker(const std::string& group, const std::string& marker) const {
    mr::Logger silent(mr::LogLevel::off);
    const mr::kafka::Client member(cluster.with_property("group.id", group), {}, {silent, ""});
    const mr::kafka::Owned<rd_kafka_topic_partition_list_t> list(rd_kafka_topic_partition_list_new(1));
    rd_kafka_topic_partition_t& offset = *rd_kafka_topic_partition_list_add(list.get(), "out", 0);
    offset.offset = 0;
    offset.metadata_size = marker.size();
    offset.metadata = std::memcpy(rd_kafka_mem_malloc(nullptr, marker.size()), marker.data(), marker.size());
    REQUIRE(rd_kafka_commit(member.get(), list.get(), 0) == 0);
  }

  /// Calls `build` for a job that resumes from a stored checkpoint, and runs it.
  void resume(const std::string& name, const std::function<void(mr::Pipeline&)>& build) {
    options.checkpoint_dir = "job";
    options.checkpoint_interval = 1h;
    options.file_system = support::stored_job(name);
    mr::Pipeline p(options);
    build(p);
    support::run(p);
  }

  auto write_text() const { return mr::KafkaIO::write(cluster, "out", mr::KafkaFormat::text()); }

  static mr::PCollection<std::string> numbers(mr::Pipeline& p, int64_t count) {
    return p | mr::GenerateSequence::from(0).to(count) | mr::Map([](int64_t n) { return std::to_string(n); });
  }
  static Lines numbered(int64_t count) {
    Lines lines;
    for (int64_t n = 0; n < count; ++n) lines.push_back(fmt::format("null '{}'", n));
    return lines;
  }

  support::TempDir folder;
  mr::PipelineOptions options{.threads = 2,
                              .checkpoint_dir = folder / "job",
                              .log_level = mr::LogLevel::error,
                              .experiments = {"scratch_directory"}};
  rd_kafka_mock_cluster_t* mock = nullptr;
  mr::KafkaConnection cluster;

 private:
  mr::kafka::Owned<rd_kafka_t> client_;
};

}  // namespace

TEST_CASE_FIXTURE(Mock, "values and pairs are written in their formats") {
  mr::Pipeline p(options);
  auto sales = p | mr::Create(std::vector<Sale>{{"mill", 250}});
  SUBCASE("values") {
    sales | mr::KafkaIO::write(cluster, "out", mr::KafkaFormat::json<Sale>());
    support::run(p);
    CHECK(messages() == Lines{R"(null '{"shop":"mill","cents":250}')"});
  }
  SUBCASE("pairs") {
    sales | mr::Map([](const Sale& sale) { return mr::KV{sale.shop, sale}; }) |
        mr::KafkaIO::write(cluster, "out", mr::KafkaFormat::text(), mr::KafkaFormat::csv<Sale>());
    support::run(p);
    CHECK(messages() == Lines{"'mill' 'mill,250'"});
  }
}

TEST_CASE_FIXTURE(Mock, "records keep their headers and timestamps, and null is not empty") {
  const mr::Timestamp noon = std::chrono::sys_days(2024y / 5 / 1) + 12h;
  mr::Pipeline p(options);
  p |
      mr::Create(std::vector<Record>{
          {.timestamp = noon, .key = "", .headers = {{"a", mr::Bytes{"1"}}, {"a", mr::Bytes{}}, {"b", {}}}},
          {.timestamp = noon + 1ms, .value = ""}}) |
      mr::KafkaIO::write(cluster, "out", mr::KafkaFormat::text(), mr::KafkaFormat::text());
  support::run(p);

  Lines found;
  read([&](const rd_kafka_message_t& message) {
    const std::string line =
        fmt::format("{} {} +{}", shown(message.key, message.key_len), shown(message.payload, message.len),
                    rd_kafka_message_timestamp(&message, nullptr) - noon.millis());
    found.push_back(line + headers_of(message));
  });
  std::ranges::sort(found);
  CHECK(found == Lines{"'' null +0 a='1' a='' b=null", "null '' +1"});
}

TEST_CASE_FIXTURE(Mock, "event time becomes the timestamp on request, unless Kafka cannot hold it") {
  options.on_bad_record = mr::OnBadRecord::reject;
  mr::Pipeline p(options);
  p | mr::GenerateSequence::from(-1).to(3).with_timestamps(mr::Timestamp::from_millis) |
      mr::KafkaIO::write(cluster, "out", mr::KafkaFormat::json<int64_t>()).with_event_time();
  const mr::PipelineResult result = p.run();
  result.wait_until_finish();
  CHECK(result.rejects().bad == 2);
  std::vector<int64_t> times;
  read([&](const rd_kafka_message_t& message) { times.push_back(rd_kafka_message_timestamp(&message, nullptr)); });
  CHECK(times == std::vector<int64_t>{1, 2});
}

TEST_CASE_FIXTURE(Mock, "a full queue holds the job back, and order is kept across blocks") {
  cluster = cluster.with_property("queue.buffering.max.messages", "20");
  const auto write = write_text();
  const std::string padding(4000, ' ');
  for (const bool at_least_once : {false, true}) {
    mr::Pipeline p(options);
    numbers(p, 400) | mr::Map([&](std::string_view n) { return std::string(n) + padding; }) |
        write.at_least_once(at_least_once);
    support::run(p);
  }
  int64_t count = 0;
  read([&](const rd_kafka_message_t& message) {
    REQUIRE(shown(message.payload, message.len) == fmt::format("'{}{}'", count++ % 400, padding));
  });
  CHECK(count == 800);
}

TEST_CASE_FIXTURE(Mock, "a job that stops at a checkpoint has sent its output, and goes on from there") {
  bool at_least_once = false;
  SUBCASE("exactly once") {}
  SUBCASE("at least once") { at_least_once = true; }
  mr::Pipeline p(support::with_restarts(options, 2));
  mr::TestStream<std::string> stream;
  for (int n = 0; n < 3; ++n) stream.add_element(std::to_string(n), mr::Timestamp::from_millis(n));
  p | stream | write_text().at_least_once(at_least_once);
  support::run(p);
  CHECK(messages() == numbered(3));
}

TEST_CASE_FIXTURE(Mock, "a finite job that fails sends nothing") {
  mr::Pipeline p(options);
  numbers(p, 5000) | mr::Map([](std::string_view n) { return std::string(n == "4999" ? 2'000'000 : 1, 'x'); }) |
      write_text();
  CHECK_THROWS_WITH(support::run(p), Contains("the topic takes at most 1000000"));
  CHECK(messages().empty());
}

TEST_CASE_FIXTURE(Mock, "output that a failed run had saved is sent by the next") {
  options.checkpoint_interval = 1h;
  mr::Pipeline p(options);
  numbers(p, 3) | write_text();
  fail(kInitProducerId, std::vector(3, RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED));
  CHECK_THROWS_WITH(support::run(p), Contains("authorization failed"));
  CHECK(messages().empty());
  support::run(p);
  CHECK(messages() == numbered(3));
}

TEST_CASE_FIXTURE(Mock, "a stored checkpoint's output is sent, unless the marker says that Kafka has it") {
  Lines expected{"'k' 'v' 1500 h='x'", "'gone' null 2500"};
  SUBCASE("no marker") {}
  SUBCASE("one of an earlier block, which this checkpoint does not record") { set_marker(kFirstGroup, "1"); }
  SUBCASE("its block's") {
    set_marker(kFirstGroup, "acad3323f00be86e");
    expected.clear();
  }
  // It has only the count of the Create's values, which it had read.
  resume("kafka-write-1", [&](mr::Pipeline& p) {
    p | mr::Create(std::vector<Record>(2)) |
        mr::KafkaIO::write(cluster, "out", mr::KafkaFormat::text(), mr::KafkaFormat::text());
  });
  Lines found;
  read([&](const rd_kafka_message_t& message) {
    found.push_back(fmt::format("{} {} {}{}", shown(message.key, message.key_len), shown(message.payload, message.len),
                                rd_kafka_message_timestamp(&message, nullptr), headers_of(message)));
  });
  CHECK(found == expected);
}

TEST_CASE_FIXTURE(Mock, "a checkpoint that is behind Kafka's marker is refused") {
  // It was taken when "0" had been sent.
  const auto resume_writing_to = [&](const std::string& topic) {
    resume("kafka-write-1-marker", [&](mr::Pipeline& p) {
      mr::TestStream<std::string> stream;
      for (int n = 0; n < 2; ++n) stream.add_element(std::to_string(n), mr::Timestamp::from_millis(n));
      p | stream | mr::KafkaIO::write(cluster, topic, mr::KafkaFormat::text());
    });
  };
  set_marker(kSecondGroup, "1");
  CHECK_THROWS_WITH(resume_writing_to("out"), Contains("as when an older copy of the job directory is put back"));
  CHECK(messages().empty());

  // With nothing unsent, the topic may change.
  rd_kafka_mock_topic_create(mock, "other", 1, 1);
  resume_writing_to("other");

  set_marker(kSecondGroup, "e81f2e1cb96bbb41");
  resume_writing_to("out");
  CHECK(messages() == Lines{"null '1'"});
}

TEST_CASE_FIXTURE(Mock, "a fenced job stops") {
  mr::Pipeline p(options);
  numbers(p, 3) | write_text();
  fail(kEndTransaction, {RD_KAFKA_RESP_ERR_NO_ERROR, RD_KAFKA_RESP_ERR_PRODUCER_FENCED});
  CHECK_THROWS_WITH(support::run(p), Contains("fenced: another job"));
}

TEST_CASE_FIXTURE(Mock, "the one message that a broker objects to is found and set aside") {
  options.on_bad_record = mr::OnBadRecord::reject;
  cluster = cluster.with_property("linger.ms", "200");
  mr::Pipeline p(options);
  numbers(p, 2) | write_text();
  // Both together, then the first alone.
  fail(kProduce, {RD_KAFKA_RESP_ERR_INVALID_RECORD, RD_KAFKA_RESP_ERR_INVALID_RECORD});
  support::run(p);
  CHECK(messages() == Lines{"null '1'"});

  mr::Pipeline again(options);
  const auto rejects = support::collect(again | mr::RejectsIO::read(folder / "job"));
  support::run(again);
  REQUIRE(rejects.values().size() == 1);
  CHECK(rejects.values()[0].element_as<mr::KafkaRecord<>>().value == mr::Bytes{"0"});
}

TEST_CASE_FIXTURE(Mock, "a job that is waiting for the broker can be cancelled") {
  bool at_least_once = false;
  SUBCASE("exactly once") {}
  SUBCASE("at least once") { at_least_once = true; }
  std::atomic<bool> is_waiting = false;
  options.log_level = mr::LogLevel::debug;
  options.log_sink = [&](const mr::LogRecord& line) {
    if (line.message.find("Connection refused") != std::string_view::npos) is_waiting = true;
  };
  mr::Pipeline p(options);
  numbers(p, 1) | mr::Map([this](std::string_view n) {
    rd_kafka_mock_broker_set_down(mock, 1);
    return std::string(n);
  }) | write_text().at_least_once(at_least_once);
  const mr::PipelineResult result = p.run();
  while (!is_waiting) REQUIRE(result.wait_until_finish(5ms) == mr::JobState::running);
  result.cancel();
  CHECK(result.wait_until_finish() == mr::JobState::cancelled);
}

TEST_CASE_FIXTURE(Mock, "a commit that librdkafka never ends, for want of a coordinator, is given up and made again") {
  cluster = cluster.with_property("debug", "eos");
  bool has_struck = false;
  options.log_level = mr::LogLevel::debug;
  options.log_sink = [&](const mr::LogRecord& line) {
    if (line.message.find("called: send_offsets") != std::string_view::npos && !std::exchange(has_struck, true))
      fail(kFindCoordinator, std::vector(3, RD_KAFKA_RESP_ERR_COORDINATOR_NOT_AVAILABLE));
  };
  mr::Pipeline p(options);
  numbers(p, 3) | write_text();
  support::run(p);
  CHECK(has_struck);
  CHECK(messages() == numbered(3));
}

TEST_CASE_FIXTURE(Mock, "settings that cannot work are refused before the job runs") {
  mr::Pipeline p(options);
  const auto lines = numbers(p, 1);
  CHECK_THROWS_WITH(lines | mr::KafkaIO::write(cluster, "", mr::KafkaFormat::text()), Contains("name is empty"));
  cluster = cluster.with_property("transactional.id", "mine");
  CHECK_THROWS_WITH(lines | write_text().at_least_once(), Contains("takes no transactional.id"));
}

TEST_CASE_FIXTURE(Mock, "the workers of a distributed runner write at least once, and a refusal fails the bundle") {
  options.threads = 1;
  support::DistributedPipeline p(options);
  const auto lines = numbers(p, 3000);
  CHECK_THROWS_WITH(lines | write_text().at_least_once(false),
                    Contains("KafkaIO.Write: a distributed runner writes to Kafka at least once"));
  lines | write_text();
  support::run(p);
  CHECK(messages() == numbered(3000));

  fail(kProduce, {RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED});
  CHECK_THROWS_WITH(support::run(p), Contains("cannot write to \"out\""));
}
