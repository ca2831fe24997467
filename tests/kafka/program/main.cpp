// The jobs that the tests in tests/services run against a real broker. Results go to standard output, or to --output.

#include <millrace/connectors/formats/json_io.hpp>
#include <millrace/connectors/kafka/kafka_io.hpp>
#include <millrace/connectors/text/text_io.hpp>
#include <millrace/engine/millrace.hpp>
#include <millrace/engine/options/main.hpp>

using namespace std::chrono_literals;

namespace {

struct Options {
  std::string task = "records";
  std::string servers;
  std::string properties;
  std::string topic;
  std::string pattern;
  bool follow = false;
  bool from_latest = false;
  std::optional<int64_t> from_millis;
  std::optional<int64_t> until_millis;
  std::string from_group;
  bool skip_lost = false;
  std::string registry;
  mr::Secret registry_password;
  bool latest_schema = false;
  std::string output = "-";
};
BOOST_DESCRIBE_STRUCT(Options, (),
                      (task, servers, properties, topic, pattern, follow, from_latest, from_millis, until_millis,
                       from_group, skip_lost, registry, registry_password, latest_schema, output))

enum class Size : uint8_t { small, large };
BOOST_DESCRIBE_ENUM(Size, small, large)

struct Item {
  std::string name;
  float weight = 0;
};
BOOST_DESCRIBE_STRUCT(Item, (), (name, weight))

struct Order {
  int64_t id = 0;
  bool paid = false;
  double score = 0;
  std::optional<std::string> note;
  mr::Bytes token;
  Size size = Size::small;
  mr::Decimal price;
  mr::Date day;
  mr::TimeOfDay opens;
  mr::Instant at;
  std::vector<Item> items;
  std::map<std::string, std::optional<int32_t>> counts;
};
BOOST_DESCRIBE_STRUCT(Order, (), (id, paid, score, note, token, size, price, day, opens, at, items, counts))

template <class Read>
Read configured(Read read, const Options& options) {
  read = read.with_discovery_interval(100ms).skipping_lost_records(options.skip_lost);
  if (options.from_latest) read = read.from_latest();
  if (options.from_millis) read = read.from_timestamp(mr::Timestamp::from_millis(*options.from_millis));
  if (!options.from_group.empty()) read = read.from_group(options.from_group);
  if (options.until_millis) return read.until_timestamp(mr::Timestamp::from_millis(*options.until_millis));
  return options.follow ? read : read.until_latest();
}

void build(mr::Pipeline& p, const Options& options) {
  const auto kafka = mr::KafkaConnection(options.servers).with_properties_file(options.properties);
  const mr::KafkaTopics topics = options.pattern.empty() ? options.topic : mr::KafkaTopics::matching(options.pattern);
  const auto text = mr::KafkaFormat::text();
  if (options.task == "records") {
    p | configured(mr::KafkaIO::read_records(kafka, topics, text, text), options) | mr::JsonIO::write(options.output);
  } else if (options.task == "window_files") {
    p | configured(mr::KafkaIO::read(kafka, topics, text).with_max_delay(1s), options) |
        mr::WindowInto(mr::FixedWindows::of(1min)) | mr::TextIO::write(options.output).with_windowed_writes();
  } else if (options.task == "windows") {
    const auto show = [](const mr::KV<std::string, int64_t>& count, mr::Window minute, mr::Output<std::string>& out) {
      out(fmt::format(R"([{}, "{}", {}])", minute.start.millis() / 60'000, count.key, count.value));
    };
    p | configured(mr::KafkaIO::read(kafka, topics, text).with_max_delay(1s), options) |
        mr::WindowInto(mr::FixedWindows::of(1min)) | mr::Count::per_element() | mr::ParDo(show) |
        mr::TextIO::write("-");
  } else {
    const mr::SchemaRegistry registry{.url = options.registry, .user = "miller", .password = options.registry_password};
    const auto orders = mr::KafkaFormat::avro<Order>(registry, {.use_latest_schema = options.latest_schema});
    if (options.task == "read_avro") {
      p | configured(mr::KafkaIO::read(kafka, topics, orders), options) | mr::JsonIO::write("-");
    } else {
      p | mr::JsonIO::read<Order>("-") | mr::KafkaIO::write(kafka, options.topic, orders).at_least_once();
    }
  }
}

}  // namespace

int main(int argc, char** argv) { return mr::main<Options>(argc, argv, build); }
