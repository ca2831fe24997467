// Reads a file of integers, one a line, and writes the odd ones.
//
//   ./run sql_filter --inputFile=examples/sql_filter/numbers.txt

#include <millrace/connectors/text/text_io.hpp>
#include <millrace/engine/base/wording.hpp>
#include <millrace/engine/options/main.hpp>
#include <millrace/engine/sql/sql_transform.hpp>
#include <millrace/engine/transforms/par_do.hpp>

#include <charconv>

struct Options {
  std::string input_file;
  std::string output_file = "-";

  void describe(mr::Help& help) const {
    help.summary("Keeps the odd ones of a list of integers.");
    help(input_file, "The files to read, or - for standard input").placeholder("GLOB").required();
    help(output_file, "How the output files' names start, or - for standard output").placeholder("PREFIX");
  }
};
BOOST_DESCRIBE_STRUCT(Options, (), (input_file, output_file))

struct ParseInteger {
  void process(std::string_view line, mr::Output<int64_t>& out) const {
    const size_t first = line.find_first_not_of(" \t");
    if (first == std::string_view::npos) return;
    line = line.substr(first, line.find_last_not_of(" \t") + 1 - first);
    int64_t value = 0;
    const auto [end, error] = std::from_chars(line.begin(), line.end(), value);
    if (error != std::errc() || end != line.end()) {
      throw mr::BadRecord('"' + mr::printable(line) + "\" is not an integer of 64 bits");
    }
    out(value);
  }
};

int main(int argc, char** argv) {
  return mr::main<Options>(argc, argv, [](mr::Pipeline& p, const Options& options) {
    p | mr::TextIO::read(options.input_file) | mr::ParDo(ParseInteger{}) |
        mr::SqlTransform::query("SELECT * FROM PCOLLECTION WHERE MOD(value, 2) <> 0").as<int64_t>() |
        mr::TextIO::write(options.output_file);
  });
}
