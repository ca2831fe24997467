// tests/services checks Avro against another implementation and a real registry.

#include <millrace/connectors/formats/json.hpp>
#include <millrace/connectors/kafka/avro.hpp>
#include <millrace/connectors/kafka/avro/reader.hpp>
#include <millrace/connectors/kafka/avro/writer.hpp>
#include <millrace/connectors/kafka/formats.hpp>
#include <millrace/connectors/kafka/protobuf.hpp>

#include <doctest/doctest.h>
#include <fmt/core.h>
#include <google/protobuf/duration.pb.h>

#include <random>

using namespace std::string_literals;
using doctest::Contains;

namespace {

struct Sale {
  std::string shop;
  int64_t cents = 0;
};
BOOST_DESCRIBE_STRUCT(Sale, (), (shop, cents))

template <class T>
std::string encoded(const mr::MessageFormat<T>& format, const T& value) {
  mr::Encoder out;
  const mr::Slot<T>& slot = value;
  format.make_encoder({})(&slot, out);
  return std::string(out.view());
}

template <class T>
T decoded(const mr::MessageFormat<T>& format, std::string bytes) {
  bytes.reserve(bytes.size() + mr::kPadding);
  mr::Slot<T> slot{};
  format.make_decoder()(bytes, &slot);
  return T(slot);
}

std::shared_ptr<const mr::avro::Types> parsed(const std::string& schema) {
  return std::make_shared<mr::avro::Types>(std::span(&schema, 1));
}

std::string record_of(const std::string& fields) { return R"({"type":"record","name":"R","fields":[)" + fields + "]}"; }

/// What a value of an Avro type is as a field of this type, in JSON.
std::string read_as(const mr::FieldType& type, const std::string& avro_type, const std::string& bytes) {
  const mr::Layout layout = mr::row_layout({{"x", type}});
  mr::Row row;
  mr::avro::Reader(parsed(record_of(R"({"name":"x","type":)" + avro_type + "}")), layout).read(bytes, &row);
  const std::string text = mr::json_text(row);
  return text.substr(5, text.size() - 6);
}

/// The reverse.
std::string written(const mr::FieldType& type, const std::string& avro_type, const std::string& json) {
  const mr::Schema schema{{"x", type}};
  const mr::Layout layout = mr::row_layout(schema);
  const mr::Row row = mr::parse_json(R"({"x":)" + json + "}", schema);
  mr::Encoder out;
  mr::avro::Writer(parsed(record_of(R"({"name":"x","type":)" + avro_type + "}")), layout).write(&row, out);
  return std::string(out.view());
}

}  // namespace

TEST_CASE("bytes, text, JSON and CSV go both ways") {
  CHECK(decoded(mr::KafkaFormat::bytes(), "\xff\0"s).data == "\xff\0"s);
  CHECK(encoded(mr::KafkaFormat::bytes(), mr::Bytes{"\xff"}) == "\xff");
  CHECK(decoded(mr::KafkaFormat::text(), encoded(mr::KafkaFormat::text(), "é\n"s)) == "é\n");
  CHECK_THROWS_AS(decoded(mr::KafkaFormat::text(), "\xff"), mr::BadRecord);

  const auto json = mr::KafkaFormat::json<Sale>();
  CHECK(encoded(json, {"a", 1}) == R"({"shop":"a","cents":1})");
  CHECK(decoded(json, "\xEF\xBB\xBF{\r\n \"cents\": 2,\r\n \"shop\": \"b\"\r\n}\r\n").cents == 2);
  CHECK_THROWS_AS(decoded(json, ""), mr::BadRecord);

  const auto csv = mr::KafkaFormat::csv<Sale>();
  CHECK(encoded(csv, {"a,\nb", 1}) == "\"a,\nb\",1");
  CHECK(decoded(csv, "\"a,\nb\",1\r\n").shop == "a,\nb");
  CHECK_THROWS_WITH(decoded(csv, "a,1,2"), Contains("expected 2 cells"));
  CHECK_THROWS_AS(decoded(csv, ""), mr::BadRecord);
  const auto rows = mr::KafkaFormat::csv(mr::schema_of<Sale>(), {.separator = ';'});
  CHECK(encoded(rows, decoded(rows, "a;5")) == "a;5");
}

TEST_CASE("Protobuf messages go both ways, and are elements") {
  using google::protobuf::Duration;
  const auto format = mr::KafkaFormat::protobuf<Duration>();
  Duration span;
  span.set_seconds(150);
  CHECK(encoded(format, span) == "\x08\x96\x01");
  CHECK(decoded(format, "\x08\x96\x01").seconds() == 150);
  CHECK(decoded(format, "").seconds() == 0);
  CHECK(decoded(format, "\0\0\0\0\x07\0\x08\x05"s).seconds() == 5);
  CHECK(decoded(format, "\0\0\0\0\x07\x04\x02\x00\x08\x05"s).seconds() == 5);
  CHECK_THROWS_WITH(decoded(format, "\x08"), Contains("google.protobuf.Duration"));
  CHECK_THROWS_AS(decoded(format, "\0\0"s), mr::BadRecord);

  mr::Encoder out;
  mr::Coder<Duration>::encode(span, out);
  mr::Decoder in(out.view());
  Duration back;
  back.set_nanos(1);
  mr::Coder<Duration>::decode(in, back);
  CHECK(back.SerializeAsString() == span.SerializeAsString());
}

TEST_CASE("Avro's types, in bytes worked out from its specification") {
  using mr::FieldType;
  using mr::Kind;
  const std::string decimal = R"({"type":"bytes","logicalType":"decimal","precision":4,"scale":2})";
  const std::string colour = R"({"type":"enum","name":"E","symbols":["red","blue"]})";
  const struct {
    FieldType type;
    std::string avro;
    std::string bytes;
    std::string json;
  } cases[] = {
      {Kind::int8, R"("int")", "\x7f", "-64"},
      {Kind::uint64, R"("long")", "\x80\x01", "64"},
      {Kind::float32, R"("float")", "\0\0\xc0\x3f"s, "1.5"},
      {Kind::string, R"("string")",
       "\x06"
       "foo",
       R"("foo")"},
      {Kind::string, colour, "\x02", R"("blue")"},
      {FieldType::optional(Kind::string), R"(["string","null"])", "\x02", "null"},
      {Kind::int64, R"(["null","int","long"])", "\x04\x02", "1"},
      {FieldType::array(Kind::int64), R"({"type":"array","items":"long"})", "\x04\x06\x36\0"s, "[3,27]"},
      {FieldType::map(Kind::int32, Kind::boolean), R"({"type":"map","values":"boolean"})",
       "\x02\x02"
       "7\x01\0"s,
       R"({"7":true})"},
      {Kind::decimal, decimal, "\x04\xff\x7f", "-1.29"},
      {Kind::decimal, decimal, "\x04\x00\x80"s, "1.28"},
      {Kind::decimal, R"({"type":"fixed","name":"F","size":3,"logicalType":"decimal","precision":4})", "\xff\xff\xff",
       "-1"},
      {Kind::date, R"({"type":"int","logicalType":"date"})", "\x01", R"("1969-12-31")"},
      {Kind::date, R"("string")",
       "\x14"
       "2024-02-29",
       R"("2024-02-29")"},
      {Kind::time, R"({"type":"int","logicalType":"time-millis"})", "\x02", R"("00:00:00.001")"},
      {Kind::timestamp, R"({"type":"long","logicalType":"timestamp-millis"})", "\x01", R"("1969-12-31T23:59:59.999Z")"},
  };
  for (const auto& each : cases) {
    CAPTURE(each.avro);
    CHECK(read_as(each.type, each.avro, each.bytes) == each.json);
    CHECK(written(each.type, each.avro, each.json) == each.bytes);
  }
  CHECK(read_as(FieldType::array(Kind::float64), R"({"type":"array","items":"int"})", "\x01\x02\x06\x02\x08\0"s) ==
        read_as(FieldType::array(Kind::float64), R"({"type":"array","items":"long"})", "\x04\x06\x08\0"s));

  CHECK_THROWS_WITH(read_as(Kind::int8, R"("int")", "\x80\x02"), R"(field "x": the value does not fit int8)");
  CHECK_THROWS_WITH(read_as(Kind::uint64, R"("int")", "\x01"), Contains("does not fit"));
  CHECK_THROWS_WITH(read_as(Kind::timestamp, R"("long")", "\x02"), Contains("long cannot become timestamp"));
  CHECK_THROWS_WITH(read_as(Kind::string, R"(["null","string"])", "\0"s), Contains("is null"));
  CHECK_THROWS_WITH(read_as(Kind::string, R"("bytes")", "\x02\xff"), Contains("UTF-8"));
  CHECK_THROWS_WITH(read_as(Kind::int32, R"("int")", "\x02\x02"), Contains("left over"));
  CHECK_THROWS_WITH(read_as(Kind::decimal, decimal, '\x22' + std::string(17, '\x7f')), Contains("38 digits"));
  CHECK_THROWS_WITH(written(Kind::decimal, decimal, "1.234"), Contains("more than 2 digits"));
  CHECK_THROWS_WITH(written(Kind::decimal, decimal, "100"), Contains("does not fit"));
  CHECK_THROWS_WITH(written(Kind::int64, R"("int")", "3000000000"), Contains("does not fit"));
  CHECK_THROWS_WITH(written(Kind::string, colour, R"("pink")"), Contains("symbols"));
  CHECK_THROWS_WITH(written(Kind::float64, R"("float")", "1"), Contains("cannot become"));
  CHECK_THROWS_WITH(mr::avro::schema_for(mr::row_layout({{"a b", Kind::string}}), "R", 9),
                    Contains("\"a b\" cannot be"));
}

TEST_CASE("an Avro string is an element") {
  const auto layout = mr::detail::laid_out_view().layout;
  const auto schema = parsed(mr::avro::schema_for(*layout, "R", 9));
  std::string_view slot = "key";
  mr::Encoder out;
  mr::avro::Writer(schema, *layout).write(&slot, out);
  CHECK(out.view() == "\x06key");
  mr::avro::Reader(schema, *layout).read("\x02x", &slot);
  CHECK(slot == "x");
}

TEST_CASE("Avro past its limits is refused quickly") {
  const mr::Layout nothing = mr::row_layout({});
  const auto skip = [&](const std::string& type, const std::string& bytes) {
    mr::Row row;
    mr::avro::Reader(parsed(record_of(R"({"name":"x","type":)" + type + "}")), nothing).read(bytes, &row);
  };
  CHECK_NOTHROW(skip(R"(["null","R"])", std::string(90, '\x02') + '\0'));
  CHECK_THROWS_WITH(skip(R"(["null","R"])", std::string(1'000'000, '\x02')), Contains("more than 100 deep"));
  CHECK_THROWS_WITH(skip(R"("R")", ""), Contains("more than 100 deep"));
  CHECK_THROWS_WITH(skip(R"({"type":"array","items":"null"})", "\xfe\xff\xff\xff\xff\xff\xff\x7f"),
                    Contains("more items"));
  CHECK_THROWS_WITH(skip(R"("string")", "\xfe\xff\xff\xff\x7f"), Contains("end inside"));
  CHECK_THROWS_WITH(skip(R"("Other")", ""), Contains("\"Other\" is not defined"));
  CHECK_THROWS_AS(parsed(std::string(100'000, '[') + std::string(100'000, ']')), mr::BadRecord);

  // Each level doubles the fields, none of which takes a byte.
  std::string doubling = R"({"type":"record","name":"T0","fields":[]})";
  for (int level = 1; level < 60; ++level) {
    doubling = fmt::format(
        R"({{"type":"record","name":"T{}","fields":[{{"name":"a","type":{}}},{{"name":"b","type":"T{}"}}]}})", level,
        doubling, level - 1);
  }
  CHECK_NOTHROW(skip(doubling, ""));
}

TEST_CASE("damaged Avro is a bad record or another value, and spoils no later one") {
  using mr::FieldType;
  using mr::Kind;
  const mr::Schema inner{{"when", Kind::timestamp}, {"price", FieldType::optional(Kind::decimal)}, {"at", Kind::time}};
  const mr::Schema schema{{"id", Kind::int16},
                          {"lines", FieldType::array(FieldType::row(inner))},
                          {"tags", FieldType::map(Kind::string, Kind::float64)}};
  const mr::Layout layout = mr::row_layout(schema);
  const auto types = parsed(mr::avro::schema_for(layout, "R", 2));
  const mr::Row row = mr::parse_json(
      R"({"id":5,"lines":[{"when":"2024-01-01T00:00:00Z","price":1.25,"at":"10:00:00"}],"tags":{"a":1,"b":2}})",
      schema);
  mr::Encoder out;
  mr::avro::Writer(types, layout).write(&row, out);
  mr::avro::Reader reader(types, layout);
  std::mt19937 random(1);
  mr::Row slot;
  int refused = 0;
  for (int round = 0; round < 3000; ++round) {
    std::string bytes(out.view());
    for (int n = 0; n < 2; ++n) bytes[random() % bytes.size()] = static_cast<char>(random());
    try {
      reader.read(bytes, &slot);
    } catch (const mr::BadRecord&) {
      ++refused;
    }
    reader.read(out.view(), &slot);
    REQUIRE(slot == row);
  }
  CHECK(refused > 1000);
}

TEST_CASE("a registry's settings are checked, and stay out of the graph") {
  const mr::Secret password("hunter2");
  const mr::SchemaRegistry registry{.url = "https://registry.example:8081", .user = "miller", .password = password};
  const auto sales = mr::KafkaFormat::avro<Sale>(registry);
  CHECK(sales.description == "avro");
  CHECK_THROWS_AS(mr::KafkaFormat::avro<Sale>({.url = "registry.example"}), mr::GraphError);
}
