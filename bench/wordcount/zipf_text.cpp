// zipf_text en|ru BYTES: writes at least that much made-up prose to stdout. Words follow Zipf's law over a fixed
// vocabulary, common ones are short, and the same arguments always give the same text.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

namespace {

constexpr size_t kVocabulary = 280'000;  // With capitalised forms, about 500,000 distinct words.
constexpr size_t kLineLetters = 66;

struct Language {
  size_t letter_bytes;
  std::string_view lower;  // Commonest first.
  std::string_view upper;
  double length_per_doubling;  // How the mean length of a word grows with its rank.
  std::string_view open_quote, close_quote, dash;
};

constexpr Language kEnglish{1, "etaoinshrdlcumwfgypbvkjxqz", "ETAOINSHRDLCUMWFGYPBVKJXQZ", 0.41, "“", "”", " --"};
constexpr Language kRussian{
    2, "оеаинтсрвлкмдпуяыьгзбчйхжшюцщэфъё", "ОЕАИНТСРВЛКМДПУЯЫЬГЗБЧЙХЖШЮЦЩЭФЪЁ", 0.50, "«", "»", " —"};

/// The standard fixes this engine's output but not its distributions', so those are written here.
class Random {
 public:
  double fraction() { return static_cast<double>(engine_() >> 11) * 0x1p-53; }
  size_t below(size_t bound) { return engine_() % bound; }
  bool one_in(size_t chances) { return below(chances) == 0; }

 private:
  std::mt19937_64 engine_{1};
};

struct Word {
  std::string plain, capitalised;
};

std::vector<Word> make_vocabulary(const Language& language, Random& random) {
  const size_t width = language.letter_bytes;
  const auto letters = static_cast<double>(language.lower.size()) / static_cast<double>(width);
  std::vector<Word> words;
  std::unordered_set<std::string> seen;
  while (words.size() < kVocabulary) {
    const double mean = 1.5 + language.length_per_doubling * std::log2(words.size() + 1);
    const long length = std::max(1L, std::lround(mean * (0.4 + 0.6 * (random.fraction() + random.fraction()))));
    Word word;
    for (long i = 0; i < length; ++i) {
      const size_t at = width * static_cast<size_t>(letters * (1 - std::sqrt(1 - random.fraction())));
      word.plain += language.lower.substr(at, width);
      word.capitalised += (i == 0 ? language.upper : language.lower).substr(at, width);
    }
    if (seen.insert(word.plain).second) words.push_back(std::move(word));
  }
  return words;
}

/// Rank r, counted from 1, has a probability close to proportional to 1/r.
size_t zipf_index(Random& random) {
  return static_cast<size_t>(0.5 * std::pow(2.0 * kVocabulary + 1, random.fraction()) - 0.5);
}

void append_paragraph(const Language& language, const std::vector<Word>& words, Random& random, std::string& text) {
  size_t line_start = text.size();
  for (size_t sentences = 1 + random.below(9); sentences > 0; --sentences) {
    const bool quoted = random.one_in(8);
    const size_t length = 3 + random.below(22);
    for (size_t i = 0; i < length; ++i) {
      if (text.size() - line_start > kLineLetters * language.letter_bytes) {
        text += '\n';
        line_start = text.size();
      } else if (text.size() > line_start) {
        text += ' ';
      }
      if (quoted && i == 0) text += language.open_quote;
      const Word& word = words[zipf_index(random)];
      text += i == 0 || random.one_in(50) ? word.capitalised : word.plain;
      if (i + 1 == length) break;
      const size_t mark = random.below(400);
      if (mark < 28) text += ',';
      if (mark == 28 || mark == 29) text += ':';
      if (mark == 30 || mark == 31) text += ';';
      if (mark == 32) text += language.dash;
      if (mark == 33) text += ' ' + std::to_string(random.below(2000));
    }
    text += "......?!"[random.below(8)];
    if (quoted) text += language.close_quote;
  }
  text += "\n\n";
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string_view> arguments(argv + 1, argv + argc);
  if (arguments.size() != 2 || (arguments[0] != "en" && arguments[0] != "ru")) {
    std::fputs("usage: zipf_text en|ru BYTES\n", stderr);
    return 2;
  }
  const Language& language = arguments[0] == "en" ? kEnglish : kRussian;
  const uint64_t wanted = std::strtoull(argv[2], nullptr, 10);
  Random random;
  const std::vector<Word> words = make_vocabulary(language, random);
  std::string text;
  for (uint64_t written = 0; written < wanted; written += text.size()) {
    text.clear();
    append_paragraph(language, words, random, text);
    if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size()) return 1;
  }
  return std::fflush(stdout) == 0 ? 0 : 1;
}
