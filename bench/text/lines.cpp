// Copies the lines of text files, or counts them.

#include <millrace/connectors/text/text_io.hpp>
#include <millrace/engine/millrace.hpp>
#include <millrace/engine/options/main.hpp>

#include <string>

struct Options {
  std::string input_file = "-";
  std::string output_file = "-";
  bool count = false;
};
BOOST_DESCRIBE_STRUCT(Options, (), (input_file, output_file, count))

int main(int argc, char** argv) {
  return mr::main<Options>(argc, argv, [](mr::Pipeline& p, const Options& options) {
    const auto lines = p | mr::TextIO::read(options.input_file);
    const auto write = mr::TextIO::write(options.output_file).without_sharding();
    options.count ? lines | mr::Count::globally() | write : lines | write;
  });
}
