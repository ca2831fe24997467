// The jobs of the checkpoint benchmark. --shape=windows and --shape=state work through a finite sequence flat out and
// print a checksum. --shape=large fills a gigabyte of state, then changes 1% of it each second until it is stopped.

#include <millrace/connectors/text/text_io.hpp>
#include <millrace/engine/millrace.hpp>
#include <millrace/engine/options/main.hpp>
#include <millrace/engine/transforms/generate_sequence.hpp>
#include <millrace/engine/transforms/state.hpp>

#include <array>

using namespace std::chrono_literals;

namespace {

struct Options {
  std::string shape;
  int64_t events = 0;
  int64_t keys = 0;
};
BOOST_DESCRIBE_STRUCT(Options, (), (shape, events, keys))

using Event = mr::KV<int64_t, int64_t>;

uint64_t scramble(int64_t n) {
  const uint64_t mixed = static_cast<uint64_t>(n) * 0x9E37'79B9'7F4A'7C15;
  return (mixed ^ (mixed >> 32)) * 0xBF58'476D'1CE4'E5B9;
}

auto keyed(int64_t keys) {
  return mr::Map([keys](int64_t n) { return Event{static_cast<int64_t>(((scramble(n) >> 32) * keys) >> 32), n}; });
}

struct RunningCount {
  struct State {
    mr::ValueState<int64_t> count;
    BOOST_DESCRIBE_CLASS(State, (), (count), (), ())
  };
  void process(const Event& /*event*/, State& state, mr::Output<int64_t>& out) const {
    const int64_t count = state.count.read_or(0) + 1;
    state.count.write(count);
    if (count % 100 == 0) out(count);
  }
};

/// 100 bytes for each key.
struct Remember {
  struct State {
    mr::ValueState<std::string> latest;
    BOOST_DESCRIBE_CLASS(State, (), (latest), (), ())
  };
  void process(const Event& event, State& state) {
    state.latest.write(std::string(100, static_cast<char>('a' + (event.value & 15))));
    if (event.key == last_key && event.value == last_key) mr::log::info("filled");
    if (!std::exchange(has_begun, true)) mr::log::info("working");
  }

  int64_t last_key = 0;
  bool has_begun = false;
};

void build(mr::Pipeline& p, const Options& options) {
  if (options.shape == "large") {
    const auto fill =
        p | mr::GenerateSequence::from(0).to(options.keys) | mr::Map([](int64_t n) { return Event{n, n}; });
    const auto changes =
        p | mr::GenerateSequence::from(options.keys).with_rate(options.keys / 100, 1s) | keyed(options.keys);
    std::vector{fill, changes} | mr::Flatten() | mr::ParDo(Remember{options.keys - 1});
    return;
  }
  const auto events = p | mr::GenerateSequence::from(0).to(options.events) | keyed(options.keys);
  const auto results =
      options.shape == "state"
          ? events | mr::ParDo(RunningCount())
          : events |
                mr::WithTimestamps([](const Event& event) { return mr::Timestamp::from_millis(event.value >> 10); }) |
                mr::WindowInto(mr::FixedWindows::of(1min)) | mr::Count::per_key() |
                mr::Map([](const Event& count) { return count.value * count.value; }) |
                mr::WindowInto(mr::GlobalWindows());
  results | mr::Sum::globally() | mr::TextIO::write("checksum");
}

}  // namespace

int main(int argc, char** argv) { return mr::main<Options>(argc, argv, build); }
