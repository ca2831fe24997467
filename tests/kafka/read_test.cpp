// Against a mock cluster. tests/services has what needs a real broker.

#include <millrace/connectors/formats/json.hpp>
#include <millrace/connectors/kafka/read.hpp>
#include <millrace/connectors/kafka/share.hpp>
#include <millrace/engine/checkpoint/manifest.hpp>
#include <millrace/engine/runtime/saved_split.hpp>

#include "kafka/mock.hpp"
#include "support/as_workers.hpp"
#include "support/collect.hpp"
#include "support/files.hpp"
#include "support/stored.hpp"

#include <doctest/doctest.h>

using namespace std::chrono_literals;
using doctest::Contains;
using support::collect;

namespace {

using Lines = std::vector<std::string>;

struct Click {
  std::string page;
  mr::Timestamp at;
};
BOOST_DESCRIBE_STRUCT(Click, (), (page, at))

constexpr int64_t kMinute = 60'000;

auto read_text(const Mock& mock) { return mr::KafkaIO::read(mock.kafka, "in", mr::KafkaFormat::text()); }

/// A line "MINUTE WORD COUNT" for each window and word.
support::Collected<std::string> count_by_minute(const mr::PCollection<std::string>& words) {
  const auto show = [](const mr::KV<std::string, int64_t>& count, mr::Window minute, mr::Output<std::string>& out) {
    out(fmt::format("{} {} {}", minute.start.millis() / kMinute, count.key, count.value));
  };
  return collect(words | mr::WindowInto(mr::FixedWindows::of(1min)) | mr::Count::per_element() | mr::ParDo(show));
}

/// Options whose job logs to `log`.
mr::PipelineOptions logging_to(const support::Collected<std::string>& log) {
  return {.threads = 2, .log_level = mr::LogLevel::debug, .log_sink = [log](const mr::LogRecord& record) {
            log.add(std::string(record.message));
          }};
}

bool mentions(const support::Collected<std::string>& log, const char* words) {
  return std::ranges::any_of(log.values(), [&](const std::string& line) { return line.find(words) != line.npos; });
}

/// Each mock has a new id, so this blanks the one that a checkpoint's reader has, and returns it.
std::string take_cluster_id(support::MemoryFiles& files) {
  mr::Manifest manifest = mr::decode_manifest(files.contents().at("job/checkpoint"), nullptr);
  mr::SegmentPtr& segment = manifest.nodes.at(1).state.segments.at(0);
  const std::shared_ptr<const mr::Encoder> bytes = segment->read();
  mr::Decoder splits(bytes->view());
  mr::SavedSplit split = mr::SavedSplit::decode(splits);
  mr::Decoder position(split.bytes);
  std::string id(position.sized());
  const std::string blanked = '\0' + std::string(position.raw(position.remaining()));
  split.bytes = blanked;
  mr::Encoder changed;
  split.encode(changed);
  segment = std::make_shared<const mr::Segment>(std::move(changed));
  std::vector<mr::SegmentPlace> places;
  files.overwrite("job/checkpoint", std::string(mr::encode_manifest(manifest, places).view()));
  return id;
}

template <class Read>
Lines run_finite(const Read& read, mr::PipelineOptions options = {}) {
  mr::Pipeline p(std::move(options));
  const auto got = collect(p | read);
  support::run(p);
  return got.sorted();
}

}  // namespace

TEST_CASE("a record has all of its message, and null is not empty") {
  const Mock mock(2);
  mock.add({1, "a", 1500, "k", {{"h", mr::Bytes{"x"}}, {"h", std::nullopt}, {"e", mr::Bytes{}}}});
  mock.add({1, "", 2500, ""});
  mock.add({1, std::nullopt, 3500, std::nullopt});
  mock.flush();
  for (const mr::PipelineOptions& options : support::hard_ways()) {
    mr::Pipeline p(options);
    const mr::KafkaConnection& kafka = mock.kafka;
    auto records =
        p | mr::KafkaIO::read_records(kafka, "in", mr::KafkaFormat::text(), mr::KafkaFormat::text()).until_latest();
    const auto got = collect(records);
    support::run(p);
    Lines shown;
    for (const auto& record : got.values()) shown.push_back(mr::json_text(record));
    const std::string start = R"({"topic":"in","partition":1,"offset":)";
    CHECK(shown == Lines{start + R"(0,"timestamp":"1970-01-01T00:00:01.500Z","key":"k","value":"a","headers":)" +
                             R"([{"name":"h","value":"eA=="},{"name":"h","value":null},{"name":"e","value":""}]})",
                         start + R"(1,"timestamp":"1970-01-01T00:00:02.500Z","key":"","value":"","headers":[]})",
                         start + R"(2,"timestamp":"1970-01-01T00:00:03.500Z","key":null,"value":null,"headers":[]})"});
  }

  mr::Pipeline p;
  const auto values = collect(p | read_text(mock).until_latest());
  const mr::PipelineResult result = p.run();
  result.wait_until_finish();
  CHECK(values.values() == Lines{"a", ""});
  CHECK(result.metrics().counter("tombstones") == 1);
}

TEST_CASE("a read starts and ends at the offsets it is given") {
  const Mock mock(2);
  for (int n = 0; n < 8; ++n) mock.add({n % 2, std::to_string(n)});
  mock.flush();
  CHECK(run_finite(read_text(mock).from_offsets({{{"in", 0}, 3}}).until_offsets({{{"in", 1}, 2}})) ==
        Lines{"1", "3", "6"});
  CHECK(run_finite(read_text(mock).from_latest().until_latest()).empty());
  const auto by_pattern = [&](const char* pattern) {
    return mr::KafkaIO::read(mock.kafka, mr::KafkaTopics::matching(pattern), mr::KafkaFormat::text()).until_latest();
  };
  CHECK(run_finite(by_pattern("i.")).size() == 8);
  CHECK_THROWS_WITH(run_finite(by_pattern("i")), Contains("no topic matches \"i\""));
  CHECK_THROWS_AS(run_finite(by_pattern("(")), mr::GraphError);
  CHECK_THROWS_WITH(run_finite(read_text(mock).from_offsets({{{"in", 2}, 0}}).until_latest()), Contains("in[2]"));
  CHECK_THROWS_WITH(run_finite(read_text(mock).from_offsets({{{"in", 0}, 9}}).until_offsets({{{"in", 0}, 20}})),
                    Contains("in[0] is to be read from offset 9, but ends at 4"));
  const auto beyond = read_text(mock).from_offsets({{{"in", 0}, 9}}).until_offsets({{{"in", 0}, 20}, {{"in", 1}, 0}});
  CHECK(run_finite(beyond.skipping_lost_records()) == Lines{"0", "2", "4", "6"});

  mock.spoil_metadata();
  CHECK_THROWS_WITH(run_finite(by_pattern("i.")), Contains("cannot list the partitions of \"in\""));
}

TEST_CASE("a short queue is refilled at once, and restarts repeat and skip nothing") {
  const Mock mock(1);
  Lines expected;
  for (int n = 0; n < 200'000; ++n) mock.add({0, expected.emplace_back(fmt::format("{:06}", n))});
  mock.flush();
  // Two hundred pauses of a second would outlast the test.
  const auto kafka = mock.kafka.with_property("queued.min.messages", "10");
  const auto read = mr::KafkaIO::read(kafka, "in", mr::KafkaFormat::text());
  mr::Pipeline p;
  const auto got = collect(p | read.until_latest());
  REQUIRE(p.run().wait_until_finish(100s) == mr::JobState::done);
  CHECK(got.sorted() == expected);

  expected.resize(30'000);
  CHECK(run_finite(read.until_offsets({{{"in", 0}, 30'000}}), support::with_restarts({.threads = 2}, 8)) == expected);
}

TEST_CASE("a bad message is named by topic, partition and offset") {
  const Mock mock(2);
  mock.add({1, R"({"page": "a", "at": "2024-01-01T00:00:00Z"})"});
  mock.add({1, R"({"page": 5)"});
  mock.flush();
  mr::Pipeline p;
  p | mr::KafkaIO::read(mock.kafka, "in", mr::KafkaFormat::json<Click>()).until_latest();
  CHECK_THROWS_WITH(support::run(p), Contains("in[1] at offset 1: "));
}

TEST_CASE("a backfill from uneven partitions, one of them empty, has nothing late and closes its windows") {
  const Mock mock(3);
  const auto add = [&](int32_t partition, int64_t millis) {
    mock.add(
        {partition, mr::json_text(Click{"p" + std::to_string(partition), mr::Timestamp::from_millis(millis)}), millis});
  };
  for (int64_t n = 1; n <= 20'000; ++n) add(0, n * 30);
  for (int64_t n = 1; n <= 20; ++n) add(1, n * 30'000);
  add(0, 10 * kMinute + 6000);
  mock.flush();
  Lines expected;
  for (int minute = 0; minute < 10; ++minute) {
    expected.push_back(fmt::format("{} p0 {}", minute, minute == 0 ? 1999 : 2000));
    expected.push_back(fmt::format("{} p1 {}", minute, minute == 0 ? 1 : 2));
  }
  const auto page = mr::Map([](const Click& click) { return click.page; });
  mr::Pipeline p({.threads = 2});
  const mr::KafkaConnection& kafka = mock.kafka;
  const std::string topic = "in";
  auto clicks = p | mr::KafkaIO::read(kafka, topic, mr::KafkaFormat::json<Click>()).with_max_delay(1s);
  const auto by_record_time = count_by_minute(clicks | page);
  auto timed = p | mr::KafkaIO::read(kafka, topic, mr::KafkaFormat::json<Click>()) |
               mr::WithTimestamps([](const Click& click) { return click.at; }).with_max_delay(1s);
  const auto by_field = count_by_minute(timed | page);
  const mr::PipelineResult result = p.run();
  await([&] { return by_record_time.values().size() >= 20 && by_field.values().size() >= 20; });
  CHECK(by_record_time.sorted() == expected);
  CHECK(by_field.sorted() == expected);
  CHECK(result.rejects().late == 0);
}

TEST_CASE("an idle partition counts again while its broker is away") {
  const Mock mock(2);
  const support::Collected<std::string> log;
  mr::Pipeline p(logging_to(log));
  const auto words = p | read_text(mock).with_max_delay(1s);
  const auto counts = count_by_minute(words);
  const auto seen = collect(words);
  const auto deliver = [&](int64_t minute) {
    const size_t before = seen.values().size();
    mock.add({0, "a", (minute * kMinute) + 5000});
    await([&] { return seen.values().size() > before; });
  };
  const mr::PipelineResult result = p.run();
  deliver(0);
  deliver(1);
  await([&] { return counts.values().size() == 1; });

  mock.set_leader_up(1, false);
  await([&] { return mentions(log, "cannot learn the partitions' offsets"); });
  // The step that reads one has ended by the time that the next is read.
  deliver(2);
  deliver(2);
  CHECK(counts.values().size() == 1);
  mock.set_leader_up(1, true);
  await([&] { return counts.values().size() == 2; });
}

TEST_CASE("a partition that cannot be read holds the watermark, and those that run ahead of it are held back") {
  const Mock mock(2);
  constexpr int64_t kAhead = 200'000;
  for (int64_t n = 0; n < kAhead; ++n) mock.add({0, "a", (5 * kMinute) + n});
  mock.add({1, "b", 1000});
  mock.flush();

  const support::Collected<std::string> log;
  mr::Pipeline p(logging_to(log));
  const auto words = p | read_text(mock).with_max_delay(1s);
  const auto counts = count_by_minute(words);
  std::atomic<int64_t> seen = 0;
  words | mr::ParDo([&seen](std::string_view /*word*/) { ++seen; });
  // The cluster answers at the start, but nothing can be fetched of the second partition.
  mock.stall_fetch(1);
  const mr::PipelineResult result = p.run();
  await([&] { return seen > 0 && mentions(log, "in[1] holds the watermark back, at offset 0"); });
  CHECK(counts.values().empty());
  CHECK(seen < kAhead / 2);

  mock.set_leader_up(1, false);
  mock.set_leader_up(1, true);
  await([&] { return counts.values().size() >= 4; });
  CHECK(counts.sorted() == Lines{"0 b 1", "5 a 60000", "6 a 60000", "7 a 60000"});
  CHECK(result.rejects().late == 0);
  await([&] { return seen == kAhead + 1; });
}

TEST_CASE("a job resumes from its checkpoint, and shows its progress in a group of its own") {
  const support::TempDir folder;
  const auto run_until = [&](
                             const auto& read, size_t count, const std::function<void()>& then = [] {}) {
    mr::Pipeline p({.job_name = "job", .checkpoint_dir = folder / "job", .log_level = mr::LogLevel::error});
    const auto got = collect(p | read);
    const mr::PipelineResult result = p.run();
    await([&] { return got.values().size() >= count || result.state() != mr::JobState::running; });
    then();
    result.stop();
    result.wait_until_finish();
    return got.values();
  };
  const Mock mock(1);
  mock.add({0, "a"});
  mock.flush();
  CHECK(run_until(read_text(mock), 1, [&] { await([&] { return mock.committed("millrace-job", 0) == 1; }); }) ==
        Lines{"a"});
  mock.add({0, "b"});
  mock.add({0, "c"});
  mock.flush();
  CHECK(run_finite(read_text(mock).from_group("millrace-job").until_latest()) == Lines{"b", "c"});
  CHECK_THROWS_WITH(run_finite(read_text(mock).from_group("other").until_latest()),
                    Contains("\"other\" has no offsets"));
  // The checkpoint counts for more than the start position.
  CHECK(run_until(read_text(mock).from_latest().with_group("lag"), 2) == Lines{"b", "c"});
  CHECK(mock.committed("lag", 0) == 3);
  CHECK(mock.committed("millrace-job", 0) == 1);

  const Mock other(1);
  CHECK_THROWS_WITH(run_until(read_text(other), 1), Contains("the checkpoint has offsets in the Kafka cluster"));

  // It can stop while the cluster is away.
  mock.add({0, "d"});
  mock.flush();
  CHECK(run_until(read_text(mock), 1, [&] {
          mock.set_leader_up(0, false);
          mock.set_leader_up(1, false);
        }) == Lines{"d"});
}

TEST_CASE("a stored checkpoint goes on after the records that it had read, if they are still there") {
  const auto resume = [](const Mock& mock, size_t count) {
    const auto files = support::stored_job("kafka-read-1");
    CHECK(take_cluster_id(*files).starts_with("mockCluster"));
    mr::Pipeline p({.checkpoint_dir = "job", .log_level = mr::LogLevel::off, .file_system = files});
    const auto got = collect(p | read_text(mock));
    const mr::PipelineResult result = p.run();
    await([&] { return got.values().size() >= count || result.state() != mr::JobState::running; });
    result.stop();
    result.wait_until_finish();
    return got.sorted();
  };
  // It had read "a" and "b" of the first partition, "c" of the second, and nothing of the third.
  const auto fill = [](const Mock& mock, const char* second) {
    for (const char* value : {"a", second, "d"}) mock.add({0, value});
    for (const char* value : {"c", "e"}) mock.add({1, value});
    mock.add({2, "f"});
    mock.flush();
  };
  const Mock same(3);
  fill(same, "b");
  CHECK(resume(same, 3) == Lines{"d", "e", "f"});
  const Mock replaced(3);
  fill(replaced, "x");
  CHECK_THROWS_WITH(resume(replaced, 3), Contains("in[0]"));
}

TEST_CASE("wrong settings are refused at the start") {
  const Mock mock(1);
  const auto run_with = [](const mr::KafkaConnection& kafka) {
    run_finite(mr::KafkaIO::read(kafka, "in", mr::KafkaFormat::text()).until_latest());
  };
  CHECK_THROWS_WITH(run_with(mock.kafka.with_property("fetch.speed", "1")), Contains("fetch.speed is refused"));
  CHECK_THROWS_WITH(run_with(mock.kafka.with_property("auto.offset.reset", "latest")), Contains("cannot be set"));
  CHECK_THROWS_WITH(run_with(""), Contains("no Kafka server is named"));
  mock.set_leader_up(0, false);
  mock.set_leader_up(1, false);
  CHECK_THROWS_WITH(run_with(mock.kafka.with_timeout(300ms)), Contains("cannot reach Kafka at 127.0.0.1:"));

  mr::Pipeline p;
  CHECK_THROWS_WITH(count_by_minute(p | read_text(mock)), Contains("has no event time"));
}

TEST_CASE("properties are read from a file as people save it") {
  const support::TempDir folder;
  const std::string path = folder / "client.properties";
  support::write_file(path, "\xEF\xBB\xBF# a comment\r\n\r\n sasl.password = a=b #c\r\nmetadata.broker.list=far:1");
  const mr::Secret user("miller");
  const auto kafka = mr::KafkaConnection("localhost:9092")
                         .with_properties_file(path)
                         .with_property("security.protocol", "SASL_SSL")
                         .with_property("sasl.username", user);
  CHECK(kafka.servers() == "far:1");
  CHECK(kafka.properties().at("sasl.password").reveal() == "a=b #c");
  CHECK(kafka.properties().size() == 4);

  support::write_file(path, "a=b\nhunter2\n");
  CHECK_THROWS_WITH(kafka.with_properties_file(path), (path + ":2: expected name=value").c_str());
  CHECK_THROWS_WITH(kafka.with_properties_file(folder / "none"), Contains("cannot open"));
}

TEST_CASE("the workers of a distributed runner share the partitions") {
  const Mock mock(5);
  Lines expected;
  for (int32_t i = 0; i < 30; ++i) mock.add({i % 3, expected.emplace_back(std::to_string(100 + i))});
  mock.flush();
  for (const size_t workers : {1, 2, 8}) {
    support::DistributedPipeline p;
    const auto got = collect(p | read_text(mock).until_latest());
    support::DistributedPipeline::Cuts cuts{.workers = workers};
    p.divide_sources(cuts);
    support::run(p);
    CHECK(got.sorted() == expected);
    // Two partitions are empty.
    CHECK(cuts.parts == std::min<size_t>(workers, 3));
  }

  const support::TempDir folder;
  support::DistributedPipeline p(
      {.job_name = "job", .checkpoint_dir = folder / "job", .log_level = mr::LogLevel::error});
  const auto got = collect(p | read_text(mock));
  support::DistributedPipeline::Cuts cuts{.workers = 2};
  p.divide_sources(cuts);
  for (const int32_t partition : {3, 4}) {
    const mr::PipelineResult result = p.run();
    mock.add({partition, expected.emplace_back(std::to_string(partition))});
    mock.flush();
    await([&] { return got.values().size() >= expected.size(); });
    result.stop();
    result.wait_until_finish();
    CHECK(got.sorted() == expected);
    CHECK(mock.committed("millrace-job", partition) == 1);
  }
  CHECK(mock.committed("millrace-job", 0) == 10);
}

TEST_CASE("every partition that is still to come falls to exactly one share") {
  mr::kafka::Cursors cursors;
  for (int32_t number = 0; number < 7; ++number) cursors.all[{"old", number}].latest = number;
  const std::vector<mr::kafka::Share> shares = mr::kafka::deal_shares(cursors, 3);
  REQUIRE(shares.size() == 3);
  for (const char* topic : {"old", "new"}) {
    for (int32_t number = 0; number < 20; ++number)
      CHECK(std::ranges::count_if(shares, [&](const auto& share) { return share.has({topic, number}); }) == 1);
  }
}
