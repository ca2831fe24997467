#include <millrace/connectors/formats/json.hpp>
#include <millrace/engine/coders/json.hpp>

#include "formats/samples.hpp"

namespace {

using namespace samples;
using mr::json_text;
using mr::parse_json;
using nlohmann::json;

template <class T>
std::string refusal(std::string_view text, const mr::TextRules& rules = {}) {
  return error_of([&] { parse_json<T>(text, rules); });
}

struct Envelope {
  int id = 0;
  json body;
  std::optional<std::vector<Point>> path;
};
BOOST_DESCRIBE_STRUCT(Envelope, (), (id, body, path))

TEST_CASE("random values survive JSON, as structs and as Rows, and nlohmann reads the same") {
  std::mt19937_64 random(1);
  mr::JsonReader reader;
  Mixed slot;
  for (int round = 0; round < 1000; ++round) {
    const Mixed value = random_mixed(random);
    const std::string text = json_text(value);
    CAPTURE(text);
    reader.read(text, mr::layout_of<Mixed>(), &slot);
    CHECK(slot == value);
    const mr::Row row = mr::to_row(value);
    CHECK(parse_json(json_text(row), row.schema()) == row);
    CHECK(parse_json<Mixed>(json_text(row)) == value);

    const json reference = json::parse(text);
    CHECK(reference["text"].get<std::string>() == value.text);
    CHECK(reference["big"].get<int64_t>() == value.big);
    // Its keys are sorted, its text is spaced and its escapes are others.
    CHECK(parse_json<Mixed>(reference.dump(1, ' ', true)).names == value.names);
  }
}

TEST_CASE("integers above 2^53 are exact, and doubles keep every digit") {
  CHECK(parse_json<int64_t>("9007199254740993") == 9007199254740993);
  CHECK(parse_json<uint64_t>("18446744073709551615") == UINT64_MAX);
  CHECK(parse_json<int64_t>("\"-9223372036854775808\"") == INT64_MIN);
  CHECK(parse_json<int64_t>("9007199254740993.0") == 9007199254740993);
  CHECK(parse_json<int>("1e3") == 1000);
  CHECK(json_text(parse_json<json>("[9007199254740993]")) == "[9007199254740993]");
  CHECK(json_text(parse_json<mr::Decimal>("12345678901234567890.123456789012345670")) ==
        "12345678901234567890.123456789012345670");
  CHECK(json_text(0.1 + 0.2) == "0.30000000000000004");
  CHECK(parse_json<double>("5e-324") == 5e-324);
  CHECK(parse_json<double>("-Infinity") == -INFINITY);
  CHECK(std::isnan(parse_json<double>(json_text(NAN))));
  CHECK(refusal<int64_t>("9223372036854775808") ==
        "\"9223372036854775808\" is not between -9223372036854775808 and 9223372036854775807");
  CHECK(refusal<uint64_t>("-1") == "\"-1\" is out of range for uint64");
  CHECK(refusal<uint8_t>("256") == "\"256\" is not between 0 and 255");
  CHECK(refusal<int>("1.5") == "\"1.5\" is not an integer");
  CHECK(refusal<double>("1e999") == "\"1e999\" is out of range");
}

TEST_CASE("a refusal names the field and the cause") {
  CHECK(refusal<Envelope>(R"({"id":1,"body":0,"path":[{"x":1,"y":2},{"x":1,"y":"b"}]})") ==
        R"(field "path[1].y": "b" is not an integer)");
  CHECK(refusal<Point>(R"({"x":1,"Y":2})") == R"(field "y": it is missing, and is not optional; did you mean "Y"?)");
  CHECK(refusal<Point>(R"({"x":1,"y":null})") == R"(field "y": it is null, and is not optional)");
  CHECK(refusal<Point>(R"({"x":1,"y":[]})") == R"(field "y": expected int32, found an array)");
  CHECK(refusal<Point>(R"({"x":1,"y":2,"x":3})") == R"(field "x": it appears twice)");
  CHECK(refusal<Point>(R"({"x":1,"y":2}{"x":1,"y":2})") == "not valid JSON: it has text after its end");
  CHECK(refusal<Point>(R"({"x":1,"y":2} x)").starts_with("not valid JSON"));
  CHECK(refusal<Point>("{\"x\":1,\"y\":2,\"z\":\"\xe9\"}") == "not valid JSON: it is not UTF-8");
  CHECK(refusal<Status>(R"("gone")") == R"("gone" is not one of open, paid)");
  CHECK(refusal<int>("1],[2") == "not valid JSON: it has text after its end");
  CHECK(refusal<json>(std::string(100'000, '[') + std::string(100'000, ']')) == "JSON is nested more than 256 deep");
  CHECK(error_of([] { json_text(std::string("caf\xe9")); }) == "JSON cannot hold a string that is not UTF-8");
}

TEST_CASE("a damaged record is refused exactly when nlohmann refuses it, and the next is read as if it had not been") {
  const std::string good = R"({"skipped":{"a":[1,-2.5e3,true,null,"s\n"],"b":{}},"x":1,"also":"t","\u0079":2})";
  const std::string_view marks = "{}[]\",:\\ 0-.eXn";
  std::vector<std::string> damaged;
  for (size_t at = 0; at < good.size(); ++at) {
    damaged.push_back(good.substr(0, at));
    damaged.push_back(good.substr(0, at) + good);
    damaged.push_back(std::string(good).erase(at, 1));
    for (const char mark : marks) {
      damaged.push_back(std::string(good).replace(at, 1, 1, mark));
      damaged.push_back(std::string(good).insert(at, 1, mark));
    }
  }
  mr::JsonReader reader;
  for (const std::string& text : damaged) {
    CAPTURE(text);
    json any;
    Point point;
    const json reference = json::parse(text, nullptr, false);
    const bool is_read = error_of([&] { reader.read(text, mr::layout_of<json>(), &any); }) == "no error";
    CHECK(is_read == !reference.is_discarded());
    if (error_of([&] { reader.read(text, mr::layout_of<Point>(), &point); }) == "no error") {
      CHECK((reference.is_object() && reference["x"] == point.x && reference["y"] == point.y));
    }
    point = {};
    reader.read(good, mr::layout_of<Point>(), &point);
    CHECK(point == Point{1, 2});
  }
}

TEST_CASE("the bytes after a record are no part of it") {
  for (const std::string record : {"[[]", "[[[1]", R"({"a":{})", "[1,{}", "1,[2"}) {
    for (const char after : std::string("{}[],:\"1")) {
      const std::string bytes = record + std::string(mr::kPadding, after);
      json any;
      CHECK_THROWS_AS(mr::JsonReader().read_padded({bytes.data(), record.size()}, mr::layout_of<json>(), &any),
                      mr::BadRecord);
    }
  }
}

TEST_CASE("nlohmann::json is an element and a field") {
  const auto envelope = parse_json<Envelope>(R"({"body": {"a": [1, "x"]} , "id": 7})");
  CHECK(json_text(envelope) == R"({"id":7,"body":{"a":[1,"x"]},"path":null})");
  mr::Encoder out;
  mr::Coder<json>::encode(envelope.body, out);
  mr::Decoder in(out.view());
  json decoded;
  mr::Coder<json>::decode(in, decoded);
  CHECK((decoded == envelope.body));
}

TEST_CASE("times are read as people write them") {
  const auto iso = [](const std::string& text, const mr::TextRules& rules = {}) {
    return json_text(parse_json<mr::Instant>('"' + text + '"', rules)).substr(1);
  };
  for (const char* text : {"2024-01-31", "2024/1/31", "31.01.2024", "31/01/2024", "1/31/2024", "31-Jan-2024",
                           "31st January 2024", "Jan 31, 2024", "Wednesday, January 31, 2024", "2024-01-31 12:00 AM",
                           "2024-01-30T19:00:00-05:00", "20240131T000000Z", "31/Jan/2024:01:00:00 +0100",
                           "Wed, 31 Jan 2024 00:00:00 GMT", "2024-01-31 00:00:00.0000009+00"}) {
    CAPTURE(text);
    CHECK(iso(text) == "2024-01-31T00:00:00Z\"");
  }
  CHECK(iso("1/2/2024 1:05:09.25 pm", {.date_order = mr::DateOrder::day_first}) == "2024-02-01T13:05:09.250Z\"");
  CHECK(iso("-1.5", {.epoch_unit = std::chrono::seconds(1)}) == "1969-12-31T23:59:58.500Z\"");
  CHECK(parse_json<mr::Timestamp>("1700000000123", {.epoch_unit = mr::Duration(1)}).millis() == 1700000000123);
  CHECK(parse_json<mr::Timestamp>(json_text(mr::Timestamp::min())) == mr::Timestamp::min());

  const std::pair<const char*, const char*> refusals[] = {
      {"01/02/2024", "set date_order"},   {"1/31/24", "two digits"},        {"2023-02-29", "calendar"},
      {"2024-01-31 10:00 CST", "offset"}, {"1700000000", "set epoch_unit"}, {"2024-01-31T25:00:00", "such as"},
      {"2024-01-311", "such as"}};
  for (const auto& [text, cause] : refusals) CHECK_THROWS_WITH(iso(text), doctest::Contains(cause));
  CHECK(refusal<mr::Timestamp>("1700000000123456789", {.epoch_unit = mr::Duration(1)}).ends_with("is out of range"));
  CHECK(refusal<mr::Date>("\"2024-01-31 10:00\"").ends_with("which a date would lose"));
}

}  // namespace
