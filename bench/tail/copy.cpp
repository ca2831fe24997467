// Copies the lines of a file, or with --search a few of them. With --follow it tails the file, and drains at once.

#include <millrace/connectors/text/text_io.hpp>
#include <millrace/engine/millrace.hpp>

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

int main(int argc, char** argv) {
  const std::vector<std::string_view> arguments(argv + 1, argv + argc);
  const auto has = [&](std::string_view flag) {
    return std::find(arguments.begin(), arguments.end(), flag) != arguments.end();
  };
  if (arguments.empty()) return 2;
  mr::Pipeline p;
  const auto lines = p | mr::TextIO::read(std::string(arguments[0])).follow(has("--follow"));
  const auto kept =
      has("--search") ? lines | mr::Filter([](std::string_view line) { return line.ends_with("00000"); }) : lines;
  kept | mr::TextIO::write("out");
  const mr::PipelineResult job = p.run();
  job.drain();
  return job.wait_until_finish() == mr::JobState::done ? 0 : 1;
}
