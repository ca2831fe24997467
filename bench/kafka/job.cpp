// Millrace's side of each part of bench.py.

#include <millrace/connectors/kafka/kafka_io.hpp>
#include <millrace/connectors/text/text_io.hpp>
#include <millrace/engine/millrace.hpp>
#include <millrace/engine/options/main.hpp>

using namespace std::chrono_literals;

namespace {

struct Options {
  std::string job;
  std::string servers;
  std::string from;
  std::string to;
  bool at_least_once = false;
};
BOOST_DESCRIBE_STRUCT(Options, (), (job, servers, from, to, at_least_once))

struct View {
  std::string page;
  int64_t bytes = 0;
};
BOOST_DESCRIBE_STRUCT(View, (), (page, bytes))

struct Totals {
  int64_t views = 0;
  int64_t bytes = 0;
};
BOOST_DESCRIBE_STRUCT(Totals, (), (views, bytes))

struct CountAndSum {
  Totals create() const { return {}; }
  void add(Totals& totals, int64_t bytes) const { merge(totals, {1, bytes}); }
  void merge(Totals& totals, const Totals& more) const {
    totals.views += more.views;
    totals.bytes += more.bytes;
  }
  Totals extract(const Totals& totals) const { return totals; }
};

struct Result {
  std::string page;
  int64_t minute = 0;
  int64_t views = 0;
  int64_t bytes = 0;
};
BOOST_DESCRIBE_STRUCT(Result, (), (page, minute, views, bytes))

struct AddMinute {
  void process(const mr::KV<std::string, Totals>& page, mr::Window window,
               mr::Output<mr::KV<std::string, Result>>& out) const {
    out({page.key, {page.key, window.start.millis() / 60'000, page.value.views, page.value.bytes}});
  }
};

void build(mr::Pipeline& p, const Options& options) {
  const auto bytes = mr::KafkaFormat::bytes();
  if (options.job == "read") {
    p | mr::KafkaIO::read(options.servers, options.from, bytes).until_latest() |
        mr::Map([](const mr::Bytes& value) { return static_cast<int64_t>(value.data.size()); }) |
        mr::Combine::globally(CountAndSum()) |
        mr::Map([](const Totals& totals) { return fmt::format("{} {}", totals.views, totals.bytes); }) |
        mr::TextIO::write("totals").without_sharding();
  } else if (options.job == "aggregate") {
    p | mr::KafkaIO::read(options.servers, options.from, mr::KafkaFormat::json<View>()).with_max_delay(0ms) |
        mr::WindowInto(mr::FixedWindows::of(1min)) |
        mr::Map([](const View& view) { return mr::KV{view.page, view.bytes}; }) | mr::Combine::per_key(CountAndSum()) |
        mr::ParDo(AddMinute()) |
        mr::KafkaIO::write(options.servers, options.to, mr::KafkaFormat::text(), mr::KafkaFormat::json<Result>());
  } else if (options.job == "copy") {
    p | mr::KafkaIO::read(options.servers, options.from, bytes) |
        mr::KafkaIO::write(options.servers, options.to, bytes).at_least_once(options.at_least_once);
  } else {
    throw mr::OptionError("--job must be read, aggregate or copy");
  }
}

}  // namespace

int main(int argc, char** argv) { return mr::main<Options>(argc, argv, build); }
