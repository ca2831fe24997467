#include "fixture.hpp"

#include <millrace/connectors/filesystems/compression.hpp>
#include <millrace/engine/transforms/state.hpp>

#include <fstream>
#include <thread>

namespace fs = std::filesystem;

void await(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) FAIL("the condition never came");
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

std::string text_of(int first, int end) {
  std::string text;
  for (const std::string& line : lines_of(first, end)) text += line + "\n";
  return text;
}

Lines lines_of(int first, int end) {
  Lines lines;
  for (int i = first; i < end; ++i) lines.push_back(std::to_string(i));
  return lines;
}

std::string gzipped(std::string_view text) {
  std::string packed;
  mr::compress_member(mr::Compression::gzip, text, packed);
  return packed;
}

void Logs::write(const std::string& name, std::string_view text) const {
  fs::create_directories(fs::path(path(name)).parent_path());
  support::write_file(path(name), text);
}

void Logs::append(const std::string& name, std::string_view text) const {
  std::ofstream(path(name), std::ios::app | std::ios::binary) << text;
}

void Logs::rename(const std::string& from, const std::string& to) const { fs::rename(path(from), path(to)); }
void Logs::remove(const std::string& name) const { fs::remove(path(name)); }
void Logs::copy(const std::string& from, const std::string& to) const { write(to, support::read_file(path(from))); }

void Logs::compress(const std::string& name) const {
  write(name + ".gz", gzipped(support::read_file(path(name))));
  fs::last_write_time(path(name + ".gz"), fs::last_write_time(path(name)));
  remove(name);
}

size_t Logs::open_files() const {
  const std::string folder = fs::canonical(dir_.path()).string() + "/";
  size_t count = 0;
  for (const auto& entry : fs::directory_iterator("/proc/self/fd")) {
    std::error_code closed;
    count += fs::read_symlink(entry, closed).string().starts_with(folder) ? 1 : 0;
  }
  return count;
}

namespace {

/// Lanes read in parallel, and only a keyed stage or a sink sees lines in the order in which they were read.
struct RecordInOrder {
  struct State {
    mr::ValueState<int> unused;
  };
  void process(const mr::KV<int, std::string>& line, State& /*state*/) const { lines.add(line.value); }

  support::Collected<std::string> lines;
};
BOOST_DESCRIBE_STRUCT(RecordInOrder::State, (), (unused))

}  // namespace

mr::PipelineOptions Logs::with_checkpoints() {
  mr::PipelineOptions chosen{.threads = 2};
  chosen.checkpoint_interval = std::chrono::hours(1);
  chosen.file_system = std::make_shared<support::MemoryFiles>();
  return chosen;
}

void Logs::follow(const mr::TextIO::Read& read) {
  read_ = read.follow();
  start();
}

void Logs::start() {
  options.log_level = mr::LogLevel::warn;
  options.log_sink = [warnings = warnings_](const mr::LogRecord& record) { warnings.add(std::string(record.message)); };
  mr::Pipeline p(options);
  p | read_.value() | mr::Map([on_line = on_line](std::string_view line) {
    on_line(line);
    return mr::KV{0, line};
  }) | mr::ParDo(RecordInOrder{lines_});
  job_ = p.run();
}

void Logs::stop() {
  job().stop();
  CHECK(job().wait_until_finish() == mr::JobState::stopped);
}

Lines Logs::drain() {
  job().drain();
  CHECK(job().wait_until_finish() == mr::JobState::done);
  return lines();
}

void Logs::await_count(size_t count) const {
  await([&] { return lines().size() >= count || job().state() != mr::JobState::running; });
  if (job().state() == mr::JobState::failed) job().wait_until_finish();
}

void Logs::expect(const Lines& expected) const {
  await_count(expected.size());
  CHECK(lines() == expected);
}
