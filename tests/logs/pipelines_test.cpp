// Logs and rejects as a pipeline's input, and the examples of docs/logs.md.

#include <millrace/connectors/formats/container_log_io.hpp>
#include <millrace/connectors/formats/parse_log.hpp>
#include <millrace/connectors/formats/rejects_io.hpp>
#include <millrace/connectors/text/text_io.hpp>
#include <millrace/engine/testing/test_stream.hpp>

#include "support/collect.hpp"
#include "support/files.hpp"

#include <doctest/doctest.h>
#include <fmt/format.h>

#include <condition_variable>
#include <fstream>
#include <numeric>
#include <random>

namespace {

using namespace std::chrono_literals;
using doctest::Contains;
using mr::ContainerFormat;
using support::collect;
using support::run;
using Lines = std::vector<std::string>;

struct Hit {
  mr::Timestamp ts;
  std::optional<std::string> path;
  int status = 0;
};
BOOST_DESCRIBE_STRUCT(Hit, (), (ts, path, status))

mr::PipelineOptions rejecting_into(const support::TempDir& dir) {
  mr::PipelineOptions options{.checkpoint_dir = dir / "job", .log_level = mr::LogLevel::off};
  options.on_bad_record = mr::OnBadRecord::reject;
  return options;
}

std::vector<mr::Reject> rejects_in(const std::string& place) {
  mr::Pipeline p({.threads = 1});
  const auto rejects = collect(p | mr::RejectsIO::read(place));
  run(p);
  return rejects.values();
}

TEST_CASE("a log's lines become structs and Rows, and a bad one is named by its place") {
  const support::TempDir dir;
  const std::string path = dir / "access.log";
  const std::string line = R"(::1 - - [01/Jan/1970:00:00:01 +0000] "GET /a HTTP/1.1" 404 5)";
  support::write_file(path, "\xEF\xBB\xBF" + line + "\r\n\r\n \n" + line);
  mr::Pipeline p;
  auto lines = p | mr::TextIO::read(path);
  auto hits = lines | mr::ParseLog<Hit>(mr::LogFormat::access());
  const auto structs = collect(hits);
  const auto rows = collect(lines | mr::ParseLog<mr::Row>(mr::LogFormat::access()));
  CHECK_THROWS_WITH(lines | mr::ParseLog<Hit>(mr::LogFormat::syslog()), Contains(R"("path" is none of the log's)"));
  CHECK_THROWS_WITH(lines | mr::ParseLog<mr::Row>(mr::LogFormat::logfmt()), Contains("no column is asked for"));
  run(p);
  REQUIRE(structs.values().size() == 2);
  CHECK(structs.values()[1].ts.millis() == 1000);
  CHECK(structs.values()[1].path == "/a");
  CHECK(structs.values()[1].status == 404);
  REQUIRE(rows.values().size() == 2);
  CHECK(rows.values()[0].schema() == mr::LogFormat::access().schema());

  support::write_file(path, line + "\n\nnonsense\n");
  CHECK_THROWS_WITH(run(p), Contains("access.log:3: expected HOST"));
}

std::string container_line(ContainerFormat format, const char* stream, const std::string& text, bool is_partial) {
  constexpr std::string_view kTime = "2024-01-31T13:05:09.123456789Z";
  if (format == ContainerFormat::cri) return fmt::format("{} {} {} {}\n", kTime, stream, is_partial ? "P" : "F", text);
  const std::string escaped = mr::Pattern(R"((["\\]))").replace_all(text, R"(\\$1)");
  return fmt::format(R"({{"log":"{}{}","stream":"{}","time":"{}"}})", escaped, is_partial ? "" : "\\n", stream, kTime) +
         "\n";
}

auto read_messages(mr::Pipeline& p, const mr::ContainerLogIO::Read<mr::ContainerLogEntry>& read) {
  return p | read | mr::Map([](const mr::ContainerLogEntry& entry) { return entry.stream + " " + entry.message; });
}

TEST_CASE("a container's split lines are joined by stream, wherever chunks and restarts fall") {
  for (const ContainerFormat format : {ContainerFormat::docker, ContainerFormat::cri}) {
    std::mt19937 random(1);  // NOLINT(cert-msc51-cpp)
    std::string log;
    Lines expected;
    std::array<std::string, 2> open;
    for (int i = 0; i < 60; ++i) {
      const size_t side = i < 58 ? random() % 2 : i % 2;
      const char* const stream = side == 0 ? "stdout" : "stderr";
      std::string text = std::to_string(i) + std::array{"", "\\n", R"(","stream":"stderr)", " "}[random() % 4];
      const bool is_partial = random() % 3 == 0 || i == 59;
      if (is_partial && format == ContainerFormat::docker) text.insert(0, 16384 - text.size(), 'x');
      log += container_line(format, stream, text, is_partial) + (i % 7 == 0 ? "\r\n" : "");
      open[side] += text;
      if (!is_partial || i >= 58) expected.push_back(stream + (" " + std::exchange(open[side], "")));
    }
    std::sort(expected.begin(), expected.end());
    const support::TempDir dir;
    support::write_file(dir / "0.log", log);
    for (const size_t chunk_size : {format == ContainerFormat::docker ? 5000 : 7, 200, 100'000}) {
      mr::Pipeline p(support::with_restarts({.threads = 2, .experiments = {"batch_size=3"}}));
      const auto read = mr::ContainerLogIO::read(dir / "0.log", format).with_limits({.chunk_size = chunk_size});
      const auto messages = collect(read_messages(p, read));
      run(p);
      CHECK(messages.sorted() == expected);
    }
  }
}

TEST_CASE("a followed container's line is whole although the job stopped between its parts") {
  const support::TempDir dir;
  const std::string pattern = dir / "0.log";
  std::mutex mutex;
  std::condition_variable changed;
  Lines got;
  const auto run_until = [&](size_t count) {
    mr::Pipeline p({.checkpoint_dir = dir / "job", .log_level = mr::LogLevel::error});
    auto entries = p | mr::ContainerLogIO::read(pattern, mr::ContainerFormat::cri).follow();
    entries | mr::ParDo([&](const mr::ContainerLogEntry& entry) {
      const std::lock_guard lock(mutex);
      got.push_back(entry.message);
      changed.notify_all();
    });
    const mr::PipelineResult result = p.run();
    {
      std::unique_lock lock(mutex);
      CHECK(changed.wait_for(lock, 30s, [&] { return got.size() >= count; }));
    }
    result.stop();
    result.wait_until_finish();
  };
  const auto append = [&](const char* stream, const char* text, bool is_partial) {
    std::ofstream(pattern, std::ios::app) << container_line(ContainerFormat::cri, stream, text, is_partial);
  };
  append("stdout", "first\rline", false);
  append("stdout", "caf\xC3", true);
  append("stderr", "between", false);
  run_until(1);
  append("stdout", "\xA9", false);
  run_until(3);
  CHECK(fmt::to_string(fmt::join(got, "|")) == "first\rline|between|café");
}

TEST_CASE("a Docker container that exits in mid-line is not joined to its next run") {
  const support::TempDir dir;
  const auto docker = [](const char* stream, const char* text, bool lacks_end) {
    return container_line(ContainerFormat::docker, stream, text, lacks_end);
  };
  const std::string first_run = docker("stdout", "bye", true) + docker("stderr", "killed", false);
  support::write_file(dir / "0.log", first_run + docker("stdout", "hello", false) + docker("stdout", "end", true));
  // A drain with checkpoints leaves out what is held back.
  mr::Pipeline p({.threads = 1, .checkpoint_dir = dir / "job", .log_level = mr::LogLevel::error});
  const auto read = mr::ContainerLogIO::read(dir / "0.log", ContainerFormat::docker).follow();
  const auto messages = collect(read_messages(p, read));
  const mr::PipelineResult job = p.run();
  job.drain();
  job.wait_until_finish();
  CHECK(messages.values() == Lines{"stdout bye", "stderr killed", "stdout hello", "stdout end"});
}

TEST_CASE("a container's bad lines are rejected whole, and their neighbours are read") {
  const support::TempDir dir;
  const auto cri = [](const char* text, bool is_partial) {
    return container_line(ContainerFormat::cri, "stdout", text, is_partial);
  };
  const std::string binary = cri("\xFF", true) + cri("x", false);
  support::write_file(dir / "0.log", cri("a", true) + "junk\n" + cri("b", false) + binary);
  mr::Pipeline p(rejecting_into(dir));
  const auto messages = collect(read_messages(p, mr::ContainerLogIO::read(dir / "0.log", ContainerFormat::cri)));
  run(p);
  CHECK(messages.values() == Lines{"stdout ab"});
  const std::vector<mr::Reject> rejects = rejects_in(dir / "job");
  REQUIRE(rejects.size() == 2);
  CHECK(rejects[0].record.data == "junk");
  CHECK(rejects[1].record.data + "\n" == binary);
  CHECK(rejects[1].origin == dir / "0.log:4");
}

TEST_CASE("rejected lines can be read back, and parsed again") {
  const support::TempDir dir;
  const std::string job_directory = dir / "job";
  support::write_file(dir / "mixed.log", "Oct 11 22:14:15 h app: \xFF\n");
  mr::Pipeline first(rejecting_into(dir));
  first | mr::TextIO::read(dir / "mixed.log").as_bytes() | mr::ParseLog<Hit>(mr::LogFormat::access());
  run(first);
  for (const std::string& place : {job_directory, job_directory + "/rejects/", job_directory + "/rejects/*"}) {
    const std::vector<mr::Reject> rejects = rejects_in(place);
    REQUIRE(rejects.size() == 1);
    CHECK(rejects[0].transform == "ParseLog");
    CHECK(rejects[0].reason.starts_with("expected HOST"));
    CHECK(rejects[0].origin == dir / "mixed.log:1");
    CHECK(!rejects[0].late);
    CHECK(rejects[0].element_as<std::string>() == rejects[0].record.data);
  }

  mr::Pipeline p;
  auto lines = p | mr::RejectsIO::read(job_directory) | mr::Map([](const mr::Reject& r) { return r.record.data; });
  const auto got = collect(lines | mr::ParseLog<mr::SyslogEntry>(mr::LogFormat::syslog().in_zone("Europe/Paris")));
  run(p);
  REQUIRE(got.values().size() == 1);
  CHECK(got.values()[0].message == "\xFF");
}

TEST_CASE("rejects of a newer format are refused by name, whatever becomes of bad records") {
  const support::TempDir dir;
  support::write_file(dir / "new.jsonl", R"({"version":2,"kind":[]})");
  mr::Pipeline p(rejecting_into(dir));
  p | mr::RejectsIO::read(dir / "new.jsonl");
  CHECK_THROWS_WITH(run(p), Contains("new.jsonl:1: a newer Millrace wrote this reject, in format version 2"));
}

TEST_CASE("T2: late records are counted, warned of at a limited rate, and can be read back") {
  const support::TempDir dir;
  mr::TestStream<std::string> stream;
  stream.advance_watermark_to(mr::Timestamp() + 1h);
  for (int i = 0; i < 50; ++i) stream.add_element(std::to_string(i), mr::Timestamp::from_millis(i));
  mr::PipelineOptions options{.checkpoint_dir = dir / "job"};
  const support::Collected<std::string> warnings;
  options.log_sink = [warnings](const mr::LogRecord& record) { warnings.add(std::string(record.message)); };
  mr::Pipeline p(options);
  p | stream | mr::WindowInto(mr::FixedWindows::of(1min)) | mr::Count::per_element();
  const mr::PipelineResult result = p.run();
  result.wait_until_finish();
  CHECK(result.rejects().late == 50);
  const Lines said = warnings.values();
  const auto mentions = [&](const char* part) {
    return std::count_if(said.begin(), said.end(), [&](const auto& line) { return line.find(part) != line.npos; });
  };
  CHECK(mentions("so far") == 1);
  CHECK(mentions("50 rejected records") == 1);

  mr::Pipeline again;
  const auto times = collect(again | mr::RejectsIO::read(dir / "job") |
                             mr::ParDo([](const mr::Reject& reject, mr::Timestamp time, mr::Output<int64_t>& out) {
                               if (reject.late && reject.element_as<std::string>() == std::to_string(time.millis()))
                                 out(time.millis());
                             }));
  run(again);
  std::vector<int64_t> expected(50);
  std::iota(expected.begin(), expected.end(), 0);
  CHECK(times.sorted() == expected);
}

}  // namespace
