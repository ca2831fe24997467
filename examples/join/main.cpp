// Joins orders to the products that they name, and keeps an order whose product is unknown.
//
//   ./run join --orders=orders.csv --products=products.csv

#include <millrace/connectors/formats/csv_io.hpp>
#include <millrace/engine/millrace.hpp>
#include <millrace/engine/options/main.hpp>
#include <millrace/engine/transforms/join.hpp>
#include <millrace/engine/transforms/keys.hpp>

#include <optional>
#include <string>
#include <vector>

struct Options {
  std::optional<std::string> orders;
  std::optional<std::string> products;

  void describe(mr::Help& help) const {
    help.summary("Prints each order as CSV, with the name of its product.");
    help(orders, "CSV with the columns id, sku and quantity. Without it, a small sample").placeholder("GLOB");
    help(products, "CSV with the columns sku and name. Without it, a small sample").placeholder("GLOB");
  }
};
BOOST_DESCRIBE_STRUCT(Options, (), (orders, products))

struct Order {
  int64_t id = 0;
  std::string sku;
  int64_t quantity = 0;
};
BOOST_DESCRIBE_STRUCT(Order, (), (id, sku, quantity))

struct Product {
  std::string sku;
  std::string name;
};
BOOST_DESCRIBE_STRUCT(Product, (), (sku, name))

struct OrderLine {
  int64_t id = 0;
  std::string sku;
  std::optional<std::string> name;
  int64_t quantity = 0;
};
BOOST_DESCRIBE_STRUCT(OrderLine, (), (id, sku, name, quantity))

template <class T>
mr::PCollection<mr::KV<std::string, T>> by_sku(mr::Pipeline& p, const std::optional<std::string>& file,
                                               const std::vector<T>& sample) {
  auto records = file ? p | mr::CsvIO::read<T>(*file) : p | mr::Create(sample);
  return records | mr::WithKeys([](const T& record) { return std::string_view(record.sku); });
}

int main(int argc, char** argv) {
  return mr::main<Options>(argc, argv, [](mr::Pipeline& p, const Options& options) {
    auto orders = by_sku<Order>(p, options.orders, {{1, "RYE", 2}, {2, "OAT", 1}, {3, "RYE", 5}, {4, "TEFF", 1}});
    auto products =
        by_sku<Product>(p, options.products, {{"RYE", "Rye flour"}, {"OAT", "Oats, rolled"}, {"BRAN", "Wheat bran"}});

    auto to_line = [](const auto& joined) {
      const auto& [order, product] = joined.value;
      return OrderLine{order.id, order.sku, product ? std::optional(product->name) : std::nullopt, order.quantity};
    };
    std::tuple(orders, products) | mr::Join::left_outer() | mr::Map(to_line) | mr::CsvIO::write("-");
  });
}
