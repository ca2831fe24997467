// Reads orders from CSV or JSON Lines into a struct, and writes them as either.
//
//   ./run convert --inputFile=examples/convert/orders.csv

#include <millrace/connectors/formats/csv_io.hpp>
#include <millrace/connectors/formats/json_io.hpp>
#include <millrace/engine/base/wording.hpp>
#include <millrace/engine/options/main.hpp>

#include <optional>
#include <string>

struct Order {
  int64_t order_id = 0;
  std::string customer;
  mr::Date placed;
  int quantity = 0;
  double price = 0;
  bool paid = false;
  std::optional<mr::Timestamp> shipped_at;
  std::optional<std::string> note;
};
BOOST_DESCRIBE_STRUCT(Order, (), (order_id, customer, placed, quantity, price, paid, shipped_at, note))

BOOST_DEFINE_ENUM_CLASS(Format, csv, jsonl)

struct Options {
  std::string input_file;
  std::optional<Format> input_format;
  std::string encoding;
  mr::DateOrder date_order = mr::DateOrder::unknown;
  std::string output_file = "-";
  Format output_format = Format::jsonl;

  void describe(mr::Help& help) const {
    help.summary("Converts orders between CSV and JSON Lines.");
    help(input_file, "The files to read, or - for standard input").placeholder("GLOB").required();
    help(input_format, "Without it, JSON Lines if the name holds \"json\", and otherwise CSV");
    help(encoding, "The input's encoding, if it is not UTF-8");
    help(date_order, "How to read 01/02/2024, where the input leaves that open");
    help(output_file, "How the output files' names start, or - for standard output").placeholder("PREFIX");
    help(output_format, "What to write");
  }

  bool reads_json() const {
    const std::string name = mr::fold_name(input_file.substr(input_file.rfind('/') + 1));
    return input_format ? *input_format == Format::jsonl : name.find("json") != std::string::npos;
  }
};
BOOST_DESCRIBE_STRUCT(Options, (), (input_file, input_format, encoding, date_order, output_file, output_format))

int main(int argc, char** argv) {
  return mr::main<Options>(argc, argv, [](mr::Pipeline& p, const Options& options) {
    const auto read = options.reads_json()
                          ? mr::JsonIO::read<Order>(options.input_file, {.date_order = options.date_order})
                          : mr::CsvIO::read<Order>(options.input_file, {.date_order = options.date_order});
    const mr::PCollection<Order> orders = p | read.with_encoding(options.encoding);
    if (options.output_format == Format::csv) {
      orders | mr::CsvIO::write(options.output_file);
    } else {
      orders | mr::JsonIO::write(options.output_file);
    }
  });
}
