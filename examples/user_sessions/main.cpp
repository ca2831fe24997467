// Cuts each user's page views into sessions, which end after a gap without a view.
//
//   ./run user_sessions --inputFile=views.csv --gap=15min

#include <millrace/connectors/formats/csv_io.hpp>
#include <millrace/connectors/text/text_io.hpp>
#include <millrace/engine/millrace.hpp>
#include <millrace/engine/options/main.hpp>

#include <optional>
#include <string>
#include <vector>

using namespace std::chrono_literals;

struct Options {
  std::optional<std::string> input_file;
  mr::Duration gap = 30min;

  void describe(mr::Help& help) const {
    help.summary("Prints a `user start length views` line for each session.");
    help(input_file, "CSV with the columns user and time. Without it, a small sample").placeholder("GLOB");
    help(gap, "A session ends when its user has been away this long");
  }
};
BOOST_DESCRIBE_STRUCT(Options, (), (input_file, gap))

struct View {
  std::string user;
  mr::Timestamp time;
};
BOOST_DESCRIBE_STRUCT(View, (), (user, time))

// Out of order on purpose: the last view joins two of u1's sessions into one.
std::vector<View> sample() {
  const mr::Timestamp day = std::chrono::sys_days(2024y / 5 / 1);
  return {{"u1", day + 9h},  {"u2", day + 9h + 5min}, {"u1", day + 9h + 50min}, {"u2", day + 9h + 15min},
          {"u2", day + 11h}, {"u1", day + 14h},       {"u1", day + 14h + 2min}, {"u1", day + 9h + 25min}};
}

int main(int argc, char** argv) {
  return mr::main<Options>(argc, argv, [](mr::Pipeline& p, const Options& options) {
    auto views = options.input_file ? p | mr::CsvIO::read<View>(*options.input_file) : p | mr::Create(sample());
    auto sessions = views | mr::WithTimestamps([](const View& view) { return view.time; }) |
                    mr::WindowInto(mr::Sessions::with_gap(options.gap)) |
                    mr::Map([](const View& view) { return std::string_view(view.user); }) | mr::Count::per_element();

    // A session's window runs from its first view to one gap after its last.
    auto format = [gap = options.gap](const mr::KV<std::string, int64_t>& count, mr::Window session,
                                      mr::Output<std::string>& out) {
      const auto length = std::chrono::floor<std::chrono::seconds>(session.end - session.start - gap);
      out(fmt::format("{} {} {}s {}", count.key, to_string(session.start), length.count(), count.value));
    };
    sessions | mr::ParDo(format) | mr::TextIO::write("-");
  });
}
