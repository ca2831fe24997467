// Copies lines, and on request fails, hangs or tells what its worker sees, so that tests can watch a runner's job.

#include <millrace/connectors/text/text_io.hpp>
#include <millrace/engine/millrace.hpp>
#include <millrace/engine/model/runner.hpp>
#include <millrace/engine/options/main.hpp>
#include <millrace/engine/transforms/generate_sequence.hpp>
#include <millrace/engine/transforms/reshuffle.hpp>

#include <unistd.h>

#include <fstream>

namespace {

struct Options {
  std::vector<std::string> lines;
  mr::Secret token;
  mr::Secret password;
  mr::Secret key;
  /// What the program does in a worker: "differ" or "fail".
  std::string in_worker;
  bool endless = false;
  /// Appends to a file by itself, which no runner knows of, in place of TextIO.
  bool appends = false;
  /// Before they are written, the lines get the time 15 s and windows of 10 s with this period, and are reshuffled.
  std::optional<mr::Duration> period;

  void describe(mr::Help& help) const { help(token, "A secret").env("SUBMISSION_TOKEN"); }
};
BOOST_DESCRIBE_STRUCT(Options, (), (lines, token, password, key, in_worker, endless, appends, period))

std::string act_on(const std::string& line, const Options& options) {
  mr::Counter("lines").inc();
  mr::Distribution("text", "length").update(std::ssize(line));
  if (line == "throw") throw std::runtime_error("the wheel is stuck");
  if (line == "bad") throw mr::BadRecord("not grain");
  if (line == "pid") return std::to_string(getpid());
  if (line == "secrets") return options.token.reveal() + options.password.reveal() + options.key.reveal();
  if (line == "hang") {
    std::ofstream("hanging") << getpid() << '\n';
    while (true) pause();
  }
  return line;
}

void build(mr::Pipeline& p, const Options& options) {
  if (mr::is_worker() && options.in_worker == "fail") throw mr::Error("this machine has no wheel");
  const char* name = mr::is_worker() && options.in_worker == "differ" ? "Other" : "Act";
  if (options.endless) p | mr::PeriodicImpulse::every(mr::Duration(100));
  const auto lines = p | mr::Create(options.lines) |
                     mr::named(name, mr::Map([&options](const std::string& line) { return act_on(line, options); }));
  if (options.appends) {
    lines | mr::Map([](const std::string& line) {
      return (std::ofstream("out-appended", std::ios::app) << line << '\n').good();
    });
  } else if (options.period) {
    lines | mr::WithTimestamps([](const std::string& /*line*/) { return mr::Timestamp::from_millis(15'000); }) |
        mr::WindowInto(mr::SlidingWindows::of(std::chrono::seconds(10)).every(*options.period)) | mr::Reshuffle() |
        mr::TextIO::write("out");
  } else {
    lines | mr::TextIO::write("out");
  }
}

void report(const mr::PipelineResult& result) {
  const mr::DistributionResult length = result.metrics().distribution("length", {.name_space = "text"});
  fmt::print("{} lines of {} to {} bytes, {} bad\n", result.metrics().counter("lines", {.transform = "Act"}),
             length.min, length.max, result.rejects().bad);
}

/// Without mr::main. The graphs are alike; each pipeline writes its number and the id of the process that asked.
int run_two(std::span<const char* const> arguments) {
  mr::PipelineOptions options;
  if (mr::OptionSet(options).parse(arguments) == mr::OptionSet::Request::help) return 0;
  for (const int number : {1, 2}) {
    mr::Pipeline p(options);
    const std::string asker = p.begin().builder().learn("who asks", [] { return std::to_string(getpid()); });
    p | mr::Create({0}) | mr::Map([number, asker](int element) {
      std::ofstream("runs", std::ios::app) << number << ' ' << asker << '\n';
      return element;
    });
    p.run().wait_until_finish();
  }
  std::ofstream("runs", std::ios::app) << "end\n";
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc > 1 && argv[1] == std::string_view("two")) return run_two(std::span(argv, argc).subspan(2));
  return mr::main<Options>(argc, argv, build, report);
}
