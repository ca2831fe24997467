// Watches sensor readings, with state and a timer for each sensor. It reports a sensor that is above a limit several
// times in a row, and one that falls silent.
//
//   ./run stateful_alert --inputFile=examples/stateful_alert/readings.txt

#include <millrace/connectors/text/text_io.hpp>
#include <millrace/engine/millrace.hpp>
#include <millrace/engine/options/main.hpp>
#include <millrace/engine/schema/time_text.hpp>
#include <millrace/engine/transforms/state.hpp>

#include <charconv>
#include <chrono>
#include <string>
#include <string_view>

using namespace std::chrono_literals;

struct Options {
  std::string input_file;
  bool follow = false;
  double limit = 80;
  int64_t streak = 3;
  mr::Duration silence = 5min;
  mr::Duration max_delay = 1min;

  void describe(mr::Help& help) const {
    help.summary("Prints an alert when a sensor stays above a limit or falls silent.");
    help(input_file, "Lines of `TIME SENSOR VALUE`, or - for standard input").placeholder("GLOB").required();
    help(follow, "Keep reading as the file grows");
    help(limit, "The highest normal value");
    help(streak, "How many readings in a row must be above the limit");
    help(silence, "How long a sensor may go without a reading");
    help(max_delay, "When following, how far a line's time may be behind that of a line before it");
  }
};
BOOST_DESCRIBE_STRUCT(Options, (), (input_file, follow, limit, streak, silence, max_delay))

struct Reading {
  mr::Timestamp time;
  double value = 0;
};
BOOST_DESCRIBE_STRUCT(Reading, (), (time, value))
using SensorReading = mr::KV<std::string, Reading>;

struct ParseReading {
  mr::Pattern pattern{R"(^\s*(\S+)\s+(\S+)\s+(-?[0-9]+(?:\.[0-9]+)?)\s*$)"};

  void process(std::string_view line, mr::Output<SensorReading>& out) const {
    if (line.find_first_not_of(" \t") == std::string_view::npos) return;
    const mr::Match fields = pattern.find(line);
    Reading reading;
    if (!fields || std::from_chars(fields[3].begin(), fields[3].end(), reading.value).ec != std::errc()) {
      throw mr::BadRecord("expected TIME SENSOR VALUE");
    }
    reading.time = mr::parse_timestamp(fields[1]);
    out({std::string(fields[2]), reading});
  }
};

// Readings may arrive out of order, so they wait in a list until the watermark has passed them.
struct Watch {
  struct State {
    mr::OrderedListState<double> waiting;
    mr::ValueState<int64_t> streak;
    mr::EventTimer next_reading;
    mr::EventTimer silence;
  };
  Options options;

  void process(const SensorReading& reading, State& state, mr::Output<std::string>& /*alerts*/) const {
    state.waiting.add(reading.value.time, reading.value.value);
    state.next_reading.set(state.waiting.read().begin()->first);
  }

  void on_timer(const std::string& sensor, const mr::FiredTimer& fired, State& state,
                mr::Output<std::string>& alerts) const {
    if (fired.is(state.silence)) {
      state.streak.clear();
      // When the input ends, every timer fires, and nobody knows whether the sensor went on.
      const bool is_the_end = fired.window_is_closing && state.waiting.empty();
      alerts(is_the_end ? fmt::format("{} {} gave its last reading", to_string(fired.time - options.silence), sensor)
                        : fmt::format("{} {} is silent", to_string(fired.time), sensor));
      return;
    }
    for (const auto& [time, value] : state.waiting.read_range(fired.time, fired.time + 1ms)) {
      state.streak.write(value > options.limit ? state.streak.read_or(0) + 1 : 0);
      if (state.streak.read() == options.streak) alerts(fmt::format("{} {} is at {}", to_string(time), sensor, value));
    }
    state.waiting.clear_range(fired.time, fired.time + 1ms);
    state.silence.set(fired.time + options.silence);
    if (!state.waiting.empty()) state.next_reading.set(state.waiting.read().begin()->first);
  }
};
BOOST_DESCRIBE_STRUCT(Watch::State, (), (waiting, streak, next_reading, silence))

int main(int argc, char** argv) {
  return mr::main<Options>(argc, argv, [](mr::Pipeline& p, const Options& options) {
    p | mr::TextIO::read(options.input_file).follow(options.follow) | mr::ParDo(ParseReading()) |
        mr::WithTimestamps([](const SensorReading& r) { return r.value.time; }).with_max_delay(options.max_delay) |
        mr::ParDo(Watch{options}) | mr::TextIO::write("-");
  });
}
