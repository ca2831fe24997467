// Follows lines of `NUMBER KEY`, where the number is also the time in milliseconds, into one folder for each kind of
// state that a restart must bring back.

#include <millrace/connectors/text/text_io.hpp>
#include <millrace/engine/millrace.hpp>
#include <millrace/engine/options/main.hpp>
#include <millrace/engine/transforms/state.hpp>

#include <charconv>

using namespace std::chrono_literals;

namespace {

using Event = mr::KV<std::string, int64_t>;

struct Options {
  std::string input_file;
  bool finite = false;
  mr::Duration roll_interval = 1min;

  void describe(mr::Help& help) const {
    help(input_file, "The logs").required();
    help(finite, "Only copies the lines that are there");
    help(roll_interval, "When a file of copied lines is complete");
  }
};
BOOST_DESCRIBE_STRUCT(Options, (), (input_file, finite, roll_interval))

Event parse(std::string_view line) {
  Event event;
  const auto [space, error] = std::from_chars(line.begin(), line.end(), event.value);
  if (error != std::errc() || space == line.end()) throw mr::BadRecord("expected NUMBER KEY");
  event.key.assign(space + 1, line.end());
  return event;
}

/// Gives each key's events the numbers from 1 on, and their sum when the input ends.
struct Tally {
  struct State {
    mr::ValueState<int64_t> count;
    mr::ValueState<int64_t> sum;
    mr::EventTimer end;
  };

  void process(const Event& event, State& state, mr::Output<std::string>& out) const {
    state.count.write(state.count.read_or(0) + 1);
    state.sum.write(state.sum.read_or(0) + event.value);
    state.end.set(mr::Window::global().max_timestamp());
    out(fmt::format("{} #{}", event.key, state.count.read_or(0)));
  }
  void on_timer(const std::string& key, const mr::FiredTimer& /*fired*/, State& state,
                mr::Output<std::string>& out) const {
    out(fmt::format("{} sum {}", key, state.sum.read_or(0)));
  }
};
BOOST_DESCRIBE_STRUCT(Tally::State, (), (count, sum, end))

void build(mr::Pipeline& p, const Options& options) {
  const auto lines = p | mr::TextIO::read(options.input_file).follow(!options.finite);
  lines | mr::TextIO::write("out/lines/part").with_roll_size(100'000).with_roll_interval(options.roll_interval);
  if (options.finite) return;

  const auto time_of = [](const Event& event) { return mr::Timestamp::from_millis(event.value); };
  const auto events = lines | mr::Map([](std::string_view line) { return parse(line); }) |
                      mr::WithTimestamps(time_of).with_max_delay(0ms);
  events | mr::WindowInto(mr::FixedWindows::of(1s)) | mr::named("Count", mr::Count::per_key()) |
      mr::Map([](const Event& count) { return fmt::format("{} {}", count.key, count.value); }) |
      mr::TextIO::write("out/counts/").with_windowed_writes();
  events | mr::WindowInto(mr::Sessions::with_gap(20ms)) | mr::named("Sessions", mr::Sum::per_key()) |
      mr::Map([](const Event& sum) { return fmt::format("{} {}", sum.key, sum.value); }) |
      mr::TextIO::write("out/sessions/part").with_suffix(".gz").with_num_shards(2).with_roll_size(20'000);
  events | mr::ParDo(Tally()) | mr::TextIO::write("out/tallies/part").with_roll_size(100'000);
}

}  // namespace

int main(int argc, char** argv) { return mr::main<Options>(argc, argv, build); }
