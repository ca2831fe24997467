// The readers' shortcuts, beside the general readers that they stand for.

#include <millrace/connectors/formats/json_rows.hpp>
#include <millrace/connectors/formats/usual_values.hpp>
#include <millrace/engine/schema/json_writer.hpp>
#include <millrace/engine/sql/data/record.hpp>

#include <doctest/doctest.h>

#include <functional>
#include <random>

namespace {

using mr::sql::Type;
using mr::sql::TypeId;

/// Changes, drops or adds a character or two, or none.
std::string mutated(std::string text, std::string_view alphabet, std::mt19937& random) {
  for (auto count = random() % 3; count > 0 && !text.empty(); --count) {
    text.replace(random() % text.size(), random() % 2, random() % 2, alphabet[random() % alphabet.size()]);
  }
  return text;
}

/// `text` in `buffer`, before bytes that could continue it.
std::string_view padded(const std::string& text, std::string& buffer, std::mt19937& random) {
  buffer = text + std::string(mr::kPadding, "1\"}.Z "[random() % 6]);
  return std::string_view(buffer).substr(0, text.size());
}

/// The value as JSON, or why there is none.
std::string outcome(const mr::Layout& layout, const std::function<void(void* slot)>& read) {
  mr::StringArena arena;
  const mr::CellStorage storage(arena);
  std::array<mr::Cell, 8> cells{};
  try {
    read(cells.data());
  } catch (const mr::BadRecord& error) {
    return error.what();
  }
  mr::Encoder out;
  write_json(layout, cells.data(), out);
  return std::string(out.view());
}

TEST_CASE("JsonRows gives what JsonReader gives, for texts near those that it remembers") {
  const std::vector<std::string> seeds{
      R"({"n":12,"s":"a\"\u00e9\\","x":-1.5e3,"ts":"2024-01-31T13:05:09.25Z","u":{"b":true,"v":{"n":0}}})",
      R"({"s":"some text that is longer than one block of the search","n":null,"skip":[1,[],{"n":"\n"}],"u":null})",
      R"({ "u" : { "v" : { } , "z" : false } , "x" : 0.25 , "n" : 1234567890123 } )",
      R"({"x":7,"s":5,"n":"7","ts":"31 Jan 2024","a key that is longer than the first compare":[1,2,3]})",
      R"({"n":1,"s":"\ud83d\ude00","list":[1,2]})",
      R"({"s":true,"n":2,"u":{"b":null}})",
      R"({"n":3,"s":"b","u":{"v":null},"x":1})",
      R"({"n":4,"list":[1,null,"3",40],"s":"c"})",
      R"({"list":[],"n":5})",
      R"({"list":null,"n":6})",
      "{}"};
  const Type inner = Type::row({{"b", TypeId::boolean}, {"v", Type::row({{"n", TypeId::tinyint}})}});
  mr::Layout layout = mr::sql::record_layout({{"n", TypeId::bigint},
                                              {"s", TypeId::varchar},
                                              {"x", TypeId::float64},
                                              {"ts", TypeId::timestamp},
                                              {"u", inner},
                                              {"list", Type::array(TypeId::bigint)}});
  std::mt19937 random(1);
  for (const bool is_strict : {false, true}) {
    layout.members[0].layout.type.nullable = !is_strict;
    const mr::TextRules rules{.types_are_guessed = is_strict};
    const std::vector<const mr::Layout*> whole(is_strict ? 1 : 0, &layout.members[4].layout);
    mr::JsonReader reference(rules, whole);
    std::optional<mr::JsonRows> rows;
    size_t accepted = 0;
    for (int i = 0; i < 20'000; ++i) {
      if (i % 500 == 0) rows.emplace(layout, rules, whole);
      std::string text = seeds[random() % seeds.size()];
      // Two texts' halves make a walk that neither has shown, such as one with a key twice.
      if (const std::string& other = seeds[random() % seeds.size()]; i % 4 == 0) {
        text = text.substr(0, text.find(',', random() % text.size())) +
               other.substr(std::min(other.size(), other.find(',', random() % other.size())));
      }
      std::string buffer;
      const std::string_view view = padded(mutated(text, "\"\\{}[],:019.e-ntu \t\x01\xC3", random), buffer, random);
      const std::string expected = outcome(layout, [&](void* slot) { reference.read_padded(view, layout, slot); });
      CAPTURE(view);
      REQUIRE(outcome(layout, [&](void* slot) { rows->read(view, slot); }) == expected);
      accepted += expected.starts_with('{') ? 1 : 0;
    }
    CHECK(accepted > 2000);
  }
}

TEST_CASE("a usual number or time is read as read_scalar reads it") {
  const std::vector<std::pair<TypeId, std::vector<std::string>>> kinds{
      {TypeId::bigint, {"0", "-7", "12345678", "1234567890123456"}},
      {TypeId::smallint, {"32767", "-32768"}},
      {TypeId::float64, {"0.1", "-0", "1234567.12345678", "9.95"}},
      {TypeId::timestamp, {"2024-02-29T23:59:59Z", "1969-12-31 00:00:00.123456789", "1970-01-01T00:00:00.5Z"}}};
  const mr::TextRules rules{.types_are_guessed = true};
  std::mt19937 random(2);
  for (const auto& [type, seeds] : kinds) {
    const mr::Layout layout = mr::sql::cell_layout(type);
    mr::usual::FieldReader reader(layout, rules, true);
    size_t taken = 0;
    for (int i = 0; i < 10'000; ++i) {
      std::string buffer;
      const std::string_view text =
          padded(mutated(seeds[random() % seeds.size()], "0123456789-.:/TZ \xB1", random), buffer, random);
      bool is_usual = false;
      const std::string actual = outcome(layout, [&](void* slot) { is_usual = reader.read(text, slot); });
      if (!is_usual) continue;
      ++taken;
      CAPTURE(text);
      REQUIRE(actual == outcome(layout, [&](void* slot) { read_scalar(layout, text, rules, layout.open(slot)); }));
    }
    CHECK(taken > 3000);
  }
}

}  // namespace
