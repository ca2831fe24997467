// Counts the requests in a web server's access log, for each minute and status. The same pipeline reads a finished
// file, or follows a growing one and prints each minute as soon as it is complete.
//
//   ./run log_stats --inputFile=/var/log/nginx/access.log --follow

#include <millrace/connectors/text/text_io.hpp>
#include <millrace/engine/millrace.hpp>
#include <millrace/engine/options/main.hpp>
#include <millrace/engine/schema/time_text.hpp>

#include <chrono>
#include <string>
#include <string_view>

using namespace std::chrono_literals;

struct Options {
  std::string input_file;
  bool follow = false;
  mr::Duration max_delay = 1min;

  void describe(mr::Help& help) const {
    help.summary("Prints a `minute status requests` line for each minute and status of an access log.");
    help(input_file, "Logs in Common or Combined Log Format, or - for standard input").placeholder("GLOB").required();
    help(follow, "Keep reading as the log grows");
    help(max_delay, "When following, how far a line's time may be behind that of a line before it");
  }
};
BOOST_DESCRIBE_STRUCT(Options, (), (input_file, follow, max_delay))

struct Request {
  mr::Timestamp time;
  std::string status;
};
BOOST_DESCRIBE_STRUCT(Request, (), (time, status))

// Reads a line only as far as its status, so one that is cut off after that still counts:
// 192.0.2.1 - - [17/May/2015:10:05:03 +0000] "GET / HTTP/1.1" 200 512 "-" "curl/7.88.1"
struct ParseRequest {
  mr::Pattern pattern{R"(^[^[]+\[([^]]+)\] "(?:[^"\\]++|\\.)*+" ([0-9]{3})\b)"};

  void process(std::string_view line, mr::Output<Request>& out) const {
    if (line.find_first_not_of(" \t") == std::string_view::npos) return;
    const mr::Match fields = pattern.find(line);
    // A finite job then fails, naming the file and the line. An endless one keeps the line in rejects/ and goes on.
    if (!fields) throw mr::BadRecord(R"(expected HOST - USER [TIME] "REQUEST" STATUS)");
    out({mr::parse_timestamp(fields[1]), std::string(fields[2])});
  }
};

int main(int argc, char** argv) {
  return mr::main<Options>(argc, argv, [](mr::Pipeline& p, const Options& options) {
    auto lines = p | mr::TextIO::read(options.input_file).as_bytes().follow(options.follow);
    auto requests = lines | mr::ParDo(ParseRequest()) |
                    mr::WithTimestamps([](const Request& r) { return r.time; }).with_max_delay(options.max_delay);
    auto counts = requests | mr::WindowInto(mr::FixedWindows::of(1min)) |
                  mr::Map([](const Request& r) { return std::string_view(r.status); }) | mr::Count::per_element();

    auto format = [](const mr::KV<std::string, int64_t>& count, mr::Window minute, mr::Output<std::string>& out) {
      out(fmt::format("{} {} {}", to_string(minute.start), count.key, count.value));
    };
    counts | mr::ParDo(format) | mr::TextIO::write("-");
  });
}
