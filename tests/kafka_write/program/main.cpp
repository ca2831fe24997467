// Writes a file of JSON lines to a topic, a message for each.

#include <millrace/connectors/formats/json_io.hpp>
#include <millrace/connectors/kafka/write.hpp>
#include <millrace/engine/options/main.hpp>
#include <millrace/engine/transforms/map.hpp>

namespace {

struct Options {
  std::string servers;
  std::string topic;
  std::string properties;
  bool follow = false;
  bool at_least_once = false;
};
BOOST_DESCRIBE_STRUCT(Options, (), (servers, topic, properties, follow, at_least_once))

struct Header {
  std::string name;
  std::optional<std::string> value;
};
BOOST_DESCRIBE_STRUCT(Header, (), (name, value))

struct Line {
  std::optional<std::string> key;
  std::optional<std::string> value;
  std::optional<int64_t> millis;
  std::optional<std::vector<Header>> headers;
  /// That many spaces follow the value.
  std::optional<int32_t> padding;
};
BOOST_DESCRIBE_STRUCT(Line, (), (key, value, millis, headers, padding))

mr::KafkaRecord<std::string, std::string> record_of(const Line& line) {
  mr::KafkaRecord<std::string, std::string> record{.key = line.key, .value = line.value};
  if (line.padding) record.value->append(*line.padding, ' ');
  if (line.millis) record.timestamp = mr::Timestamp::from_millis(*line.millis);
  for (const Header& header : line.headers.value_or(std::vector<Header>())) {
    record.headers.push_back({header.name, header.value ? std::optional(mr::Bytes{*header.value}) : std::nullopt});
  }
  return record;
}

}  // namespace

int main(int argc, char** argv) {
  return mr::main<Options>(argc, argv, [](mr::Pipeline& p, const Options& options) {
    const auto cluster = mr::KafkaConnection(options.servers).with_properties_file(options.properties);
    const auto text = mr::KafkaFormat::text();
    p | mr::JsonIO::read<Line>("input.jsonl").follow(options.follow) |
        mr::Map([](const Line& line) { return record_of(line); }) |
        mr::KafkaIO::write(cluster, options.topic, text, text).at_least_once(options.at_least_once);
  });
}
