// Jobs whose state is far larger than --memoryLimit. A finite one prints what it found, and its peak memory.

#include <millrace/connectors/text/text_io.hpp>
#include <millrace/engine/millrace.hpp>
#include <millrace/engine/options/main.hpp>
#include <millrace/engine/transforms/generate_sequence.hpp>
#include <millrace/engine/transforms/state.hpp>

#include <cstring>
#include <fstream>

using namespace std::chrono_literals;

struct Options {
  std::string job;
  int64_t rows = 0;
  int64_t keys = 1;
  int64_t hot_percent = 0;
};
BOOST_DESCRIBE_STRUCT(Options, (), (job, rows, keys, hot_percent))

namespace {

constexpr size_t kValueSize = 100;
using Row = mr::KV<int64_t, std::string>;
using Group = mr::KV<int64_t, mr::Iterable<std::string>>;

Row make_row(int64_t number, const Options& options) {
  Row row{number % 100 < options.hot_percent ? -1 : number % options.keys, std::string(kValueSize, 'x')};
  std::memcpy(row.value.data(), &number, sizeof number);
  return row;
}

int64_t count_in_order(const auto& values) {
  int64_t count = 0;
  int64_t last = -1;
  for (const std::string& value : values) {
    int64_t number = 0;
    std::memcpy(&number, value.data(), sizeof number);
    if (number <= std::exchange(last, number)) throw mr::Error("values are out of order");
    ++count;
  }
  return count;
}

struct Hoard {
  struct State {
    mr::BagState<std::string> values;
    BOOST_DESCRIBE_CLASS(State, (), (values), (), ())
  };
  void process(const Row& row, State& state, mr::Output<int64_t>& /*out*/) const { state.values.add(row.value); }
  void on_window_expiration(const int64_t& /*key*/, State& state, mr::Output<int64_t>& out) const {
    out(count_in_order(state.values.read()));
  }
};

mr::PCollection<int64_t> group_sizes(const mr::PCollection<Row>& rows) {
  return rows | mr::GroupByKey() | mr::Map([](const Group& group) { return count_in_order(group.value); });
}

void print_total(const mr::PCollection<int64_t>& sizes) {
  sizes | mr::Sum::globally() | mr::Map([](int64_t total) { return fmt::format("values: {}", total); }) |
      mr::TextIO::write("-");
}

void build(mr::Pipeline& p, const Options& options) {
  const auto to_row = mr::Map([&options](int64_t number) { return make_row(number, options); });
  if (options.job == "group") {
    print_total(group_sizes(p | mr::GenerateSequence::from(0).to(options.rows) | to_row));
  } else if (options.job == "bag") {
    print_total(p | mr::GenerateSequence::from(0).to(options.rows) | to_row | mr::ParDo(Hoard()));
  } else if (options.job == "fan-out") {
    print_total(group_sizes(p | mr::GenerateSequence::from(0).to(1) |
                            mr::FlatMap([&options](int64_t /*seed*/, mr::Output<Row>& out) {
                              for (int64_t number = 0; number < options.rows; ++number) out(make_row(number, options));
                            })));
  } else if (options.job == "count") {
    print_total(p | mr::GenerateSequence::from(0).to(options.rows) |
                mr::Map([&options](int64_t number) { return number % options.keys; }) | mr::Count::per_element() |
                mr::Map([](const mr::KV<int64_t, int64_t>& count) { return count.value; }));
  } else {
    // `rows` a second. Keys never come back, so whatever is kept for one is a leak.
    const auto rows =
        p | mr::GenerateSequence::from(0).with_rate(options.rows, 1s) | mr::Map([&options](int64_t number) {
          Row row = make_row(number, options);
          row.key = number / 4;
          return row;
        });
    const auto windowed = rows | mr::WindowInto(mr::FixedWindows::of(2s));
    const auto report = [](const char* name, const mr::PCollection<int64_t>& sizes) {
      sizes | mr::WindowInto(mr::FixedWindows::of(1s)) |
          mr::Map([](int64_t size) { return mr::KV<int64_t, int64_t>{0, size}; }) | mr::Sum::per_key() |
          mr::Map([name](const mr::KV<int64_t, int64_t>& total) { return fmt::format("{}: {}", name, total.value); }) |
          mr::TextIO::write("-");
    };
    report("windows", group_sizes(windowed));
    report("sessions", group_sizes(rows | mr::WindowInto(mr::Sessions::with_gap(1s))));
    report("state", windowed | mr::ParDo(Hoard()));
  }
}

}  // namespace

int main(int argc, char** argv) {
  return mr::main<Options>(argc, argv, build, [](const mr::PipelineResult& /*result*/) {
    std::ifstream status("/proc/self/status");
    for (std::string line; std::getline(status, line);) {
      if (line.starts_with("VmHWM")) fmt::print("{}\n", line);
    }
  });
}
