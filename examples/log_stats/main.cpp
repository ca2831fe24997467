// Counts the requests in a web server's access log, for each minute and status. The same pipeline reads a finished
// file, or follows a growing one and prints each minute as soon as it is complete.
//
//   ./run log_stats --inputFile=/var/log/nginx/access.log --follow --idleTimeout=1m

#include <millrace/connectors/formats/parse_log.hpp>
#include <millrace/connectors/text/text_io.hpp>
#include <millrace/engine/millrace.hpp>
#include <millrace/engine/options/main.hpp>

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

// The columns that are wanted, by name. mr::AccessLogEntry has them all.
struct Request {
  mr::Timestamp ts;
  std::string status;
};
BOOST_DESCRIBE_STRUCT(Request, (), (ts, status))

int main(int argc, char** argv) {
  return mr::main<Options>(argc, argv, [](mr::Pipeline& p, const Options& options) {
    auto lines = p | mr::TextIO::read(options.input_file).as_bytes().follow(options.follow);
    // A line that does not fit fails a finite job. An endless one keeps it in rejects/ and goes on.
    auto requests = lines | mr::named("ParseRequest", mr::ParseLog<Request>(mr::LogFormat::access())) |
                    mr::WithTimestamps([](const Request& r) { return r.ts; }).with_max_delay(options.max_delay);
    auto counts = requests | mr::WindowInto(mr::FixedWindows::of(1min)) |
                  mr::Map([](const Request& r) { return std::string_view(r.status); }) | mr::Count::per_element();

    auto format = [](const mr::KV<std::string, int64_t>& count, mr::Window minute, mr::Output<std::string>& out) {
      out(fmt::format("{} {} {}", to_string(minute.start), count.key, count.value));
    };
    counts | mr::ParDo(format) | mr::TextIO::write("-");
  });
}
