#include <millrace/engine/text/pattern.hpp>

#include <doctest/doctest.h>

#include <string>
#include <vector>

using doctest::Contains;
using millrace::BadRecord;
using millrace::Match;
using millrace::Pattern;
using millrace::PatternError;
using Strings = std::vector<std::string>;

namespace {

Strings all_matches(std::string_view source, std::string_view text) {
  const Pattern pattern(source);
  Strings found;
  for (const Match& match : pattern.find_all(text)) found.emplace_back(match[0]);
  return found;
}

}  // namespace

TEST_CASE("match takes the whole text and find takes any part") {
  const Pattern pattern("a|ab");
  CHECK(pattern.match("ab")[0] == "ab");
  CHECK_FALSE(pattern.match("abc"));
  CHECK_FALSE(pattern.match("ab\n"));
  CHECK_FALSE(pattern.match("cab"));
  const Match found = pattern.find("cab");
  CHECK(found.start() == 1);
  CHECK(found.stop() == 2);
  CHECK(Pattern("").match(std::string_view()));
}

TEST_CASE("groups by number and by name") {
  const Pattern pattern(R"((?<key>\w+)(!)?=(?<value>\w*)(;)?)");
  const Match match = pattern.match("size=");
  REQUIRE(match);
  CHECK(match["key"] == "size");
  CHECK(match[1] == "size");
  CHECK(match.has(3));
  for (const std::size_t absent : {2, 4}) {
    CHECK_FALSE(match.has(absent));
    CHECK(match[absent].empty());
  }
  CHECK_THROWS_WITH_AS(match[5], Contains("no group 5"), PatternError);
  CHECK_THROWS_WITH_AS(match["kye"], Contains("no group named \"kye\""), PatternError);
  CHECK(pattern.match("?")[1].empty());
}

TEST_CASE("a pattern may have as many groups as the limit") {
  std::string source;
  for (std::size_t i = 0; i < Pattern::kMaxGroups; ++i) source += "(.)";
  const std::string text = std::string(Pattern::kMaxGroups - 1, 'a') + "z";
  CHECK(Pattern(source).match(text)[Pattern::kMaxGroups] == "z");
  CHECK_THROWS_WITH_AS(Pattern(source + "(.)"), Contains("128 groups"), PatternError);
}

TEST_CASE("a malformed pattern is refused with its offset and cause") {
  CHECK_THROWS_WITH_AS(Pattern("ab(c"), "pattern \"ab(c\" at offset 4: missing closing parenthesis", PatternError);
  CHECK_THROWS_WITH_AS(Pattern("a\xFF"), Contains("at offset 1: UTF-8 error"), PatternError);
  CHECK_THROWS_WITH_AS(Pattern("\\C"), Contains("\\C"), PatternError);
  CHECK_THROWS_WITH_AS(Pattern("(?J)(?<a>x)|(?<a>y)"), Contains("two groups named"), PatternError);
}

TEST_CASE("classes follow Unicode") {
  CHECK(all_matches(R"(\w+)", "naïve «мир» a_1") == Strings{"naïve", "мир", "a_1"});
  CHECK(all_matches(R"(\d)", "1٢x") == Strings{"1", "٢"});
  CHECK(all_matches(R"(\S+)", "a\u00A0b") == Strings{"a", "b"});
  CHECK(Pattern("(?i)МИР").match("мир"));
}

TEST_CASE("ASCII text matches as it does under Unicode rules") {
  for (const std::string source : {R"(\w)",
                                   R"(\s)",
                                   R"(\h)",
                                   R"(\v)",
                                   R"(\R)",
                                   R"(\X)",
                                   R"(.\b)",
                                   R"(\p{P})",
                                   "[[:punct:]]",
                                   "[[:graph:]]",
                                   "[[:print:]]",
                                   "[[:cntrl:]]",
                                   "[[:space:]]",
                                   "(?i)[[:upper:]]",
                                   "(?i)[[:^lower:]]",
                                   R"((?i)\p{Lu})",
                                   R"((?i)\x{212A})",
                                   R"((?i)[\x7F-\xFF])",
                                   "(?i)ſ",
                                   "é?.",
                                   R"([^\xE9])"}) {
    const Pattern pattern("^" + source);
    for (int code = 0; code < 128; ++code) {
      const std::string ascii(1, static_cast<char>(code));
      CAPTURE(source);
      CAPTURE(code);
      CHECK(static_cast<bool>(pattern.find(ascii)) == static_cast<bool>(pattern.find(ascii + "«")));
    }
  }
}

TEST_CASE("invalid bytes match a dot and a negated class, and come back unchanged") {
  const Pattern quoted(R"re("([^"]*)" (.))re");
  const Match match = quoted.match("\"caf\xE9\" \xD0");
  CHECK(match[1] == "caf\xE9");
  CHECK(match[2] == "\xD0");
  CHECK(all_matches(R"(\w+)", "a\xED\xA0\x80я\xC1\x81z\xF4\x90\x80\x80") == Strings{"a", "я", "z"});
  CHECK(Pattern("a").replace_all("\xFF a", "b") == "\xFF b");
}

TEST_CASE("empty matches advance by whole characters") {
  CHECK(all_matches("x*", "яxx") == Strings{"", "xx", ""});
  CHECK(all_matches("|a", "a") == Strings{"", "a", ""});
  CHECK(Pattern("").replace_all("яé", "-") == "-я-é-");
  CHECK(Pattern(".").find_all("яé", 1).next()[0] == "é");
}

TEST_CASE("replacements") {
  const Pattern pattern(R"((?<user>\w+)@(\w+))");
  CHECK(pattern.replace_all("a@b, c@d.", "$2:${user}") == "b:a, d:c.");
  CHECK(pattern.replace_first("a@b, c@d.", R"(${1}0\$\\)") == R"(a0$\, c@d.)");
  CHECK(pattern.replace_all("none", "$0") == "none");
  CHECK_THROWS_WITH_AS(pattern.check_replacement("$3"), Contains("no group 3"), PatternError);
  for (const char* wrong : {"a$", "a${user", "a${}", "a\\1", "a$user", "a\\"}) {
    CHECK_THROWS_WITH_AS(pattern.check_replacement(wrong), Contains("at offset 1: write a group as $1"), PatternError);
  }
}

TEST_CASE("catastrophic backtracking is a bad record") {
  const Pattern pattern(R"((\w+\s?)+$)");
  CHECK_THROWS_WITH_AS(pattern.find(std::string(60, 'a') + "!"), Contains("match limit"), BadRecord);
  CHECK(pattern.find("still usable"));
}

TEST_CASE("a long line exhausts neither the stack nor the match limit") {
  const std::string text = '"' + std::string(6'000'000, 'a') + '"';
  CHECK(Pattern(R"re("((?:[^"\\]|\\.)*)")re").match(text)[1].size() == text.size() - 2);
}
