// Counts the views of each page in each window of time, from one Kafka topic into another, exactly once.
//
//   ./run kafka views counts
//   ./run kafka_windowed_count --window=10s --idleTimeout=2s
//   echo '{"page": "/home"}' | kcat -P -b 127.0.0.1 -t views
//   kcat -C -b 127.0.0.1 -t counts

#include <millrace/connectors/kafka/kafka_io.hpp>
#include <millrace/engine/millrace.hpp>
#include <millrace/engine/options/main.hpp>

#include <chrono>
#include <string>
#include <string_view>

using namespace std::chrono_literals;

struct Options {
  std::string servers = "127.0.0.1:9092";
  std::string properties_file;
  std::string input_topic = "views";
  std::string output_topic = "counts";
  mr::Duration window = 1min;
  mr::Duration max_delay = 5s;

  void describe(mr::Help& help) const {
    help.summary("Writes a JSON message with the number of views for each page and window.");
    help(servers, "The brokers to ask first, with commas between").placeholder("HOST:PORT");
    help(properties_file, "Lines of name=value for librdkafka, such as those for TLS and SASL").placeholder("FILE");
    help(input_topic, "Has JSON messages with a page. A view's time is its message's timestamp");
    help(output_topic, "Gets the counts, with the page as the key");
    help(window, "The length of a window");
    help(max_delay, "How far a view's time may be behind that of a view before it in its partition");
  }
};
BOOST_DESCRIBE_STRUCT(Options, (), (servers, properties_file, input_topic, output_topic, window, max_delay))

struct View {
  std::string page;
};
BOOST_DESCRIBE_STRUCT(View, (), (page))

struct PageCount {
  std::string page;
  mr::Timestamp window_start;
  int64_t views = 0;
};
BOOST_DESCRIBE_STRUCT(PageCount, (), (page, window_start, views))

struct AddWindow {
  void process(const mr::KV<std::string, int64_t>& count, mr::Window window,
               mr::Output<mr::KV<std::string, PageCount>>& out) const {
    out({count.key, {count.key, window.start, count.value}});
  }
};

int main(int argc, char** argv) {
  return mr::main<Options>(argc, argv, [](mr::Pipeline& p, const Options& options) {
    const auto kafka = mr::KafkaConnection(options.servers).with_properties_file(options.properties_file);
    p | mr::KafkaIO::read(kafka, options.input_topic, mr::KafkaFormat::json<View>()).with_max_delay(options.max_delay) |
        mr::WindowInto(mr::FixedWindows::of(options.window)) |
        mr::Map([](const View& view) { return std::string_view(view.page); }) | mr::Count::per_element() |
        mr::ParDo(AddWindow()) |
        mr::KafkaIO::write(kafka, options.output_topic, mr::KafkaFormat::text(), mr::KafkaFormat::json<PageCount>());
  });
}
