#include <millrace/engine/text/tokenizer.hpp>
#include <millrace/engine/text/utf8.hpp>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <doctest/doctest.h>
#include <pcre2.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <random>
#include <string>
#include <thread>
#include <vector>

using millrace::Tokenizer;
using Strings = std::vector<std::string>;

namespace {

/// Where a piece lies, which says more than its text does.
using Places = std::vector<std::pair<const char*, std::size_t>>;

/// Splits with PCRE2's interpreter, which also decides which bytes are invalid.
class Reference {
 public:
  explicit Reference(const std::string& delimiter) {
    int error = 0;
    PCRE2_SIZE offset = 0;
    code_ = pcre2_compile(units(delimiter), delimiter.size(), PCRE2_UTF | PCRE2_UCP, &error, &offset, nullptr);
    REQUIRE(code_ != nullptr);
  }
  Reference(const Reference&) = delete;
  Reference& operator=(const Reference&) = delete;
  ~Reference() {
    pcre2_code_free(code_);
    pcre2_match_data_free(data_);
  }

  void split(std::string_view text, Places& out) {
    std::string valid(text);
    for (std::size_t at = 0; run(valid, at, 0) < PCRE2_ERROR_PARTIAL;) {
      at = pcre2_get_startchar(data_);
      valid[at] = '\x1A';
    }
    for (std::size_t at = 0; at < text.size();) {
      const bool found = run(valid, at, PCRE2_NO_UTF_CHECK) >= 0;
      const PCRE2_SIZE* bounds = pcre2_get_ovector_pointer(data_);
      const std::size_t stop = found ? bounds[0] : text.size();
      if (stop > at) out.emplace_back(text.data() + at, stop - at);
      at = found ? bounds[1] : text.size();
    }
  }

 private:
  static PCRE2_SPTR units(const std::string& text) { return reinterpret_cast<PCRE2_SPTR>(text.data()); }
  int run(const std::string& text, std::size_t from, std::uint32_t options) {
    return pcre2_match(code_, units(text), text.size(), from, options, data_, nullptr);
  }

  pcre2_code* code_;
  pcre2_match_data* data_ = pcre2_match_data_create(1, nullptr);
};

const Strings kClasses = {":",         R"(\s+)", R"(\W+)", R"([^\p{L}]+)", "[,;]",    "[^a-zA-Z']+", R"(\p{L})",
                          R"(\p{So})", "—",      "я+",     "😀",           R"(\x00)", R"([\x1A ])",  R"([^\x1A])"};

const Strings kValid = {"a",      "word", "Z",   " ",  " ",  ":", ",", "'",  "7", "_",  {'\0'},
                        "\x1A",   "я",    "мир", "«",  "—",  "’", "é", "×",  "µ", "λό", "\u037E",
                        "\u00A0", "語",   "。",  "の", "한", "क", "।", "😀", "𝐀"};
const Strings kInvalid = {"\x80",
                          "\xBF",
                          "\xC0\xBA",
                          "\xC1\x81",
                          "\xC2",
                          "\xD0",
                          "\xE2\x80",
                          "\xE5",
                          "\xE0\x9F\xBF",
                          "\xED\xA0\x80",
                          "\xFF",
                          "\xF0\x9F\x98",
                          "\xF8\x90\x80\x80",
                          "\xF0\x8F\xBF\xBF",
                          "\xF4\x90\x80\x80",
                          "\xF5\x80\x80\x80"};

/// Text from a few fragments, so that long pieces, long delimiters and dense scripts all occur.
std::string random_text(std::mt19937& random, std::size_t size, bool may_be_invalid = true) {
  Strings fragments(1 + random() % 8);
  for (std::string& fragment : fragments) {
    if (random() % 6 != 0) {
      fragment = kValid[random() % kValid.size()];
    } else if (const char32_t code = random() % (0x110000 >> random() % 10); millrace::utf8::is_scalar_value(code)) {
      millrace::utf8::append(code, fragment);
    }
  }
  fragments.push_back(kValid[random() % kValid.size()]);
  std::string text;
  while (text.size() < size) text += fragments[random() % fragments.size()];
  while (may_be_invalid && random() % 3 == 0)
    text.insert(random() % (text.size() + 1), kInvalid[random() % kInvalid.size()]);
  return text;
}

Places split_each(const Tokenizer& tokenizer, const std::vector<std::string_view>& texts) {
  Places out;
  for (const std::string_view text : texts) {
    tokenizer.split(text, [&](std::string_view piece) { out.emplace_back(piece.data(), piece.size()); });
  }
  return out;
}

Places split_together(const Tokenizer& tokenizer, const std::vector<std::string_view>& texts) {
  Places out;
  std::size_t finished = 0;
  std::size_t misplaced = 0;
  for (Tokenizer::Pieces pieces(tokenizer, texts); pieces.next(); finished += pieces.text_ends().size()) {
    std::vector<std::string_view> views(pieces.room());
    pieces.copy_to(views.data());
    const auto ends = pieces.text_ends();
    for (std::size_t i = 0; i < pieces.size(); ++i) {
      out.emplace_back(views[i].data(), views[i].size());
      const std::string_view text = texts.at(finished + (std::upper_bound(ends.begin(), ends.end(), i) - ends.begin()));
      if (views[i].data() < text.data() || views[i].data() >= text.data() + text.size()) ++misplaced;
    }
  }
  CHECK(finished == texts.size());
  CHECK(misplaced == 0);
  return out;
}

void check_every_kernel(const std::string& delimiter, const std::vector<std::string_view>& texts) {
  Reference reference(delimiter);
  Places expected;
  for (const std::string_view text : texts) reference.split(text, expected);

  const auto kernels = millrace::detail::split_kernels();
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    INFO(delimiter, " with kernel ", i);
    const Tokenizer tokenizer(delimiter, kernels[i]);
    CHECK(split_together(tokenizer, texts) == expected);
    CHECK(split_each(tokenizer, texts) == expected);
  }
}

Strings split(std::string_view delimiter, std::string_view text) {
  Strings out;
  Tokenizer(delimiter).split(text, [&](std::string_view piece) { out.emplace_back(piece); });
  return out;
}

}  // namespace

TEST_CASE("a tokenizer gives the pieces that are not empty") {
  CHECK(split(":", ":a::b c:") == Strings{"a", "b c"});
  CHECK(split(R"([^\p{L}]+)", "«Да», — it’s caf\xE9s") == Strings{"Да", "it", "s", "caf", "s"});
  CHECK(split(":", "caf\xE9:\xFF") == Strings{"caf\xE9", "\xFF"});
  CHECK(split(R"(\s*,\s*)", "a , b c,,") == Strings{"a", "b c"});
  CHECK(split("(?=[A-Z])", "oneTwoThree") == Strings{"one", "Two", "Three"});
  CHECK(split("", "яa") == Strings{"я", "a"});
  CHECK(split(":", {}).empty());
}

TEST_CASE("only a single character or class takes the vector path") {
  for (const Strings& list : {kClasses, Strings{"#", " +", R"(\|)", R"(\++)", R"([]\[])", "[[:punct:] ]", R"(\PL+)"}}) {
    for (const std::string& delimiter : list) CHECK_MESSAGE(Tokenizer(delimiter).is_one_class(), delimiter);
  }
  for (const char* delimiter : {"", "::", ", ", "[a][b]", "[a]b]", R"([\\]x])", R"(\s*)", "a?", "$", R"(\b)", R"(\R)",
                                R"(\X)", "a{2}", R"([\Q\\E]x])", R"(\x41+b)"}) {
    CHECK_FALSE_MESSAGE(Tokenizer(delimiter).is_one_class(), delimiter);
  }
}

TEST_CASE("every kernel agrees with PCRE2 on random text") {
  std::mt19937 random(1);
  Strings delimiters = kClasses;
  delimiters.insert(delimiters.end(), {R"( +:?)", "(?<=a)."});
  for (const std::string& delimiter : delimiters) {
    std::string buffer;
    for (int i = 0; i < 400; ++i) buffer += random_text(random, random() % (i % 50 == 0 ? 6000 : 200));
    // Cuts fall anywhere, inside characters too, and neighbours touch or nearly do.
    std::vector<std::string_view> texts;
    for (std::size_t at = 0; at < buffer.size(); at += texts.back().size() + random() % 3) {
      std::size_t size = random() % (random() % 40 == 0 ? 8000 : 200);
      if (random() % 4 != 0) {
        while (at + size < buffer.size() && (buffer[at + size] & 0xC0) == 0x80) ++size;
      }
      texts.push_back(std::string_view(buffer).substr(at, size));
    }
    for (int i = 0; i < 20; ++i) std::swap(texts[random() % texts.size()], texts[random() % texts.size()]);
    texts.insert(texts.begin() + 5, std::string_view());
    check_every_kernel(delimiter, texts);
  }
}

TEST_CASE("every kernel agrees with PCRE2 on the lines of one buffer") {
  std::mt19937 random(4);
  // What lies between lines must never show, whether or not it is a delimiter.
  const Strings breaks = {"\n", "\r\n", ":\n\n", "\r\n\r\n", "\nx\n", "\nx\n\n", "\n\nx\n", "\n\nx\n\n", "\x80", ""};
  for (const char* delimiter : {R"([^\p{L}]+)", R"([\s\p{P}])"}) {
    std::string buffer;
    std::vector<std::pair<std::size_t, std::size_t>> places;
    for (int i = 0; i < 6000; ++i) {
      std::string line = random_text(random, random() % 150, i % 97 == 0);
      if (i < 200) line = "a b c d e f g h i j k l m n o";
      places.emplace_back(buffer.size(), line.size());
      buffer += line + breaks[i < 200 ? 0 : random() % (random() % 20 == 0 ? breaks.size() : 4)];
    }
    std::vector<std::string_view> lines;
    lines.reserve(places.size());
    for (const auto& [start, size] : places) lines.emplace_back(buffer.data() + start, size);
    check_every_kernel(delimiter, lines);
  }
}

TEST_CASE("every kernel agrees with PCRE2 on every fragment at every place in a block") {
  Strings storage;
  for (const Strings& fragments : {kValid, kInvalid}) {
    for (const std::string& fragment : fragments) {
      for (std::size_t before = 0; before <= 130; ++before) {
        for (const char* after : {"", "b"}) storage.push_back(std::string(before, 'a') + fragment + after);
      }
    }
  }
  for (const char* delimiter : {R"([^\p{L}]+)", R"([\p{P}\p{S}])"}) {
    check_every_kernel(delimiter, {storage.begin(), storage.end()});
  }
}

TEST_CASE("every kernel agrees with PCRE2 on every character") {
  std::string text;
  for (char32_t code = 0; code <= 0x10FFFF; ++code) {
    if (millrace::utf8::is_scalar_value(code)) millrace::utf8::append(code, text);
  }
  check_every_kernel(R"([^\p{L}]+)", {text});
}

TEST_CASE("no kernel reads outside its text") {
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  char* const pages = static_cast<char*>(mmap(nullptr, 3 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  REQUIRE(mprotect(pages + page, page, PROT_READ | PROT_WRITE) == 0);
  for (std::size_t at = 0; at < page; at += 8) std::string_view("a: я«\xE2").copy(pages + page + at, 8);
  std::vector<std::string_view> texts;
  for (std::size_t size = 0; size < 140; ++size) {
    texts.emplace_back(pages + page, size);
    texts.emplace_back(pages + 2 * page - size, size);
  }
  for (const char* delimiter : {":", R"(\p{P})", R"(\W+)"}) check_every_kernel(delimiter, texts);
  munmap(pages, 3 * page);
}

TEST_CASE("threads share a tokenizer while it learns its class") {
  std::mt19937 random(2);
  Strings storage;
  for (int i = 0; i < 300; ++i) storage.push_back(random_text(random, 100));
  const std::vector<std::string_view> texts(storage.begin(), storage.end());
  const Places expected = split_each(Tokenizer(R"(\W+)"), texts);

  const Tokenizer shared(R"(\W+)");
  std::vector<Places> results(4);
  std::vector<std::thread> threads;
  threads.reserve(results.size());
  for (Places& result : results) threads.emplace_back([&] { result = split_each(shared, texts); });
  for (std::thread& thread : threads) thread.join();
  for (const Places& result : results) CHECK(result == expected);
}
