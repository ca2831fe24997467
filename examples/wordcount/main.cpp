// Counts the words of text files, in any alphabet.
//
//   ./run wordcount --inputFile='books/*.txt' --outputFile=counts

#include <millrace/connectors/text/text_io.hpp>
#include <millrace/engine/millrace.hpp>
#include <millrace/engine/options/main.hpp>

#include <optional>
#include <string>

constexpr const char* kSample =
    "the river fills the race: the race turns the wheel: the wheel turns the stone: the stone grinds the grain";

struct Options {
  std::optional<std::string> input_file;
  std::string output_file = "-";

  void describe(mr::Help& help) const {
    help.summary("Counts words, and writes a `word: count` line for each.");
    help(input_file, "The files to read, or - for standard input. Without it, a small sample").placeholder("GLOB");
    help(output_file, "How the output files' names start, or - for standard output").placeholder("PREFIX");
  }
};
BOOST_DESCRIBE_STRUCT(Options, (), (input_file, output_file))

// A composite transform is anything with expand().
struct SplitWords {
  auto expand(const mr::PCollection<std::string>& lines) const { return lines | mr::Regex::split(":"); }
};

struct CountWords {
  auto expand(const mr::PCollection<std::string>& texts) const {
    return texts | mr::Regex::split(R"([^\p{L}]+)") | mr::Count::per_element();
  }
};

int main(int argc, char** argv) {
  return mr::main<Options>(argc, argv, [](mr::Pipeline& p, const Options& options) {
    auto lines = options.input_file ? p | mr::TextIO::read(*options.input_file) : p | mr::Create({kSample});
    lines | SplitWords() | CountWords() |
        mr::Map([](const auto& count) { return fmt::format("{}: {}", count.key, count.value); }) |
        mr::TextIO::write(options.output_file);
  });
}
