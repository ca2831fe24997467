// Copies lines, with the settings of TextIO that SQL does not reach.

#include <millrace/connectors/text/text_io.hpp>
#include <millrace/engine/options/main.hpp>
#include <millrace/engine/testing/test_stream.hpp>
#include <millrace/engine/transforms/map.hpp>
#include <millrace/engine/transforms/window_into.hpp>

namespace {

struct Options {
  std::string input;
  std::string output;
  int64_t shards = 1;
  bool follow = false;
  bool windows = false;
  bool as_workers = false;

  void describe(mr::Help& help) const {
    help(input, "The files to read; a line that says `fail` fails the job");
    help(output, "How the output's names start").required();
    help(shards, "How many files to write");
    help(follow, "Whether the input is endless");
    help(windows, "Writes an endless stream of three windows in place of the input");
    help(as_workers, "Builds the graph that a distributed runner would get");
  }
};
BOOST_DESCRIBE_STRUCT(Options, (), (input, output, shards, follow, windows, as_workers))

std::string_view checked(std::string_view line) {
  if (line == "fail") throw std::runtime_error("told to fail");
  return line;
}

void write_windows(mr::Pipeline& p, const std::string& output) {
  mr::TestStream<std::string> stream;
  for (int second = 0; second < 3; ++second) {
    const mr::Timestamp time = mr::Timestamp::from_millis(second * 1000);
    stream.advance_watermark_to(time).add_element(std::to_string(second), time);
  }
  p | stream | mr::WindowInto(mr::FixedWindows::of(std::chrono::seconds(1))) |
      mr::TextIO::write(output).with_windowed_writes();
}

void build(mr::Pipeline& p, const Options& options) {
  p.begin().builder().is_distributed = options.as_workers;
  if (options.windows) return write_windows(p, options.output);
  p | mr::TextIO::read(options.input).follow(options.follow) |
      mr::Map([](std::string_view line) { return checked(line); }) |
      mr::TextIO::write(options.output).with_num_shards(static_cast<size_t>(options.shards));
}

}  // namespace

int main(int argc, char** argv) { return mr::main<Options>(argc, argv, build); }
