#include <millrace/engine/coders/dynamic_coder.hpp>
#include <millrace/engine/coders/text.hpp>

#include "coders/round_trip.hpp"

#include <doctest/doctest.h>

#include <map>
#include <random>
#include <set>
#include <unordered_set>

namespace {

struct Celsius {
  int tenths = 0;
  bool operator==(const Celsius&) const = default;
};

}  // namespace

template <>
struct mr::Coder<Celsius> {
  static CoderSpec spec() { return {"example:coder:celsius:v1"}; }
  static constexpr bool deterministic = true;
  static void encode(const Celsius& value, Encoder& out) { Coder<int>::encode(value.tenths, out); }
  static void decode(Decoder& in, Celsius& value) { Coder<int>::decode(in, value.tenths); }
};

namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;
using mr::FieldType;
using mr::Kind;
using mr::Row;
using mr::Value;

BOOST_DEFINE_ENUM_CLASS(Status, open, paid)
enum class Plain : uint8_t { zero, one };

struct Item {
  std::string sku;
  int32_t quantity = 0;
  bool operator==(const Item&) const = default;
};
BOOST_DESCRIBE_STRUCT(Item, (), (sku, quantity))

struct Order {
  int64_t id = 0;
  std::optional<std::string> note;
  std::vector<Item> items;
  bool operator==(const Order&) const = default;
};
BOOST_DESCRIBE_STRUCT(Order, (), (id, note, items))

struct Everything : Order {
  int8_t i8{};
  uint8_t u8{};
  int16_t i16{};
  uint32_t u32{};
  uint64_t u64{};
  float f32{};
  Status status{};
  Plain plain{};
  mr::Decimal price;
  mr::Date day;
  mr::TimeOfDay time;
  mr::Timestamp millis;
  std::chrono::sys_seconds seconds;
  std::chrono::sys_time<std::chrono::nanoseconds> nanos;
  std::chrono::minutes span{};
  std::map<int, std::optional<Item>> by_number;
  std::array<bool, 2> flags{};
  std::tuple<int, std::string> tuple;
  std::variant<int, std::string> either;
  std::optional<Celsius> heat;
  bool operator==(const Everything&) const = default;
};
BOOST_DESCRIBE_STRUCT(Everything, (Order),
                      (i8, u8, i16, u32, u64, f32, status, plain, price, day, time, millis, seconds, nanos, span,
                       by_number, flags, tuple, either, heat))

Everything everything() {
  const mr::Date day = 2024y / 2 / 29;
  return {{-1, "a\"b\n", {{"x", -2}}},
          -128,
          255,
          -300,
          UINT32_MAX,
          UINT64_MAX,
          0.1F,
          Status::paid,
          Plain::one,
          {-1050, 3},
          day,
          {13h + 5ms},
          mr::Timestamp::from_millis(-1),
          day + 1s,
          day + 1us,
          90min,
          {{1, std::nullopt}, {2, Item{"y", 3}}},
          {true, false},
          {7, "t"},
          std::string(200, 'v'),
          Celsius{-5}};
}

template <class T>
std::string text_of(const T& value) {
  mr::Encoder out;
  mr::append_text(value, out);
  return std::string(out.view());
}

/// Each value must survive, also over a slot that held the other, and the run-time coder must agree on its bytes.
template <class T>
void check_round_trip(const T& first, const T& second) {
  CHECK((decoded(encoded(first), second) == first));
  CHECK((decoded(encoded(second), first) == second));
  const mr::DynamicCoder coder(mr::Coder<T>::spec());
  const std::string bytes = encoded(first);
  mr::Decoder in(bytes);
  mr::Encoder out;
  coder.encode(coder.decode(in), out);
  CHECK(std::string(out.view()) == bytes);
}

static_assert(mr::Coder<Order>::deterministic && mr::Coder<std::set<int>>::deterministic);
static_assert(!mr::Coder<Everything>::deterministic && !mr::Coder<mr::KV<int, double>>::deterministic);
static_assert(!mr::Coder<std::unordered_set<int>>::deterministic);
static_assert(!mr::Codable<std::string_view> && !mr::Codable<std::vector<int*>>);

TEST_CASE("values survive their coders") {
  check_round_trip(everything(), Everything{});
  check_round_trip<std::tuple<uint64_t, int8_t, Status, mr::Duration, mr::Unit>>(
      {UINT64_MAX, -128, Status::paid, -5ms, {}}, {});
  check_round_trip<std::variant<std::monostate, std::optional<float>>>(1.5F, {});
  check_round_trip<std::map<std::string, std::set<int>>>({{"a", {1, -2}}, {"", {}}}, {{"b", {3}}});
  check_round_trip<mr::Window>(mr::Window::global(), {mr::Timestamp::from_millis(-5), mr::Timestamp::from_millis(5)});
  check_round_trip<mr::KV<int, Row>>({1, mr::to_row(everything())}, {2, Row()});
  for (const auto unscaled : {0, 127, 128, -128, -129}) check_round_trip<mr::Decimal>({unscaled, -2}, {1, 1});
  check_round_trip<mr::Decimal>({-(mr::Decimal{1}.unscaled << 126), 38}, {});
}

TEST_CASE("panes take as few indexes as they can") {
  using enum mr::PaneInfo::Timing;
  const std::pair<mr::PaneInfo, std::string> cases[] = {{{}, "\x0f"},
                                                        {mr::PaneInfo::only(), "\x07"},
                                                        {{early, true, false, 0, -1}, "\x01"},
                                                        {{early, false, false, 2, -1}, "\x10\x02"},
                                                        {{late, false, false, 3, 3}, "\x18\x03"},
                                                        {{on_time, false, true, 3, 0}, "\x26\x03\x00"s}};
  for (const auto& [pane, bytes] : cases) {
    CHECK(encoded(pane) == bytes);
    CHECK(decoded<mr::PaneInfo>(bytes) == pane);
  }
}

TEST_CASE("small integers in a row are written as Java writes them") {
  const Row row({{"a", Kind::int8}, {"b", Kind::int16}, {"c", Kind::int32}}, {-1, -2, -1});
  mr::Encoder out;
  mr::encode_row(row, out);
  CHECK(std::string(out.view()) == "\x03\x00\xff\xff\xfe\xff\xff\xff\xff\x0f"s);
}

TEST_CASE("a length prefix holds the outer form, or the bytes of a coder that is not known") {
  for (const mr::CoderSpec& inner : {mr::Coder<mr::Bytes>::spec(), mr::Coder<Celsius>::spec()}) {
    const mr::DynamicCoder coder({mr::coder_urn::kLengthPrefix, {}, {inner}});
    const mr::Dynamic value{Value(mr::Bytes{std::string(200, 'x')})};
    mr::Encoder out;
    coder.encode(value, out);
    CHECK(std::string(out.view()) == "\xc8\x01" + std::string(200, 'x'));
    mr::Decoder in(out.view());
    CHECK(coder.decode(in) == value);
    CHECK_THROWS_AS(coder.encode({Value(1)}, out), mr::Error);
  }
  CHECK_THROWS_WITH(mr::DynamicCoder{mr::Coder<Celsius>::spec()}, "the coder example:coder:celsius:v1 is not known");
}

TEST_CASE("bad bytes are refused") {
  CHECK_THROWS_AS(decoded<uint8_t>(encoded(256)), mr::DecodeError);
  CHECK_THROWS_AS(decoded<uint32_t>(encoded(-1)), mr::DecodeError);
  CHECK_THROWS_AS(decoded<bool>("\x02"), mr::DecodeError);
  CHECK_THROWS_AS(decoded<std::string>("\xff\xff\xff\xff\xff\x7f"), mr::DecodeError);
  CHECK_THROWS_AS(decoded<std::vector<Order>>("\x7f\xff\xff\xff"), mr::DecodeError);
  CHECK_THROWS_AS((decoded<std::array<int, 2>>(encoded(std::vector{1, 2, 3}))), mr::DecodeError);

  const std::string bytes = encoded(everything());
  for (size_t size = 0; size < bytes.size(); ++size)
    CHECK_THROWS_AS(decoded<Everything>(bytes.substr(0, size)), mr::DecodeError);
}

TEST_CASE("damaged bytes give an Error or a value that survives") {
  std::mt19937 random(1);
  const auto damage = [&]<class T>(const T& value) {
    int refused = 0;
    for (int round = 0; round < 1000; ++round) {
      std::string bytes = encoded(value);
      bytes[random() % bytes.size()] = static_cast<char>(random());
      try {
        bytes = encoded(decoded<T>(bytes));
      } catch (const mr::Error&) {
        ++refused;
        continue;
      }
      CHECK(encoded(decoded<T>(bytes)) == bytes);
    }
    CHECK(refused > 50);
  };
  damage(everything());
  damage(mr::to_row(everything()));
}

TEST_CASE("a struct's schema") {
  CHECK(to_string(mr::schema_of<Order>()) ==
        "row<id: int64, note: string?, items: array<row<sku: string, quantity: int32>>>");
  CHECK(to_string(mr::schema_of<Everything>())
            .ends_with(
                "i8: int8, u8: int16, i16: int16, u32: int64, u64: uint64, f32: float32, status: string, plain: int16, "
                "price: decimal, "
                "day: date, time: time, millis: timestamp(3), seconds: timestamp(3), nanos: timestamp(9), span: int64, "
                "by_number: map<int32, row<sku: string, quantity: int32>?>, flags: array<boolean>, "
                "tuple: row<f0: int32, f1: string>, either: bytes, heat: bytes?>"));
}

TEST_CASE("schemas are checked") {
  CHECK_THROWS_WITH((mr::Schema{{"a", Kind::int8}, {"a", Kind::date}}), "a schema has two fields named \"a\"");
  FieldType deep = Kind::int8;
  for (int depth = 1; depth < mr::Schema::kMaxDepth; ++depth) {
    deep = depth % 2 == 0 ? FieldType::array(deep) : FieldType::row({{"a", deep}});
  }
  const mr::Schema deepest{{"a", deep}};
  CHECK(mr::Schema::from_proto(deepest.to_proto()) == deepest);
  CHECK_THROWS_WITH((mr::Schema{{"a", FieldType::array(deep)}}), "a schema is nested more than 32 deep");

  std::string proto = "\x10\x01";
  for (int depth = 0; depth < 1000; ++depth) proto = "\x1a" + encoded("\x0a" + encoded(proto));
  CHECK_THROWS_WITH(mr::Schema::from_proto("\x0a" + encoded("\x1a" + encoded(proto))),
                    "cannot decode: a schema is nested too deeply");
}

TEST_CASE("a Row is read and changed by name or position") {
  const mr::Schema schema{
      {"id", mr::Kind::int64},
      {"note", mr::FieldType::optional(mr::Kind::string)},
      {"items", mr::FieldType::array(mr::FieldType::row(mr::schema_of<Item>()))},
  };
  mr::Row row(schema, {7, std::nullopt, mr::Value::Array{mr::to_row(Item{"pen", 2})}});
  row.set("note", "gift");

  CHECK(row.get<int64_t>("id") == 7);
  CHECK(row.get<std::string>(1) == "gift");
  CHECK(mr::from_row<Order>(row).items[0].sku == "pen");

  CHECK(schema == mr::schema_of<Order>());
  CHECK(row.get<std::vector<Item>>("items").size() == 1);
  CHECK_THROWS_WITH(row.get<std::string>("id"), "field \"id\": expected string, found int64");
  CHECK_THROWS_WITH(row.set("id", std::nullopt), "field \"id\": expected int64, found null");
  CHECK_THROWS_WITH(row.set("items", Value::Array{1}), "field \"items[0]\": expected row, found int64");
  CHECK_THROWS_WITH(row["nite"], doctest::Contains("did you mean \"note\"?"));
  CHECK_THROWS_AS(row[3], mr::Error);
  CHECK_THROWS_WITH(Row({{"a", Kind::int8}}, {128}), "field \"a\": the value does not fit int8");
  CHECK_THROWS_AS(Row({{"a", Kind::uint64}}, {-1}), mr::BadRecord);
  CHECK_THROWS_AS(Row({{"a", Kind::float64}}, {(int64_t{1} << 53) + 1}), mr::BadRecord);
}

TEST_CASE("structs and Rows convert by name, and encode alike") {
  const Row row = mr::to_row(everything());
  CHECK(mr::from_row<Everything>(row) == everything());
  CHECK(mr::from_row<Order>(row) == everything());
  mr::Encoder out;
  mr::encode_row(row, out);
  CHECK(std::string(out.view()) == encoded(everything()));

  CHECK(mr::from_row<Item>(Row({{"quantity", Kind::int64}, {"sku", Kind::string}}, {4, "z"})) == Item{"z", 4});
  CHECK_THROWS_WITH(mr::from_row<Item>(Row({{"sku", Kind::string}}, {"z"})),
                    "field \"quantity\": it is missing from row<sku: string>");
}

TEST_CASE("values as text") {
  CHECK(text_of("a\"b"s) == "a\"b");
  CHECK(text_of(0.1 + 0.2) == "0.30000000000000004");
  CHECK(text_of(Status::paid) == "paid");
  CHECK(text_of(Celsius{200}) == "c801");
  CHECK(text_of(std::optional<int>()) == "null");
  CHECK(text_of(mr::Window::global()) == "\"GlobalWindow\"");
  CHECK(text_of(mr::KV{"k"s, mr::Iterable<int>{1, 2}}) == R"({"key":"k","value":[1,2]})");
  CHECK(text_of(mr::to_row(Item{"pen", 2})) == R"({"sku":"pen","quantity":2})");
  Everything value = everything();
  value.either = 3;
  CHECK(
      text_of(value) ==
      R"({"id":-1,"note":"a\"b\n","items":[{"sku":"x","quantity":-2}],"i8":-128,"u8":255,"i16":-300,"u32":4294967295,)"
      R"("u64":18446744073709551615,"f32":0.1,"status":"paid","plain":1,"price":-1.050,"day":"2024-02-29",)"
      R"("time":"13:00:00.005","millis":"1969-12-31T23:59:59.999Z","seconds":"2024-02-29T00:00:01Z",)"
      R"("nanos":"2024-02-29T00:00:00.000001Z","span":90,"by_number":{"1":null,"2":{"sku":"y","quantity":3}},)"
      R"("flags":[true,false],"tuple":[7,"t"],"either":3,"heat":"fbffffffffffffffff01"})");
}

}  // namespace
