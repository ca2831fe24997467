#include "support/collect.hpp"

#include <doctest/doctest.h>

#include <random>
#include <string>
#include <vector>

using doctest::Contains;
using mr::Regex;
using support::collect;
using Strings = std::vector<std::string>;
using Pair = mr::KV<std::string, std::string>;

namespace {

template <class Out>
std::vector<Out> sorted_output(const Strings& input, const Regex::Transform<Out>& transform) {
  mr::Pipeline p;
  const auto got = collect(p | mr::Create(input) | transform);
  support::run(p);
  return got.sorted();
}

}  // namespace

TEST_CASE("split drops empty pieces unless asked to keep them") {
  CHECK(sorted_output({":a::b:", ""}, Regex::split(":")) == Strings{"a", "b"});
  CHECK(sorted_output({":a::b:", ""}, Regex::split(":", Regex::Empty::keep)) == Strings{"", "", "", "", "a", "b"});
}

TEST_CASE("matches, find and find_all") {
  const Strings input = {"id=1", "id=2 id=3", "none"};
  CHECK(sorted_output(input, Regex::matches(R"(id=(\d))")) == Strings{"id=1"});
  CHECK(sorted_output(input, Regex::matches(R"(id=(\d))", 1)) == Strings{"1"});
  CHECK(sorted_output(input, Regex::find(R"(id=(?<n>\d))", "n")) == Strings{"1", "2"});
  CHECK(sorted_output(input, Regex::find_all(R"(id=(\d))", 1)) == Strings{"1", "2", "3"});
}

TEST_CASE("extract") {
  const Strings input = {"a=1!", "- b=2", "none"};
  CHECK(sorted_output(input, Regex::extract(R"((\w)=(\d)(!)?)")) ==
        std::vector<Strings>{{"a", "1", "!"}, {"b", "2", ""}});
  CHECK(sorted_output(input, Regex::extract(R"((\w)=(?<n>\d))", "n", 1)) == std::vector<Pair>{{"1", "a"}, {"2", "b"}});
}

TEST_CASE("replace") {
  CHECK(sorted_output({"1 2", "x"}, Regex::replace_all(R"(\d)", "<$0>")) == Strings{"<1> <2>", "x"});
  CHECK(sorted_output({"1 2", "x"}, Regex::replace_first(R"(\d)", "<$0>")) == Strings{"<1> 2", "x"});
}

TEST_CASE("mistakes are refused before there is a job") {
  CHECK_THROWS_WITH_AS(Regex::split("["), Contains("at offset 1"), mr::PatternError);
  CHECK_THROWS_WITH_AS(Regex::find("(a)", 2), Contains("no group 2"), mr::PatternError);
  CHECK_THROWS_WITH_AS(Regex::extract("a"), Contains("no group 1"), mr::PatternError);
  CHECK_THROWS_WITH_AS(Regex::replace_all("a", "${b}"), Contains("no group named"), mr::PatternError);
}

TEST_CASE("each piece has the timestamp of its line") {
  // Line i consists of the number i, from no times to more times than a batch holds.
  std::mt19937 random(3);
  Strings lines;
  Strings expected;
  for (int i = 0; i < 900; ++i) {
    std::string& line = lines.emplace_back();
    for (auto left = random() % (i % 300 == 7 ? 4000 : 4); left > 0; --left) {
      line += std::to_string(i) + (i % 2 == 0 ? " " : "\xFF");
      expected.push_back(std::to_string(i) + "@" + std::to_string(i));
    }
  }
  std::sort(expected.begin(), expected.end());
  for (const mr::PipelineOptions& options : support::hard_ways()) {
    for (const char* delimiter : {R"(\D+)", R"(\D\D*)"}) {
      mr::Pipeline p(options);
      const auto got =
          collect(p | mr::Create(lines) | mr::WithTimestamps([](const std::string& line) {
                    return mr::Timestamp::from_millis(line.empty() ? -1 : std::stoi(line));
                  }) |
                  Regex::split(delimiter) |
                  mr::ParDo([](const std::string& piece, mr::Timestamp time, mr::Output<std::string>& out) {
                    out(piece + "@" + std::to_string(time.millis()));
                  }));
      support::run(p);
      CHECK(got.sorted() == expected);
    }
  }
}

TEST_CASE("a line that defeats the pattern is rejected whole, and its neighbours go on") {
  const std::string hostile = "x,y," + std::string(60, 'a') + "!;";
  mr::Pipeline p({.threads = 1});
  const auto [pieces, rejects] =
      p | mr::Create(Strings{"b,c", hostile, "d"}) | mr::with_dead_letters(Regex::split(R"(,|(a+\s?)+;)"));
  const auto got = collect(pieces);
  const auto rejected = collect(rejects);
  support::run(p);
  CHECK(got.sorted() == Strings{"b", "c", "d"});
  REQUIRE(rejected.values().size() == 1);
  CHECK(rejected.values()[0].element == hostile);
  CHECK(rejected.values()[0].reason.find("match limit") != std::string::npos);
}

TEST_CASE("a tokenizer can write to an Output, from the element or from a temporary") {
  Strings lines = {"", " ", "a b", ""};
  Strings expected = {"a", "b"};
  for (int i = 0; i < 5000; ++i) lines.back() += expected.emplace_back(std::to_string(i)) + " ";
  std::sort(expected.begin(), expected.end());
  for (const mr::PipelineOptions& options : support::hard_ways()) {
    for (const bool temporary : {false, true}) {
      mr::Pipeline p(options);
      const auto split = [temporary, spaces = mr::Tokenizer(" ")](std::string_view line, mr::Output<std::string>& out) {
        std::string copy(line);
        spaces.split(temporary ? copy : line, out);
        std::fill(copy.begin(), copy.end(), '?');
      };
      const auto got = collect(p | mr::Create(lines) | mr::FlatMap(split));
      support::run(p);
      CHECK(got.sorted() == expected);
    }
  }
}

TEST_CASE("patterns and tokenizers in lambdas") {
  mr::Pipeline p;
  const auto lines = p | mr::Create({"GET /a?q=1", "POST /b"});

  auto paths = lines | mr::Map([request = mr::Pattern(R"((?<method>[A-Z]+) (?<path>[^?]*).*)")](std::string_view line) {
                 const mr::Match match = request.match(line);
                 if (!match) throw mr::BadRecord("not a request");
                 return match["path"];
               });

  const mr::Tokenizer tokenizer(R"(\W+)");
  auto words = lines | mr::FlatMap([tokenizer](std::string_view line, mr::Output<std::string>& out) {
                 tokenizer.split(line, [&](std::string_view word) {
                   if (word.size() > 1) out(word);
                 });
               });

  const auto got_paths = collect(paths);
  const auto got_words = collect(words);
  support::run(p);
  CHECK(got_paths.sorted() == Strings{"/a", "/b"});
  CHECK(got_words.sorted() == Strings{"GET", "POST"});
}
