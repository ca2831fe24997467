// Counts equal lines, and gets stuck or fails on request, so that tests can watch how mr::main ends.

#include <millrace/connectors/text/text_io.hpp>
#include <millrace/engine/millrace.hpp>
#include <millrace/engine/options/main.hpp>

#include <unistd.h>

#include <cstdio>

using namespace std::chrono_literals;

namespace {

struct Options {
  std::string input_file;
  bool follow = false;
  bool echo = false;
  bool print = false;
};
BOOST_DESCRIBE_STRUCT(Options, (), (input_file, follow, echo, print))

/// A test lets the job go on by writing a byte to its standard input.
void wait_for_test(std::string_view where) {
  mr::log::info("waiting {}", where);
  char byte = 0;
  if (read(STDIN_FILENO, &byte, 1) < 0) throw mr::Error("cannot read standard input");
}

void build(mr::Pipeline& p, const Options& options) {
  mr::log::debug("building");
  const auto lines = p | mr::TextIO::read(options.input_file).follow(options.follow);
  if (options.echo) lines | mr::TextIO::write("-");
  lines | mr::named("Inspect", mr::Map([&options, seen = mr::Counter("lines")](std::string_view line) {
                      seen.inc();
                      mr::Distribution("lengths").update(std::ssize(line));
                      mr::Gauge("last_length").set(std::ssize(line));
                      mr::log::info("saw {}", line);
                      if (options.print) std::printf("%10000s\n", "x");
                      if (line == "wait") wait_for_test("in the input");
                      if (line == "throw") throw std::runtime_error("two\nlines");
                      return line;
                    })) |
      mr::WithTimestamps([](std::string_view /*line*/) { return mr::Timestamp(); }).with_max_delay(0s) |
      mr::WindowInto(mr::FixedWindows::of(1h)) | mr::Count::per_element() | mr::Map([](const auto& count) {
        if (count.key == "wait at the end") wait_for_test("at the end");
        return fmt::format("{}: {}", count.key, count.value);
      }) |
      mr::TextIO::write("out/counts").with_windowed_writes();
}

}  // namespace

int main(int argc, char** argv) {
  return mr::main<Options>(argc, argv, build, [](const mr::PipelineResult& result) {
    mr::log::info("{} lines", result.metrics().counter("lines"));
  });
}
